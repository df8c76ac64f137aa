use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;
use rustix::fs::FileType;
use rustix::stdio::stdin;
use rustix::termios;
use wasq_sandbox::{Identity, machine};
use wasq_supervisor::step::Supervised;
use wasq_supervisor::{Ending, Host, Signals, Streams, Supervisor, TaskError};
use wasq_task::supervision::Job;
use wasq_task::units::Size;
use wasq_task::{Environment, Limits, OsText};

use super::step;
use crate::failure::{Exit, Failure, exit_code};
use crate::job_options::JobOptions;
use crate::places;
use crate::report::Report;

#[derive(Args)]
pub struct Options {
    /// Writes the outcome to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    pub job: JobOptions,
}

pub fn run(options: &Options) -> Exit {
    let report = options.report.as_deref().map(Report::prepare).transpose()?;
    let streams = Streams {
        stdin: Some(stdin()),
        stdout: Some(rustix::stdio::stdout()),
        stderr: Some(rustix::stdio::stderr()),
    };
    if FileType::from_raw_mode(rustix::fs::fstat(stdin()).map_err(io::Error::from)?.st_mode)
        .is_dir()
    {
        return Err(Failure::new("stdin is a folder", "give the job a folder with --dir"));
    }
    let ending = match Supervised::find()? {
        Some(job) => step::run(job, &options.job, report.is_some(), streams)?,
        None => match supervise(&options.job, report.as_ref(), streams)? {
            Ok(ending) => ending,
            Err(error) => {
                report.map(|report| report.write(&error.outcome())).transpose()?;
                return Err(error.into());
            }
        },
    };
    ending.notice().lines().for_each(|line| say!("{line}"));
    report.map(|report| report.write(&ending.outcome)).transpose()?;
    Ok(exit_code(&ending.outcome))
}

/// The outer error is a refusal, and the inner one the fate of a job that was accepted.
fn supervise(
    options: &JobOptions,
    report: Option<&Report>,
    streams: Streams,
) -> Result<Result<Ending, TaskError>, Failure> {
    let (ranks, machine_cores) = (options.ranks(), machine::cpus().len());
    if ranks.cores_each as usize > machine_cores {
        let asked = ranks.cores_each;
        let cause = format!("the job asks for {asked} cores, and this machine has {machine_cores}");
        return Err(Failure::new(cause, "ask for fewer"));
    }
    let machine_memory = machine::memory_bytes();
    if let Some(asked) = options.mem.filter(|&asked| asked > machine_memory) {
        let (asked, most) = (Size(asked), Size(machine_memory));
        let cause = format!("the job asks for {asked} of memory, and this machine has {most}");
        return Err(Failure::new(cause, "ask for less"));
    }
    let (launch, captured) = options.launch()?;
    let asked = options.limits(launch.profile);
    let default_memory =
        (Limits::DEFAULT_MEMORY_PER_CORE * u64::from(ranks.cores())).min(machine_memory);
    let limits = asked.with_memory(asked.memory_bytes.unwrap_or(default_memory));

    // Ranks may outnumber the machine's cores, and then share them all.
    let cores_each = options.cores.or_else(|| openmp_threads(&launch.env)).unwrap_or(1);
    let picked = machine::pick_cpus(ranks.count as usize * cores_each as usize);
    let account = Identity::current().account();
    let job = Job { account, launch, limits, cpus: picked.cpus.clone(), private_output: false };
    let mut signals = Signals::catch()?;
    let host = Host { report: report.and_then(Report::place), ..places::own_host()? };
    let mut supervisor = Supervisor::new(host, job, captured.content)?;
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

fn host_name() -> OsText {
    OsStr::from_bytes(rustix::system::uname().nodename().to_bytes()).into()
}
