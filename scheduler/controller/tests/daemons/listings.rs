//! What queries list.

use std::time::SystemTime;

use wasq_core::{Control, JobId, JobState, Selector, Timestamp};
use wasq_protocol::{ArrayRows, JobView, Part, Query};
use wasq_task::codec;

use crate::instance::{Instance, eventually};

crate::tests![
    an_array_is_listed_whole_in_groups_or_task_by_task,
    queries_choose_by_name_state_and_time_of_ending,
    long_listings_lose_no_row_and_each_row_is_its_own_job,
    no_text_of_a_job_or_a_drain_keeps_its_control_characters,
];

/// Each row as its task's id or its ranges of task numbers, and its state.
fn rows(instance: &Instance, query: &Query) -> String {
    let describe = |row: JobView| match &row.part {
        Part::Whole => format!("job {} {}", row.id(), row.status.state),
        Part::Task(_) => format!("{} {}", row.selector(), row.status.state),
        Part::Tasks(ranges) => format!("{ranges:?} {}", row.status.state),
    };
    instance.client().list(query).unwrap().into_iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn an_array_is_listed_whole_in_groups_or_task_by_task() {
    let instance = Instance::start();
    let mut spec = instance.spec("block@2", Some("1-7"));
    spec.payload.task_arguments = (1..=7).map(|index| vec![index.to_string().into()]).collect();
    let id = instance.submit(spec);
    let (mut client, task) = (instance.client(), |index| Selector { id, index: Some(index) });
    instance.await_start(2);
    client.control(task(4), Control::Hold).unwrap();
    client.control(task(7), Control::Cancel).unwrap();
    client.wait(task(7), |_| {}).unwrap();

    let query = |arrays, ended_since| Query { arrays, ended_since, ..Query::default() };
    assert_eq!(rows(&instance, &Query::default()), "job 1 running");
    let live = "[2..3, 4..6] pending, 1_4 held, 1_2 running";
    assert_eq!(rows(&instance, &query(ArrayRows::Grouped, None)), live);
    let each = "1_1 ended, 1_2 running, 1_3 pending, 1_4 held, 1_5 pending, 1_6 pending, 1_7 ended";
    assert_eq!(rows(&instance, &query(ArrayRows::Each, Some(Timestamp(1)))), each);

    let selectors = vec![task(5), JobId(3).into(), task(5), task(99), JobId(99).into()];
    let named = Query { selectors, private: true, ..Query::default() };
    assert_eq!(rows(&instance, &named), "1_3 pending, 1_5 pending");
    let private = client.list(&named).unwrap().remove(1).private.unwrap();
    assert_eq!(private.payload.task_arguments, [["5".into()]]);
    let covered = Query { selectors: vec![task(5), id.into()], ..Query::default() };
    assert_eq!(rows(&instance, &covered), "job 1 running");
}

fn queries_choose_by_name_state_and_time_of_ending() {
    let instance = Instance::start();
    instance.outcome(instance.submit(instance.spec("exit", None)));
    let between = Timestamp::from(SystemTime::now());
    instance.outcome(instance.submit(instance.spec("exit", None)));
    let mut spec = instance.spec("exit", None);
    (spec.request.name, spec.request.held) = ("other".into(), true);
    instance.submit(spec);

    let since = |time| Query { ended_since: Some(time), ..Query::default() };
    let all = || since(Timestamp(0));
    let user = instance.client().site().unwrap().user;
    for (query, wanted) in [
        (Query::default(), "job 3 held"),
        (since(between), "job 2 ended, job 3 held"),
        (Query { users: vec!["zz".into(), user], ..all() }, "job 1 ended, job 2 ended, job 3 held"),
        (Query { users: vec!["nobody".into()], ..all() }, ""),
        (Query { queues: vec!["elsewhere".into()], ..all() }, ""),
        (Query { names: vec!["other".into()], ..all() }, "job 3 held"),
        (Query { states: vec![JobState::Ended], ..all() }, "job 1 ended, job 2 ended"),
    ] {
        assert_eq!(rows(&instance, &query), wanted, "{query:?}");
    }
}

fn long_listings_lose_no_row_and_each_row_is_its_own_job() {
    let instance = Instance::start();
    let mut spec = instance.spec("exit", Some("1-100"));
    spec.request.held = true;
    let mut client = instance.client();
    let submit = |number: u32| {
        spec.request.name = format!("name {}", number / 2);
        spec.request.project = Some(format!("project-{}", number / 3));
        client.submit(&spec, None).unwrap().job
    };
    let jobs: Vec<_> = (0..100).map(submit).collect();

    for ended_since in [None, Some(Timestamp(0))] {
        let whole = client.list(&Query { ended_since, ..Query::default() }).unwrap();
        assert_eq!(whole.into_iter().map(|row| row.job).collect::<Vec<_>>(), jobs);
        let each = client.list(&Query { ended_since, arrays: ArrayRows::Each, ..Query::default() });
        assert!(each.unwrap().iter().map(|row| row.id().0).eq(1..=10_000));
    }
}

fn no_text_of_a_job_or_a_drain_keeps_its_control_characters() {
    let instance = Instance::start();
    let mut client = instance.client();
    let text = || String::from("x\x1b[2J");
    client.drain(&["lab".into()], &text()).unwrap();
    let changes: [fn(&mut wasq_core::JobRequest, String); 6] = [
        |request, text| request.name = text,
        |request, text| request.project = Some(text),
        |request, text| request.types.push(text),
        |request, text| drop(request.labels.insert(text.clone(), text)),
        |request, text| request.resources.excluded_nodes.push(text),
        |request, text| request.reservation = Some(text),
    ];
    for change in changes {
        let mut spec = instance.spec("exit", None);
        change(&mut spec.request, text());
        // Refusing it is as good as spelling it out.
        let _ = client.submit(&spec, None);
    }
    let id = instance.submit(instance.spec("exit", None));
    let labels = [(text(), text())].into();
    let amendment = wasq_core::Amendment { name: Some(text()), labels, ..Default::default() };
    let _ = client.control(id.into(), Control::Amend(Box::new(amendment)));

    let shown = (client.list(&Query::default()).unwrap(), client.nodes().unwrap());
    assert_eq!(shown.0[0].job.name, "x\\u{1b}[2J");
    assert_eq!(shown.1[0].drained.as_ref().unwrap().reason, "x\\u{1b}[2J");
    assert!(!codec::encode(&shown).windows(4).any(|bytes| bytes == b"\x1b[2J"));
    client.undrain(&["lab".into()]).unwrap();
    eventually("the jobs run", || !instance.starts().is_empty());
}
