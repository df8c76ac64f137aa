//! What survives a crash, and that nothing runs twice.

use rustix::process::Signal;

use crate::support::{
    Caller, Finished, World, eventually, has_command, has_namespaces, needs, signal, until,
};

/// Counts its own starts, and runs until the test lets it go.
const GATED: &str = "echo start >> starts; until [ -e go ]; do sleep 0.01; done; echo done";

#[test]
fn a_printed_id_survives_a_crash() {
    let world = World::new();
    world.add_example("hello.wat");
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.push(world.submit("--hold hello.wat"));
        world.crash_controller();
    }
    assert_eq!(ids, ["1", "2", "3", "4", "5"]);
    std::fs::remove_file(world.work.join("hello.wat")).unwrap();
    for id in &ids {
        world.wasq(&["release", id]).ok();
        world.wasq(&["wait", id]).ok();
        assert_eq!(world.wasq(&["logs", id]).ok(), "Hello from wasm!\n");
    }
}

#[test]
fn a_running_job_goes_on_through_a_restart() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("", GATED);
    world.await_file("starts");
    world.crash_controller();
    assert_eq!(world.show(&id)["state"], "running");
    world.write("go", "");
    assert_eq!(world.outcome(&id)["verdict"], "completed");
    assert_eq!(world.read("starts"), "start\n");
}

#[test]
fn a_result_from_while_the_controller_was_dead_is_collected() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("", &format!("{GATED}; exit 7"));
    world.await_file("starts");
    world.crash_controller();
    world.write("go", "");
    until("the job has ended", || world.processes("echo start").is_empty());
    world.wasq(&["wait", &id]).exits(7);
    assert_eq!(world.read("starts"), "start\n");
}

#[test]
fn wait_carries_on_through_a_restart() {
    needs!(has_namespaces(), "user namespaces");
    for ending in [Signal::KILL, Signal::TERM] {
        let world = World::new();
        let waiting = world.spawn(&["submit", "--wait", "sh", "-c", GATED]);
        world.await_file("starts");
        let controller = world.processes("daemon controller")[0];
        signal(controller, ending);
        until("it has gone", || !world.processes("").contains(&controller));
        world.write("go", "");
        Finished::from(waiting.wait_with_output().unwrap()).ok();
    }
}

#[test]
fn no_task_of_an_array_runs_twice_or_is_lost_across_crashes() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id =
        world.submit_script("--array 1-300 --output /dev/null", "echo $WASQ_ARRAY_INDEX >> ran");
    let ran = || std::fs::read_to_string(world.work.join("ran")).unwrap_or_default();
    for progress in [20, 70, 130, 200] {
        until("the array has moved on", || ran().lines().count() >= progress);
        world.crash_controller();
        world.line("jobs").ok();
    }
    world.wasq(&["wait", &id]).ok();
    let mut indices: Vec<u32> = ran().lines().map(|line| line.parse().unwrap()).collect();
    indices.sort_unstable();
    assert_eq!(indices, (1..=300).collect::<Vec<_>>());
}

fn crash_agent(world: &World) {
    world.await_file("starts");
    world.crash(world.processes("daemon agent")[0]);
}

#[test]
fn a_job_whose_agent_dies_is_lost_and_not_run_again() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("", GATED);
    crash_agent(&world);
    assert_eq!(world.outcome(&id)["verdict"], "node_lost");
    assert_eq!(world.processes("echo start"), [0; 0]);
    world.submit("--wait true");
    assert_eq!(world.read("starts"), "start\n");
}

#[test]
fn a_job_that_asked_for_it_is_queued_again() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("--requeue", GATED);
    crash_agent(&world);
    until("it has started again", || world.read("starts") == "start\nstart\n");
    world.write("go", "");
    assert_eq!(world.outcome(&id)["verdict"], "completed");
}

#[test]
fn a_job_whose_supervisor_dies_ends_with_a_reason() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let id = world.submit_script("", GATED);
    world.await_file("starts");
    let parent = |pid: u32| -> u32 {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
    };
    // The supervisor's child, the sandbox's init, has the same command line.
    let named = world.processes("daemon supervisor");
    let supervisor = named.iter().map(|&pid| parent(pid)).find(|parent| named.contains(parent));
    world.crash(supervisor.unwrap());
    world.wasq(&["wait", &id]).exits(125).says("supervisor");
    until("the job is gone", || world.processes("echo start").is_empty());
}

#[test]
fn down_stops_running_jobs_and_keeps_the_rest() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::ordinary();
    let running = world.submit_script("", GATED);
    let held = world.submit("--hold true");
    world.await_file("starts");
    world.line("down").ok();
    until("the daemons are gone", || world.processes("").is_empty());
    world.line("info").refused("no controller is running");
    world.line("up").ok();
    assert_eq!(world.show(&running)["outcome"]["verdict"], "node_lost");
    assert_eq!(world.show(&held)["state"], "held");
}

#[test]
fn down_after_a_crash_stops_the_agent_too() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.submit_script("", GATED);
    world.await_file("starts");
    world.crash_controller();
    world.line("down").ok();
    until("the agent and its job are gone", || world.processes("").is_empty());
}

#[test]
fn many_first_submissions_start_one_controller() {
    let world = World::new();
    world.add_example("hello.wat");
    let racing: Vec<_> = (0..6).map(|_| world.spawn(&["submit", "--hold", "hello.wat"])).collect();
    let finish = |child: std::process::Child| Finished::from(child.wait_with_output().unwrap());
    let mut ids: Vec<String> = racing.into_iter().map(|child| finish(child).ok()).collect();
    ids.sort();
    assert_eq!(ids.concat(), "1\n2\n3\n4\n5\n6\n");
    assert_eq!(world.processes("daemon controller").len(), 1);
}

/// In the controller's own system calls: the job is written to the database, the database is
/// synced, and only then is the id sent.
#[test]
fn the_fsync_comes_before_the_reply() {
    needs!(has_command("strace"), "strace");
    let world = World::ordinary();
    world.add_example("hello.wat");
    let calls = "trace=pwrite64,write,sendto,sendmsg,writev,fsync,fdatasync";
    let wrapper =
        ["strace", "-f", "-y", "-s", "2000", "-e", calls, "-o", "trace"].map(String::from);
    let mut tracer = Caller { wrapper: wrapper.into(), ..Caller::clone(&world) }.spawn(&["up"]);
    eventually("the controller is up", || world.line("info").code.filter(|&code| code == 0));
    world.submit("--hold --name the-traced-job hello.wat");
    world.line("down").ok();
    tracer.wait().unwrap();

    let trace = world.read("trace");
    let lines: Vec<&str> = trace.lines().collect();
    let first = |from: usize, parts: &[&str]| {
        let found =
            lines[from..].iter().position(|line| parts.iter().all(|part| line.contains(part)));
        from + found.unwrap_or_else(|| panic!("no {parts:?} after line {from} of:\n{trace}"))
    };
    let written = first(0, &["pwrite64(", "/db/db>", "the-traced-job"]);
    let syncing = first(written, &["sync(", "/db/db>"]);
    let thread = lines[syncing].split_whitespace().next().unwrap();
    let synced = first(syncing, &[thread, "sync", "= 0"]);
    assert!(synced < first(0, &["socket:", "Accepted"]), "{trace}");
}
