use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rustix::fs::FileType;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios;
use wasq_content::Content;
use wasq_program::Captured;
use wasq_protocol::FrontEndLimits;
use wasq_sandbox::Identity;
use wasq_sandbox::machine::{self, PickedCpus};
use wasq_supervisor::step::Supervised;
use wasq_supervisor::{Ending, Host, Signals, Streams, Supervisor, TaskError};
use wasq_task::supervision::Job;
use wasq_task::units::Size;
use wasq_task::{Environment, Launch, OsText};

use super::step;
use crate::failure::{Exit, Failure, exit_code};
use crate::job_options::JobOptions;
use crate::report::Report;
use crate::{front_end, places};

#[derive(Args)]
pub struct Options {
    /// Writes the outcome to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Runs reproducibly with N seeds in turn, and reports two whose outputs differ: a race
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(2..), conflicts_with = "report")]
    try_seeds: Option<u64>,

    #[command(flatten)]
    pub job: JobOptions,
}

pub fn run(options: &Options) -> Exit {
    if let Some(seeds) = options.try_seeds {
        return super::races::run(options.job.clone(), seeds);
    }
    match Supervised::find()? {
        Some(_) if options.job.repeat.is_asked() => {
            let cause = "a step of a job cannot be reproducible or cached";
            Err(Failure::new(cause, "give that option when you submit the program itself"))
        }
        Some(job) => step::run(job, options),
        None => unqueued(options, &front_end::limits()?, || options.job.launch()),
    }
}

/// Runs what `launch` gives under a supervisor that is this process.
pub fn unqueued(
    options: &Options,
    allowed: &FrontEndLimits,
    launch: impl FnOnce() -> Result<(Launch, Captured), Failure>,
) -> Exit {
    let (report, streams) = options.prepare()?;
    front_end::check(allowed, &options.job)?;
    check_machine(&options.job)?;
    let (launch, captured) = launch()?;
    let job = job_of(&options.job, allowed, launch);
    match supervise(job, captured.content, report.as_ref(), streams)? {
        Ok(ending) => conclude(&ending, report),
        Err(error) => {
            report.map(|report| report.write(&error.outcome())).transpose()?;
            Err(error.into())
        }
    }
}

impl Options {
    /// Makes ready the report, and this process's streams for the program.
    pub fn prepare(&self) -> Result<(Option<Report>, Streams<'static>), Failure> {
        let report = self.report.as_deref().map(Report::prepare).transpose()?;
        let mode = rustix::fs::fstat(stdin()).map_err(io::Error::from)?.st_mode;
        if FileType::from_raw_mode(mode).is_dir() {
            return Err(Failure::new("stdin is a folder", "give the job a folder with --dir"));
        }
        Ok((
            report,
            Streams { stdin: Some(stdin()), stdout: Some(stdout()), stderr: Some(stderr()) },
        ))
    }
}

/// Tells the user how the program ended.
pub fn conclude(ending: &Ending, report: Option<Report>) -> Exit {
    ending.notice().lines().for_each(|line| say!("{line}"));
    report.map(|report| report.write(&ending.outcome)).transpose()?;
    Ok(exit_code(&ending.outcome))
}

fn check_machine(options: &JobOptions) -> Result<(), Failure> {
    let (asked, machine_cores) = (options.ranks().cores_each, machine::cpus().len());
    // Threads that take turns need no cores of their own.
    if asked as usize > machine_cores && !options.repeat.is_asked() {
        let cause = format!("the job asks for {asked} cores, and this machine has {machine_cores}");
        return Err(Failure::new(cause, "ask for fewer"));
    }
    if let Some(asked) = options.mem.filter(|&asked| asked > machine::memory_bytes()) {
        let (asked, most) = (Size(asked), Size(machine::memory_bytes()));
        let cause = format!("the job asks for {asked} of memory, and this machine has {most}");
        return Err(Failure::new(cause, "ask for less"));
    }
    Ok(())
}

/// Also the claim on its processors, which other runs then avoid.
pub fn job_of(options: &JobOptions, allowed: &FrontEndLimits, launch: Launch) -> (Job, PickedCpus) {
    let memory = machine::memory_bytes().min(allowed.memory_bytes.unwrap_or(u64::MAX));
    let mut limits = options.limits(launch.profile, memory);
    limits.walltime = limits.walltime.min(allowed.walltime.unwrap_or(Duration::MAX));
    // Ranks may outnumber the machine's cores, and then share them all.
    let cores_each = options.cores.or_else(|| openmp_threads(&launch.env)).unwrap_or(1);
    let cores =
        launch.ranks.count.saturating_mul(cores_each).min(allowed.cores.unwrap_or(u32::MAX));
    let picked = machine::pick_cpus(cores as usize);
    (Job::unqueued(Identity::current().account(), launch, limits, picked.cpus.clone()), picked)
}

/// The outer error is a refusal, and the inner one the fate of a job that was accepted.
pub fn supervise(
    (job, _claim): (Job, PickedCpus),
    content: Option<Content>,
    report: Option<&Report>,
    streams: Streams,
) -> Result<Result<Ending, TaskError>, Failure> {
    let mut signals = Signals::catch()?;
    let host = Host { report: report.and_then(Report::place), ..places::own_host()? };
    let mut supervisor = Supervisor::new(host, job, content)?;
    let env = Environment::from([("WASQ_NODE".into(), host_name())]);
    // A job that reads a terminal can change its modes, and may die before it undoes that.
    let modes = termios::tcgetattr(stdin()).ok();
    let ending = supervisor.run(&env, streams, &mut signals);
    let in_foreground =
        || termios::tcgetpgrp(stdin()).ok().is_none_or(|group| group == rustix::process::getpgrp());
    if let Some(modes) = modes.filter(|_| in_foreground()) {
        // The terminal may be gone.
        let _ = termios::tcsetattr(stdin(), termios::OptionalActions::Now, &modes);
    }
    Ok(ending)
}

/// The threads that `OMP_NUM_THREADS` asks for, which would be of no use on one core.
fn openmp_threads(env: &Environment) -> Option<u32> {
    let levels = env.get(&"OMP_NUM_THREADS".into())?.to_str()?;
    levels.split(',').next()?.trim().parse().ok().filter(|&threads| threads > 0)
}

pub fn host_name() -> OsText {
    OsStr::from_bytes(rustix::system::uname().nodename().to_bytes()).into()
}
