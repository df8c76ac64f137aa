//! The queue as a user meets it.

use serde_json::json;

use crate::support::{Finished, Target, World, has_namespaces, has_two_cores, needs, until};

const GATED: &str = "touch started-$WASQ_JOB_ID; until [ -e go-$WASQ_JOB_ID ]; do sleep 0.01; done";

fn with_node(cores: u32, memory: &str) -> World {
    let world = World::new();
    world.write(
        "site.toml",
        format!("[local_node]\nname = \"bench\"\ncores = {cores}\nmemory = \"{memory}\"\n"),
    );
    world.line("up --config site.toml").ok();
    world
}

#[test]
fn the_first_submission_starts_a_controller_and_prints_only_the_id() {
    for world in World::of_each_account() {
        world.add_example("hello.wat");
        assert_eq!(world.line("jobs --json").json(), json!([]));
        let submitted = world.line("submit --wait --name greeting hello.wat").exits(0);
        assert_eq!((submitted.stdout.as_str(), submitted.stderr.as_str()), ("1\n", ""));
        assert_eq!(world.read("wasq-1.out"), "Hello from wasm!\n");

        let info = world.line("info --json").json();
        let job = world.show("1");
        assert_eq!(
            [&job["id"], &job["name"], &job["state"]],
            [&json!(1), &json!("greeting"), &json!("ended")]
        );
        assert_eq!(job["nodes"], json!([info["nodes"][0]["name"]]));
        assert_eq!(
            [&job["outcome"]["verdict"], &job["outcome"]["exit_code"]],
            [&json!("completed"), &json!(0)]
        );
        assert_eq!([&info["web_url"], &info["nodes"][0]["state"]], [&json!(null), &json!("up")]);
        assert_eq!(world.line("jobs --json").json(), json!([]));
        assert_eq!(world.line("jobs --all --json").json()[0]["outcome"], job["outcome"]);
    }
}

#[test]
fn cores_are_not_oversubscribed_and_jobs_start_in_order() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    let world = with_node(2, "1G");
    let script = format!("grep Cpus_allowed_list /proc/self/status; {GATED}");
    let ids = ["", "", "-c 2", ""].map(|options| world.submit_script(options, &script));
    world.await_file("started-1");
    world.await_file("started-2");
    assert_eq!(world.show("3")["reason"], "waiting for cores");

    world.write("go-1", "");
    world.line("wait 1").ok();
    assert_eq!(world.show("4")["reason"], "behind job 3");
    world.write("go-2", "");
    world.await_file("started-3");
    assert_eq!(world.show("4")["state"], "pending");
    assert_ne!(world.line("logs 1").ok(), world.line("logs 2").ok(), "both had one core");

    world.shell("touch go-3 go-4").ok();
    world.line(&format!("wait {}", ids.join(" "))).ok();
}

#[test]
fn memory_is_not_oversubscribed() {
    needs!(has_namespaces() && has_two_cores(), "user namespaces and two cores");
    let world = with_node(2, "300M");
    world.submit_script("--mem 200M", GATED);
    world.submit_script("--mem 200M", GATED);
    world.await_file("started-1");
    assert_eq!(world.show("2")["reason"], "waiting for memory");
    world.shell("touch go-1 go-2").ok();
    world.line("wait 1 2").ok();
    let by_default = world.submit("--hold true");
    assert_eq!(world.show(&by_default)["limits"]["memory_bytes"], 150 << 20);
}

#[test]
fn hold_release_and_cancel() {
    needs!(has_namespaces(), "user namespaces");
    let world = with_node(1, "1G");
    for _ in 0..4 {
        world.submit_script("", GATED);
    }
    world.await_file("started-1");
    world.line("hold 1").refused("already running");
    world.line("hold 2").ok();
    world.line("cancel 3 1").ok();
    world.await_file("started-4");
    world.line("wait 1").exits(137).says("cancelled");
    assert_eq!(world.show("2")["state"], "held");
    assert!(world.show("3")["outcome"]["message"].as_str().unwrap().contains("cancelled by"));

    world.shell("touch go-2 go-4").ok();
    world.line("release 2").ok();
    world.line("wait 2 4").ok();
    assert!(!world.work.join("started-3").exists());
}

#[test]
fn a_running_wasm_job_can_be_cancelled() {
    let world = World::new();
    let id = world
        .submit(&format!("{} write started --then spin", world.guest("probe", Target::Module)));
    world.await_file("started");
    world.wasq(&["cancel", &id]).ok();
    assert_eq!(world.outcome(&id)["verdict"], "cancelled");
}

#[test]
fn a_script_is_captured_at_submission_and_keeps_its_place() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.folder("tools");
    world.write("tools/beside", "beside\n");
    for name in ["edited.sh", "removed.sh"] {
        world.write(
            &format!("tools/{name}"),
            "#!/bin/sh\necho first; cat \"$(dirname \"$0\")/beside\" 2>&-; true\n",
        );
        world.submit(&format!("--hold tools/{name}"));
    }
    world.shell("echo 'echo second' > tools/edited.sh; rm tools/removed.sh").ok();
    world.line("release 1 2").ok();
    world.line("wait 1 2").ok();
    assert_eq!(
        [world.line("logs 1").ok(), world.line("logs 2").ok()],
        ["first\nbeside\n", "first\n"]
    );
    assert_eq!(world.read("tools/edited.sh"), "echo second\n");
}

#[test]
fn logs_follow_a_job_to_its_end() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("--hold", &format!("echo one; echo two >&2; {GATED}; echo three"));
    let following = world.spawn(&["logs", "-f", &id]);
    world.wasq(&["release", &id]).ok();
    until("the first lines are there", || world.wasq(&["logs", &id]).ok() == "one\ntwo\n");
    world.write("go-1", "");
    assert_eq!(Finished::from(following.wait_with_output().unwrap()).ok(), "one\ntwo\nthree\n");
}

#[test]
fn output_goes_where_it_is_sent() {
    let world = World::new();
    world.add_example("hello.wat");
    world.write("kept-1.txt", "from an earlier run, and longer than the new output\n");
    world.submit("--wait --name kept --output %x-%j.txt hello.wat");
    assert_eq!(world.read("kept-1.txt"), "Hello from wasm!\n");
    let silent = world.submit("--wait --output /dev/null hello.wat");
    world.wasq(&["logs", &silent]).refused("keeps no output");
    assert_eq!(world.shell("ls").ok(), "hello.wat\nkept-1.txt\n");
}

#[test]
fn a_job_has_the_submitters_umask_and_bytes() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.line("submit --wait true").ok();
    let job = r#"sh -c 'umask; printf %s "$0$NAME" | od -An -tx1' "$(printf '\351')""#;
    world
        .shell(&format!(r#"umask 027; wasq submit --wait --env "NAME=$(printf '\377')" {job}"#))
        .ok();
    assert_eq!(world.line("logs 2").ok(), "0027\n e9 ff\n");
}

#[test]
fn two_homes_are_two_instances_and_a_deep_one_works() {
    let world = World::new();
    world.add_example("hello.wat");
    world.submit("--wait hello.wat");
    let deep = format!("../{}", "a-long-folder-name/".repeat(10));
    let script = format!("export WASQ_HOME={deep}; wasq submit --wait hello.wat; wasq down");
    assert_eq!(world.shell(&script).ok(), "1\n");
    world.line("info").ok();
}

#[test]
fn without_wasq_home_the_instance_is_under_the_xdg_folder() {
    let has_system_instance =
        ["/etc/wasq", "/run/wasq"].iter().any(|path| std::path::Path::new(path).exists());
    needs!(!has_system_instance, "a machine with no system instance");
    let world = World::ordinary();
    world.add_example("hello.wat");
    world.shell("unset WASQ_HOME; export XDG_STATE_HOME=$PWD/../xdg; wasq submit --wait hello.wat && wasq down").ok();
    assert!(world.root.join("xdg/wasq/db").is_dir());
}

#[test]
fn doctor_finds_the_namespaces_that_the_kernel_gives() {
    assert_eq!(World::ordinary().doctor_finds("namespaces"), has_namespaces());
}
