//! Arrays: one record, many tasks.

use serde_json::json;

use crate::support::{Target, World, has_namespaces, has_two_cores, needs, until};

#[test]
fn each_task_reads_its_index_and_has_its_own_output_and_id() {
    let world = World::new();
    let id = world.submit(&format!(
        "--wait --array 10-20:10,0,7 {} env",
        world.guest("probe", Target::Module)
    ));
    for index in [0, 7, 10, 20] {
        let output = world.read(&format!("wasq-{id}_{index}.out"));
        assert!(output.contains(&format!("WASQ_ARRAY_INDEX={index}\n")), "{output}");
        assert_eq!(world.line(&format!("logs {id}_{index}")).ok(), output);
    }
    assert_eq!(world.wasq(&["logs", &id]).ok().matches("WASQ_ARRAY_ID=1\n").count(), 4);
    assert_eq!(
        world.line(&format!("jobs --json --tasks {id}")).json().as_array().unwrap().len(),
        4
    );
    assert_eq!(world.submit("--hold true"), "5");
}

#[test]
fn a_throttle_bounds_the_tasks_at_once() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    let world = World::new();
    world.submit_script("--wait --array 1-12%1", "mkdir alone && sleep 0.05 && rmdir alone");
    let meet = "touch $WASQ_ARRAY_INDEX; until [ -e 1 ] && [ -e 2 ]; do sleep 0.01; done";
    world.submit_script("--wait --time 60s --array 1-2%2", meet);
}

#[test]
fn a_bad_task_is_named_and_spares_the_others() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("--array 1-9", "test $WASQ_ARRAY_INDEX != 4 || exit 3");
    world.wasq(&["wait", &id]).exits(3).says("task 4");
    assert_eq!(world.show(&id)["tasks"]["verdicts"], json!({"completed": 8, "failed": 1}));
    world.line(&format!("wait {id}_5")).ok();
}

#[test]
fn single_tasks_can_be_held_and_cancelled() {
    let world = World::new();
    world.add_example("hello.wat");
    let id = world.submit("--hold --array 1-5 --output all.txt hello.wat");
    world.line(&format!("cancel {id}_2")).ok();
    world.line(&format!("release {id}_1 {id}_3 {id}_4")).ok();
    until("only the held task is left", || world.show(&id)["tasks"]["ended"] == 4);
    assert_eq!(world.show(&format!("{id}_5"))["state"], "held");
    world.wasq(&["release", &id]).ok();
    assert_eq!(world.outcome(&id)["verdict"], "cancelled");
    assert_eq!(world.read("all.txt"), "Hello from wasm!\n".repeat(4));
}

#[test]
fn a_million_tasks_are_one_small_record() {
    let world = World::new();
    world.add_example("hello.wat");
    let id = world.submit("--array 1-1000000 --output /dev/null hello.wat");
    until("some have run", || world.show(&id)["tasks"]["ended"] != 0);
    world.wasq(&["cancel", &id]).ok();
    assert_eq!(world.outcome(&id)["verdict"], "cancelled");
    assert_eq!(world.show(&id)["tasks"]["ended"], 1_000_000);
    assert_eq!(world.show(&format!("{id}_999999"))["outcome"]["verdict"], "cancelled");
    assert!(world.state().join("db/db").metadata().unwrap().len() < 16 << 20);
}

#[test]
fn a_warm_runner_passes_nothing_from_one_task_to_the_next() {
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    world.submit(&format!(
        "--wait --array 1-6%1 --output seen {probe} list /tmp --then write /tmp/left"
    ));
    assert!(!world.read("seen").lines().any(|line| line == "left"));
}

#[test]
fn a_killed_task_does_not_take_the_next_with_it() {
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    world.write("started", "");
    let id = world.submit(&format!("--array 1-2%1 {probe} append started x --then spin"));
    for (task, started) in [(1, "x"), (2, "xx")] {
        until("the task runs", || world.shell("cat started").stdout == started);
        world.line(&format!("cancel {id}_{task}")).ok();
    }
    assert_eq!(world.outcome(&id)["verdict"], "cancelled");
}
