//! Machines that stay away, go for good, or fail to start a lease.

use std::time::Duration;

use wasq_task::{Outcome, Profile, Verdict};

use super::harness::*;
use crate::*;

const LEAD: AgentId = AgentId(1);
const FOLLOWER: AgentId = AgentId(2);

/// Two machines of two cores, which are given up after two minutes.
fn pair() -> Harness {
    let mut h = Harness::new(&[]);
    [LEAD, FOLLOWER].into_iter().for_each(|agent| h.attach(agent, pc(agent, 2), &[]));
    h
}

fn requeued(request: JobRequest) -> JobRequest {
    JobRequest { requeue: Requeue::SameId, ..request }
}

fn leave(h: &mut Harness, agent: AgentId) {
    h.handle(Event::AgentLeft { agent }).unwrap();
}

#[test]
fn a_node_that_stays_away_loses_its_jobs_and_its_late_results_are_dropped() {
    let mut h = pair();
    let [plain, again] = [cores(1), requeued(cores(1))].map(|request| h.submit(request));
    let stale = [plain, again].map(|job| h.lease(job));
    leave(&mut h, LEAD);
    h.wait_until(at(1));
    assert!(h.lease(plain) == stale[0] && h.lease(again) == stale[1]);
    h.wait_until(at(2));
    assert_eq!(h.outcome(plain).message, "was lost: node pc1 did not answer for 2m");
    assert_eq!((h.lease(again).agent, h.lease(again).restarts), (FOLLOWER, 1));

    h.attach(LEAD, pc(LEAD, 2), &stale.each_ref().map(|lease| lease.id));
    assert_eq!(h.orders, stale.each_ref().map(|lease| (LEAD, Order::Forget(lease.id))));
    stale.iter().for_each(|lease| h.report(lease, &[Outcome::exited(0)], 0));
    assert!(h.outcome(plain).verdict == Verdict::NodeLost && h.is_running(again));
}

#[test]
fn an_absence_counts_only_while_it_lasts_and_the_controller_is_up() {
    let mut h = pair();
    let id = h.submit(cores(1));
    leave(&mut h, LEAD);
    h.wait_until(at(1));
    h.attach(LEAD, pc(LEAD, 2), &[h.lease(id).id]);
    h.wait_until(at(10));
    leave(&mut h, LEAD);
    h.restart();
    h.now = at(30);
    h.handle(Event::Tick).unwrap();
    h.wait_until(at(31));
    assert!(h.is_running(id));
    h.wait_until(at(32));
    assert_eq!(h.outcome(id).verdict, Verdict::NodeLost);
}

#[test]
fn a_lost_follower_has_the_lead_stop_the_task_before_its_cores_are_free() {
    let mut h = pair();
    let [wide, next] = [4, 1].map(|count| h.submit(cores(count)));
    let lease = h.lease(wide).id;
    h.attach(FOLLOWER, pc(FOLLOWER, 2), &[lease]);
    assert_eq!(h.orders, [], "a follower that is back keeps its part");
    leave(&mut h, FOLLOWER);
    h.wait_until(at(2));
    assert!(matches!(h.orders[..], [(LEAD, Order::Recall { .. })]) && !h.is_running(next));
    h.obey(wide);
    assert_eq!(h.outcome(wide).message, "was lost: node pc2 did not answer for 2m");
    assert!(h.outcome(wide).verdict == Verdict::NodeLost && h.is_running(next));
}

#[test]
fn an_agent_speaks_only_for_the_owners_of_its_account_jobs() {
    let uid = user("ada").account.uid;
    for profile in [Profile::Account, Profile::Strict] {
        let mut h = pair();
        let mut submission = h.submission("ada", cores(4));
        submission.by.profile = profile;
        h.handle(Event::Submit(Box::new(submission))).unwrap();
        let speaks = |agent, uid| h.state.account_job_at(agent, uid).is_some();
        assert_eq!(speaks(FOLLOWER, uid), profile == Profile::Account);
        assert!(!speaks(FOLLOWER, uid + 1) && !speaks(AGENT, uid));
    }
}

#[test]
fn a_retired_lead_ends_its_followers_parts_and_leaves_no_trace() {
    let mut h = pair();
    let wide = h.submit(cores(4));
    let lease = h.lease(wide).id;
    assert!(
        h.state.lease_at(FOLLOWER, lease).is_some() && h.state.lease_at(AGENT, lease).is_none()
    );
    h.report(&Lease { agent: FOLLOWER, ..h.lease(wide) }, &[Outcome::exited(0)], 0);
    assert!(h.is_running(wide), "only the lead reports");

    h.handle(Event::AgentRetired { agent: LEAD, cause: "was revoked".into() }).unwrap();
    assert_eq!(h.orders, [(FOLLOWER, Order::Forget(lease))]);
    assert_eq!(h.outcome(wide).message, "was lost: node pc1 was revoked");
    assert_eq!((h.state.nodes().count(), h.state.agent_named("pc1")), (1, None));
    assert!(h.state.lease_at(FOLLOWER, lease).is_none());
}

#[test]
fn past_pilots_leave_their_numbers_to_the_next_and_harm_no_job_that_avoided_them() {
    let mut h = pair();
    let mut request = JobRequest { held: true, ..cores(1) };
    request.resources.excluded_nodes = vec!["pc2".into()];
    let choosy = h.submit(request);
    for agent in (2..50).map(AgentId) {
        let mut offer = pc(agent, 2);
        offer.traits.lifetime = Lifetime::Until(h.now + minutes(5));
        h.attach(agent, offer, &[]);
        leave(&mut h, agent);
        h.wait_until(h.now + minutes(7));
    }
    let records = h.disk.records();
    assert_eq!((records.nodes.len(), records.agents.len(), h.state.nodes().count()), (2, 2, 1));
    h.control(choosy, Control::Release).unwrap();
    assert!(h.is_running(choosy));
}

#[test]
fn no_agent_takes_over_the_node_of_another() {
    let mut h = pair();
    h.attach(AgentId(3), pc(LEAD, 64), &[]);
    assert_eq!(h.state.agent_named("pc1"), Some(LEAD));
    assert!(h.state.nodes().all(|node| node.cores == 2));
}

#[test]
fn a_start_that_keeps_failing_is_tried_ever_more_slowly_and_then_given_up() {
    let mut h = pair();
    let id = h.submit(cores(4));
    for (tries, seconds) in (1..).zip([1, 2, 4, 8, 16, 32, 60]) {
        h.report(&h.lease(id), &[], 0);
        assert_eq!(h.reason(id), WaitReason::StartFailed { nodes: "pc[1-2]".into(), tries });
        let due = h.now + Duration::from_secs(seconds);
        assert_eq!(h.state.next_wake(), Some(due));
        h.wait_until(due);
        assert_eq!(h.lease(id).restarts, 0);
    }
    h.report(&h.lease(id), &[], 0);
    assert_eq!(h.outcome(id).verdict, Verdict::Error);
}

#[test]
fn a_node_with_a_wrong_clock_or_wild_figures_spoils_no_record() {
    let mut h = pair();
    for said in [at(0)..at(1), Timestamp(5)..Timestamp(60_000_005), at(9000)..at(9001)] {
        let (id, began) = (h.submit(cores(1)), h.now);
        h.wait_until(began + minutes(3));
        let (wall_seconds, cpu_seconds) = (f64::NAN, f64::INFINITY);
        let outcome = Outcome { wall_seconds, cpu_seconds, ..Outcome::exited(0) };
        let ended = vec![TaskEnd { task: 0, started_at: said.start, ended_at: said.end, outcome }];
        let report = LeaseReport { lease: h.lease(id).id, ended, returned_from: 1 };
        h.handle(Event::Report { agent: LEAD, report }).unwrap();
        let status = h.status(id);
        assert!(status.started_at >= Some(began) && status.ended_at <= Some(h.now));
        assert_eq!(status.elapsed, minutes(1));
        assert!((h.outcome(id).wall_seconds + h.outcome(id).cpu_seconds).is_finite());
    }
}
