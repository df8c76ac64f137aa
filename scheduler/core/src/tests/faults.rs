//! Restarts, lost nodes, and reports that come late or twice.

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

#[test]
fn a_running_job_is_collected_after_a_restart_and_ids_go_on() {
    let mut h = Harness::new(&[1]);
    let id = h.submit(cores(1));
    let lease = h.lease(id);
    h.restart();
    h.join(1, &[lease.id]);
    assert_eq!(h.orders, []);
    h.report(&lease, &[Outcome::exited(4)], 0);
    assert_eq!(h.outcome(id).exit_code, Some(4));
    h.restart();
    assert_eq!(h.submit(cores(1)), JobId(2));
}

#[test]
fn a_lease_that_never_arrived_is_run_and_its_old_number_is_dead() {
    let mut h = Harness::new(&[1]);
    let id = h.submit(cores(1));
    let old = h.lease(id);
    h.restart();
    h.join(1, &[]);
    assert!(h.lease(id).id > old.id && h.lease(id).restarts == 0);
    h.report(&old, &[Outcome::exited(1)], 0);
    assert_eq!((h.changes, &h.orders[..]), (0, &[(AGENT, Order::Forget(old.id))][..]));
}

#[test]
fn after_a_reboot_only_jobs_that_asked_for_it_run_again() {
    let mut h = Harness::new(&[3]);
    let plain = h.submit(cores(1));
    let [again, cancelled] =
        [(); 2].map(|()| h.submit(JobRequest { requeue: Requeue::SameId, ..cores(1) }));
    h.control(cancelled, Control::Cancel).unwrap();
    h.join(2, &[]);
    assert_eq!(h.outcome(plain).verdict, Verdict::NodeLost);
    assert_eq!(h.outcome(cancelled).verdict, Verdict::Cancelled);
    assert_eq!(h.lease(again).restarts, 1);
}

#[test]
fn a_cancel_is_ordered_again_after_a_restart() {
    let mut h = Harness::new(&[1]);
    let id = h.submit(cores(1));
    h.control(id, Control::Cancel).unwrap();
    let recall = h.orders.clone();
    h.restart();
    h.join(1, &[h.lease(id).id]);
    assert_eq!(h.orders, recall);
}

#[test]
fn an_agent_cannot_report_on_the_lease_of_another() {
    let mut h = Harness::new(&[1]);
    let id = h.submit(cores(1));
    h.report(&Lease { agent: AgentId(9), ..h.lease(id) }, &[Outcome::exited(0)], 0);
    assert!(h.is_running(id));
}

#[test]
fn a_job_that_no_longer_fits_blocks_nobody_and_runs_when_the_node_is_back() {
    let mut h = Harness::new(&[4]);
    h.handle(Event::AgentLeft { agent: AGENT }).unwrap();
    let [wide, small] = [4, 1].map(|count| h.submit(cores(count)));
    h.offers = nodes(&[2]);
    h.join(1, &[]);
    assert!(matches!(h.reason(wide), WaitReason::Impossible { .. }));
    h.finish(small);
    h.offers = nodes(&[4]);
    h.join(1, &[]);
    assert!(h.is_running(wide));
}

#[test]
fn a_shutdown_starts_nothing_and_keeps_what_waits() {
    let mut h = Harness::new(&[1]);
    let [running, waiting] = [1, 1].map(|count| h.submit(cores(count)));
    h.handle(Event::Shutdown).unwrap();
    assert_eq!(h.orders, [(AGENT, Order::Shutdown)]);
    h.report(&h.lease(running), &[Outcome::new(Verdict::NodeLost, "was stopped")], 0);
    assert_eq!(h.status(waiting).state, JobState::Pending);
    h.restart();
    h.join(1, &[]);
    assert!(h.is_running(waiting));
}

#[test]
fn the_cores_of_a_job_whose_agent_is_lost_are_promised_to_nobody() {
    let mut h = Harness::new(&[1]);
    let other = vec![NodeOffer { name: "far".into(), ..nodes(&[2]).remove(0) }];
    let (agent, journal) = (AgentId(1), JournalId(1));
    h.handle(Event::AgentJoined { agent, journal, nodes: other, leases: Vec::new() }).unwrap();
    h.submit(shaped(Shape::nodes_with(2, 1)));
    let wide = h.submit(cores(2));
    h.handle(Event::AgentLeft { agent: AGENT }).unwrap();
    h.wait_until(at(90));
    assert_eq!(h.submit_and_place(cores(1)), "far:1");
    assert_eq!(h.estimate(wide), None);
}
