//! The web server over real HTTP: turning it on and off, and what its parts' tests share.

mod any_input;
mod api;
mod description;
mod guards;
mod picture;
mod tokens;

use std::net::TcpListener;

use serde_json::Value;

use crate::support::{ALICE, BOB, Caller, Http, Page, Target, World};

/// An instance with this site file, which serves on a free port.
fn serving(site: &str) -> World {
    let world = World::new();
    world.write("site.toml", site);
    world
        .line("up --config site.toml --web 0")
        .exits(0)
        .says("its dashboard is at http://127.0.0.1:");
    world
}

/// The same for two accounts. It needs root.
fn shared(site: &str) -> (World, Caller, Caller) {
    let world = serving(site);
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    (world, alice, bob)
}

/// Queues a held job from the command line.
fn held(caller: &Caller, options: &str) -> String {
    caller.add_example("hello.wat");
    caller.submit(&format!("--hold {options} hello.wat"))
}

/// Posts the probe with these options and further parts.
fn post_probe(caller: &Caller, api: &Http, job: &Value, more: &[(&str, &str, &[u8])]) -> Page {
    let (probe, job) =
        (std::fs::read(caller.guest("probe", Target::Module)).unwrap(), job.to_string());
    api.submit(
        &[&[("program", "probe", &probe[..]), ("job", "job.json", job.as_bytes())], more].concat(),
    )
}

/// Waits until the job of a submission has ended, and gives its path.
fn ended(api: &Http, submitted: Page) -> String {
    let path = submitted.is(201).header("location").to_owned();
    crate::support::until("the job has ended", || {
        api.get(&format!("{path}?wait=60")).json()["state"] == "ended"
    });
    path
}

fn address(http: &Http) -> &str {
    http.url.strip_prefix("http://").unwrap()
}

#[test]
fn it_is_off_until_asked_for_outlives_a_crash_and_ends_with_down() {
    let world = World::ordinary();
    world.line("up").exits(0);
    assert_eq!(world.line("info --json").json()["web_url"], Value::Null);
    world.line("web").refused("does not serve the dashboard").says("wasq up --web");

    let id = held(&world, "--name earlier");
    world.line("up --web :0").exits(0).says("its dashboard is at http://127.0.0.1:");
    let api = world.api("");
    api.get("/api/v1/jobs").is(200).says("earlier");
    world.line("up --web 1").refused("already served at 127.0.0.1:");

    world.crash_controller();
    world.line("jobs").ok();
    assert_eq!(api.get(&format!("/api/v1/jobs/{id}")).json()["name"], "earlier");

    world.line("down").ok();
    world.line("up").exits(0);
    assert_eq!(world.line("info --json").json()["web_url"], Value::Null);
}

#[test]
fn a_port_that_is_taken_is_refused_and_nothing_starts() {
    let (world, taken) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    world.line(&format!("up --web {address}")).refused("cannot serve the dashboard").says("in use");
    world.line("info").exits(125);
}

#[test]
fn a_port_alone_is_served_on_one_loopback_address_only() {
    let world = serving("");
    let port = address(&world.stranger()).strip_prefix("127.0.0.1:").unwrap().to_owned();
    // A listener on all addresses would have the port at this one too.
    TcpListener::bind(format!("127.0.0.2:{port}")).unwrap();
    assert_eq!(world.stranger().get("/healthz").json()["status"], "ok");
}
