//! `wasq cache`. `wasq run` keeps its runs in the caller's own state, and the queue in its instance's.
//! On a personal instance those are one.

use std::io::Write;

use clap::{Args, Subcommand};
use wasq_cache::{Cache, Earlier, Holdings, Terms, Upkeep};
use wasq_protocol::{Client, ClientError};
use wasq_supervisor::Supervisor;
use wasq_task::units::{Size, parse_size};
use wasq_task::{Home, Limits};

use super::run;
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::job_options::JobOptions;
use crate::{front_end, json, places, text};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Says how many runs it holds, and their size
    Stats {
        /// Prints JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        whose: Whose,
    },
    /// Removes the runs that were used longest ago; it is safe while jobs run
    Gc {
        /// The most that may be left, for each account
        #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "2G")]
        max_size: u64,
        #[command(flatten)]
        whose: Whose,
    },
    /// Removes every run
    Clear(Whose),
    /// Says what has changed since the nearest earlier run of a job, and runs nothing
    Explain {
        /// Looks among queued jobs, and takes the limits that you do not give from them
        #[arg(long)]
        queued: bool,
        #[command(flatten)]
        job: Box<JobOptions>,
    },
}

#[derive(Args)]
struct Whose {
    /// Takes in the runs of every account; for administrators
    #[arg(long)]
    all: bool,
}

pub fn run(options: Options) -> Exit {
    let (upkeep, whose, as_json) = match options.action {
        Action::Stats { json, whose } => (Upkeep::Measure, whose, json),
        Action::Gc { max_size, whose } => (Upkeep::CollectTo(max_size), whose, false),
        Action::Clear(whose) => (Upkeep::CollectTo(0), whose, false),
        Action::Explain { queued, job } => return explain(*job, queued),
    };
    let home = places::own_host()?.home;
    let queued = match queue_beside(&home) {
        Err(ClientError::NotRunning | ClientError::Crashed) if !whose.all => {
            say!("wasq: note: the controller is not running, so queued jobs' runs are left out");
            None
        }
        queue => queue?.map(|mut client| client.keep_up_cache(upkeep, whose.all)).transpose()?,
    };
    let own = upkeep.of(&home.cache(), (!whose.all).then(own_uid))?;
    let total = own + queued.unwrap_or_default();
    if as_json {
        return Ok(json::print(&total).map(|()| 0)?);
    }
    let shown =
        |Holdings { entries, bytes }| format!("{}, {}", text::count(entries, "run"), Size(bytes));
    let verb = if upkeep == Upkeep::Measure { "" } else { "removed " };
    let part = queued.map(|part| format!(" (of queued jobs: {})", shown(part))).unwrap_or_default();
    writeln!(std::io::stdout(), "{verb}{}{part}", shown(total))?;
    Ok(0)
}

fn own_uid() -> u32 {
    nix::unistd::geteuid().as_raw()
}

/// The controller, if it keeps its runs elsewhere than in `own`.
fn queue_beside(own: &Home) -> Result<Option<Client>, ClientError> {
    let instance = Instance::locate().ok().filter(|instance| instance.home.state != own.state);
    instance.map(|instance| Client::connect(&instance.home)).transpose()
}

fn explain(mut options: JobOptions, queued: bool) -> Exit {
    (options.repeat.cache, options.repeat.no_cache) = (true, false);
    let (launch, captured) = options.launch()?;
    let (job, _) = run::job_of(&options, &front_end::limits()?, launch);
    let host = places::own_host()?;
    let home = host.home.clone();
    let kin = |terms: &Terms| -> Result<Vec<Earlier>, Failure> {
        let mut kin = match if queued { queue_beside(&home)? } else { None } {
            Some(mut client) => client.cached_kin(terms)?,
            None => Cache::new(&home.cache(), own_uid()).kin(terms),
        };
        for earlier in kin.iter_mut().filter(|_| queued) {
            overlook_defaults(&mut earlier.terms.limits, terms.limits, &options);
        }
        Ok(kin)
    };
    let mut out = std::io::stdout();
    let Some(nearest) = Supervisor::new(host, job, captured.content)?.nearest_run(kin)? else {
        writeln!(out, "a miss: the cache holds no run of this program")?;
        return Ok(0);
    };
    let when = text::local_time(nearest.used_at.into());
    match (&nearest.changes[..], nearest.stdin_bytes) {
        ([], None) => writeln!(out, "a hit: nothing has changed since {when}")?,
        ([], Some(0)) => {
            writeln!(out, "a hit if stdin is empty: nothing else has changed since {when}")?;
        }
        ([], Some(bytes)) => {
            writeln!(
                out,
                "a hit if stdin gives the same {bytes} bytes: nothing else has changed since {when}"
            )?;
        }
        (changes, _) => {
            writeln!(out, "a miss: since the nearest run, of {when},")?;
            changes.iter().try_for_each(|change| writeln!(out, "  {change}"))?;
        }
    }
    Ok(0)
}

/// A queue has defaults of its own, so only a limit that was asked for counts as a change.
fn overlook_defaults(earlier: &mut Limits, now: Limits, asked: &JobOptions) {
    *earlier = Limits {
        walltime: asked.time.map_or(now.walltime, |_| earlier.walltime),
        memory_bytes: asked.mem.map_or(now.memory_bytes, |_| earlier.memory_bytes),
        fuel: asked.fuel.map_or(now.fuel, |_| earlier.fuel),
        disk_bytes: asked.disk.map_or(now.disk_bytes, |_| earlier.disk_bytes),
        processes: asked.processes.map_or(now.processes, |_| earlier.processes),
    };
}
