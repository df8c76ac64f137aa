//! What policy asks of the daemons: orders for running tasks, copies, estimates and attended jobs.

use std::fs;
use std::time::Duration;

use rustix::process::Signal as ProcessSignal;
use wasq_core::{Amendment, Control, JobId, JobState, OutputPattern, Requeue};
use wasq_protocol::{ArrayRows, Query};
use wasq_task::{Recipients, Signal, Verdict};

use crate::instance::{Instance, eventually, signal};

crate::tests![
    orders_reach_a_running_task_also_across_a_restart,
    the_copy_of_a_preempted_task_runs_with_its_arguments,
    a_waiting_job_has_an_estimate_at_once_and_a_trial_queues_nothing,
    an_attended_job_waits_only_as_long_as_its_connection,
    a_pretended_job_gives_way_and_ends_with_no_process,
    virtual_cores_get_a_bounded_number_of_supervisors,
];

fn two_queues(preemption: &str) -> String {
    format!(
        "default_queue = 'high'\n[local_node]\nname = 'lab'\ncores = 1\n\
         [[queues]]\nname = 'high'\npriority = 2\n\
         [[queues]]\nname = 'low'\npriority = 1\npreemption = '{preemption}'"
    )
}

fn orders_reach_a_running_task_also_across_a_restart() {
    let mut instance = Instance::start();
    let id = instance.submit(instance.spec("block", None));
    instance.await_start(id.0);
    let file = instance.work.join("orders");
    let heard = |order: &str| fs::read_to_string(&file).is_ok_and(|all| all.contains(order));
    let warning = Signal { number: 10, to: Recipients::Script };
    instance.client().control(id.into(), Control::Signal(warning)).unwrap();
    eventually("the signal arrives", || heard("number: 10"));

    // These two are on record, and lost with the controller that was to send them.
    let agent = instance.agent().unwrap();
    signal(agent, ProcessSignal::STOP);
    let shorter = Amendment { walltime: Some(Duration::from_secs(777)), ..Amendment::default() };
    instance.client().control(id.into(), Control::Amend(Box::new(shorter))).unwrap();
    instance.client().control(id.into(), Control::Suspend).unwrap();
    instance.controller.kill().unwrap();
    signal(agent, ProcessSignal::CONT);
    instance.restart();
    eventually("both arrive", || heard("Suspend") && heard("Walltime(777s)"));
    assert_eq!(instance.status(id).state, JobState::Suspended);

    fs::remove_file(&file).unwrap();
    instance.client().control(id.into(), Control::Resume).unwrap();
    eventually("it is resumed", || heard("Resume"));
    instance.unblock();
    assert_eq!((instance.outcome(id).verdict, instance.starts().len()), (Verdict::Completed, 1));
}

fn the_copy_of_a_preempted_task_runs_with_its_arguments() {
    let instance = Instance::start();
    instance.reload(&two_queues("kill"));
    let mut spec = instance.spec("block@2", Some("1-2"));
    (spec.request.queues, spec.request.requeue) =
        (vec!["low".into()], Requeue::NewId { on_exit: None });
    spec.payload.task_arguments = vec![vec!["one".into()], vec!["two".into()]];
    spec.payload.output = OutputPattern::parse(&instance.work.join("%j.out")).unwrap();
    instance.submit(spec);
    instance.await_start(2);
    instance.outcome(instance.submit(instance.spec("exit", None)));
    assert_eq!(instance.outcome(JobId(2)).verdict, Verdict::Preempted);

    instance.unblock();
    assert_eq!(instance.outcome(JobId(4)).verdict, Verdict::Completed);
    assert_eq!(instance.log(JobId(4)), "4 on lab two\n");
}

fn a_waiting_job_has_an_estimate_at_once_and_a_trial_queues_nothing() {
    let instance = Instance::start();
    let spec = instance.spec("block", None);
    let [running, _, last] = [(); 3].map(|()| instance.submit(spec.clone()));
    let started_at = instance.status(running).started_at.unwrap();
    let hours_after = |start: wasq_core::Timestamp| (start.since(started_at).as_secs() + 60) / 3600;
    assert_eq!(hours_after(instance.status(last).estimate.unwrap().start), 4);

    let trial = instance.client().trial(&spec).unwrap();
    assert_eq!(hours_after(trial.estimate.unwrap().start), 6);
    assert_eq!(instance.client().list(&Query::default()).unwrap().len(), 3);
}

fn an_attended_job_waits_only_as_long_as_its_connection() {
    let mut instance = Instance::start();
    instance.await_start(instance.submit(instance.spec("block", None)).0);
    let mut spec = instance.spec("exit", None);
    let plain = instance.submit(spec.clone());
    spec.payload.conduct.attended = true;
    let mut stays = instance.client();
    let kept = stays.submit(&spec, None).unwrap().job.id;
    let left = instance.submit(spec);
    assert_eq!(instance.outcome(left).verdict, Verdict::Cancelled);
    assert_eq!([plain, kept].map(|id| instance.status(id).state), [JobState::Pending; 2]);

    signal(instance.controller.id(), ProcessSignal::TERM);
    instance.restart();
    let mut returns = instance.client();
    let socket = std::os::fd::AsFd::as_fd(&returns).try_clone_to_owned().unwrap();
    let hang_up = |_: &_| rustix::net::shutdown(&socket, rustix::net::Shutdown::Both).unwrap();
    returns.wait_for_start(kept.into(), hang_up).unwrap_err();
    assert_eq!(instance.outcome(kept).verdict, Verdict::Cancelled);
}

fn a_pretended_job_gives_way_and_ends_with_no_process() {
    let instance = Instance::start();
    instance.reload(&two_queues("suspend"));
    let pretended = |length| {
        let mut spec = instance.spec("exit", None);
        (spec.request.queues, spec.payload.pretend) = (vec!["low".into()], Some(length));
        instance.submit(spec)
    };
    let [long, short] = [Duration::from_secs(3600), Duration::from_millis(10)].map(pretended);
    let real = instance.submit(instance.spec("block", None));
    instance.await_start(real.0);
    assert_eq!(instance.status(long).state, JobState::Suspended);
    instance.unblock();
    eventually("it goes on", || instance.status(long).state == JobState::Running);
    instance.client().control(long.into(), Control::Cancel).unwrap();
    assert_eq!(instance.outcome(long).verdict, Verdict::Cancelled);
    assert_eq!(instance.outcome(short).verdict, Verdict::Completed);
    assert_eq!(instance.started_ids(), [real.0]);
}

fn virtual_cores_get_a_bounded_number_of_supervisors() {
    let instance = Instance::start();
    instance.reload("[[nodes]]\nnames = 'n[1-20]'\ncores = 50\nmemory = '100G'");
    let array = instance.submit(instance.spec("block", Some("1-999")));
    // It gets through though none of the array's tasks ends.
    assert_eq!(
        instance.outcome(instance.submit(instance.spec("exit", None))).verdict,
        Verdict::Completed
    );
    let query =
        Query { arrays: ArrayRows::Each, states: vec![JobState::Running], ..Query::default() };
    assert_eq!(instance.client().list(&query).unwrap().len(), 999);

    instance.client().control(array.into(), Control::Cancel).unwrap();
    assert_eq!(instance.outcome(array).verdict, Verdict::Cancelled);
    assert!(instance.starts().len() < 600, "{}", instance.starts().len());
}
