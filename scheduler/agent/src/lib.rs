//! The daemon that runs the tasks placed on one machine, which is one node or hosts virtual ones.
//!
//! It is a process of its own, so jobs go on while the controller is down. It runs nothing itself:
//! each set of allotted cores gets a supervisor process. A task's start is journalled before the
//! supervisor hears of it, and its result is kept until the controller has it on record.

mod daemon;
mod journal;
mod lease;
mod leases;
mod line;
mod link;
mod machine;
mod orders;
mod pool;
mod pretend;
mod process;
mod processors;
mod recovery;
mod supervisor;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use wasq_protocol::lock::{DaemonLock, LockError};
use wasq_task::Home;

/// What an agent is started with.
#[derive(Clone, Debug)]
pub struct Config {
    /// The instance that it serves. The controller has made its folders.
    pub home: Home,
    /// The program that starts a supervisor, whose stdin is its socket to the agent.
    pub supervisor_program: PathBuf,
    /// That program's arguments.
    pub supervisor_args: Vec<OsString>,
    /// The memory that jobs may use: the machine's, or less if the agent is limited to less.
    pub memory_bytes: u64,
    /// Removes what dead supervisors have left behind. It is called at start-up and after each
    /// crash of a supervisor, while others may be running.
    pub after_crash: fn(),
}

/// Why an agent could not start.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    /// Another agent serves this instance, or the state folder is unusable.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The journal is unusable.
    #[error("cannot use the agent's journal in {}: {cause}", path.display())]
    Journal {
        /// Its folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refused something else.
    #[error("cannot {doing}: {cause}")]
    System {
        /// What the agent was doing.
        doing: &'static str,
        /// What the system said.
        cause: io::Error,
    },
}

fn system<E: Into<io::Error>>(doing: &'static str) -> impl FnOnce(E) -> AgentError {
    move |cause| AgentError::System { doing, cause: cause.into() }
}

/// Runs until the controller shuts the instance down, SIGTERM or SIGINT arrives, or the state folder
/// is deleted. Every task has been stopped by the time it returns.
pub fn run(config: Config) -> Result<(), AgentError> {
    // Signals to the controller's process group must not reach jobs. This fails only for a process
    // that leads a group of its own already.
    let _ = rustix::process::setsid();
    let lock = DaemonLock::take(&config.home.agent_lock())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(system("start the async runtime"))?.block_on(daemon::serve(config, &lock))
}

fn now() -> wasq_core::Timestamp {
    std::time::SystemTime::now().into()
}
