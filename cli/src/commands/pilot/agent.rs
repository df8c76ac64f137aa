//! What a pilot's job runs: it finds what the site has granted, runs `wasq node join` with that,
//! and cleans up after it.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use clap::Args;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, SysconfVar, sysconf};
use wasq_core::Prospect;
use wasq_pilot::Batch;
use wasq_sandbox::machine;
use wasq_task::units::{Size, parse_size, parse_time};

use super::System;
use super::scratch::Scratch;
use crate::failure::{Exit, Failure};
use crate::text;

const SITE_PATIENCE: Duration = Duration::from_secs(10);
/// The node gets none of the variables by which the site's commands would find this job.
const KEPT_VARIABLES: [&str; 6] =
    ["HOME", "PATH", "TZ", "XDG_STATE_HOME", "LD_LIBRARY_PATH", "WASQ_LOG"];
/// Sites end a job with the first three, and warn it with the others.
const ENDING_SIGNALS: [Signal; 5] =
    [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGUSR1, Signal::SIGUSR2];

#[derive(Args)]
pub struct Options {
    system: System,
    address: String,
    #[arg(long)]
    pool: String,
    #[arg(long)]
    name: String,
    #[arg(long)]
    token_file: PathBuf,
    #[arg(long)]
    cores: u32,
    #[arg(long, value_parser = parse_size)]
    memory: Option<u64>,
    #[arg(long, value_parser = parse_time)]
    walltime: Duration,
    #[arg(long, value_parser = parse_time)]
    idle: Duration,
    #[arg(long)]
    status_command: PathBuf,
    #[arg(long)]
    scratch: Option<PathBuf>,
    #[arg(long)]
    no_shared_fs: bool,
}

pub fn run(options: &Options) -> Exit {
    if let Err(error) = options.token_file.metadata() {
        return Err(Failure::plain(format_args!(
            "cannot read {}: {error}; this node does not see that folder, or the pilot was cancelled",
            options.token_file.display()
        )));
    }
    let batch = wasq_pilot::batch(options.system.into());
    let lifetime = lifetime(options, batch);
    if lifetime.as_secs() == 0 {
        return Err(Failure::plain("the pilot's time at the site is over already"));
    }
    let cores = options.cores.min(machine::cpus().len().try_into().unwrap_or(u32::MAX));
    let memory = memory_bytes(options, batch);
    let (shown_cores, time) = (text::count(cores, "core"), text::elapsed(lifetime));
    say!("wasq: {} offers {shown_cores} and {} for {time}", options.name, Size(memory));

    // From here on there is something to clean up. The agent lifts this mask for itself.
    let signals: SigSet = ENDING_SIGNALS.into_iter().chain([Signal::SIGCHLD]).collect();
    signals.thread_block().map_err(std::io::Error::from)?;
    let scratch = Scratch::make(&options.scratch.clone().unwrap_or_else(std::env::temp_dir))?;
    let kept = KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut join = Command::new(std::env::current_exe()?);
    join.args(["node", "join", &options.address, "--name", &options.name])
        .arg("--token-file")
        .arg(&options.token_file)
        .arg(format!("--cores={cores}"))
        .arg(format!("--memory={memory}B"))
        .arg(format!("--lifetime={}ms", lifetime.as_millis()))
        .arg(format!("--idle-exit={}ms", options.idle.as_millis()))
        .arg(format!("--property={}={}", Prospect::PROPERTY, options.pool))
        .args(options.no_shared_fs.then_some("--no-shared-fs"));
    join.env_clear()
        .envs(kept)
        .env("WASQ_HOME", scratch.path())
        .current_dir("/")
        .stdin(Stdio::null());
    let status = attend(join.spawn()?, &signals)?;
    drop(scratch);
    match status.code() {
        Some(0) => {
            say!("{}", wasq_pilot::FAREWELL);
            Ok(0)
        }
        // It has said why.
        Some(code) => Ok(code.try_into().unwrap_or(u8::MAX)),
        None => Err(Failure::plain(format_args!("the node agent was ended by {status}"))),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn lifetime(options: &Options, batch: &dyn Batch) -> Duration {
    let ask = |arguments: &[&str]| {
        let answer =
            wasq_pilot::run(Command::new(&options.status_command).args(arguments), SITE_PATIENCE);
        answer.ok().filter(|answer| answer.status.success()).map(|answer| answer.stdout)
    };
    let asked_at = SystemTime::now();
    let left = batch.time_left(&variable, &ask, asked_at);
    wasq_pilot::remaining_lifetime(options.walltime, left)
        .saturating_sub(asked_at.elapsed().unwrap_or_default())
}

/// What the site has granted. Where it does not allot memory, that is the cores' share of the node's.
fn memory_bytes(options: &Options, batch: &dyn Batch) -> u64 {
    let usable = machine::memory_bytes();
    let share = || {
        let count = |name| u64::try_from(sysconf(name).ok()??).ok();
        let all = count(SysconfVar::_PHYS_PAGES)? * count(SysconfVar::PAGE_SIZE)?;
        all.checked_div(count(SysconfVar::_NPROCESSORS_ONLN)?)?.checked_mul(options.cores.into())
    };
    let granted =
        options.memory.into_iter().chain(batch.memory_bytes(&variable, options.cores)).min();
    granted.or_else(share).unwrap_or(usable).min(usable)
}

/// Waits for the agent, and passes on the site's wish that it stop.
fn attend(mut agent: Child, signals: &SigSet) -> std::io::Result<ExitStatus> {
    loop {
        if let Some(status) = agent.try_wait()? {
            return Ok(status);
        }
        if signals.wait()? != Signal::SIGCHLD {
            kill(Pid::from_raw(agent.id().cast_signed()), Signal::SIGTERM)?;
        }
    }
}
