use std::io::Write;

use clap::{Args, Subcommand};
use wasq_cache::{Cache, Holdings};
use wasq_protocol::FrontEndLimits;
use wasq_supervisor::Supervisor;
use wasq_task::units::{Size, parse_size};

use super::run;
use crate::failure::Exit;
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
    },
    /// Removes the runs that were used longest ago; it is safe while jobs run
    Gc {
        /// The most that may be left
        #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "2G")]
        max_size: u64,
    },
    /// Removes every run
    Clear,
    /// Says what has changed since the nearest earlier run of a job, and runs nothing
    Explain(Box<JobOptions>),
}

pub fn run(options: Options) -> Exit {
    let cache = Cache::new(&places::own_host()?.home.cache(), nix::unistd::geteuid().as_raw());
    let shown =
        |Holdings { entries, bytes }| format!("{}, {}", text::count(entries, "run"), Size(bytes));
    let line = match options.action {
        Action::Stats { json: true } => return Ok(json::print(&cache.holdings()).map(|()| 0)?),
        Action::Stats { json: false } => shown(cache.holdings()),
        Action::Gc { max_size } => format!("removed {}", shown(cache.collect(max_size)?)),
        Action::Clear => format!("removed {}", shown(cache.collect(0)?)),
        Action::Explain(job) => return explain(*job, &front_end::limits()?),
    };
    writeln!(std::io::stdout(), "{line}")?;
    Ok(0)
}

fn explain(mut options: JobOptions, allowed: &FrontEndLimits) -> Exit {
    options.repeat.reproducible = true;
    let (launch, captured) = options.launch()?;
    let (job, _) = run::job_of(&options, allowed, launch);
    let mut out = std::io::stdout();
    let Some(nearest) =
        Supervisor::new(places::own_host()?, job, captured.content)?.nearest_run()?
    else {
        writeln!(out, "a miss: the cache holds no run of this program")?;
        return Ok(0);
    };
    let when = text::local_time(nearest.used_at.into());
    match (&nearest.changes[..], nearest.stdin_bytes) {
        ([], None) => writeln!(out, "a hit: nothing has changed since {when}")?,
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
