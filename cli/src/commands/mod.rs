//! One module for each command.

mod cc;
mod change;
mod daemon;
mod doctor;
mod down;
mod info;
mod jobs;
mod logs;
mod mpirun;
mod run;
mod shims;
mod show;
mod step;
mod submit;
mod toolchain;
mod up;
mod wait;

use clap::Subcommand;
use wasq_protocol::Client;
use wasq_toolchain::Language;

pub use daemon::arguments as daemon_arguments;
pub use toolchain::Display;

use crate::failure::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Runs a program now, in the foreground, with no queue
    Run(run::Options),
    /// Queues a job and prints its id
    Submit(submit::Options),
    /// Lists jobs
    Jobs(jobs::Options),
    /// Shows one job or task
    Show(show::Options),
    /// Prints a job's output
    Logs(logs::Options),
    /// Waits for jobs to end, and exits as the first bad one did
    Wait(wait::Options),
    /// Ends jobs, waiting or running
    Cancel(change::Options),
    /// Keeps waiting jobs from starting
    Hold(change::Options),
    /// Lets held jobs start
    Release(change::Options),
    /// Starts the controller: for every account if you are root, else for you alone
    Up(up::Options),
    /// Stops running jobs and the controller; waiting jobs are kept
    Down,
    /// Shows the controller and its nodes
    Info(info::Options),
    /// Says which protections this machine gives, and how to get the missing ones
    Doctor(doctor::Options),
    /// Runs an MPI program now; in a job, on the job's ranks
    #[command(visible_alias = "mpiexec")]
    Mpirun(mpirun::Options),
    /// Fills a folder with mpirun, mpicc and the other names that wasq answers to
    Shims(shims::Options),
    /// Compiles C for wasm, with MPI and OpenMP
    #[command(visible_alias = "mpicc")]
    Cc(cc::Options),
    /// Compiles C++ for wasm, with MPI and OpenMP
    #[command(name = "c++", visible_aliases = ["mpicxx", "mpic++"])]
    Cxx(cc::Options),
    /// Installs the C and C++ toolchain
    Toolchain(toolchain::Options),
    #[command(hide = true)]
    Daemon(daemon::Options),
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Run(options) => run::run(&options),
            Self::Submit(options) => submit::run(options),
            Self::Jobs(options) => jobs::run(&options),
            Self::Show(options) => show::run(&options),
            Self::Logs(options) => logs::run(&options),
            Self::Wait(options) => wait::run(&options),
            Self::Cancel(options) => change::run(&options, Client::cancel),
            Self::Hold(options) => change::run(&options, Client::hold),
            Self::Release(options) => change::run(&options, Client::release),
            Self::Up(options) => up::run(&options),
            Self::Down => down::run(),
            Self::Info(options) => info::run(&options),
            Self::Doctor(options) => doctor::run(&options),
            Self::Mpirun(options) => mpirun::run(&options),
            Self::Shims(options) => shims::run(&options),
            Self::Cc(options) => cc::run(&options, Language::C),
            Self::Cxx(options) => cc::run(&options, Language::Cxx),
            Self::Toolchain(options) => toolchain::run(&options),
            Self::Daemon(options) => daemon::run(options),
        }
    }
}
