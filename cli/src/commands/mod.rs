//! One module for each command.

mod administer;
mod backup;
mod cache;
mod cc;
mod change;
mod check_module;
mod completions;
mod daemon;
mod doctor;
mod down;
mod grade;
mod info;
mod jobs;
mod lab;
mod logs;
mod manpages;
mod mpirun;
mod node;
mod nodes;
mod pilot;
mod queues;
mod races;
mod replay;
mod run;
mod scale;
mod shims;
mod show;
mod simulate;
mod step;
mod submit;
mod toolchain;
mod trials;
mod up;
mod usage;
mod wait;
mod web;
mod why;

use clap::Subcommand;
use wasq_core::Control;
use wasq_toolchain::Language;

pub use check_module::check_module;
pub use daemon::arguments as daemon_arguments;
pub use toolchain::Display;

use crate::failure::Exit;

// Only the command that was typed has its options built, which saves most of a millisecond.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Runs a program now, in the foreground, with no queue
    Run(run::Options),
    /// Queues a job and prints its id
    Submit(Box<submit::Options>),
    /// Lists jobs
    Jobs(jobs::Options),
    /// Shows one job or task
    Show(show::Options),
    /// Says why a job waits and when it should start, or how it fared
    Why(why::Options),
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
    /// Changes waiting jobs
    Alter(change::AlterOptions),
    /// Stops running jobs and queues them again
    Requeue(change::Options),
    /// Sends a signal to running native jobs
    Signal(change::SignalOptions),
    /// Shows how much faster a wasm program gets with more ranks
    Scale(Box<scale::Options>),
    /// Runs a receipt again, and checks that every output is the same
    Replay(replay::Options),
    /// Shows, explains and empties the cache of reproducible runs
    Cache(cache::Options),
    /// Marks a class's submissions, and writes feedback for each student
    Grade(grade::Options),
    /// Starts, checks and tries out a lab
    #[command(subcommand)]
    Lab(lab::Action),
    /// Lists the nodes, and what runs on them
    Nodes(nodes::Options),
    /// Lets machines join, and makes this one a node
    #[command(subcommand)]
    Node(node::Action),
    /// Gets nodes from a Slurm, OAR or PBS cluster while jobs wait
    Pilot(pilot::Options),
    /// Lists the queues, with their limits
    Queues(queues::Options),
    /// Shows what each user and project has used
    Usage(usage::Options),
    /// Starts the controller: for every account if you are root, else for you alone
    Up(up::Options),
    /// Stops running jobs and the controller; waiting jobs are kept
    Down,
    /// Prints a link that signs you in to the dashboard; makes, lists and revokes tokens
    Web(web::Options),
    /// Reads the site file again; for administrators
    Reload(administer::ReloadOptions),
    /// Writes the queue, its history and its keys to a file
    Backup(backup::Options),
    /// Fills an empty state folder from a backup
    Restore(backup::Options),
    /// Keeps new jobs off some nodes; for administrators
    Drain(administer::DrainOptions),
    /// Lets drained nodes take jobs again; for administrators
    Undrain(administer::Nodes),
    /// Stops running jobs where they are, and frees their cores; for administrators
    Suspend(change::Options),
    /// Lets suspended jobs go on; for administrators
    Resume(change::Options),
    /// Replays a workload trace, to compare policies
    Simulate(simulate::Options),
    /// Shows the controller and its nodes
    Info(info::Options),
    /// Says which protections this machine gives, and how to get the missing ones
    Doctor(doctor::Options),
    /// Runs an MPI program now; in a job, on the job's ranks
    #[command(visible_alias = "mpiexec")]
    Mpirun(mpirun::Options),
    /// Fills a folder with sbatch, oarsub, qsub, mpirun and the other names that wasq answers to
    Shims(shims::Options),
    /// Compiles C for wasm, with MPI and OpenMP
    #[command(visible_alias = "mpicc")]
    Cc(cc::Options),
    /// Compiles C++ for wasm, with MPI and OpenMP
    #[command(name = "c++", visible_aliases = ["mpicxx", "mpic++"])]
    Cxx(cc::Options),
    /// Installs the C and C++ toolchain
    Toolchain(toolchain::Options),
    /// Prints the script with which a shell completes wasq's commands
    Completions(completions::Options),
    /// Writes a man page for each command
    Manpages(manpages::Options),
    #[command(hide = true)]
    Daemon(daemon::Options),
    #[command(hide = true)]
    CheckModule,
    #[command(hide = true, subcommand)]
    Step(step::Helper),
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Run(options) => run::run(&options),
            Self::Submit(options) => submit::run(*options),
            Self::Jobs(options) => jobs::run(&options),
            Self::Show(options) => show::run(&options),
            Self::Logs(options) => logs::run(&options),
            Self::Wait(options) => wait::run(&options),
            Self::Why(options) => why::run(&options),
            Self::Cancel(options) => change::run(&options, &Control::Cancel),
            Self::Hold(options) => change::run(&options, &Control::Hold),
            Self::Release(options) => change::run(&options, &Control::Release),
            Self::Requeue(options) => change::run(&options, &Control::Requeue { hold: false }),
            Self::Suspend(options) => change::run(&options, &Control::Suspend),
            Self::Resume(options) => change::run(&options, &Control::Resume),
            Self::Signal(options) => change::signal(&options),
            Self::Alter(options) => change::alter(options),
            Self::Scale(options) => scale::run(*options),
            Self::Replay(options) => replay::run(&options),
            Self::Cache(options) => cache::run(options),
            Self::Grade(options) => grade::run(&options),
            Self::Lab(action) => lab::run(action),
            Self::Nodes(options) => nodes::run(&options),
            Self::Pilot(options) => pilot::run(options),
            Self::Node(action) => node::run(action),
            Self::Queues(options) => queues::run(&options),
            Self::Usage(options) => usage::run(&options),
            Self::Reload(options) => administer::reload(&options),
            Self::Backup(options) => backup::back_up(&options),
            Self::Restore(options) => backup::restore(&options),
            Self::Drain(options) => administer::drain(&options),
            Self::Undrain(nodes) => administer::undrain(&nodes),
            Self::Simulate(options) => simulate::run(&options),
            Self::Up(options) => up::run(&options),
            Self::Web(options) => web::run(options),
            Self::Down => down::run(),
            Self::Info(options) => info::run(&options),
            Self::Doctor(options) => doctor::run(&options),
            Self::Mpirun(options) => mpirun::run(&options),
            Self::Shims(options) => shims::run(&options),
            Self::Cc(options) => cc::run(&options, Language::C),
            Self::Cxx(options) => cc::run(&options, Language::Cxx),
            Self::Toolchain(options) => toolchain::run(&options),
            Self::Completions(options) => completions::run(&options),
            Self::Manpages(options) => manpages::run(&options),
            Self::Step(helper) => helper.run(),
            Self::Daemon(options) => daemon::run(options),
            Self::CheckModule => check_module::run(),
        }
    }
}
