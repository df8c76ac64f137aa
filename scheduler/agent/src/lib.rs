//! The daemon that runs the tasks placed on one machine, which is one node or hosts virtual ones.
//!
//! It is a process of its own, so jobs go on while the controller is down. It runs nothing itself:
//! each set of allotted cores gets a supervisor process. A task's start is journalled before the
//! supervisor hears of it, and its result is kept until the controller has it on record.

mod bridge;
mod crew;
mod daemon;
mod dialler;
mod journal;
mod lease;
mod leases;
mod line;
mod machine;
mod membership;
mod open_files;
mod orders;
mod pool;
mod pretend;
mod process;
mod processors;
mod recovery;
mod remote;
mod staging;
mod steering;
mod supervisor;
mod tunnels;
mod uplink;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

pub use machine::{Abilities, name as host_name};
pub use membership::Membership;
pub use remote::Remote;
use wasq_protocol::lock::{DaemonLock, LockError};
use wasq_protocol::node::DialError;
use wasq_task::Home;

/// What an agent is started with.
#[derive(Clone, Debug)]
pub struct Config {
    /// The instance that it serves, whose controller has made its folders, or a remote node's own.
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
    /// What its sandbox can do.
    pub abilities: Abilities,
    /// Set unless it is the local agent of a controller.
    pub remote: Option<Remote>,
}

/// Why an agent could not start, or had to stop.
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
    /// A folder or file of a remote node is unusable.
    #[error("cannot use {}: {cause}", path.display())]
    Path {
        /// Which.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It has neither a token nor a certificate.
    #[error("this machine has not joined yet, and no token is given")]
    NoToken,
    /// The state folder has the certificate of another node.
    #[error("{} belongs to node {name}, which joined from the machine {host}", state.display())]
    OtherNode {
        /// The folder.
        state: PathBuf,
        /// That node.
        name: String,
        /// Its machine's host name.
        host: String,
    },
    /// The controller said no, or could not be reached for the first join.
    #[error("cannot join {address}: {cause}")]
    CannotJoin {
        /// The controller's.
        address: String,
        /// Why not.
        cause: DialError,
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
/// is deleted. A remote agent outlasts a shutdown, and also stops when it is turned away or its time
/// is over. Every task has been stopped by the time it returns.
pub fn run(config: Config) -> Result<(), AgentError> {
    if config.remote.is_some() {
        membership::prepare(&config.home)?;
    } else {
        // Signals to the controller's process group must not reach jobs. This fails only for a
        // process that leads a group of its own already.
        let _ = rustix::process::setsid();
    }
    let lock = DaemonLock::take(&config.home.agent_lock())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(system("start the async runtime"))?;
    let result = runtime.block_on(daemon::serve(config, &lock));
    // A look at a dead file server, or a question to a dead name server, may still be waiting.
    runtime.shutdown_background();
    result
}

fn now() -> wasq_core::Timestamp {
    std::time::SystemTime::now().into()
}
