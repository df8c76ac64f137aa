//! A wall clock that is set while jobs run. Only the daemons of the test see that.

use std::fs;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Target, World, has_namespaces, needs, until};

const HOURS: i64 = 3 * 3600;
const YEARS: i64 = 3 * 365 * 24 * 3600;

fn set_clock(world: &World, offset: i64) {
    fs::rename(world.write("offset.new", offset.to_string()), world.root.join("offset")).unwrap();
}

fn seconds(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Timestamp>().unwrap().as_second()
}

#[test]
fn a_jump_ends_no_job_and_counts_as_nobodys_time() {
    needs!(has_namespaces(), "user namespaces");
    let (world, began) = (World::new(), Instant::now());
    let state = world.folder("../state");
    // `wasq up` would clear the daemons' environment.
    let mut controller = world.command();
    controller.args(["daemon", "controller"]).arg(&state).arg(state.join("run"));
    controller.arg("--foreground=").stderr(fs::File::create(state.join("wasq.log")).unwrap());
    controller.env("LD_PRELOAD", world.guest("jumping_clock", Target::Native));
    let mut controller =
        controller.env("CLOCK_OFFSET_FILE", world.root.join("offset")).spawn().unwrap();
    until("the controller answers", || world.line("info").code == Some(0));
    let used = || world.line("usage --json").json()[0]["core_seconds"].as_f64().unwrap();
    let later = world.submit_script("--begin +2h", "true");

    for (round, offset) in [-HOURS, 0, -YEARS, HOURS, YEARS, 0].into_iter().enumerate() {
        let script = format!("touch started{round}; until [ -e go{round} ]; do sleep 0.05; done");
        let id = world.submit_script("--time 1h", &script);
        world.await_file(&format!("started{round}"));
        set_clock(&world, offset);
        assert_eq!(world.show(&id)["state"], "running");
        world.write(&format!("go{round}"), "");
        let outcome = world.outcome(&id);
        assert_eq!(outcome["verdict"], "completed");

        let job = world.show(&id);
        let [start, end] = ["started_at", "ended_at"].map(|field| seconds(&job[field]));
        let (core_seconds, most) = (used(), began.elapsed().as_secs() + 1);
        assert!((end - offset).abs_diff(Timestamp::now().as_second()) <= most, "{job}");
        assert!(start <= end && end.abs_diff(start) <= most, "{job}");
        assert!(core_seconds > 0.0 && core_seconds <= 2.0 * most as f64, "{core_seconds}");
        // A start time is a date, and comes when the clock shows it.
        if offset > 0 {
            assert_eq!(world.outcome(&later)["verdict"], "completed");
        } else if round < 3 {
            assert_eq!(world.show(&later)["state"], "pending");
        }
    }
    world.line("down").ok();
    assert!(controller.wait().unwrap().success());
    assert!(world.read("../state/wasq.log").contains("the clock has jumped back by"));
}
