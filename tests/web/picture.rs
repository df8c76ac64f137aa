//! What the dashboard knows of the cluster: searches, nodes, the plan and the metrics.

use serde_json::{Value, json};

use super::{held, serving};
use crate::support::{Http, Target, World, eventually, until};

fn found(api: &Http, query: &str) -> (u64, Vec<u64>) {
    let page = api.get(&format!("/api/v1/jobs?{query}")).json();
    let ids = page["jobs"].as_array().unwrap().iter().map(|job| job["id"].as_u64().unwrap());
    (page["total"].as_u64().unwrap(), ids.collect())
}

#[test]
fn a_search_follows_the_queue_and_knows_jobs_from_before_the_server_started() {
    let world = World::new();
    world.line("up").exits(0);
    for name in ["Alpha", "beta", "alpha-two", "gamma --array 1-3", "delta"] {
        held(&world, &format!("--name {name}"));
    }
    world.line("cancel 1 2").ok();
    world.line("up --web 0").exits(0);
    let api = world.api("");
    until("the history is read", || found(&api, "state=all") == (5, vec![3, 4, 7, 2, 1]));
    assert_eq!(found(&api, "search=&user=&queue=&state=&offset=&limit="), (3, vec![3, 4, 7]));
    assert_eq!(found(&api, "state=all&offset=2&limit=2"), (5, vec![7, 2]));
    assert_eq!(found(&api, "state=all&limit=1"), (5, vec![3]));
    assert_eq!(found(&api, "state=all&search=ALPHA"), (2, vec![3, 1]));
    assert_eq!(found(&api, "state=all&search=alpha&offset=1"), (2, vec![1]));
    assert_eq!(found(&api, "state=all&search=two+alpha"), (1, vec![3]));
    assert_eq!([found(&api, "user=someone").0, found(&api, "queue=default").0], [0, 3]);

    world.line("alter 7 --name alpha-three").ok();
    world.line("cancel 3").ok();
    assert_eq!(found(&api, "search=alpha"), (1, vec![7]));
    assert_eq!(found(&api, "state=ended"), (3, vec![3, 2, 1]));
}

#[test]
fn the_plan_is_the_planners_and_nodes_are_filtered_by_property() {
    let world = World::new();
    let nodes = "names = 'n[1-2]'\ncores = 2\nmemory = '4G'\nproperties = { rack = ['a', 'b'] }";
    world.write("site.toml", format!("[[nodes]]\n{nodes}"));
    world.line("up --practice site.toml --web 0").exits(0);
    let probe = world.guest("probe", Target::Module);
    for more in ["", "", "", "--array 1-2"] {
        world.submit(&format!("-c 2 --time 1h --mem 64M --on n2 {more} {probe} sleep"));
    }
    let api = world.api("");
    let plan = eventually("all five tasks are in the plan", || {
        api.get("/api/v1/plan").json().as_array().filter(|plan| plan.len() == 5).cloned()
    });
    let column = |name: &str| plan.iter().map(|entry| entry[name].clone()).collect::<Vec<_>>();
    assert_eq!(column("job"), [1, 2, 3, 4, 4]);
    assert_eq!(column("state")[..2], ["running", "reserved"]);
    assert_eq!(column("state")[4], "expected");
    assert_eq!(column("nodes"), vec![json!([{ "name": "n2", "cores": 2 }]); 5]);
    assert_eq!(column("start")[2..], column("end")[1..4]);
    assert_eq!(world.show("3")["expected_start"], plan[2]["start"]);

    let nodes = api.get("/api/v1/nodes?where=rack%3D%27b%27").json();
    assert_eq!(nodes, world.wasq(&["nodes", "--json", "--where", "rack='b'"]).json());
    assert_eq!(nodes[0]["jobs"], json!([1]));
    api.get("/api/v1/nodes?where=shelf%3D1").is(400).says("shelf");
    let metrics = api.get("/metrics").says("\nwasq_used_cores 2\n");
    metrics.says("\nwasq_jobs{queue=\"default\",state=\"pending\"} 3\n");
}

#[test]
fn the_caches_hits_and_misses_are_counted() {
    let world = serving("");
    world.add_example("hello.wat");
    for options in ["", "--reproducible", "--reproducible", "--reproducible"] {
        world.submit(&format!("--wait {options} hello.wat"));
    }
    let api = world.api("--read-only");
    api.get("/metrics").says("\nwasq_cache_hits_total 2\n").says("\nwasq_cache_misses_total 1\n");
    let usage: Value = api.get("/api/v1/usage").json();
    assert_eq!([&usage[0]["ended_tasks"], &usage[0]["cache_hits"]], [4, 2]);
}

#[test]
fn the_past_holds_what_ran_before_and_after_the_server_started() {
    let world = World::new();
    world.line("up").exits(0);
    let probe = world.guest("probe", Target::Module);
    world.line(&format!("submit --wait {probe} exit 3")).exits(3);
    world.submit(&format!("--wait --array 1-300%1 --output /dev/null {probe} exit 0"));
    world.line("up --web 0").exits(0);
    let api = world.api("");
    let last = world.submit(&format!("--wait {probe} exit 0"));
    let past = eventually("the history is read", || {
        let past = api.get("/api/v1/plan?past=3600").json().as_array().unwrap().clone();
        let has = |id: &str| past.iter().any(|it| it["job"] == id.parse::<u64>().unwrap());
        (has("1") && has(&last) && past.iter().all(|it| it["state"] == "ended")).then_some(past)
    });
    let of = |id: u64| past.iter().filter(move |entry| entry["job"] == id);
    let (bar, job) = (of(1).next().unwrap(), world.show("1"));
    assert_eq!([&bar["start"], &bar["end"]], [&job["started_at"], &job["ended_at"]]);
    assert_eq!([&bar["verdict"], &bar["nodes"][0]["name"]], [&json!("failed"), &job["nodes"][0]]);
    assert_eq!(of(last.parse().unwrap()).count(), 1);
    // Its short tasks share bars, which reach to its very end.
    assert!(of(2).count() < 300 && of(2).any(|bar| bar["end"] == world.show("2")["ended_at"]));
    assert_eq!(api.get("/api/v1/plan").json(), json!([]));
}

#[test]
fn a_job_keeps_its_latest_events_and_they_name_the_task() {
    let world = serving("");
    let (id, api) = (held(&world, "--array 4-5"), world.api(""));
    for _ in 0..20 {
        world.line(&format!("alter {id} --nice 1")).ok();
    }
    api.post(&format!("/api/v1/jobs/{id}_5/cancel")).is(200);
    let events = api.get(&format!("/api/v1/jobs/{id}/events")).json();
    let what = |place: usize| events[place]["what"].as_str().unwrap().split(" by ").next().unwrap();
    assert_eq!([0, 1, 16].map(what), ["submitted", "changed", "task 5 cancelled"]);
    assert_eq!(events.as_array().unwrap().len(), 17);

    let id = world.submit(&format!("{} hold 1 started", world.guest("probe", Target::Module)));
    world.await_file("started");
    world.line(&format!("requeue {id}")).ok();
    let path = format!("/api/v1/jobs/{id}/events");
    until("it is queued again", || api.get(&path).text.contains("queued again: "));
}
