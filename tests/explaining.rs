//! `why`, `nodes`, `queues` and `usage`, as a student reads them.

use serde_json::json;

use crate::support::{World, has_namespaces, needs, until};

const SITE: &str = r#"
default_queue = "main"

[[nodes]]
names = "n[1-3]"
sockets = 2
cores_per_socket = 2
memory = "4G"
properties = { room = "a" }

[[nodes]]
names = "g1"
cores = 2
memory = "2G"
properties = { room = "b" }
devices = { gpu = { count = 1 } }

[[queues]]
name = "main"
nodes = "n[1-3]"
limits = { walltime = "4h" }

[[queues]]
name = "gpu"
nodes = "g1"
limits = { cores_per_user = 1 }

[[quotas]]
per = "project"
jobs = 1
"#;

fn site() -> World {
    let world = World::new();
    world.write("site.toml", SITE);
    world.line("up --practice site.toml").ok();
    world
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(text.contains(part), "'{part}' is not in: {text}");
    }
}

#[track_caller]
fn assert_why(world: &World, id: &str, parts: &[&str]) {
    assert_holds(&world.wasq(&["why", id]).ok(), parts);
}

#[test]
fn why_names_what_is_in_the_way_and_the_expected_start() {
    needs!(has_namespaces(), "namespaces");
    let world = site();
    let first = world.submit_script("-n 8 --time 1h", "sleep 3600");
    let large = world.submit_script("-n 12 --time 1h", "true");
    let long = world.submit_script("-n 4 --time 3h", "true");
    assert_why(&world, &first, &["is running on n[1-2]", "of its 1h"]);
    let after_first = format!("when job {first} reaches its time limit");
    assert_why(&world, &large, &["waits for 12 cores", "should start by", &after_first]);
    until("the plan reaches the third job", || !world.show(&long)["expected_start"].is_null());
    let after_large = format!("when job {large} reaches its time limit");
    assert_why(
        &world,
        &long,
        &[&format!("behind job {large}"), &after_large, "less time than its 3h"],
    );

    // The advice works: with less time, it fits into the gap.
    world.line(&format!("alter {long} --time 10m")).ok();
    assert_eq!(world.outcome(&long)["verdict"], "completed");
    assert_eq!(world.show(&large)["state"], "pending");
}

#[test]
fn why_names_limits_dependencies_holds_and_start_times() {
    needs!(has_namespaces(), "namespaces");
    let world = site();
    let running = world.submit_script("--queue gpu --project lab", "sleep 3600");
    let over_limit = world.submit_script("--queue gpu", "true");
    assert_why(
        &world,
        &over_limit,
        &["limit of 1 core for one user in queue gpu", "your other jobs"],
    );
    let over_quota = world.submit_script("--project lab", "true");
    assert_why(&world, &over_quota, &["limit of 1 running job for project lab"]);
    let held = world.submit_script("--hold", "true");
    assert_why(&world, &held, &["is held", &format!("`wasq release {held}`")]);
    let later = world.submit_script("--begin 2099-01-02T03:04", "true");
    assert_why(&world, &later, &["not to start before 2099-01-02 03:04:00"]);

    let dependent = world.submit_script(&format!("--after-ok {running}"), "true");
    assert_why(&world, &dependent, &[&format!("waits for job {running} to complete")]);
    world.wasq(&["cancel", &running]).ok();
    world.outcome(&running);
    assert_why(&world, &dependent, &["will never start", "--no-dependencies"]);
    world.line(&format!("alter {dependent} --no-dependencies")).ok();
    world.line(&format!("alter {later} --begin now")).ok();
    world.wasq(&["wait", &dependent, &later, &over_limit, &over_quota]).ok();
}

#[test]
fn why_sets_what_an_ended_job_used_against_what_it_asked_for() {
    needs!(has_namespaces(), "namespaces");
    let world = site();
    let id = world.submit_script("-c 2 --time 300ms --mem 64M --project lab", "sleep 3600");
    world.outcome(&id);
    let parts = [
        "ran past its limit",
        "of its 300ms",
        "of its 64 MiB of memory",
        "of its 2 cores",
        "more time",
    ];
    assert_why(&world, &id, &parts);

    let projects = world.line("usage --by project --json").json();
    assert_eq!((&projects[0]["name"], &projects[0]["ended_tasks"]), (&json!("lab"), &json!(1)));
    assert!(projects[0]["core_seconds"].as_f64().unwrap() >= 0.6, "{projects}");
    assert_holds(&world.line("usage").ok(), &["USER", "FAIR SHARE", "PROJECT", "lab 0 0 1"]);
}

#[test]
fn nodes_and_queues_show_what_there_is_and_who_has_it() {
    needs!(has_namespaces(), "namespaces");
    let world = site();
    let id = world.submit_script("--queue gpu --gpus 1 --mem 1G", "sleep 3600");
    world.wasq(&["drain", "n3", "--reason", "bad fan"]).ok();
    let busy = format!("g1 in use 1 of 2 1 GiB of 2 GiB 1 of 1 gpu gpu {id}");
    assert_holds(
        &world.line("nodes").ok(),
        &["n[1-2] idle 0 of 4", "n3 drained", "JOBS DRAINED FOR", "main - bad fan", &busy],
    );
    assert_holds(&world.line("nodes n1").ok(), &["2 sockets of 2 physical cores", "room=a"]);
    let filtered = world.wasq(&["nodes", "--json", "--where", "room <> 'a' AND gpu > 0"]).json();
    assert_eq!((filtered.as_array().unwrap().len(), &filtered[0]["name"]), (1, &json!("g1")));
    world.line("nodes --where rom=a").refused("no node has a property 'rom'");
    world.line("nodes n4").refused("no node named 'n4'");

    let rows = ["main 0 4h 0 0 0 n[1-3] default", "gpu 0 - 1 0 1 g1 1 core a user"];
    let queues = world.line("queues").ok();
    assert_holds(&queues, &rows);
    assert_holds(&queues, &["Each project may hold 1 running job at once."]);
    assert_eq!(world.line("queues --json").json()[0]["limits"]["wall_seconds"], 14_400.0);
    world.line("submit --time 5h true").refused("queue main allows at most 4h");
}

#[test]
fn why_advises_only_what_would_make_the_job_smaller() {
    needs!(has_namespaces(), "namespaces");
    let world = site();
    world.submit_script("-n 12 --time 1h", "sleep 3600");
    for (request, advice) in [
        ("-N 1 --whole-nodes", None),
        ("-N 2 --whole-nodes", Some("With fewer nodes")),
        ("--on n1 -c 2", Some("With no named nodes")),
        ("-c 2", Some("With fewer cores")),
    ] {
        let id = world.submit_script(request, "true");
        let why = world.wasq(&["why", &id]).ok();
        let given = why.lines().find_map(|line| line.strip_suffix(" it could start sooner."));
        assert_eq!(given, advice, "{why}");
        world.wasq(&["cancel", &id]).ok();
    }
}
