//! Restarts, lost nodes, and reports that come late or twice.

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

#[test]
fn a_running_job_is_collected_after_a_restart_and_ids_go_on() {
    let mut h = Harness::with_node(1, GIB);
    let id = h.submit(spec(1));
    let lease = h.lease(id);
    h.restart();
    h.join(offer(1, GIB), &[lease.id]);
    assert_eq!(h.orders, []);
    h.report(&lease, &[Outcome::exited(4)], 0);
    assert_eq!(h.outcome(id).exit_code, Some(4));
    h.restart();
    assert_eq!(h.submit(spec(1)), JobId(2));
}

#[test]
fn a_lease_that_never_arrived_is_run_and_its_old_number_is_dead() {
    let mut h = Harness::with_node(1, GIB);
    let id = h.submit(spec(1));
    let old = h.lease(id);
    h.restart();
    h.join(offer(1, GIB), &[]);
    assert!(h.lease(id).id > old.id && !h.lease(id).rerun);
    h.report(&old, &[Outcome::exited(1)], 0);
    assert_eq!((h.changes, &h.orders[..]), (0, &[(NODE, Order::Forget(old.id))][..]));
}

#[test]
fn after_a_reboot_only_jobs_that_asked_for_it_run_again() {
    let mut h = Harness::with_node(3, 3 * GIB);
    let plain = h.submit(spec(1));
    let [again, cancelled] = [(); 2].map(|()| h.submit(JobSpec { requeue: true, ..spec(1) }));
    h.control(cancelled, cancel()).unwrap();
    h.join(NodeOffer { journal: JournalId(2), ..offer(3, 3 * GIB) }, &[]);
    assert_eq!(h.outcome(plain).verdict, Verdict::NodeLost);
    assert_eq!(h.outcome(cancelled).verdict, Verdict::Cancelled);
    assert!(h.lease(again).rerun);
}

#[test]
fn a_cancel_is_ordered_again_after_a_restart() {
    let mut h = Harness::with_node(1, GIB);
    let id = h.submit(spec(1));
    h.control(id, cancel()).unwrap();
    let recall = h.orders.clone();
    h.restart();
    h.join(offer(1, GIB), &[h.lease(id).id]);
    assert_eq!(h.orders, recall);
}

#[test]
fn a_node_cannot_report_on_the_lease_of_another() {
    let mut h = Harness::with_node(1, GIB);
    let id = h.submit(spec(1));
    h.report(&Lease { node: NodeId(9), ..h.lease(id) }, &[Outcome::exited(0)], 0);
    assert!(h.is_running(id));
}

#[test]
fn a_job_that_no_longer_fits_blocks_nobody_and_runs_when_the_node_is_back() {
    let mut h = Harness::with_node(4, 4 * GIB);
    h.handle(Event::NodeLeft { node: NODE }).unwrap();
    let [wide, small] = [4, 1].map(|cores| h.submit(spec(cores)));
    h.join(offer(2, 4 * GIB), &[]);
    assert_eq!(h.status(wide).waiting, Some(WaitReason::TooLarge));
    h.finish(small);
    h.join(offer(4, 4 * GIB), &[]);
    assert!(h.is_running(wide));
}

#[test]
fn a_shutdown_starts_nothing_and_keeps_what_waits() {
    let mut h = Harness::with_node(1, GIB);
    let [running, waiting] = [1, 1].map(|cores| h.submit(spec(cores)));
    h.handle(Event::Shutdown).unwrap();
    assert_eq!(h.orders, [(NODE, Order::Shutdown)]);
    h.report(&h.lease(running), &[Outcome::new(Verdict::NodeLost, "was stopped")], 0);
    assert_eq!(h.status(waiting).state, JobState::Pending);
    h.restart();
    h.join(offer(1, GIB), &[]);
    assert!(h.is_running(waiting));
}
