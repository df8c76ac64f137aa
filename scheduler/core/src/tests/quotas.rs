//! Sums over running jobs.

use super::harness::*;
use crate::*;

fn with_quota(quota: Quota) -> Harness {
    Harness::with(policy([], |policy| policy.quotas.push(quota)), nodes(&[8]))
}

fn limit(kind: LimitKind, holder: &str, held: u64, most: u64) -> WaitReason {
    WaitReason::Limit { kind, holder: holder.into(), held, most }
}

#[test]
fn jobs_over_quota_block_nobody_and_start_as_room_frees_up() {
    let mut h = with_quota(Quota { jobs: Some(1), ..Quota::default() });
    let first = h.submit(cores(1));
    let over: Vec<_> = (0..50).map(|_| h.submit(cores(8))).collect();
    assert_eq!(h.reason(over[49]), limit(LimitKind::Jobs(Holder::User), "ada", 1, 1));
    let other = h.submit_as("bo", cores(7).time(90));
    assert!(h.is_running(other));
    assert_eq!([over[0], over[1]].map(|job| h.expected(job)), [Some(90), Some(150)]);
    h.finish(first);
    h.finish(other);
    assert!(h.is_running(over[0]));
}

#[test]
fn core_hours_count_walltimes_and_a_shorter_job_may_still_fit() {
    let mut h = with_quota(Quota { core_hours: Some(10), ..Quota::default() });
    let [first, long, short] = [240, 120, 60].map(|time| h.submit(cores(2).time(time)));
    assert_eq!(h.reason(long), limit(LimitKind::CoreHours(Holder::User), "ada", 10, 10));
    assert!(h.is_running(short));
    h.finish(first);
    assert!(h.is_running(long));
}

#[test]
fn a_project_is_summed_over_its_users_and_only_if_it_is_named() {
    let names = vec!["maths".into()];
    let mut h =
        with_quota(Quota { per: Holder::Project, names, cores: Some(3), ..Quota::default() });
    let of = |project: &str| JobRequest { project: Some(project.into()), ..cores(2) };
    let [_, second, _, other] = [("ada", "maths"), ("bo", "maths"), ("ada", "art"), ("bo", "art")]
        .map(|(by, p)| h.submit_as(by, of(p)));
    assert_eq!(h.reason(second), limit(LimitKind::Cores(Holder::Project), "maths", 2, 3));
    assert!(h.is_running(other));
}

#[test]
fn a_queues_sum_is_promised_to_its_large_job_and_holds_up_no_other_queue() {
    let mut small = queue("small", 1, Preemption::Never);
    (small.limits.cores, small.limits.cores_per_user) = (Some(4), Some(4));
    let mut h = Harness::with(policy([small], |_| {}), nodes(&[16]));
    let running = h.submit(cores(2).to("small"));
    let large = h.submit_as("bo", cores(4).to("small"));
    let [long, short] = [90, 30].map(|time| h.submit_as("cyd", cores(1).to("small").time(time)));
    assert_eq!(h.reason(large), limit(LimitKind::QueueCores, "small", 3, 4));
    assert_eq!(h.reason(long), WaitReason::Behind { job: large });
    let own = h.submit(cores(3).to("small"));
    assert_eq!(h.reason(own), limit(LimitKind::QueueCoresPerUser, "ada", 2, 4));
    let elsewhere = h.submit(cores(16));
    assert!(h.estimate(elsewhere).unwrap().reserved);
    h.finish(short);
    h.finish(running);
    assert!(h.is_running(large));
}

#[test]
fn a_whole_node_counts_with_the_cores_that_it_really_has() {
    let policy = policy([], |policy| policy.queues[0].limits.cores_per_user = Some(4));
    let mut h = Harness::with(policy, nodes(&[4, 8]));
    let small_node = h.submit_as("bo", shaped(Shape::whole_nodes(1)));
    let id = h.submit(shaped(Shape::whole_nodes(1)));
    assert_eq!(h.expected(id), Some(60));
    h.finish(small_node);
    assert_eq!(h.place(id), "n1:0-3");
}

#[test]
fn a_whole_node_within_a_limit_is_a_small_one_even_if_that_has_devices() {
    let (none, most) = (QueueLimits::default(), Some(4));
    for limits in
        [QueueLimits { cores_per_user: most, ..none }, QueueLimits { cores_per_job: most, ..none }]
    {
        let mut offers = nodes(&[8, 4]);
        offers[1].add_gpus(2, "a100");
        let mut h = Harness::with(policy([], |policy| policy.queues[0].limits = limits), offers);
        let [first, second] = [(); 2].map(|()| h.submit(shaped(Shape::whole_nodes(1))));
        assert_eq!((h.place(first), h.expected(second)), ("n2:0-3".into(), Some(60)));
        h.drain("n2", true).unwrap();
        h.finish(first);
        assert_eq!(h.reason(second), WaitReason::NodeDrained);
        h.drain("n2", false).unwrap();
        assert_eq!(h.place(second), "n2:0-3");
    }
}
