//! Who may pass whom, and the estimates that follow.

use super::harness::*;
use crate::*;

fn with_depth(depth: u32, cores: &[u32]) -> Harness {
    Harness::with(policy([], |policy| policy.backfill.depth = depth), nodes(cores))
}

#[test]
fn a_job_passes_if_it_ends_in_time_or_takes_only_spare_cores() {
    let mut h = Harness::new(&[10]);
    let running = h.submit(cores(6));
    let wide = h.submit(cores(8));
    let [too_long, in_time, spare, no_more] =
        [(3, 61), (2, 60), (1, 999), (2, 999)].map(|(n, time)| h.submit(cores(n).time(time)));
    assert!(h.is_running(in_time) && h.is_running(spare));
    assert_eq!(h.reason(wide), WaitReason::Cores);
    for job in [too_long, no_more] {
        assert_eq!(h.reason(job), WaitReason::Behind { job: wide });
    }
    let nodes = vec!["n1".into()];
    assert_eq!(
        h.estimate(wide),
        Some(Estimate { start: at(60), nodes, after: Some(running), reserved: true })
    );
}

#[test]
fn with_no_depth_nothing_passes_a_job_that_waits_for_the_same_nodes() {
    let mut h = with_depth(0, &[2, 2]);
    let here = |count| cores(count).on("host = 'n1'");
    let [_, wide, small] = [1, 2, 1].map(|count| h.submit(here(count).time(70 - u64::from(count))));
    let short = h.submit(here(1).time(1));
    assert_eq!(
        [small, short].map(|job| h.reason(job)),
        [(); 2].map(|()| WaitReason::Behind { job: wide })
    );
    assert_eq!(h.expected(short), Some(69 + 68));
    assert_eq!(h.submit_and_place(cores(1)), "n2:0");
}

#[test]
fn a_deeper_plan_protects_more_jobs() {
    for (depth, passes) in [(1, true), (2, false), (u32::MAX, false)] {
        let mut h = with_depth(depth, &[4]);
        let [_, _, whole] = [3, 2, 4].map(|count| h.submit(cores(count)));
        let long = h.submit(cores(1).time(500));
        assert_eq!(h.is_running(long), passes);
        assert_eq!(h.estimate(whole).unwrap().reserved, !passes);
        assert_eq!(h.expected(whole), Some(if passes { 500 } else { 120 }));
    }
}

#[test]
fn each_set_of_nodes_has_its_own_depth() {
    let mut h = Harness::new(&[2, 2]);
    for host in ["host = 'n1'", "host = 'n2'"] {
        let [_, wide] = [1, 2].map(|count| h.submit(cores(count).on(host)));
        let long = h.submit(cores(1).on(host).time(90));
        assert_eq!(h.reason(long), WaitReason::Behind { job: wide });
    }
}

#[test]
fn the_shortest_is_tried_first_if_the_site_says_so() {
    for shortest_first in [false, true] {
        let policy = policy([], |policy| policy.backfill.shortest_first = shortest_first);
        let mut h = Harness::with(policy, nodes(&[2]));
        let [_, brief] = [100, 5].map(|time| h.submit(cores(1).time(time)));
        h.submit(cores(2));
        let [older, shorter] = [50, 10].map(|time| h.submit(cores(1).time(time)));
        h.finish(brief);
        assert_eq!(
            [older, shorter].map(|job| h.is_running(job)),
            [!shortest_first, shortest_first]
        );
    }
}

#[test]
fn memory_is_promised_too() {
    let mut h = Harness::new(&[4]);
    h.submit(cores(1).gib(4));
    let hungry = h.submit(cores(1).gib(7));
    let [too_much, little] = [2, 1].map(|gib| h.submit(cores(1).gib(gib).time(90)));
    assert_eq!(h.reason(too_much), WaitReason::Behind { job: hungry });
    assert!(h.is_running(little));
}

#[test]
fn a_two_node_job_starts_on_time_in_a_stream_of_small_ones() {
    let mut h = Harness::new(&[4, 4]);
    let node = |time| shaped(Shape::whole_nodes(1)).time(time);
    let [first, second] = [20, 60].map(|time| h.submit(node(time)));
    let large = h.submit(shaped(Shape::whole_nodes(2)));
    let stream = [(); 5].map(|()| h.submit(node(30)));
    h.finish_at(20, first);
    h.finish_at(50, stream[0]);
    assert!(!h.is_running(stream[1]));
    h.finish_at(60, second);
    assert!(h.is_running(large));
}

#[test]
fn the_oldest_job_that_fits_is_found_behind_any_number_that_do_not() {
    let mut h = Harness::new(&[3]);
    let [_, brief] = [(2, 100), (1, 5)].map(|(count, time)| h.submit(cores(count).time(time)));
    h.submit(cores(3));
    (0..60).for_each(|n| _ = h.submit(cores(1 + n % 2).time(101 + u64::from(n))));
    let fitting = [90, 10, 50].map(|time| h.submit(cores(1).time(time)));
    h.finish(brief);
    assert_eq!(fitting.map(|job| h.is_running(job)), [true, false, false]);
}

#[test]
fn a_job_that_overruns_keeps_its_cores_and_the_promise_stands() {
    let mut h = Harness::new(&[2]);
    let [late, wide] = [1, 2].map(|count| h.submit(cores(count)));
    h.wait_until(at(65));
    let small = h.submit(cores(1).time(1));
    assert!(!h.is_running(wide) && !h.is_running(small));
    assert_eq!(h.expected(wide), Some(65));
    h.finish(late);
    assert!(h.is_running(wide));
}

#[test]
fn a_forecast_plans_arrays_throttles_and_start_times_up_to_the_horizon() {
    let policy = policy([], |policy| policy.backfill.horizon = minutes(500));
    let mut h = Harness::with(policy, nodes(&[2]));
    h.submit(cores(2));
    let tasks = h.submit(array("1-4"));
    let [wide, long, beyond] = [60, 400, 60].map(|time| h.submit(cores(2).time(time)));
    assert_eq!(
        [tasks, wide, long, beyond].map(|job| h.expected(job)),
        [Some(60), Some(180), Some(240), None]
    );
    assert_eq!(h.estimate(long).unwrap().after, Some(wide));

    let mut h = Harness::new(&[4]);
    let throttled = h.submit(array("1-3%1"));
    let timed = h.submit(JobRequest { start: Start::NotBefore(at(10)), ..cores(1) });
    assert_eq!([throttled, timed].map(|job| h.expected(job)), [Some(60), Some(10)]);
}

#[test]
fn a_trial_gets_an_estimate_by_its_priority_and_leaves_no_trace() {
    let mut h = Harness::with(policy([queue("high", 1, Preemption::Never)], |_| {}), nodes(&[1]));
    (0..3).for_each(|_| _ = h.submit(cores(1)));
    for (queue, minute) in [("default", 180), ("high", 60)] {
        let trial = h.state.trial(h.submission("new", cores(1).to(queue)), h.now).unwrap();
        assert_eq!(trial.snapshot.plan().estimate(trial.job.id).unwrap().start, at(minute));
    }
    assert_eq!(h.submit(cores(1)), JobId(4));
}

#[test]
fn a_job_that_waits_for_one_node_leaves_the_promise_on_the_others_to_the_next() {
    let mut named = cores(2);
    named.resources.required_nodes = vec!["n1".into()];
    let with_gpu = cores(2).group(|group| group.devices.push(gpus(1, Per::Node)));
    for pinned in [cores(2).on("host = 'n1'"), named, with_gpu] {
        for depth in [0, 1] {
            let mut offers = nodes(&[2, 2, 2]);
            offers[0].add_gpus(1, "a100");
            let mut h = Harness::with(policy([], |policy| policy.backfill.depth = depth), offers);
            let [_, first, second] = [9999, 60, 60].map(|time| h.submit(pinned.clone().time(time)));
            let [brief, large] = [1, 4].map(|count| h.submit(cores(count)));
            let long = h.submit(cores(1).time(999));
            assert_eq!(h.reason(second), WaitReason::Behind { job: first });
            assert_eq!(h.reason(large), WaitReason::Cores);
            assert_eq!(h.reason(long), WaitReason::Behind { job: large });
            assert_eq!(h.state.promises.len(), 2);
            h.finish_at(60, brief);
            assert!(h.is_running(large));
        }
    }
}
