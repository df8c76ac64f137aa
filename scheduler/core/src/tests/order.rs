//! Admission, arrival order, and changing single jobs.

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

#[test]
fn jobs_start_in_order_of_arrival_and_each_says_why_it_waits() {
    let mut h = Harness::with_node(2, 8 * GIB);
    let [first, wide, small] = [1, 2, 1].map(|cores| h.submit(spec(cores)));
    assert_eq!(h.status(wide).waiting, Some(WaitReason::Cores));
    assert_eq!(h.status(small).waiting, Some(WaitReason::Behind { job: wide }));
    h.finish(first);
    assert!(h.is_running(wide) && !h.is_running(small));
    h.finish(wide);
    assert!(h.is_running(small));
    assert_eq!(h.outcome(first), Outcome::exited(0));
}

#[test]
fn memory_is_allotted_like_cores() {
    let mut h = Harness::with_node(4, 4 * GIB);
    let [first, second] = [3, 2].map(|gib| h.submit(with_memory(spec(1), gib * GIB)));
    assert_eq!(h.status(second).waiting, Some(WaitReason::Memory));
    h.finish(first);
    assert!(h.is_running(second));
}

#[test]
fn the_default_memory_lets_every_core_be_used() {
    for (node_memory, for_two_cores) in [(64 * GIB, 2 * GIB), (GIB, GIB / 2)] {
        let mut h = Harness::with_node(4, node_memory);
        let jobs = [2, 2].map(|cores| h.submit(spec(cores)));
        assert!(jobs.iter().all(|&job| h.is_running(job)));
        assert_eq!(h.disk.jobs[&jobs[0]].limits.memory_bytes, for_two_cores);
    }
}

#[test]
fn what_no_node_can_meet_is_refused_even_while_the_nodes_are_down() {
    let mut h = Harness::with_node(2, 16 * GIB);
    let wide = Event::NodeJoined { node: NodeId(1), offer: offer(8, 4 * GIB), leases: vec![] };
    h.handle(wide).unwrap();
    h.restart();
    assert_eq!(h.try_submit(spec(9)), Err(Rejection::TooManyCores { asked: 9, most: 8 }));
    assert_eq!(
        h.try_submit(with_memory(spec(4), 8 * GIB)),
        Err(Rejection::TooMuchMemory { asked_bytes: 8 * GIB, most_bytes: 4 * GIB })
    );
    let refusal = h.try_submit(JobSpec { queue: "gpu".into(), ..spec(1) }).unwrap_err();
    assert_eq!(refusal.to_string(), "there is no queue named 'gpu'; the queues are: default");
    let accepted = h.submit(spec(8));
    assert_eq!((accepted, h.status(accepted).waiting), (JobId(1), Some(WaitReason::NodeDown)));
}

#[test]
fn a_held_job_blocks_nobody_and_keeps_its_place() {
    let mut h = Harness::with_node(1, GIB);
    let held = h.submit(JobSpec { held: true, ..spec(1) });
    let [second, third] = [1, 1].map(|cores| h.submit(spec(cores)));
    assert!(h.is_running(second));
    assert_eq!(h.status(held).state, JobState::Held);
    h.control(held, Control::Release).unwrap();
    h.finish(second);
    assert!(h.is_running(held) && !h.is_running(third));
}

#[test]
fn a_change_that_makes_no_sense_is_refused() {
    let mut h = Harness::with_node(1, GIB);
    let [running, waiting] = [1, 1].map(|cores| Selector::from(h.submit(spec(cores))));
    let refusal = h.control(running, Control::Hold);
    assert_eq!(refusal, Err(Rejection::AlreadyRunning { selector: running }));
    assert_eq!(h.control(waiting, Control::Release), Err(Rejection::NotHeld { selector: waiting }));
    assert_eq!(h.control(3, cancel()), Err(Rejection::NoSuchJob { id: JobId(3) }));
    assert!(matches!(h.control("2_0", cancel()), Err(Rejection::NoSuchTask { .. })));
}

#[test]
fn a_cancelled_job_keeps_its_cores_until_its_node_has_stopped_it() {
    let mut h = Harness::with_node(1, GIB);
    let [running, waiting, next] = [1, 1, 1].map(|cores| h.submit(spec(cores)));
    h.control(waiting, cancel()).unwrap();
    assert_eq!(h.outcome(waiting), Outcome::new(Verdict::Cancelled, "was cancelled by ada"));

    let lease = h.lease(running);
    h.control(running, cancel()).unwrap();
    let cancel = vec![Cancellation { tasks: 0..1, message: "was cancelled by ada".into() }];
    assert_eq!(h.orders, [(NODE, Order::Recall { lease: lease.id, cancel })]);
    assert!(!h.is_running(next));
    h.report(&lease, &[Outcome::new(Verdict::Cancelled, "was cancelled by ada")], 0);
    assert!(h.is_running(next));
}
