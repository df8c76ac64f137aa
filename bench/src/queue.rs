//! What it costs to get a task through wasq, against starting a bare or sandboxed process.

use anyhow::Result;

use crate::bench::Bench;
use crate::row::{Row, Target};

/// A sandbox like wasq's, with a `/proc` and a `/dev` of its own.
const BWRAP: &str = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true";
/// The least that bubblewrap can do: the host's `/proc` and `/dev` stay in view.
const BARE_BWRAP: &str = "bwrap --unshare-all --ro-bind / / /bin/true";

pub fn arrays(bench: &Bench) -> Result<Vec<Row>> {
    // As many cores as xargs gets, whatever the machine has.
    let array = |tasks, program| {
        format!("wasq submit --wait --array 1-{tasks}%2 --output /dev/null {program}")
    };
    let xargs = |tasks, command| format!("seq {tasks} | xargs -P2 -n1 {command}");
    let (many, some) = (20_000, 1000);
    let rates = bench.seconds(3, [&array(many, "hello.wasm"), &xargs(many, "/bin/true")])?;
    let wasm = rates.map(|seconds| f64::from(many) / seconds);
    let rates = bench
        .seconds(3, [&array(some, "/bin/true"), &xargs(some, BWRAP), &xargs(some, BARE_BWRAP)])?;
    let [native, bwrap, bare] = rates.map(|seconds| f64::from(some) / seconds);
    let work = "array of 1,000 native tasks";
    Ok(vec![
        Row::new("array of 20,000 wasm tasks", "xargs", "/s", wasm, Target::AtLeast(2.0)),
        Row::new(work, "xargs over bwrap", "/s", [native, bwrap], Target::AtLeast(1.0)),
        Row::new(work, "xargs over bare bwrap", "/s", [native, bare], Target::None),
    ])
}

pub fn latency(bench: &Bench) -> Result<Vec<Row>> {
    let lines = ["wasq run hello.wasm", "wasq submit --wait hello.wasm", BWRAP, BARE_BWRAP];
    let [run, submit, bwrap, bare] = bench.seconds(101, lines)?.map(|seconds| seconds * 1e3);
    let rows = [(lines[0], run, 1.5), (lines[1], submit, 3.0)].map(|(line, ours, most)| {
        let work = format!("warm `{line}`");
        [
            Row::new(&work, "bwrap", "ms", [ours, bwrap], Target::AtMost(most)),
            Row::new(&work, "bare bwrap", "ms", [ours, bare], Target::None),
        ]
    });
    Ok(rows.into_iter().flatten().collect())
}

pub fn accepting(bench: &Bench) -> Result<Vec<Row>> {
    let lines =
        ["wasq submit --hold --array 1-1000000 hello.wasm", "wasq submit --hold hello.wasm"];
    let times = bench.seconds(101, lines)?.map(|seconds| seconds * 1e3);
    Ok(vec![Row::new("accepting 1,000,000 tasks", "one job", "ms", times, Target::AtMost(1.2))])
}
