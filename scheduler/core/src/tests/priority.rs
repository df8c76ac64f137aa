//! What orders the waiting jobs, and that none of it starves one.

use super::harness::*;
use crate::*;

fn weighted(cores: &[u32], change: impl FnOnce(&mut PriorityWeights)) -> Harness {
    let high = queue("high", 1, Preemption::Never);
    Harness::with(policy([high], |policy| change(&mut policy.priority)), nodes(cores))
}

#[test]
fn a_higher_queue_goes_first_and_niceness_last() {
    let mut h = weighted(&[1], |_| {});
    let mut running = h.submit(cores(1));
    let nice = h.submit(JobRequest { nice: 5, ..cores(1) });
    let [plain, high] = ["default", "high"].map(|queue| h.submit(cores(1).to(queue)));
    assert_eq!(h.reason(plain), WaitReason::Behind { job: high });
    assert_eq!([high, nice].map(|job| h.status(job).priority.unwrap().total), [10_000.0, -5.0]);
    for next in [high, plain, nice] {
        h.finish(std::mem::replace(&mut running, next));
        assert!(h.is_running(next));
    }
}

#[test]
fn age_counts_only_while_a_job_is_free_to_start_and_up_to_its_bound() {
    let mut h = weighted(&[1], |weights| weights.max_age = minutes(100));
    h.submit(cores(1).time(999));
    let [held, free] = [(); 2].map(|()| h.submit(cores(1)));
    h.wait_until(at(10));
    h.control(held, Control::Hold).unwrap();
    h.wait_until(at(40));
    h.restart_and_rejoin();
    h.control(held, Control::Release).unwrap();
    let ages = |h: &Harness| [held, free].map(|job| h.status(job).priority.unwrap().age.round());
    assert_eq!(ages(&h), [100.0, 400.0]);
    h.wait_until(at(120));
    assert_eq!(ages(&h), [900.0, 1000.0]);
}

#[test]
fn size_counts_either_way() {
    for weight in [1000.0, -1000.0] {
        let mut h = weighted(&[4], |weights| weights.size = weight);
        let [running, two, three] = [4, 2, 3].map(|count| h.submit(cores(count)));
        h.finish(running);
        assert_eq!([two, three].map(|job| h.is_running(job)), [weight < 0.0, weight > 0.0]);
    }
}

#[test]
fn recent_use_lowers_priority_fades_and_survives_a_restart() {
    let mut h =
        weighted(&[1], |weights| (weights.fair_share, weights.half_life) = (1000.0, minutes(60)));
    let used = h.submit(JobRequest { project: Some("maths".into()), ..cores(1) });
    let [heavy, light] = ["ada", "bo"].map(|by| h.submit_as(by, cores(1).time(600)));
    h.wait_until(at(30));
    h.restart_and_rejoin();
    h.finish_at(60, used);
    assert!(h.is_running(light) && !h.is_running(heavy));

    h.restart_and_rejoin();
    let [ada, bo, maths] = &h.state.usage(h.now)[..] else { panic!("two users and a project") };
    assert_eq!((ada.core_seconds, ada.ended_tasks, maths.core_seconds), (3600.0, 1, 3600.0));
    assert_eq!((ada.fair_share, bo.fair_share, bo.running_cores), (0.25, 1.0, 1));
    let later = h.state.usage(at(120)).remove(0);
    assert!((later.recent_core_seconds / ada.recent_core_seconds - 0.5).abs() < 1e-9);
}

#[test]
fn a_larger_share_excuses_more_use() {
    let mut h = weighted(&[3], |weights| {
        (weights.fair_share, weights.shares) = (1000.0, [("ada".into(), 9.0)].into());
    });
    let [adas, _] = [("ada", 2), ("bo", 1)].map(|(by, count)| h.submit_as(by, cores(count)));
    let [bos_next, adas_next] = ["bo", "ada"].map(|by| h.submit_as(by, cores(2)));
    h.finish_at(30, adas);
    assert!(h.is_running(adas_next) && !h.is_running(bos_next));
}

/// Keeps two cores busy with overlapping one-core jobs of `queue`, and gives the minute at which a
/// two-core job of the default queue starts.
fn start_in_a_stream(h: &mut Harness, queue: &str) -> u64 {
    let mut running = vec![h.submit(cores(1).time(100)), h.submit(cores(1).time(100))];
    let large = h.submit(cores(2));
    for minute in (10..1000).step_by(10) {
        running.push(h.submit(cores(1).to(queue).time(100)));
        h.finish_at(minute, running.remove(0));
        if h.is_running(large) {
            return minute;
        }
    }
    panic!("it starves");
}

#[test]
fn small_jobs_that_rank_higher_pass_a_large_one_only_by_its_own_size() {
    assert_eq!(
        start_in_a_stream(&mut weighted(&[2], |weights| weights.size = -1e6), "default"),
        40
    );
}

#[test]
fn small_jobs_of_a_higher_queue_pass_a_large_one_only_until_its_promised_time() {
    assert_eq!(start_in_a_stream(&mut weighted(&[2], |_| {}), "high"), 110);
}

#[test]
fn a_job_that_is_never_first_goes_first_after_the_longest_age() {
    let mut h = weighted(&[1], |weights| weights.max_age = minutes(45));
    let mut running = h.submit(cores(1).to("high"));
    let mut next = h.submit(cores(1).to("high"));
    let low = h.submit(cores(1));
    for minute in [10, 20, 30, 40, 50] {
        assert!(!h.is_running(low));
        h.finish_at(minute, running);
        running = std::mem::replace(&mut next, h.submit(cores(1).to("high")));
    }
    assert!(h.is_running(low));
}
