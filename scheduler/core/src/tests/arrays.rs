//! Arrays, their ids and their leases.

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

/// Completes the oldest lease of `job`, at a millisecond a task.
fn run_lease(h: &mut Harness, job: JobId) {
    let lease = h.lease(job);
    h.report(&lease, &vec![Outcome::exited(0); lease.tasks.len()], 0);
}

/// An array on one core whose second lease holds tasks 1 to 50.
fn measured_array(h: &mut Harness) -> (JobId, Lease) {
    let id = h.submit(array("0-999"));
    assert_eq!(h.lease(id).tasks, 0..1);
    run_lease(h, id);
    assert_eq!(h.lease(id).tasks, 1..51);
    (id, h.lease(id))
}

#[test]
fn a_million_tasks_take_as_many_records_as_one_job() {
    let costs = |spec: JobRequest| {
        let mut h = Harness::new(&[1]);
        h.submit(cores(1));
        let id = h.submit(spec);
        let mut costs = vec![h.changes];
        for control in [Control::Hold, Control::Release, Control::Cancel] {
            h.control(id, control).unwrap();
            costs.push(h.changes);
        }
        assert_eq!(h.outcome(id).verdict, Verdict::Cancelled);
        costs
    };
    assert_eq!(costs(array("1-1000000")), costs(cores(1)));
}

#[test]
fn an_array_reserves_a_run_of_ids_and_a_task_has_two_names() {
    let mut h = Harness::new(&[1]);
    let id = h.submit(JobRequest { held: true, ..array("10-40:10") });
    assert_eq!(h.submit(cores(1)), JobId(5));
    h.control("1_30", Control::Cancel).unwrap();
    assert!(matches!(h.control(3, Control::Cancel), Err(Rejection::AlreadyEnded { .. })));
    assert!(matches!(h.control("1_31", Control::Cancel), Err(Rejection::NoSuchTask { .. })));
    assert!(matches!(h.control("2_20", Control::Cancel), Err(Rejection::NoSuchTask { .. })));
    h.control(2, Control::Release).unwrap();
    let counts = h.status(id).tasks.unwrap();
    assert_eq!((counts.pending, counts.held, counts.ended), (1, 2, 1));
}

#[test]
fn an_array_at_its_throttle_lets_later_jobs_pass() {
    let mut h = Harness::new(&[4]);
    let throttled = h.submit(array("1-100%2"));
    let later = h.submit(cores(2));
    let status = h.status(throttled);
    assert_eq!(status.waiting, Some(WaitReason::Throttle { most: 2 }));
    assert_eq!(status.tasks.unwrap().running, 2);
    assert!(h.is_running(later));
}

#[test]
fn leases_shrink_near_the_end_so_that_cores_finish_together() {
    let mut h = Harness::new(&[2]);
    let id = h.submit(array("1-200"));
    let mut sizes = Vec::new();
    while h.is_running(id) {
        sizes.push((h.lease(id).tasks.len(), h.lease(id).last));
        run_lease(&mut h, id);
    }
    let (sizes, last): (Vec<_>, Vec<_>) = sizes.into_iter().unzip();
    assert_eq!(sizes, [1, 1, 50, 50, 49, 25, 12, 6, 3, 2, 1]);
    assert_eq!(last.iter().position(|&last| last), Some(sizes.len() - 1));
    assert_eq!(h.outcome(id).message, "all 200 tasks completed");
}

#[test]
fn the_next_lease_is_ordered_before_the_last_is_forgotten() {
    let mut h = Harness::new(&[1]);
    let (id, lease) = measured_array(&mut h);
    run_lease(&mut h, id);
    assert_eq!(h.orders, [(AGENT, Order::Start(h.lease(id))), (AGENT, Order::Forget(lease.id))]);
}

#[test]
fn tasks_that_are_handed_back_run_elsewhere_while_the_slow_one_goes_on() {
    let mut h = Harness::new(&[1]);
    let (id, lease) = measured_array(&mut h);
    h.report(&lease, &[Outcome::exited(0)], 1);
    assert_eq!(h.state.task_status(id, 2, h.now).unwrap().state, JobState::Running);
    h.offers = nodes(&[2]);
    h.join(1, &[lease.id]);
    assert!(matches!(&h.orders[..], [(_, Order::Start(next))] if next.tasks.start == 3));
}

#[test]
fn hold_and_cancel_reach_tasks_that_are_leased_and_not_started() {
    let mut h = Harness::new(&[1]);
    let (id, lease) = measured_array(&mut h);
    h.control("1_20", Control::Cancel).unwrap();
    h.control(id, Control::Hold).unwrap();
    assert!(matches!(&h.orders[..], [(_, Order::Recall { .. })]));
    h.report(&lease, &[Outcome::exited(0)], 0);

    let status = h.status(id);
    let counts = status.tasks.unwrap();
    assert_eq!((status.state, counts.held), (JobState::Held, 997));
    assert_eq!(counts.verdicts, [(Verdict::Completed, 2), (Verdict::Cancelled, 1)].into());
}

#[test]
fn the_lowest_bad_task_decides_and_a_cancel_only_if_nothing_is_worse() {
    let mut h = Harness::new(&[4]);
    let id = h.submit(array("5-8"));
    let leases: Vec<_> = h.state.leases.values().cloned().collect();
    h.report(&leases[3], &[Outcome::new(Verdict::Timeout, "ran past its limit")], 0);
    h.report(&leases[0], &[Outcome::exited(0)], 0);
    h.report(&leases[1], &[Outcome::new(Verdict::Cancelled, "was cancelled")], 0);
    h.report(&leases[2], &[Outcome::exited(3)], 0);
    let Outcome { verdict, exit_code, message, .. } = h.outcome(id);
    assert_eq!((verdict, exit_code), (Verdict::Failed, Some(3)));
    assert_eq!(message, "3 of 4 tasks did not complete; task 7 exited with code 3");
}
