//! `wasq pilot`: nodes that are jobs of another scheduler.

mod add;
mod agent;
mod list;
mod scratch;
mod site_commands;

use clap::{Args, Subcommand, ValueEnum};
use wasq_protocol::pilot::{BatchSystem, PilotRequest};

use crate::failure::Exit;
use crate::instance::Instance;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Makes a pool of pilots, which are submitted to the site while jobs wait for them
    Add(Box<add::Options>),
    /// Lists the pools and their pilots
    List(list::Options),
    /// Submits no more pilots, and cancels the queued ones
    Pause(Pool),
    /// Submits pilots again, at once even after a failure
    Resume(Pool),
    /// Ends a pool and its pilots
    Remove {
        #[command(flatten)]
        pool: Pool,

        /// Even if jobs are running on them, which are then lost or queued again
        #[arg(long)]
        force: bool,
    },
    #[command(hide = true)]
    Agent(Box<agent::Options>),
}

#[derive(Args)]
struct Pool {
    /// The pool's name
    pool: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum System {
    Slurm,
    Oar,
    /// Torque, OpenPBS or PBS Pro
    #[value(alias = "torque")]
    Pbs,
}

impl From<System> for BatchSystem {
    fn from(system: System) -> Self {
        match system {
            System::Slurm => Self::Slurm,
            System::Oar => Self::Oar,
            System::Pbs => Self::Pbs,
        }
    }
}

pub fn run(options: Options) -> Exit {
    let request = match options.action {
        Action::Add(options) => return add::run(*options),
        Action::List(options) => return list::run(&options),
        Action::Agent(options) => return agent::run(&options),
        Action::Pause(Pool { pool }) => PilotRequest::Pause(pool),
        Action::Resume(Pool { pool }) => PilotRequest::Resume(pool),
        Action::Remove { pool, force } => PilotRequest::Remove { name: pool.pool, force },
    };
    Instance::locate()?.connect()?.pilots(request)?;
    Ok(0)
}
