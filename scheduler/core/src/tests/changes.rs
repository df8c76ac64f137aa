//! Changes to jobs, to nodes and to the policy.

use std::sync::Arc;

use wasq_task::{Outcome, Recipients, Signal, Verdict};

use super::harness::*;
use crate::*;

fn walltime(time: u64) -> Amendment {
    Amendment { walltime: Some(minutes(time)), ..Amendment::default() }
}

#[test]
fn a_held_job_blocks_nobody_and_only_an_administrator_undoes_an_administrators_hold() {
    let mut h = Harness::new(&[1]);
    let held = h.submit(JobRequest { held: true, ..cores(1) });
    let [second, third] = [1, 1].map(|count| h.submit(cores(count)));
    h.control_as("root", held, Control::Hold).unwrap();
    h.control(held, Control::Hold).unwrap();
    assert_eq!(h.reason(held), WaitReason::HeldByAdministrator);
    assert!(matches!(h.control(held, Control::Release), Err(Rejection::ForAdministrators { .. })));
    h.control_as("root", held, Control::Release).unwrap();
    h.finish(second);
    assert!(h.is_running(held) && !h.is_running(third));
}

#[test]
fn a_change_that_makes_no_sense_is_refused() {
    let mut h = Harness::new(&[1]);
    let [running, waiting] = [1, 1].map(|count| Selector::from(h.submit(cores(count))));
    let refusal = h.control(running, Control::Hold);
    assert_eq!(refusal, Err(Rejection::AlreadyRunning { selector: running }));
    assert_eq!(h.control(waiting, Control::Release), Err(Rejection::NotHeld { selector: waiting }));
    assert_eq!(h.control(3, Control::Cancel), Err(Rejection::NoSuchJob { id: JobId(3) }));
    assert!(matches!(h.control("2_0", Control::Cancel), Err(Rejection::NoSuchTask { .. })));
    let signal = Control::Signal(Signal { number: 10, to: Recipients::All });
    let refusal = h.control(waiting, signal.clone()).unwrap_err();
    assert_eq!(refusal.to_string(), "job 2 is pending, so it cannot be signalled");
    h.control(running, signal).unwrap();
    assert!(matches!(h.orders[..], [(_, Order::Signal { .. })]));
}

#[test]
fn a_cancelled_job_keeps_its_cores_until_its_agent_has_stopped_it() {
    let mut h = Harness::new(&[1]);
    let [running, waiting, next] = [1, 1, 1].map(|count| h.submit(cores(count)));
    h.control(waiting, Control::Cancel).unwrap();
    assert_eq!(h.outcome(waiting), Outcome::new(Verdict::Cancelled, "was cancelled by ada"));

    h.control(running, Control::Cancel).unwrap();
    let (verdict, message) = (Verdict::Cancelled, "was cancelled by ada".into());
    let cancel = vec![Cancellation { tasks: 0..1, verdict, message }];
    assert_eq!(h.orders, [(AGENT, Order::Recall { lease: h.lease(running).id, cancel })]);
    assert!(!h.is_running(next) && h.status(running).stopping);
    h.obey(running);
    assert!(h.is_running(next));
}

#[test]
fn a_requeued_job_keeps_its_id_and_its_owner_is_told_of_each_step() {
    let mut h = Harness::new(&[1]);
    let mail_on = MailEvents { start: true, failure: true, requeue: true, end: false };
    let id = h.submit(JobRequest { mail_on, ..cores(1) });
    h.control(id, Control::Requeue { hold: true }).unwrap();
    h.obey(id);
    assert_eq!((h.status(id).state, h.status(id).started_at), (JobState::Held, None));
    h.control(id, Control::Release).unwrap();
    h.end(id, Outcome::exited(2));
    assert_eq!((h.status(id).restarts, h.place(id)), (1, "n1:0".into()));

    let completes =
        h.submit(JobRequest { mail_on: MailEvents { start: false, ..mail_on }, ..cores(1) });
    h.finish(completes);
    let told: Vec<_> = h.milestones.into_iter().map(|milestone| milestone.kind).collect();
    let (started, ended) = (MilestoneKind::Started, MilestoneKind::Ended(Outcome::exited(2)));
    assert_eq!(told, [started.clone(), MilestoneKind::Requeued, started, ended]);
}

#[test]
fn an_amended_job_is_admitted_again_and_may_then_start() {
    let mut short = queue("short", 0, Preemption::Never);
    short.limits.walltime = Some(minutes(30));
    let mut h = Harness::with(policy([short], |_| {}), nodes(&[2]));
    let [_, _, id] =
        [(1, 60), (2, 60), (1, 90)].map(|(count, time)| h.submit(cores(count).time(time)));
    let moved = Amendment { queue: Some("short".into()), ..Amendment::default() };
    assert!(matches!(h.amend("ada", id, moved.clone()), Err(Rejection::WalltimeOverLimit { .. })));
    let raised = Amendment { nice: Some(-1), ..Amendment::default() };
    assert!(matches!(h.amend("ada", id, raised), Err(Rejection::ForAdministrators { .. })));
    h.amend(
        "ada",
        id,
        Amendment { walltime: Some(minutes(20)), name: Some("a\nb".into()), ..moved },
    )
    .unwrap();
    assert_eq!((h.lease(id).walltime, h.state.counts_of("short").running), (minutes(20), 1));
    assert_eq!(h.disk.jobs[&id].name, "a\\nb");
}

#[test]
fn only_an_administrator_gives_a_running_job_more_time() {
    let mut h = Harness::new(&[1]);
    let [id, next] = [(); 2].map(|()| h.submit(cores(1)));
    assert!(matches!(h.amend("ada", id, walltime(61)), Err(Rejection::ForAdministrators { .. })));
    let moved = Amendment { queue: Some("default".into()), ..Amendment::default() };
    assert!(matches!(h.amend("root", id, moved), Err(Rejection::WrongState { .. })));
    for (by, time) in [("ada", 10), ("root", 100)] {
        h.amend(by, id, walltime(time)).unwrap();
        let order = [(AGENT, Order::Walltime { lease: h.lease(id).id, walltime: minutes(time) })];
        assert_eq!(h.orders, order);
        h.restart_and_rejoin();
        assert_eq!((h.orders.clone(), h.expected(next)), (order.to_vec(), Some(time)));
    }
}

#[test]
fn a_drained_node_finishes_its_jobs_and_takes_no_more_even_after_a_restart() {
    let mut h = Harness::new(&[2, 2]);
    let running = h.submit(cores(1));
    assert_eq!(h.drain("n9", true), Err(Rejection::UnknownNode { node: "n9".into() }));
    h.drain("n1", true).unwrap();
    h.restart_and_rejoin();
    let wide = h.submit(cores(3));
    assert_eq!(h.reason(wide), WaitReason::NodeDrained);
    assert_eq!(h.submit_and_place(cores(1).time(999)), "n2:0");
    h.finish(running);
    h.drain("n1", false).unwrap();
    assert!(h.is_running(wide));
}

#[test]
fn a_reload_loses_no_job_whatever_it_takes_away() {
    let before = policy([queue("old", 0, Preemption::Never)], |_| {});
    let mut h = Harness::with(before.clone(), nodes(&[2, 2]));
    let running = h.submit(cores(4).to("old"));
    let waiting =
        [cores(1).to("old"), cores(3), cores(1).time(90), cores(2)].map(|one| h.submit(one));
    let small = h.submit(cores(1));
    h.offers.pop();
    h.reload(policy([], |policy| {
        policy.queues[0].limits.walltime = Some(minutes(60));
        policy.quotas.push(Quota { cores: Some(1), ..Quota::default() });
    }));
    for (job, cause) in
        waiting.into_iter().zip(["old is gone", "has 2 cores", "at most 1h", "quota of 1 cores"])
    {
        assert!(h.reason(job).to_string().ends_with(cause), "{}", h.reason(job));
    }
    assert_eq!(h.state.nodes().count(), 2);
    h.finish(running);
    assert_eq!(h.state.nodes().count(), 1);
    h.finish(small);
    h.offers = nodes(&[4, 4]);
    h.reload(before);
    assert!(waiting.iter().all(|&job| h.is_running(job)));
}

#[test]
fn classes_that_no_job_has_are_dropped_in_time() {
    let mut h = Harness::new(&[1]);
    let [_, promised] = [(); 2].map(|()| h.submit(cores(1)));
    for bytes in 1..1500 {
        let request = cores(1).group(|group| group.memory = Some(Memory::Total(bytes)));
        let id = h
            .state
            .handle(Event::submit(user("ada"), request), h.now)
            .unwrap()
            .accepted
            .unwrap()
            .id;
        let (by, selector, control) = (user("ada"), id.into(), Control::Cancel);
        h.state.handle(Event::Control { by, selector, control, past: Vec::new() }, h.now).unwrap();
    }
    assert!(h.state.line.classes.len() < 1000);
    assert_eq!(h.expected(promised), Some(60));
}

#[test]
fn an_administrators_change_opens_no_groups_queue_to_the_owner() {
    let mut exams = queue("exams", 0, Preemption::Never);
    exams.access.groups.push("students".into());
    let mut h = Harness::with(policy([exams], |_| {}), nodes(&[1]));
    let id = h.submit(JobRequest { held: true, ..cores(1) });
    let moved = Amendment { queue: Some("exams".into()), ..Amendment::default() };
    assert!(matches!(h.amend("root", id, moved), Err(Rejection::QueueClosed { .. })));
}

#[test]
fn a_job_that_moves_is_as_if_it_had_been_submitted_to_its_new_queue() {
    let mut one = queue("one", 0, Preemption::Never);
    one.limits.nodes_per_job = Some(1);
    (one.defaults.memory_per_core, one.defaults.walltime) = (GIB / 8, minutes(5));
    let rule = Rule {
        when: "queue = 'one'".parse().ok(),
        add_filter: "host = 'n1'".parse().ok(),
        set_project: Some("lab".into()),
        ..Rule::default()
    };
    let other = Queue { name: "other".into(), defaults: one.defaults, ..Queue::default() };
    let policy = policy([one, other], |policy| policy.rules.push(rule));
    let mut h = Harness::with(policy, nodes(&[2, 2]));
    let held = |request| JobRequest { held: true, ..request };
    let untimed = JobRequest { limits: RequestedLimits::default(), ..cores(2) };
    let requests = [untimed, cores(2).on("cores > 1").gib(1), asking(Resources::default())];
    for (request, first) in requests.iter().flat_map(|one| [(one, "one"), (one, "other")]) {
        let [id, direct] = [first, "default"].map(|to| h.submit(held(request.clone()).to(to)));
        let resources = Some((*h.disk.jobs[&id].resources).clone());
        h.amend("ada", id, Amendment { resources, ..Amendment::default() }).unwrap();
        h.restart_and_rejoin();
        h.amend("ada", id, Amendment { queue: Some("default".into()), ..Amendment::default() })
            .unwrap();
        assert_eq!(*h.disk.jobs[&id], Job { id, ..(*h.disk.jobs[&direct]).clone() });
    }

    let [plain, first, second] = [("other", 1), ("one", 1), ("one", 2)]
        .map(|(to, time)| h.submit(held(cores(1)).to(to).time(time)));
    let asked = |id| h.disk.jobs[&id].asked.resources.as_ref().map(Arc::as_ptr);
    assert!(asked(plain).is_none() && asked(first).is_some() && asked(first) == asked(second));
}

#[test]
fn a_drain_tests_no_filter_again_and_leaves_spare_classes_alone() {
    let mut h = Harness::new(&[1, 1]);
    let on = |filter| JobRequest { held: true, ..cores(1).on(filter) };
    let [gone, stays] = ["cores > 0", "cores < 9"].map(|filter| h.submit(on(filter)));
    let spare = h.state.jobs[&gone].class;
    h.control(gone, Control::Cancel).unwrap();
    let before = h.state.line.class(spare).needs.clone();
    // A filter that was tested now would find no node.
    let properties = h.state.board.cluster.nodes[1].properties.clone();
    h.state.board.cluster.nodes[1].properties = Arc::default();
    h.drain("n1", true).unwrap();
    h.state.board.cluster.nodes[1].properties = properties;
    assert!(Arc::ptr_eq(&before, &h.state.line.class(spare).needs));
    h.control(stays, Control::Release).unwrap();
    assert_eq!(h.place(stays), "n2:0");

    h.drain("n2", true).unwrap();
    let again = h.submit(cores(1).on("cores > 0"));
    assert_eq!(h.reason(again), WaitReason::NodeDrained);
}
