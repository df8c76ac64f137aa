//! `wasq simulate`, against figures worked out by hand and published ones.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{World, needs};

/// On four processors the last job fits beside the second, but holds up the third, which is wider.
const SMALL: &str = "; MaxProcs: 4
1 0 -1 100 3 -1 -1 3 100 -1 1 1 1 -1 -1 -1 -1 -1
2 1 -1 100 2 -1 -1 2 100 -1 1 1 1 -1 -1 -1 -1 -1
3 2 -1 500 4 -1 -1 4 100 -1 1 2 1 -1 -1 -1 -1 -1
4 3 -1 300 1 -1 -1 1 300 -1 1 3 1 -1 -1 -1 -1 -1
5 4 -1   0 1 -1 -1 1 300 -1 5 3 1 -1 -1 -1 -1 -1
";

fn archived(name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("WASQ_TEST_DATA")?);
    folder.join("traces").join(name).canonicalize().ok()
}

fn figure(result: &Value, name: &str) -> f64 {
    result[name].as_f64().unwrap()
}

#[test]
fn the_policies_are_compared_on_a_small_trace() {
    let world = World::new();
    world.write("small.swf", SMALL);
    let easy = world.line("simulate small.swf --policy easy --json").json();
    assert_eq!([&easy["jobs"], &easy["dropped"], &easy["max_wait_seconds"]], [4, 1, 301]);
    assert_eq!(easy["mean_wait_seconds"], (99.0 + 301.0) / 4.0);
    assert!(
        (figure(&easy, "mean_bounded_slowdown") - (1.0 + 1.99 + 4.01 + 1.0) / 4.0).abs() < 1e-9
    );

    let table = world.line("simulate small.swf").ok();
    let rows = table.lines().skip(3).map(|row| Vec::from_iter(row.split_whitespace().take(2)));
    let waits = Vec::from_iter(rows.map(|cells| cells.join(" ")));
    assert_eq!(waits, ["fcfs 2m28s", "easy 1m40s", "easy-sjbf 1m40s", "conservative 2m28s"]);
    assert!(!world.state().exists(), "a replay needs no instance");
}

#[test]
fn a_site_file_gives_the_weights_and_the_backfill() {
    let world = World::new();
    world.write("small.swf", SMALL);
    world.write("site.toml", "[priority]\nsize = 1000\n[backfill]\ndepth = 0\n");
    // The widest waiting job goes first, and nothing passes it.
    let result = world.line("simulate small.swf --config site.toml --json").json();
    assert_eq!(result["mean_wait_seconds"], (98.0 + 199.0 + 197.0) / 4.0);
}

#[test]
fn a_bad_trace_is_refused_with_the_cause() {
    let world = World::new();
    world.write("typo.swf", SMALL.replace("500", "5OO"));
    world.line("simulate typo.swf").refused("typo.swf, line 4: field 4, the run time, is '5OO'");
    world.line("simulate absent.swf").refused("cannot replay absent.swf: No such file");
    world.write("bare.swf", SMALL.replace("; MaxProcs: 4", ""));
    world.line("simulate bare.swf").refused("--processors N");
    let roomy = world.line("simulate bare.swf --processors 10 --policy fcfs --json").json();
    assert_eq!(roomy["mean_wait_seconds"], 0.0);
}

#[test]
fn the_kth_trace_gives_the_published_figures() {
    let trace = archived("KTH-SP2.swf");
    needs!(trace.is_some(), "traces/KTH-SP2.swf under WASQ_TEST_DATA");
    let (world, trace) = (World::new(), trace.unwrap());
    for (policy, wait, slowdown) in [("easy", 6836.87, 92.58), ("easy-sjbf", 5904.08, 69.41)] {
        let arguments = ["simulate", trace.to_str().unwrap(), "--policy", policy, "--json"];
        let result = world.wasq(&arguments).json();
        assert_eq!(result["jobs"], 28_481);
        for (name, published) in [("mean_wait_seconds", wait), ("mean_bounded_slowdown", slowdown)]
        {
            assert!((figure(&result, name) / published - 1.0).abs() < 0.01, "{name}: {result}");
        }
    }
}
