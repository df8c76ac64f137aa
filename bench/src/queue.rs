//! What it costs to get a task through wasq, against starting a bare or sandboxed process.

use anyhow::Result;

use crate::bench::{Bench, in_turns};
use crate::row::{Row, Target};
use crate::size::{rounds, scaled};

/// A sandbox like wasq's, with a `/proc` and a `/dev` of its own.
const BWRAP: &str = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true";
/// The least that bubblewrap can do: the host's `/proc` and `/dev` stay in view.
const BARE_BWRAP: &str = "bwrap --unshare-all --ro-bind / / /bin/true";

pub fn arrays(bench: &Bench) -> Result<Vec<Row>> {
    let xargs =
        |tasks, command| bench.run(&format!("seq {tasks} | xargs -P2 -n1 {command}")).map(drop);
    let rate = |tasks, seconds| f64::from(tasks) / seconds;
    let (many, some) = (20_000, 1000);
    let [ours, theirs] = in_turns(rounds(3), |which| match which {
        0 => bench.array(scaled(many), "hello.wasm"),
        _ => xargs(many, "/bin/true"),
    })?;
    let wasm = [rate(scaled(many), ours), rate(many, theirs)];
    let [ours, bwrap, bare] = in_turns(rounds(3), |which| match which {
        0 => bench.array(scaled(some), "/bin/true"),
        _ => xargs(some, [BWRAP, BARE_BWRAP][which - 1]),
    })?;
    let (native, bwrap, bare) = (rate(scaled(some), ours), rate(some, bwrap), rate(some, bare));
    let wasm_work = format!("array of {} wasm tasks", scaled(many));
    let work = &format!("array of {} native tasks", scaled(some));
    Ok(vec![
        Row::new(&wasm_work, "xargs", "/s", wasm, Target::AtLeast(2.0)),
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
    let tasks = scaled(1_000_000);
    let array = format!("wasq submit --hold --array 1-{tasks} hello.wasm");
    let times = bench.seconds(101, [&array, "wasq submit --hold hello.wasm"])?;
    let (work, times) = (format!("accepting {tasks} tasks"), times.map(|seconds| seconds * 1e3));
    Ok(vec![Row::new(&work, "one job", "ms", times, Target::AtMost(1.2))])
}
