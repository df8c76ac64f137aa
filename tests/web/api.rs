//! What a course platform does: submit, follow, fetch and clear up.

use std::path::Path;

use serde_json::json;

use super::{ended, post_probe, serving};
use crate::support::{Target, World, has_c_toolchain, has_command, needs, until};

#[test]
fn a_job_is_submitted_with_its_inputs_and_its_outputs_are_fetched() {
    for world in World::of_each_account() {
        world.line("up --web 0").exits(0);
        let api = world.api("");
        let large = "0123456789".repeat(100_000);
        let job =
            json!({ "args": ["rename", "data/in é.txt", "out.txt"], "name": "move", "mem": "64M" });
        let input = [("input", "./data/in é.txt", large.as_bytes())];
        let path = ended(&api, post_probe(&world, &api, &job, &input));
        let shown = api.get(&path).json();
        assert_eq!(shown, world.show("1"));
        assert_eq!(shown["outcome"]["verdict"], "completed", "{shown}");
        assert_eq!(
            (&shown["sandbox"], &shown["limits"]["memory_bytes"]),
            (&json!("strict"), &json!(64 << 20))
        );
        assert_eq!(
            api.get("/api/v1/jobs?state=all").json()["jobs"],
            world.line("jobs --all --json").json()
        );

        let files = json!([{ "path": "out.txt", "bytes": large.len() }, { "path": "wasq-1.out", "bytes": 0 }]);
        assert_eq!(api.get(&format!("{path}/files")).json()["files"], files);
        let fetched = api.get(&format!("{path}/files/out.txt")).is(200);
        assert!(fetched.text == large && fetched.header("content-disposition") == "attachment");
        api.send("DELETE", &format!("{path}/files"), &[]).is(204);
        assert!(!Path::new(shown["work_dir"].as_str().unwrap()).exists());
        api.get(&format!("{path}/files/out.txt")).is(404);

        let stdin = [("stdin", "", large.as_bytes())];
        let path = ended(&api, post_probe(&world, &api, &json!({ "args": ["cat"] }), &stdin));
        assert!(api.get(&format!("{path}/log")).text == large);
        assert_eq!(api.get(&format!("{path}/log?offset=999997")).text, "789");
    }
}

#[test]
fn the_manuals_example_works() {
    needs!(has_command("curl") && has_command("jq"), "curl and jq");
    let world = serving("");
    world.write("sum.wasm", std::fs::read(world.guest("probe", Target::Module)).unwrap());
    world.write("numbers.txt", "2 3\n");
    let manual = include_str!("../../docs/api.md");
    let example = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let script =
        example.replace("--web 8080", "--web 0").replace(r#"["data/"#, r#"["read", "data/"#);
    let printed = world.shell(&format!("set -e; export no_proxy='*'\n{script}")).ok();
    assert!(printed.contains("completed") && printed.contains("2 3\n"), "{printed}");
}

#[test]
fn a_job_is_held_released_followed_and_cancelled() {
    let world = serving("");
    let api = world.api("");
    let job = json!({ "args": ["sleep"], "hold": true });
    assert_eq!(post_probe(&world, &api, &job, &[]).json()["state"], "held");
    assert_eq!(api.get("/api/v1/jobs/1?wait=1").json()["state"], "held");
    api.post("/api/v1/jobs/1/release").is(200);
    until("it runs", || api.get("/api/v1/jobs/1").json()["state"] == "running");
    api.post("/api/v1/jobs/1/hold").is(409).says("conflict");
    api.send("DELETE", "/api/v1/jobs/1/files", &[]).is(409);
    api.post("/api/v1/jobs/1/cancel").is(200);
    assert_eq!(api.get("/api/v1/jobs/1?wait=60").json()["outcome"]["verdict"], "cancelled");
    api.post("/api/v1/jobs/2/cancel").is(404).says("not_found");

    let user = api.get("/api/v1/info").json()["user"].as_str().unwrap().to_owned();
    let expected =
        ["submitted by U", "released by U", "started", "cancelled by U", "ended: cancelled"];
    world.line("down").ok();
    world.line("up --web 0").exits(0);
    let events = world.api("").get("/api/v1/jobs/1/events").json();
    let mut told: Vec<_> =
        events.as_array().unwrap().iter().map(|it| it["what"].as_str().unwrap()).collect();
    // The agent says when it started, which may be after it was told to cancel.
    told[2..4].sort_by_key(|what| *what != "started");
    assert_eq!(told, expected.map(|what| what.replace('U', &user)));
}

#[test]
fn an_arrays_tasks_have_their_own_logs_and_stderr_can_be_apart() {
    let world = serving("");
    let api = world.api("");
    let job = json!({ "args": ["env"], "array": "5-7", "env": { "GREETING": "a=b" } });
    let path = ended(&api, post_probe(&world, &api, &job, &[]));
    let tasks = api.get(&format!("{path}/tasks?offset=1&limit=1")).json();
    assert_eq!(
        tasks,
        json!({ "total": 3, "jobs": [world.line("jobs --tasks 1 --json").json()[1]] })
    );
    api.get("/api/v1/jobs/1_6/log").says("WASQ_ARRAY_INDEX=6").says("GREETING=a=b");
    api.send("DELETE", "/api/v1/jobs/1_6/files", &[]).is(400).says("share one folder");

    let job = json!({ "args": ["warn", "careful"], "separate_errors": true, "seed": 3 });
    let path = ended(&api, post_probe(&world, &api, &job, &[]));
    let logs = ["log", "log?errors=true"].map(|log| api.get(&format!("{path}/{log}")).is(200).text);
    assert_eq!(logs, ["", "careful\n"]);
}

#[test]
fn a_bad_submission_names_its_cause_and_leaves_nothing() {
    let world = serving("");
    let api = world.api("");
    for (job, status, cause) in [
        (json!({ "time": "90" }), 400, "`time`"),
        (json!({ "sandbox": "account" }), 400, "unknown field `sandbox`"),
        (json!({ "ranks": "two" }), 400, "the part `job`"),
        (json!({ "ranks": 0 }), 422, "zero"),
        (json!({ "env": { "A=B": "" } }), 422, "variable"),
        (json!({ "queue": "nowhere" }), 422, "no queue named"),
        (json!({ "cores": 100_000 }), 422, "cores"),
    ] {
        post_probe(&world, &api, &job, &[("input", "kept", b"")]).is(status).says(cause);
    }
    for name in ["../escaped", "/escaped", "a/../../escaped", ".", "", "wasq-1.out"] {
        post_probe(&world, &api, &json!({}), &[("input", name, b"")]).is(400);
    }
    for names in [["a", "a"], ["a", "a/b"], ["a/b", "a"]] {
        let inputs = names.map(|name| ("input", name, &b""[..]));
        post_probe(&world, &api, &json!({}), &inputs).is(400).says("clashes");
    }
    api.submit(&[("program", "job.sh", b"#!/bin/sh\ntrue\n")]).is(422).says("the program");
    api.send("POST", "/api/v1/jobs", b"{}").is(400).says("multipart/form-data");
    api.get("/api/v1/jobs?limit=501").is(400).says("at most 500");
    api.get("/api/v1/jobs?state=done").is(400).says("pending");

    assert_eq!(world.line("jobs --all --json").json(), json!([]));
    assert_eq!(world.root.join("state-jobs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_folder_outlasts_its_job_only_as_long_as_the_site_says() {
    let world = serving("");
    world.write("site.toml", "[web]\nkeep_files = '1s'");
    world.line("reload").exits(0);
    let api = world.api("");
    post_probe(&world, &api, &json!({ "hold": true }), &[("input", "kept", b"")]).is(201);
    let path = ended(&api, post_probe(&world, &api, &json!({ "args": ["write", "made"] }), &[]));
    until("its files are gone", || api.get(&format!("{path}/files")).status == 404);
    api.get("/api/v1/jobs/1/files/kept").is(200);
}

#[test]
fn a_folder_that_others_can_change_takes_no_job() {
    let world = serving("");
    world.shell("mkdir -m 777 ../state-jobs").ok();
    post_probe(&world, &world.api(""), &json!({}), &[]).is(500).says("controller's account alone");
}

#[test]
fn an_mpi_job_leaves_its_timeline_among_its_files() {
    needs!(has_c_toolchain() && crate::support::has_two_cores(), "the C toolchain and two cores");
    let world = serving("");
    let body = "MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); MPI_Finalize();";
    world.write("meet.c", format!("#include <mpi.h>\nint main(void) {{ {body} }}\n"));
    world.line("mpicc -o meet meet.c").ok();
    let (api, program) = (world.api(""), std::fs::read(world.work.join("meet")).unwrap());
    let job = br#"{"ranks": 2, "mem": "128M", "trace": true}"#;
    let path = ended(&api, api.submit(&[("program", "meet", &program), ("job", "", job)]));
    api.get(&format!("{path}/files/wasq-trace.json")).is(200).says("Barrier");
}
