//! A throwaway instance, and the way that commands are timed in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use wasq_core::JobSpec;
use wasq_protocol::Client;
use wasq_task::Home;

pub struct Bench {
    folder: TempDir,
    /// The folder of the binaries.
    built: PathBuf,
}

impl Bench {
    /// Its working folder holds `hello.wasm`, as `rustc -O` makes it.
    pub fn new() -> Result<Self> {
        let built = std::env::current_exe()?.parent().context("no folder")?.to_owned();
        // On disk, so that an fsync is a real one.
        let bench = Self { folder: tempfile::tempdir_in("/var/tmp")?, built };
        std::fs::create_dir(bench.work())?;
        bench.add("../examples/hello.rs")?;
        bench.run("rustc -O --target wasm32-wasip1 hello.rs")?;
        Ok(bench)
    }

    pub fn home(&self) -> Home {
        Home::at(&self.folder.path().join("state"))
    }

    pub fn work(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    /// Copies a file, named from `bench/`, into the working folder.
    pub fn add(&self, name: &str) -> Result<()> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        std::fs::copy(&source, self.work().join(source.file_name().context("no file")?))?;
        Ok(())
    }

    /// Runs a command line, through a shell only if it holds a pipe, and returns its stdout.
    pub fn run(&self, line: &str) -> Result<String> {
        let words: Vec<&str> =
            if line.contains('|') { vec!["sh", "-c", line] } else { line.split(' ').collect() };
        let program = if words[0] == "wasq" { self.built.join("wasq") } else { words[0].into() };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(self.work()).env("WASQ_HOME", self.home().state);
        let output = command.stdin(Stdio::null()).output().with_context(|| line.to_owned())?;
        ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The median seconds of each command, [`in_turns`].
    pub fn seconds<const N: usize>(&self, rounds: usize, lines: [&str; N]) -> Result<[f64; N]> {
        in_turns(rounds, |which| self.run(lines[which]).map(drop))
    }

    /// Runs an array on as many cores as the peers get, whatever the machine has.
    pub fn array(&self, tasks: u32, program: &str) -> Result<()> {
        let options = format!("--wait --array 1-{tasks}%2 --output /dev/null");
        self.run(&format!("wasq submit {options} {program}")).map(drop)
    }

    /// Submits `count` jobs from many connections at once, so that they share fsyncs.
    pub fn submit_all(&self, count: u32, spec: impl Fn(u64) -> JobSpec + Sync) -> Result<()> {
        const SUBMITTERS: usize = 50;
        let submit = &|first: usize| -> Result<()> {
            let mut client = Client::connect(&self.home())?;
            for number in (0..count.into()).skip(first).step_by(SUBMITTERS) {
                client.submit(&spec(number), None)?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..SUBMITTERS).map(|first| scope.spawn(move || submit(first))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("it returns its errors"))
        })
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // The daemons also exit by themselves once their folder is gone.
        let _ = self.run("wasq down");
    }
}

/// The median seconds of each of `N` kinds of work. They take turns, so that a change in the machine's
/// load falls on all alike, and a first round is not counted.
pub fn in_turns<const N: usize>(
    rounds: usize,
    mut work: impl FnMut(usize) -> Result<()>,
) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (which, times) in times.iter_mut().enumerate() {
            // The kernel takes namespaces down late, which must not fall on the next command.
            std::thread::sleep(std::time::Duration::from_millis(30));
            let seconds = timed(|| work(which))?;
            times.extend((round > 0).then_some(seconds));
        }
    }
    Ok(times.map(median))
}

/// The seconds that `work` takes.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64())
}

pub fn median(figures: Vec<f64>) -> f64 {
    percentile(figures, 50)
}

pub fn percentile(mut figures: Vec<f64>, percent: usize) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() * percent / 100]
}
