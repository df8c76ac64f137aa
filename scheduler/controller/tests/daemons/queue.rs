//! Jobs through the whole path, with nothing failing but the jobs.

use wasq_core::{JobId, JobSpec, JobState, OutputPattern, Rejection, Selector};
use wasq_protocol::{ClientError, Refusal};
use wasq_task::{ContentHash, Outcome, Program, Verdict};

use crate::instance::{Instance, eventually, is_gone};

crate::tests![
    a_job_runs_and_its_output_and_history_can_be_read,
    an_array_keeps_one_supervisor_and_runs_each_task_once,
    a_slow_task_hands_back_the_rest_of_its_lease,
    a_crashed_supervisor_costs_one_task,
    a_program_is_uploaded_when_the_controller_lacks_it,
    listings_go_on_over_many_pages,
];

fn a_job_runs_and_its_output_and_history_can_be_read() {
    let instance = Instance::start();
    let [first, second] = [(); 2].map(|()| instance.submit(instance.spec("exit", None)));
    assert_eq!(instance.outcome(second), Outcome::exited(0));
    assert_eq!(instance.log(first), "1 on lab\n");
    assert_ne!(instance.await_start(1), instance.await_start(2));

    let mut client = instance.client();
    let detail = client.show(first.into()).unwrap();
    assert_eq!(detail.output_file, Some(instance.work.join("wasq-1.out").into()));
    assert_eq!(detail.view.status.nodes, ["lab"]);
    assert_eq!((client.list(false).unwrap().len(), client.list(true).unwrap().len()), (0, 2));
    let too_wide = client.submit(&JobSpec { cores: 2, ..instance.spec("exit", None) }, None);
    let expected = Refusal::Queue(Rejection::TooManyCores { asked: 2, most: 1 });
    assert!(matches!(too_wide, Err(ClientError::Refused(refusal)) if refusal == expected));
}

fn an_array_keeps_one_supervisor_and_runs_each_task_once() {
    let instance = Instance::start();
    let output = OutputPattern::parse(&instance.work.join("all-%A")).unwrap();
    let id = instance.submit(JobSpec { output, ..instance.spec("exit", Some("1-700")) });
    assert_eq!(instance.outcome(id).message, "all 700 tasks completed");

    let supervisor = instance.await_start(1);
    assert_eq!(instance.starts(), (1..=700).map(|id| (id, supervisor)).collect::<Vec<_>>());
    assert_eq!(instance.log(id).lines().count(), 700);
    eventually("the supervisor has gone", || is_gone(supervisor));
    let next = instance.client().tasks(id, 0).unwrap().next.unwrap();
    let last_page = instance.client().tasks(id, next).unwrap();
    assert_eq!(last_page.rows.last().unwrap().selector().to_string(), "1_700");
}

fn a_slow_task_hands_back_the_rest_of_its_lease() {
    let instance = Instance::start();
    let id = instance.submit(instance.spec("block@30", Some("1-100")));
    instance.await_start(30);
    let (mut client, slow) = (instance.client(), Selector { id, index: Some(30) });
    let mut state = |selector| client.show(selector).unwrap().view.status.state;
    eventually("the tasks before it are reported", || state(slow) == JobState::Running);

    client.cancel(JobId(31).into()).unwrap();
    assert_eq!(client.wait(JobId(31).into(), |_| {}).unwrap().status.started_at, None);
    client.hold(id.into()).unwrap();
    client.cancel(slow).unwrap();
    let outcome = client.wait(slow, |_| {}).unwrap().status.outcome.unwrap();
    assert!(outcome.message.starts_with("was cancelled by "));
    assert_eq!(client.show(id.into()).unwrap().view.status.tasks.unwrap().held, 69);
    client.release(id.into()).unwrap();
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
    spec.launch.program = Program::Wasm(ContentHash::of(&program));
    spec.launch.env.insert("LARGE".into(), "x".repeat(1 << 20).into());

    let mut client = instance.client();
    let forged = client.submit(&spec, Some(b"something else"));
    assert!(matches!(forged, Err(ClientError::Refused(Refusal::ContentMissing { .. }))));
    client.submit(&spec, Some(&program)).unwrap();
    let id = client.submit(&spec, None).unwrap();
    assert_eq!(instance.outcome(id).verdict, Verdict::Completed);
    assert_eq!(client.show(id.into()).unwrap().payload.unwrap().launch, spec.launch);
}

fn listings_go_on_over_many_pages() {
    let instance = Instance::start();
    let spec = JobSpec { held: true, ..instance.spec("exit", Some("1-3")) };
    std::thread::scope(|scope| {
        for _ in 0..10 {
            let (mut client, spec) = (instance.client(), &spec);
            scope.spawn(move || (0..51).map(|_| client.submit(spec, None).unwrap()).max());
        }
    });
    for all in [false, true] {
        let ids: Vec<_> = instance.client().list(all).unwrap().iter().map(|job| job.id.0).collect();
        assert_eq!(ids, (1..).step_by(3).take(510).collect::<Vec<_>>());
    }
}
