//! wasq against other batch systems, each on two cores.
//!
//! A script in `peers/` starts its system and says "ready". For each number on its stdin it then runs
//! `/bin/true` that many times, in its quickest way, and says "done".

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::bench::{Bench, in_turns};
use crate::row::{Row, Target};

/// How many tasks wasq runs. The slower peers run fewer, and the rates are compared.
const NATIVE_TASKS: u32 = 1000;
const WASM_TASKS: u32 = 10_000;

struct Peer {
    script: Child,
    answers: Lines<BufReader<ChildStdout>>,
    _folder: TempDir,
}

impl Peer {
    fn start(name: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in("/var/tmp")?;
        // Its daemons have accounts of their own.
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("peers/{name}.sh"));
        let mut command = Command::new(path);
        let mut script =
            command.arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(script.stdout.take().context("no stdout")?).lines();
        let mut peer = Self { script, answers, _folder: folder };
        peer.expect("ready").context("it did not start; see docs/performance.md for its needs")?;
        Ok(peer)
    }

    fn run(&mut self, tasks: u32) -> Result<()> {
        writeln!(self.script.stdin.as_ref().context("no stdin")?, "{tasks}")?;
        self.expect("done")
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        let is_said = self.answers.by_ref().map_while(Result::ok).any(|line| line == word);
        ensure!(is_said, "the peer ended before it said {word}");
        Ok(())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.script.wait();
    }
}

pub fn slurm(bench: &Bench) -> Result<Vec<Row>> {
    let mut peer = Peer::start("slurm")?;
    let mut run = |tasks| peer.run(tasks);
    let mut rows = vec![one_job(bench, "srun", "Slurm", 51, Target::AtMost(0.33), &mut run)?];
    rows.extend(arrays(bench, "Slurm", 16, &mut run)?);
    Ok(rows)
}

pub fn oar(bench: &Bench) -> Result<Vec<Row>> {
    let mut peer = Peer::start("oar")?;
    both(bench, "OAR", 5, 8, &mut |tasks| peer.run(tasks))
}

pub fn hyperqueue(bench: &Bench) -> Result<Vec<Row>> {
    let mut peer = Peer::start("hyperqueue")?;
    both(bench, "HyperQueue", 51, 1000, &mut |tasks| peer.run(tasks))
}

pub fn gnu_parallel(bench: &Bench) -> Result<Vec<Row>> {
    let line = |tasks| format!("seq {tasks} | PARALLEL_HOME=$PWD parallel -j2 /bin/true");
    both(bench, "GNU parallel", 21, 1000, &mut |tasks| bench.run(&line(tasks)).map(drop))
}

type Run<'a> = &'a mut dyn FnMut(u32) -> Result<()>;

fn both(bench: &Bench, peer: &str, rounds: usize, tasks: u32, run: Run) -> Result<Vec<Row>> {
    let submit = "submit --wait --output /dev/null";
    let mut rows = vec![one_job(bench, submit, peer, rounds, Target::None, run)?];
    rows.extend(arrays(bench, peer, tasks, run)?);
    Ok(rows)
}

fn one_job(
    bench: &Bench,
    command: &str,
    peer: &str,
    rounds: usize,
    target: Target,
    run: Run,
) -> Result<Row> {
    let line = format!("wasq {command} /bin/true");
    let times = in_turns(rounds, |which| match which {
        0 => bench.run(&line).map(drop),
        _ => run(1),
    })?;
    Ok(Row::new(&format!("`{line}`"), peer, "ms", times.map(|seconds| seconds * 1e3), target))
}

fn arrays(bench: &Bench, peer: &str, tasks: u32, run: Run) -> Result<[Row; 2]> {
    let [native, wasm, theirs] = in_turns(1, |which| match which {
        0 => bench.array(NATIVE_TASKS, "/bin/true"),
        1 => bench.array(WASM_TASKS, "hello.wasm"),
        _ => run(tasks),
    })?;
    let row = |work, count: u32, seconds| {
        let rates = [f64::from(count) / seconds, f64::from(tasks) / theirs];
        Row::new(work, peer, "/s", rates, Target::None)
    };
    Ok([row("native tasks", NATIVE_TASKS, native), row("wasm tasks", WASM_TASKS, wasm)])
}
