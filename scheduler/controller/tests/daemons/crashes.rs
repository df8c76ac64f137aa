//! Killing and stopping the daemons.

use rustix::process::Signal;
use wasq_core::{Control, JobId, Requeue};
use wasq_protocol::{Client, ClientError, lock};
use wasq_task::Verdict;

use crate::instance::{Instance, eventually, is_gone, signal};

crate::tests![
    jobs_go_on_through_a_killed_controller,
    a_killed_agent_loses_only_the_task_that_was_running,
    a_lost_task_that_asked_for_it_runs_again_and_appends,
    a_cancel_that_never_reached_the_agent_survives_a_restart,
    a_shutdown_records_running_jobs_and_keeps_waiting_ones,
    sigterm_stops_only_the_daemon_that_gets_it,
    deleting_the_state_folder_ends_everything,
];

fn jobs_go_on_through_a_killed_controller() {
    let mut instance = Instance::start();
    let [running, waiting] = ["block", "exit"].map(|b| instance.submit(instance.spec(b, None)));
    let (supervisor, agent) = (instance.await_start(running.0), instance.agent());
    instance.controller.kill().unwrap();
    instance.controller.wait().unwrap();
    assert!(matches!(Client::connect(&instance.home), Err(ClientError::Crashed)));

    instance.unblock();
    eventually("the job has ended", || is_gone(supervisor));
    instance.restart();
    assert_eq!([running, waiting].map(|id| instance.outcome(id).verdict), [Verdict::Completed; 2]);
    assert_eq!((instance.started_ids(), instance.agent()), (vec![1, 2], agent));
}

fn a_killed_agent_loses_only_the_task_that_was_running() {
    let instance = Instance::start();
    let id = instance.submit(instance.spec("block@30", Some("1-100")));
    let supervisor = instance.await_start(30);
    signal(instance.agent().unwrap(), Signal::KILL);
    let outcome = instance.outcome(id);
    assert_eq!(outcome.verdict, Verdict::NodeLost);
    assert!(outcome.message.starts_with("1 of 100 tasks did not complete; task 30 was lost"));
    assert_eq!(instance.started_ids(), (1..=100).collect::<Vec<_>>());
    assert!(is_gone(supervisor));
}

fn a_lost_task_that_asked_for_it_runs_again_and_appends() {
    let instance = Instance::start();
    let mut spec = instance.spec("block", None);
    spec.request.requeue = Requeue::SameId;
    let id = instance.submit(spec);
    let supervisor = instance.await_start(id.0);
    // A supervisor that cannot notice its socket closing has to be killed by the next agent.
    signal(supervisor, Signal::STOP);
    signal(instance.agent().unwrap(), Signal::KILL);
    eventually("it has started again", || instance.starts().len() == 2);
    assert!(is_gone(supervisor));
    instance.unblock();
    assert_eq!(instance.outcome(id).verdict, Verdict::Completed);
    assert_eq!(instance.log(id), "1 on lab\n1 on lab\n");
}

fn a_cancel_that_never_reached_the_agent_survives_a_restart() {
    let mut instance = Instance::start();
    let agent = instance.agent().unwrap();
    signal(agent, Signal::STOP);
    let [cancelled, other] = [(); 2].map(|()| instance.submit(instance.spec("exit", None)));
    instance.client().control(cancelled.into(), Control::Cancel).unwrap();
    instance.controller.kill().unwrap();
    signal(agent, Signal::KILL);
    eventually("the agent has gone", || is_gone(agent));
    instance.restart();
    assert_eq!(instance.outcome(cancelled).verdict, Verdict::Cancelled);
    assert_eq!(instance.outcome(other).verdict, Verdict::Completed);
    assert_eq!(instance.started_ids(), [other.0]);
}

fn a_shutdown_records_running_jobs_and_keeps_waiting_ones() {
    let mut instance = Instance::start();
    let [running, waiting] = ["block", "exit"].map(|b| instance.submit(instance.spec(b, None)));
    let (supervisor, agent) = (instance.await_start(running.0), instance.agent().unwrap());
    instance.client().shutdown().unwrap();
    assert!(is_gone(supervisor) && is_gone(agent));
    assert_eq!(lock::holder(&instance.home.controller_lock()).unwrap(), None);
    assert!(matches!(Client::connect(&instance.home), Err(ClientError::NotRunning)));
    assert_eq!(instance.started_ids(), [running.0]);

    // The result must be in the store, not only in the agent's journal.
    std::fs::remove_dir_all(instance.home.spool()).unwrap();
    instance.restart();
    assert_eq!(instance.outcome(running).message, "was stopped when wasq was shut down");
    assert_eq!(instance.outcome(waiting).verdict, Verdict::Completed);
}

fn sigterm_stops_only_the_daemon_that_gets_it() {
    let mut instance = Instance::start();
    let id = instance.submit(instance.spec("block", None));
    let supervisor = instance.await_start(id.0);
    signal(instance.controller.id(), Signal::TERM);
    assert!(instance.controller.wait().unwrap().success());
    assert!(!instance.home.client_socket().exists() && !is_gone(supervisor));

    instance.restart();
    signal(instance.agent().unwrap(), Signal::TERM);
    assert_eq!(instance.outcome(id).message, "was stopped with its node's agent");
    instance.submit(instance.spec("exit", None));
    assert_eq!(instance.outcome(JobId(2)).verdict, Verdict::Completed);
}

fn deleting_the_state_folder_ends_everything() {
    let instance = Instance::start();
    let supervisor = instance.await_start(instance.submit(instance.spec("block", None)).0);
    let processes = [supervisor, instance.agent().unwrap(), instance.controller.id()];
    std::fs::remove_dir_all(&instance.home.state).unwrap();
    eventually("all have gone", || processes.into_iter().all(is_gone));
    assert!(!instance.home.state.exists());
}
