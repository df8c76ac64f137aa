//! Jobs through the whole path, with nothing failing but the jobs.

use wasq_core::{Control, Group, JobId, JobState, OutputPattern, Rejection, Selector, Shape};
use wasq_protocol::{ClientError, Refusal};
use wasq_task::{ContentHash, Outcome, Program, Verdict};

use crate::instance::{Instance, eventually, is_gone};

crate::tests![
    a_job_runs_and_its_output_and_history_can_be_read,
    an_array_keeps_one_supervisor_and_runs_each_task_once,
    a_slow_task_hands_back_the_rest_of_its_lease,
    a_crashed_supervisor_costs_one_task,
    a_program_is_uploaded_when_the_controller_lacks_it,
];

fn a_job_runs_and_its_output_and_history_can_be_read() {
    let instance = Instance::start();
    let [first, second] = [(); 2].map(|()| instance.submit(instance.spec("exit", None)));
    assert_eq!(instance.outcome(second), Outcome::exited(0));
    assert_eq!(instance.log(first), "1 on lab\n");
    assert_ne!(instance.await_start(1), instance.await_start(2));

    let mut client = instance.client();
    let view = client.show(first.into()).unwrap();
    assert_eq!(view.private.unwrap().output_file, Some(instance.work.join("wasq-1.out").into()));
    assert_eq!(view.status.nodes, ["lab"]);
    let mut too_wide = instance.spec("exit", None);
    too_wide.request.resources = Group::from(Shape::anywhere(2, 1)).into();
    let refused = client.submit(&too_wide, None).unwrap_err();
    assert!(matches!(refused, ClientError::Refused(Refusal::Queue(Rejection::NeverFits { .. }))));
}

fn an_array_keeps_one_supervisor_and_runs_each_task_once() {
    let instance = Instance::start();
    let mut spec = instance.spec("exit", Some("1-700"));
    spec.payload.output = OutputPattern::parse(&instance.work.join("all-%A")).unwrap();
    spec.payload.task_arguments = (1..=700).map(|index| vec![format!("a{index}").into()]).collect();
    let id = instance.submit(spec);
    assert_eq!(instance.outcome(id).message, "all 700 tasks completed");

    let supervisor = instance.await_start(1);
    assert_eq!(instance.starts(), (1..=700).map(|id| (id, supervisor)).collect::<Vec<_>>());
    let lines: String = (1..=700).map(|id| format!("{id} on lab a{id}\n")).collect();
    assert_eq!(instance.log(id), lines);
    eventually("the supervisor has gone", || is_gone(supervisor));
}

fn a_slow_task_hands_back_the_rest_of_its_lease() {
    let instance = Instance::start();
    let id = instance.submit(instance.spec("block@30", Some("1-100")));
    instance.await_start(30);
    let (mut client, slow) = (instance.client(), Selector { id, index: Some(30) });
    let mut state = |selector| client.show(selector).unwrap().status.state;
    eventually("the tasks before it are reported", || state(slow) == JobState::Running);

    client.control(JobId(31).into(), Control::Cancel).unwrap();
    assert_eq!(client.wait(JobId(31).into(), |_| {}).unwrap().status.started_at, None);
    client.control(id.into(), Control::Hold).unwrap();
    client.control(slow, Control::Cancel).unwrap();
    let outcome = client.wait(slow, |_| {}).unwrap().status.outcome.unwrap();
    assert!(outcome.message.starts_with("was cancelled by "));
    assert_eq!(client.show(id.into()).unwrap().status.tasks.unwrap().held, 69);
    client.control(id.into(), Control::Release).unwrap();
    assert!(instance.outcome(id).message.starts_with("2 of 100 tasks did not complete; task 30"));
}

fn a_crashed_supervisor_costs_one_task() {
    let instance = Instance::start();
    let outcome = instance.outcome(instance.submit(instance.spec("crash@20", Some("1-50"))));
    assert_eq!(outcome.verdict, Verdict::Error);
    assert_eq!(
        outcome.message,
        "1 of 50 tasks did not complete; task 20 lost its supervisor (exit status: 70)"
    );
    assert_eq!(instance.started_ids(), (1..=50).collect::<Vec<_>>());
}

fn a_program_is_uploaded_when_the_controller_lacks_it() {
    let instance = Instance::start();
    let program = vec![7; (2 << 20) + 1];
    let mut spec = instance.spec("exit", None);
    spec.payload.launch.program = Program::Wasm(ContentHash::of(&program));
    spec.payload.launch.env.insert("LARGE".into(), "x".repeat(1 << 20).into());

    let mut client = instance.client();
    let forged = client.submit(&spec, Some(b"something else"));
    assert!(matches!(forged, Err(ClientError::Refused(Refusal::ContentMissing { .. }))));
    client.submit(&spec, Some(&program)).unwrap();
    let id = client.submit(&spec, None).unwrap().job.id;
    assert_eq!(instance.outcome(id).verdict, Verdict::Completed);
    assert_eq!(
        client.show(id.into()).unwrap().private.unwrap().payload.launch,
        spec.payload.launch
    );
}
