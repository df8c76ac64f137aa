//! Tasks that are answered from the cache while they wait.

use wasq_task::Outcome;

use super::build::*;
use super::harness::*;
use crate::*;

fn cached(mut request: JobRequest) -> JobRequest {
    request.resources.platform.cached = true;
    request
}

fn hit() -> Outcome {
    Outcome { cached: true, ..Outcome::exited(0) }
}

fn full() -> (Harness, JobId) {
    let mut h = Harness::new(&[1]);
    let busy = h.submit(cores(1));
    (h, busy)
}

#[test]
fn a_hit_ends_without_cores_and_a_miss_waits_for_them() {
    let (mut h, busy) = full();
    let [first, second] = [(); 2].map(|()| h.submit(cached(cores(1))));
    let lookup = h.lease(first);
    assert!(lookup.is_lookup() && !h.is_running(second));
    assert_eq!(lookup.limits(&h.disk.jobs[&first]), h.disk.jobs[&first].limits);
    h.report(&lookup, &[hit()], 0);
    assert!(h.outcome(first).cached);

    let follower = h.submit(cores(1).after([Condition::Started(second.into(), minutes(0))]));
    h.report(&h.lease(second), &[], 0);
    assert_eq!(h.status(second).state, JobState::Pending);
    assert!(matches!(h.reason(follower), WaitReason::Dependency { .. }));
    h.finish(busy);
    assert_eq!(h.lease(second).cores(), 1);
}

#[test]
fn a_job_that_can_start_or_is_not_free_to_is_not_looked_up() {
    let mut h = Harness::new(&[1]);
    let first = h.submit(cached(cores(1)));
    assert!(!h.lease(first).is_lookup());
    let second = h.submit(cached(cores(1)).after([Condition::Ended(first.into())]));
    let plain = h.submit(cores(1));
    assert!(!h.is_running(second) && !h.is_running(plain));
}

#[test]
fn an_array_is_looked_up_past_a_miss_but_not_past_many_or_out_of_a_throttles_order() {
    let (mut h, _) = full();
    let job = h.submit(cached(array("0-99")));
    h.report(&h.lease(job), &[hit(), hit()], 0);
    h.report(&h.lease(job), &[], 0);
    assert_eq!(h.lease(job).tasks, 3..100);
    h.report(&h.lease(job), &[hit()], 0);
    for task in 4..36 {
        assert_eq!(h.lease(job).tasks.start, task);
        h.report(&h.lease(job), &[], 0);
    }
    assert_eq!(h.status(job).tasks.unwrap().pending, 97);

    let ordered = h.submit(cached(array("0-9%1")));
    h.report(&h.lease(ordered), &[], 0);
    assert_eq!(h.status(ordered).tasks.unwrap().pending, 10);
}
