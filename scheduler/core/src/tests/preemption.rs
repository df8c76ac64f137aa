//! Jobs that give way.

use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

fn site(cores: &[u32]) -> Harness {
    let queues = [queue("best", -2, Preemption::Kill), queue("low", -1, Preemption::Suspend)];
    Harness::with(policy(queues, |policy| policy.priority.max_age = minutes(600)), nodes(cores))
}

fn best(count: u32, requeue: Requeue) -> JobRequest {
    JobRequest { requeue, ..cores(count).to("best") }
}

#[test]
fn only_as_many_are_killed_as_are_needed_and_nothing_slips_into_their_place() {
    let mut h = site(&[4]);
    let victims = [(); 3].map(|()| h.submit(best(1, Requeue::Never)));
    let id = h.submit(cores(3));
    assert_eq!(victims.map(|job| h.status(job).stopping), [true, true, false]);
    assert_eq!(h.reason(id), WaitReason::Preempting);
    let waiting = h.submit(best(1, Requeue::Never));
    h.obey(victims[0]);
    assert!(!h.is_running(waiting) && !h.status(victims[2]).stopping);
    h.obey(victims[1]);
    assert!(h.is_running(id));
    assert_eq!(
        h.outcome(victims[0]),
        Outcome::new(Verdict::Preempted, "was killed to make room for job 4")
    );
}

#[test]
fn free_cores_are_taken_before_any_job_is_killed_and_memory_is_a_cause_too() {
    let mut h = site(&[2, 2]);
    let victim = h.submit(best(1, Requeue::Never).gib(4));
    assert_eq!(h.submit_and_place(cores(2)), "n2:0-1");
    assert!(!h.status(victim).stopping);
    h.submit(cores(1));
    assert!(h.status(victim).stopping);
}

#[test]
fn a_job_that_gets_killed_reserves_nothing_and_may_use_promised_cores() {
    let mut h = site(&[2]);
    let running = h.submit(cores(1));
    let waiting = h.submit(best(2, Requeue::Never));
    assert!(!h.estimate(waiting).unwrap().reserved);
    let wide = h.submit(cores(2));
    let long = h.submit(best(1, Requeue::Never).time(500));
    assert!(h.is_running(long) && h.expected(wide) == Some(60));
    h.finish_at(60, running);
    h.obey(long);
    assert!(h.is_running(wide));
}

#[test]
fn a_killed_job_waits_again_under_its_id_or_as_a_copy_that_its_dependents_follow() {
    let mut h = site(&[2]);
    let same = h.submit(best(1, Requeue::SameId));
    let indices = Some("7".parse().unwrap());
    let copied =
        h.submit(JobRequest { array: indices, ..best(1, Requeue::NewId { on_exit: None }) });
    let dependent = h.submit(cores(1).after([Condition::Ok(copied.into())]));
    let urgent = h.submit(cores(2));
    [same, copied].into_iter().for_each(|job| h.obey(job));
    assert_eq!((h.status(same).state, h.status(same).restarts), (JobState::Pending, 1));
    assert_eq!(h.outcome(copied).verdict, Verdict::Preempted);

    let copy = h.disk.jobs[&JobId(5)].clone();
    assert_eq!((copy.payload_id(), copy.identity(0, 0).array.unwrap().index), (copied, 7));
    h.finish(urgent);
    h.finish(copy.id);
    assert!(h.is_running(same) && h.is_running(dependent));
}

#[test]
fn an_exit_code_asks_for_a_copy_only_after_a_long_enough_run() {
    let mut h = site(&[1]);
    let first = h.submit(best(1, Requeue::NewId { on_exit: Some((99, Duration::from_secs(60))) }));
    h.wait_until(at(2));
    h.end(first, Outcome::exited(99));
    h.end(JobId(2), Outcome::exited(99));
    assert_eq!((h.disk.jobs.len(), h.state.jobs.len()), (2, 0));
}

#[test]
fn a_suspended_job_keeps_its_memory_its_clock_and_its_claim_to_its_cores() {
    let mut h = site(&[4]);
    let low = h.submit(cores(4).to("low").gib(4));
    let lease = h.lease(low).id;
    h.wait_until(at(10));
    let high = h.submit(cores(1).gib(1).time(30));
    assert!(matches!(h.orders[..], [(_, Order::Suspend(id)), (_, Order::Start(_))] if id == lease));
    assert_eq!(h.reason(low), WaitReason::GaveWay { job: high });
    let peer = h.submit(cores(1).to("low").time(5));
    assert!(!h.is_running(peer) && h.expected(peer) == Some(90));
    let hungry = h.submit(cores(1).gib(5));
    assert_eq!(h.reason(hungry), WaitReason::Memory);

    h.restart_and_rejoin();
    assert_eq!(h.orders, [(AGENT, Order::Suspend(lease))]);
    h.finish_at(30, high);
    assert!(h.orders.contains(&(AGENT, Order::Resume(lease))));
    h.restart_and_rejoin();
    assert_eq!(h.orders, [(AGENT, Order::Resume(lease))]);
    assert_eq!((h.place(low), h.expected(hungry)), ("n1:0-3".into(), Some(80)));
    h.finish_at(45, low);
    assert_eq!(h.status(low).elapsed, minutes(25));
    assert_eq!(h.state.usage(h.now)[0].core_seconds, f64::from((4 * 25 + 20) * 60));
}

#[test]
fn killing_comes_before_suspending_where_that_queue_is_lower() {
    let mut h = site(&[2]);
    let [low, victim] = ["low", "best"].map(|queue| h.submit(cores(1).to(queue)));
    h.submit(cores(1));
    assert!(h.is_running(low) && h.status(victim).stopping);
}

#[test]
fn a_job_is_not_kept_suspended_for_ever() {
    let mut h = site(&[1]);
    let low = h.submit(cores(1).to("low"));
    let mut running = h.submit(cores(1).time(400));
    for (minute, state) in [(400, JobState::Suspended), (800, JobState::Running)] {
        h.wait_until(at(minute - 1));
        let next = h.submit(cores(1).time(400));
        h.finish_at(minute, std::mem::replace(&mut running, next));
        assert_eq!(h.status(low).state, state);
    }
    assert!(!h.is_running(running));
}

#[test]
fn an_administrator_suspends_for_as_long_as_it_takes() {
    let mut h = site(&[1]);
    let [id, next] = [(); 2].map(|()| h.submit(cores(1)));
    assert!(matches!(h.control(id, Control::Suspend), Err(Rejection::ForAdministrators { .. })));
    h.control_as("root", id, Control::Suspend).unwrap();
    assert_eq!(h.reason(id), WaitReason::SuspendedByAdministrator);
    h.control_as("root", id, Control::Resume).unwrap();
    assert_eq!(h.reason(id), WaitReason::GaveWay { job: next });
    let later = h.submit(cores(1));
    h.finish(next);
    assert!(h.is_running(id) && !h.is_running(later));
    let refusal = h.control_as("root", id, Control::Resume).unwrap_err();
    assert_eq!(refusal.to_string(), "job 1 is running, so it cannot be resumed");
}
