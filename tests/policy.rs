//! A site's policy on the real node: reloading, draining, dependencies, pre-emption and devices.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{ALICE, BOB, Target, World, has_namespaces, is_root, needs, signal, until};

/// A script that runs until the test makes the file `go`.
const UNTIL_GO: &str = "touch started; until test -e go; do sleep 0.05; done";

const QUEUES: &str = r#"
default_queue = "main"

[[queues]]
name = "main"
priority = 3

[[queues]]
name = "killed"
priority = 1
preemption = "kill"

[[queues]]
name = "suspended"
priority = 2
preemption = "suspend"

[[queues]]
name = "closed"
sandbox = "strict"
"#;

/// The site file, with a node `lab` of one core, which ends it so that tests can add to that.
fn write_site(world: &World, policy: &str, node: &str) {
    let node = format!("[local_node]\nname = 'lab'\ncores = 1\nmemory = '4G'\n{node}");
    world.write("site.toml", format!("{policy}\n{node}"));
}

fn site(policy: &str) -> World {
    let world = World::new();
    write_site(&world, policy, "");
    world.line("up --config site.toml").ok();
    world
}

fn await_state(world: &World, id: &str, state: &str) {
    until(&format!("job {id} is {state}"), || world.show(id)["state"] == state);
}

fn queue_names(world: &World) -> Vec<Value> {
    let queues = world.line("queues --json").json();
    queues.as_array().unwrap().iter().map(|queue| queue["name"].clone()).collect()
}

#[test]
fn a_reload_keeps_every_job_and_a_bad_file_changes_nothing() {
    needs!(has_namespaces(), "namespaces");
    let world = site("");
    let running = world.submit_script("", UNTIL_GO);
    let waiting = world.submit_script("", "true");
    world.await_file("started");

    write_site(&world, "[[queues]]\nname = 'default'\n\npriorty = 3", "");
    world.line("reload").refused("site.toml, line 4").says("priorty");
    assert_eq!(queue_names(&world), ["default"]);

    let policy = "[[queues]]\nname = 'default'\n[[queues]]\nname = 'new'\nlimits.walltime = '1m'";
    write_site(&world, &format!("default_queue = 'default'\n{policy}"), "");
    world.line("reload").ok();
    world.line("submit --queue new --time 2m true").refused("allows at most 1m");

    write_site(&world, &format!("default_queue = 'new'\n{policy}\n[[queues]]\nname = 'third'"), "");
    let controller = world.line("info --json").json()["controller_pid"].as_u64().unwrap();
    signal(controller.try_into().unwrap(), Signal::HUP);
    until("the signal has reloaded the file", || queue_names(&world).len() == 3);

    assert_eq!(
        [&running, &waiting].map(|id| world.show(id)["state"].take()),
        ["running", "pending"]
    );
    world.write("go", "");
    world.wasq(&["wait", &running, &waiting]).ok();
}

#[test]
fn a_drained_node_finishes_its_job_and_takes_no_other_even_after_a_restart() {
    needs!(has_namespaces(), "namespaces");
    let world = site("");
    let running = world.submit_script("", UNTIL_GO);
    world.wasq(&["drain", "lab", "--reason", "new disk"]).ok();
    world.line("drain nowhere --reason x").refused("no node named 'nowhere'");
    let waiting = world.submit_script("", "true");
    world.write("go", "");
    world.wasq(&["wait", &running]).ok();

    world.line("down").ok();
    world.line("up --config site.toml").ok();
    assert_eq!(world.line("nodes --json").json()[0]["drained"], "new disk");
    assert!(world.show(&waiting)["reason"].as_str().unwrap().contains("drained"));
    world.line("undrain lab").ok();
    world.wasq(&["wait", &waiting]).ok();
}

#[test]
fn only_administrators_drain_reload_and_suspend() {
    needs!(is_root(), "root");
    let world = site("");
    let alice = world.account(ALICE);
    let id = alice.submit_script("", "sleep 3600");
    for command in ["drain lab --reason x", "undrain lab", "reload", &format!("suspend {id}")] {
        alice.line(command).refused("only an administrator may");
    }
    for command in ["requeue", "signal TERM", "alter --name x"] {
        world.account(BOB).line(&format!("{command} {id}")).refused("belongs to another account");
    }
}

#[test]
fn dependencies_hold_on_jobs_that_ended_before_a_restart_and_start_times_wake_the_queue() {
    needs!(has_namespaces(), "namespaces");
    let world = site("");
    let [good, bad] = ["true", "false"].map(|script| world.submit_script("", script));
    world.outcome(&bad);
    world.line("down").ok();
    world.line("up --config site.toml").ok();

    let never = world.submit_script(&format!("--after-ok {bad}"), "echo never >> order");
    let first = world.submit_script(&format!("--begin +1s --after-ok {good}"), "echo 1 >> order");
    let second = format!("--after-ok {first} --after-not-ok {bad}");
    let second = world.submit_script(&second, "echo 2 >> order");
    world.line("submit --after 999 true").refused("cannot depend on job 999");
    world.wasq(&["wait", &second]).ok();
    assert_eq!(world.read("order"), "1\n2\n");
    assert!(world.wasq(&["why", &never]).ok().contains("will never start"));
}

#[test]
fn a_besteffort_job_is_killed_for_another_and_runs_again_if_it_asked_to() {
    needs!(has_namespaces(), "namespaces");
    let world = site(QUEUES);
    let probe = world.guest("probe", Target::Module);
    let once = world.submit(&format!("--queue killed {probe} write ran --then sleep"));
    world.await_file("ran");
    world.wasq(&["wait", &world.submit_script("", "true")]).ok();
    assert_eq!(world.outcome(&once)["verdict"], "preempted");

    let script = format!("echo attempt $WASQ_RESTARTS; {UNTIL_GO}");
    let again = world.submit_script("--queue killed --requeue", &script);
    world.await_file("started");
    world.wasq(&["wait", &world.submit_script("", "touch go")]).ok();
    world.wasq(&["wait", &again]).ok();
    let log = world.wasq(&["logs", &again]).ok();
    assert!(log.starts_with("attempt 0\n") && log.ends_with("attempt 1\n"), "{log}");
}

#[test]
fn a_suspended_job_stands_still_keeps_its_memory_and_then_goes_on() {
    needs!(has_namespaces(), "namespaces");
    let world = site(QUEUES);
    // Each keeps making its file longer.
    for target in [Target::Module, Target::Native] {
        let (probe, file) = (world.guest("probe", target), format!("ticks-{target:?}"));
        let tick = format!("append {file} x --then sleep 20 --then ").repeat(6000);
        let ticks = format!("write {file} x --then {tick} exit 0");
        let low = world.submit(&format!("--queue suspended --mem 1G {probe} {ticks}"));
        world.await_file(&file);

        let high = world.submit_script("--mem 2G", &format!("{UNTIL_GO}; rm go started"));
        world.await_file("started");
        until("the file stops growing", || {
            let length = world.read(&file).len();
            std::thread::sleep(std::time::Duration::from_millis(500));
            world.read(&file).len() == length
        });
        assert_eq!(world.show(&low)["state"], "suspended");
        assert_eq!(world.line("nodes --json").json()[0]["used_memory_bytes"], 3u64 << 30);

        let stood_at = world.read(&file).len();
        world.write("go", "");
        world.wasq(&["wait", &high]).ok();
        until("it goes on", || world.read(&file).len() > stood_at);
        await_state(&world, &low, "running");

        world.wasq(&["suspend", &low]).ok();
        world.wasq(&["cancel", &low]).ok();
        assert_eq!(world.outcome(&low)["verdict"], "cancelled");
    }
}

#[test]
fn a_job_over_its_quota_waits_and_usage_outlasts_a_crash() {
    needs!(has_namespaces(), "namespaces");
    let world = World::ordinary();
    let nodes = "[[nodes]]\nnames = 'n1'\ncores = 4\nmemory = '4G'";
    world.write("site.toml", format!("{nodes}\n[[quotas]]\nper = 'project'\ncores = 2"));
    world.line("up --config site.toml").ok();
    let first = world.submit_script("--project a -c 2", UNTIL_GO);
    let over = world.submit_script("--project a", "true");
    world.line("submit --project a -c 3 true").refused("asks for 3 cores");
    world.wasq(&["wait", &world.submit_script("--project b", "true")]).ok();
    assert_eq!(world.show(&over)["state"], "pending");
    world.write("go", "");
    world.wasq(&["wait", &first, &over]).ok();

    let used = || {
        let usage = world.line("usage --by project --json").json();
        let mut rows = usage.as_array().unwrap().iter();
        rows.find(|row| row["name"] == "a").map(|a| json!([a["ended_tasks"], a["core_seconds"]]))
    };
    let before = used().unwrap();
    assert!(before[0] == 2 && before[1].as_f64().unwrap() > 0.0, "{before}");
    world.crash_controller();
    assert_eq!(used(), Some(before));
    assert_eq!(world.line("nodes --json").json()[0]["name"], "n1");
}

#[test]
fn mail_goes_through_the_sites_command_with_the_jobs_name_as_text() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let script = r#"{ printf '[%s]' "$@"; echo; cat; } > "$0.$$"; mv "$0.$$" "$0-$(echo "${2##* has }" | tr -cd a-z)""#;
    let command = json!(["/bin/sh", "-c", script, world.work.join("mail")]);
    write_site(&world, &format!("mail_command = {command}"), "");
    world.line("up --config site.toml").ok();

    let submit = ["submit", "--mail", "start,failure", "--name", "$(touch x)\n~!sh", "false"];
    let id = world.wasq(&submit).ok().trim().to_owned();
    let user = world.show(&id)["user"].as_str().unwrap().to_owned();
    world.await_file("mail-started");
    world.await_file("mail-endedfailed");
    let letter = world.read("mail-endedfailed");
    let arguments = format!("[-s][Job {id} ($(touch x)\\n~!sh) has ended: failed][{user}]\n");
    assert!(letter.starts_with(&arguments) && letter.contains("exited with code 1"), "{letter}");
    assert!(!letter.contains("\n~"), "{letter}");
}

#[test]
fn a_job_reaches_the_files_of_its_own_gpu_and_of_no_other() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let devices = world.folder("../devices");
    let [first, second, control] = ["gpu0", "gpu1", "control"].map(|name| {
        let file = world.write(&format!("../devices/{name}"), format!("{name} "));
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o666)).unwrap();
        file
    });
    let (files, common) = (json!([[first], [second]]), json!([control]));
    write_site(
        &world,
        "",
        &format!("[local_node.devices.gpu]\nfiles = {files}\ncommon_files = {common}"),
    );
    world.line("up --config site.toml").ok();

    let script = format!(
        "for f in gpu0 gpu1 control; do cat {}/$f 2>/dev/null; done; echo \"[${{CUDA_VISIBLE_DEVICES-unset}}]\"",
        devices.display()
    );
    for sandbox in ["strict", "account"] {
        for (gpus, wanted) in [
            ("--gpus 1", "gpu0 control [0]\n"),
            ("--gpus 2", "gpu0 gpu1 control [0,1]\n"),
            ("", "[]\n"),
        ] {
            let options = format!("--sandbox {sandbox} --env CUDA_VISIBLE_DEVICES=7 {gpus}");
            let id = world.submit_script(&options, &script);
            world.wasq(&["wait", &id]).ok();
            assert_eq!(world.wasq(&["logs", &id]).ok(), wanted, "{options}");
        }
    }
    world.line("submit --gpus 3 true").refused("gpu");
}

#[test]
fn a_queue_that_forces_strict_keeps_the_home_folder_from_an_account_job() {
    needs!(has_namespaces(), "namespaces");
    let world = site(QUEUES);
    world.write("secret", "the key");
    world.folder("lab");
    let read_from = |folder: &str, queue: &str| {
        let mut submit = world.command();
        submit.env("HOME", &world.work).current_dir(world.work.join(folder));
        submit.args(["submit", "--sandbox", "account", "--queue", queue, "cat"]);
        let submitted =
            crate::support::Finished::from(submit.arg(world.work.join("secret")).output().unwrap());
        let id = submitted.stdout.trim();
        world.outcome(id);
        (world.wasq(&["logs", id]).ok() == "the key", submitted.stderr.contains("empty folder"))
    };
    assert_eq!(read_from(".", "main"), (true, false));
    assert_eq!(read_from(".", "closed"), (false, true));
    assert_eq!(read_from("lab", "closed"), (false, false));
}

#[test]
fn both_streams_can_be_read_from_folders_named_after_the_task() {
    needs!(has_namespaces(), "namespaces");
    let world = site("");
    let options = "--array 3-4 --output logs/%N/%a/out --error logs/%A-%2a.err";
    let id = world.submit_script(options, "echo out $WASQ_ARRAY_INDEX; echo err $WASQ_QUEUE >&2");
    world.wasq(&["wait", &id]).ok();
    assert_eq!(world.line(&format!("logs {id}_4")).ok(), "out 4\n");
    assert_eq!(world.line(&format!("logs --errors {id}_4")).ok(), "err default\n");
    assert_eq!(world.read("logs/lab/3/out"), "out 3\n");
    assert_eq!(world.read(&format!("logs/{id}-03.err")), "err default\n");
}
