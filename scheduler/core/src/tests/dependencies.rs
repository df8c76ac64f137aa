//! Jobs that wait for other jobs.

use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::Condition::*;
use crate::*;

fn on(text: &str) -> Selector {
    text.parse().unwrap()
}

fn task_states(h: &Harness, id: JobId) -> String {
    let letter = |task| match h.state.task_status(id, task, h.now).map(|status| status.waiting) {
        None => 'e',
        Some(None) => 'R',
        Some(Some(WaitReason::Dependency { .. })) => 'd',
        Some(Some(WaitReason::DependencyFailed { .. })) => 'x',
        Some(Some(_)) => 'w',
    };
    (0..h.disk.jobs[&id].tasks()).map(letter).collect()
}

#[test]
fn each_kind_gives_the_same_answer_before_and_after_its_job_has_ended() {
    for (code, expected) in [(0, [true, false, true, true]), (1, [false, true, true, true])] {
        let mut h = Harness::new(&[16]);
        let first = h.submit(JobRequest { held: true, ..cores(1) });
        let kinds = [Ok(on("1")), NotOk(on("1")), Ended(on("1")), Started(on("1"), Duration::ZERO)];
        let early = kinds.map(|kind| h.submit(cores(1).after([kind])));
        assert_eq!(h.reason(early[3]), WaitReason::Dependency { condition: kinds[3] });
        h.control(first, Control::Release).unwrap();
        assert_eq!(early.map(|job| h.is_running(job)), [false, false, false, true]);
        h.restart_and_rejoin();
        h.end(first, Outcome::exited(code));
        let late = kinds.map(|kind| h.submit(cores(1).after([kind])));
        assert_eq!([early, late].map(|jobs| jobs.map(|job| h.is_running(job))), [expected; 2]);
        let unmet = usize::from(code == 0);
        assert_eq!(h.reason(late[unmet]), WaitReason::DependencyFailed { condition: kinds[unmet] });
    }
}

#[test]
fn a_delay_counts_from_the_start() {
    let mut h = Harness::new(&[2]);
    h.submit(cores(1));
    h.wait_until(at(3));
    let id = h.submit(cores(1).after([Started(on("1"), minutes(5))]));
    assert_eq!((h.state.next_wake(), h.expected(id)), (Some(at(5)), Some(5)));
    h.wait_until(at(5));
    assert!(h.is_running(id));
}

#[test]
fn all_conditions_are_needed_unless_any_will_do() {
    let mut h = Harness::new(&[8]);
    let [fails, completes] = [(); 2].map(|()| h.submit(cores(1)));
    let [all, any] = [false, true].map(|any| {
        let mut request = cores(1).after([Ok(on("1")), Ok(on("2"))]);
        (request.dependencies.any, request.dependencies.cancel_if_unmet) = (any, true);
        h.submit(request)
    });
    let chained = h.submit(cores(1).after([NotOk(all.into())]));
    h.end(fails, Outcome::exited(1));
    let message = "was cancelled, because it waited in vain until job 1 has completed";
    assert_eq!(h.outcome(all), Outcome::new(Verdict::Cancelled, message));
    assert!(h.is_running(chained) && !h.is_running(any));
    h.finish(completes);
    assert!(h.is_running(any));
}

#[test]
fn an_array_is_waited_for_whole_or_by_one_task() {
    let mut h = Harness::new(&[8]);
    let tasks = h.submit(array("1-2"));
    let [whole, one] = ["1", "1_1"].map(|name| h.submit(cores(1).after([Ok(on(name))])));
    h.finish(tasks);
    let late = h.submit(cores(1).after([Ok(on("1_1"))]));
    assert_eq!([whole, one, late].map(|job| h.is_running(job)), [false, true, true]);
    h.finish(tasks);
    assert!(h.is_running(whole));
}

#[test]
fn each_task_waits_for_the_one_with_its_index() {
    let mut h = Harness::new(&[16]);
    let first = h.submit(array("1-4"));
    h.finish(first);
    h.end(first, Outcome::exited(1));
    let second = h.submit(array("1-4").after([Corresponding(on("1"))]));
    let some = h.submit(array("3-4").after([Corresponding(on("1"))]));
    assert_eq!(task_states(&h, second), "Rxdd");
    h.restart_and_rejoin();
    h.finish(first);
    assert_eq!([second, some].map(|id| task_states(&h, id)), ["RxRd", "Rd"]);
    h.control("1_4", Control::Cancel).unwrap();
    h.obey(first);
    assert_eq!([second, some].map(|id| task_states(&h, id)), ["RxRx", "Rx"]);
}

#[test]
fn one_condition_on_a_whole_job_can_let_every_task_go() {
    let mut h = Harness::new(&[8]);
    let [tasks, plain] = [array("1-2"), cores(1)].map(|request| h.submit(request));
    let mut request = array("1-2").after([Corresponding(tasks.into()), Ok(plain.into())]);
    (request.dependencies.any, request.dependencies.cancel_if_unmet) = (true, true);
    let id = h.submit(request);
    h.end(tasks, Outcome::exited(1));
    assert_eq!(task_states(&h, id), "dd");
    h.finish(plain);
    assert_eq!(task_states(&h, id), "RR");
}

#[test]
fn a_singleton_waits_for_its_owners_earlier_jobs_of_that_name() {
    let mut h = Harness::new(&[8]);
    let [first, second, third] = [(); 3].map(|()| h.submit(cores(1).after([Singleton])));
    let other_user = h.submit_as("bo", cores(1).after([Singleton]));
    let other_name = h.submit(JobRequest { name: "other".into(), ..cores(1).after([Singleton]) });
    assert!(h.is_running(other_user) && h.is_running(other_name));
    h.finish(first);
    assert_eq!([second, third].map(|job| h.is_running(job)), [true, false]);
}

#[test]
fn what_is_not_there_and_circles_are_refused() {
    let mut h = Harness::new(&[1]);
    let first = h.submit(JobRequest { held: true, ..cores(1) });
    h.submit(cores(1).after([Singleton]));
    h.submit(cores(1).after([Ended(on("2"))]));
    assert_eq!(
        h.refusal(cores(1).after([Ok(on("4"))])),
        "the job cannot depend on job 4: there is no such job"
    );
    assert!(h.refusal(cores(1).after([Ok(on("1_0"))])).ends_with("there is no such task"));
    for (target, cause) in [("3", "that job waits for this one"), ("1", "that is the job itself")] {
        let dependencies = Some(cores(1).after([Ok(on(target))]).dependencies);
        let refusal = h.amend("ada", first, Amendment { dependencies, ..Amendment::default() });
        assert!(refusal.unwrap_err().to_string().ends_with(cause));
    }
}
