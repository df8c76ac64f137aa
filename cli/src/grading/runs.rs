//! Runs a program on tests.
//!
//! A guest's fuel depends on every path and variable that it sees, so a wasm run always has the same
//! ones. Runs that need no folder are the tasks of one array, and share a warm runner.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use wasq_classroom::excerpt;
use wasq_core::{ArraySpec, JobId, JobSpec, RequestedLimits};
use wasq_lab::{Limits, Run};
use wasq_task::units::Size;
use wasq_task::{Environment, Launch, OsText, Outcome, Ranks, Repeat, Verdict};

use super::files::{Packed, collect, lay_out, overlaid};
use super::queue::{ATTEMPTS, ENV, command_launch, is_the_programs};
use super::workspace::Scratch;
use super::{Grader, Program};
use crate::failure::Failure;

/// Where a build and a wasm program find themselves.
pub const FOLDER: &str = "/lab";
/// A wasm run's walltime only ends what burns little fuel, such as a loop of calls to the host. It
/// allows for a machine that is a hundred times as slow as usual.
const LEAST_FUEL_A_SECOND: u64 = 20_000_000;
const LEAST_WALLTIME: Duration = Duration::from_secs(60);
/// Native runtimes write files of their own, as MPI does for its shared memory even on one rank.
const RUNTIME_FILE_BYTES: u64 = 256 << 20;
/// Room for a backtrace or a deadlock report after all that a program may print.
const NOTICE_BYTES: u64 = 64 << 10;
/// What `env` exits with if the node lacks the lab's command, or a script's interpreter.
const NOT_FOUND: i32 = 127;
/// An array's arguments travel in one message.
const MOST_ARGUMENT_BYTES: usize = 1000;

/// What a run gave.
#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub outcome: Outcome,
    pub stdout: ByteBuf,
    pub stderr: String,
    /// Those of the files to be collected that were there.
    pub written: Packed,
}

/// A job that has been started. Its tasks are the runs with these numbers.
struct Batch {
    numbers: Vec<usize>,
    scratch: Scratch,
    id: Option<JobId>,
}

impl Ran {
    fn of(outcome: Outcome) -> Self {
        let (stdout, stderr, written) = Default::default();
        Self { outcome, stdout, stderr, written }
    }
}

impl Grader {
    /// One result for each run, in order.
    pub fn run_all(&self, program: &Program, runs: &[Run]) -> Result<Vec<Ran>, Failure> {
        let kept =
            |run| self.workspace.find::<Ran>(&(program, run)).filter(|it| self.stands(&it.outcome));
        let mut results: Vec<_> = runs.iter().map(kept).collect();
        for attempt in 1..=ATTEMPTS {
            let open = (0..runs.len()).filter(|&number| results[number].is_none());
            let mut batches = Vec::new();
            for numbers in grouped(program, runs, open) {
                let scratch = self.workspace.scratch()?;
                let members: Vec<&Run> = numbers.iter().map(|&number| &runs[number]).collect();
                if let Err(error) = furnish(&scratch.0, program, &members) {
                    let cause = format!("could not be given its files: {error}");
                    let unready = || Some(Ran::of(Outcome::new(Verdict::Error, &cause)));
                    numbers.iter().for_each(|&number| results[number] = unready());
                    continue;
                }
                let module =
                    if let Program::Wasm(module) = program { Some(&**module) } else { None };
                let id =
                    self.queue.start(&self.run_spec(&scratch.0, program, &members)?, module)?;
                batches.push(Batch { numbers, scratch, id });
            }
            for Batch { numbers, scratch, id } in batches {
                let tasks = self.queue.finish(id, numbers.len())?.into_iter().zip(numbers);
                for (task, (ended, number)) in tasks.enumerate() {
                    if ended.was_cut_off() && attempt < ATTEMPTS {
                        continue;
                    }
                    let ran = gather(&scratch.0, task, &runs[number], ended.outcome);
                    if is_the_programs(&ran.outcome) {
                        self.workspace.keep(&(program, &runs[number]), &ran);
                    }
                    self.runs.fetch_add(1, Relaxed);
                    results[number] = Some(ran);
                }
            }
        }
        Ok(results.into_iter().flatten().collect())
    }

    fn run_spec(
        &self,
        folder: &Path,
        program: &Program,
        runs: &[&Run],
    ) -> Result<JobSpec, Failure> {
        let Limits { ranks, threads, fuel, time, memory_bytes, output_bytes } = runs[0].limits;
        let processes = Some(wasq_task::Limits::DEFAULT_PROCESSES_PER_CORE + ranks * threads * 4);
        let limits = RequestedLimits { processes, ..RequestedLimits::default() };
        let (launch, cores, limits) = match program {
            // Ranks and threads take turns on a modelled clock, so one core is enough for any number.
            Program::Wasm(module) => {
                let walltime = Some(
                    LEAST_WALLTIME + Duration::from_secs((fuel / LEAST_FUEL_A_SECOND).min(86_400)),
                );
                let limits = RequestedLimits {
                    walltime,
                    fuel: Some(fuel),
                    disk_bytes: Some(output_bytes),
                    ..limits
                };
                (wasm_launch(wasq_task::Program::Wasm(module.hash()), runs[0], folder), 1, limits)
            }
            Program::Native { command, .. } => {
                let largest = self.queue.nodes.iter().map(|node| node.cores).max().unwrap_or(1);
                let cores = (ranks * threads).min(largest).max(1);
                let disk_bytes = Some(output_bytes + RUNTIME_FILE_BYTES);
                let limits = RequestedLimits { walltime: Some(time), disk_bytes, ..limits };
                (native_launch(command, runs[0], cores, folder), cores, limits)
            }
        };
        let mut spec = self.queue.spec(launch, (cores, memory_bytes), (folder, "%a."))?;
        let array: ArraySpec = format!("0-{}", runs.len() - 1).parse().map_err(Failure::plain)?;
        spec.request.array = Some(array.with_throttle(self.queue.fair_width()));
        spec.request.limits = limits;
        spec.payload.conduct.grace = Duration::ZERO;
        let arguments = |run: &&Run| run.args.iter().map(OsText::from).collect();
        spec.payload.task_arguments = runs.iter().map(arguments).collect();
        Ok(spec)
    }
}

fn needs_folder(run: &Run) -> bool {
    !run.files.is_empty() || !run.collected.is_empty()
}

/// The runs that can be tasks of one array, which differ only in arguments and stdin.
fn grouped(
    program: &Program,
    runs: &[Run],
    numbers: impl Iterator<Item = usize>,
) -> Vec<Vec<usize>> {
    let can_share = |run: &Run| {
        let argument_bytes: usize = run.args.iter().map(|word| word.len() + 8).sum();
        matches!(program, Program::Wasm(_))
            && !needs_folder(run)
            && argument_bytes <= MOST_ARGUMENT_BYTES
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for number in numbers {
        let run = &runs[number];
        let is_alike = |other: &Run| (&other.limits, &other.env) == (&run.limits, &run.env);
        let suits =
            |group: &&mut Vec<usize>| can_share(&runs[group[0]]) && is_alike(&runs[group[0]]);
        match groups.iter_mut().find(suits).filter(|_| can_share(run)) {
            Some(group) => group.push(number),
            None => groups.push(vec![number]),
        }
    }
    groups
}

/// The real folder behind [`FOLDER`]. The streams lie beside it, out of the program's reach.
fn work_dir(folder: &Path) -> std::path::PathBuf {
    folder.join(FOLDER.trim_start_matches('/'))
}

fn furnish(folder: &Path, program: &Program, runs: &[&Run]) -> io::Result<()> {
    for (task, run) in runs.iter().enumerate() {
        std::fs::write(folder.join(format!("{task}.in")), &*run.stdin)?;
    }
    match program {
        Program::Native { files, .. } => {
            // An output that was handed in must not pass for one that was written.
            let mut files = files.clone();
            files.retain(|name, _| !runs[0].collected.contains(name));
            lay_out(&work_dir(folder), &overlaid(&files, &runs[0].files))
        }
        Program::Wasm(_) if needs_folder(runs[0]) => lay_out(&work_dir(folder), &runs[0].files),
        Program::Wasm(_) => Ok(()),
    }
}

fn wasm_launch(program: wasq_task::Program, run: &Run, folder: &Path) -> Launch {
    let Limits { ranks, threads, .. } = run.limits;
    let top = if needs_folder(run) { folder } else { Path::new("/") };
    let (rank_count, cores) = (ranks.to_string(), threads.to_string());
    let fixed = [
        ("HOME", "/tmp"),
        ("LANG", "C.UTF-8"),
        ("PWD", FOLDER),
        ("WASQ_CORES", &cores),
        ("WASQ_NODE", "wasq"),
        ("WASQ_RANKS", &rank_count),
    ];
    Launch {
        command: vec!["program".into()],
        env: variables(&fixed, run),
        hide_work_dir: !needs_folder(run),
        ranks: Ranks { count: ranks, cores_each: threads, synchronous_sends: false },
        repeat: Some(Box::new(Repeat {
            portable: true,
            stage: Some(top.into()),
            ..Repeat::default()
        })),
        ..Launch::new(program, Path::new(FOLDER).join("program"), work_dir(top))
    }
}

fn native_launch(command: &[String], run: &Run, cores: u32, folder: &Path) -> Launch {
    let Limits { ranks, threads, .. } = run.limits;
    let mpirun = ["mpirun", "--oversubscribe", "-n", &ranks.to_string()].map(str::to_owned);
    let mpirun = mpirun.into_iter().filter(|_| ranks > 1);
    Launch {
        env: variables(&[("OMP_NUM_THREADS", &threads.to_string())], run),
        ranks: Ranks { count: cores, ..Ranks::default() },
        ..command_launch(mpirun.chain(command.iter().cloned()), &work_dir(folder))
    }
}

fn variables(fixed: &[(&str, &str)], run: &Run) -> Environment {
    let own = run.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    fixed.iter().copied().chain(own).map(|(name, value)| (name.into(), value.into())).collect()
}

fn gather(folder: &Path, task: usize, run: &Run, mut outcome: Outcome) -> Ran {
    let most = run.limits.output_bytes;
    let stream = |name| collect(folder, &format!("{task}.{name}"), most + NOTICE_BYTES);
    let Some(stdout) = stream("out") else {
        let lost = || Outcome::new(Verdict::Error, "ran on a node that left no output here");
        return Ran::of(if is_the_programs(&outcome) { lost() } else { outcome });
    };
    let written = run.collected.iter().filter_map(|name| {
        Some((name.clone(), ByteBuf::from(collect(&work_dir(folder), name, most + 1)?)))
    });
    let written = Packed(written.collect());
    let sizes = written.0.values().map(|bytes| bytes.len()).chain([stdout.len()]);
    if outcome.exit_code.is_some() && sizes.max().is_some_and(|size| size as u64 > most) {
        outcome = Outcome::new(Verdict::OutOfDisk, format_args!("wrote more than {}", Size(most)));
    }
    // Nothing judges the output of a run that was stopped, and a flood would fill the teacher's disk.
    let stdout = if outcome.exit_code.is_some() { stdout } else { excerpt(&stdout).into_bytes() };
    let stderr = excerpt(&stream("err").unwrap_or_default());
    if outcome.exit_code == Some(NOT_FOUND) && stderr.starts_with(ENV) {
        let cause = stderr.lines().next().unwrap_or_default();
        outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    }
    Ran { outcome, stdout: stdout.into(), stderr, written }
}
