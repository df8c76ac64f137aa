//! Doors: how further processes, and an attended job's own program, are started in a running job.
//!
//! A job reaches its door over the step socket. Its owner reaches it from outside through a socket
//! in [`Home::doors`](wasq_task::Home::doors). The supervisor checks each request and hands back a
//! [line](wasq_sandbox::line) to the process. It never reads or writes a caller's streams, so no
//! caller can keep it waiting. A door on another machine is reached through a [`bridge`].

mod attendant;
mod door;
mod doorway;
mod far;
mod parcel;
mod peer;
mod spawned;

use std::io;
use std::os::fd::OwnedFd;

use wasq_task::{Environment, OsText};

pub(crate) use attendant::{Attendance, Attendant, await_attendant};
pub use door::Door;
pub(crate) use doorway::Doorway;
pub use far::bridge;
pub use parcel::Parcel;
pub use spawned::{Ended, Spawned};
pub use wasq_sandbox::WindowSize;

/// A process to start in a job.
#[derive(Debug)]
pub struct Spawn {
    /// One of the job's nodes. `None` is its first.
    pub node: Option<String>,
    /// The program, which is looked up in the process's `PATH`, and its arguments.
    pub command: Vec<OsText>,
    /// From inside the job, all its variables. From outside, those to lay over the job's.
    pub env: Environment,
    /// Its first folder. `None` is the job's.
    pub work_dir: Option<OsText>,
    /// What it reads and writes.
    pub io: Io,
}

/// A process's stdin, stdout and stderr.
///
/// Streams for [another machine](Door::is_far) are made non-blocking and copied, so they should be
/// pipes that nobody else has.
#[derive(Debug)]
pub enum Io {
    /// These three, as they are. A caller that does not trust the job with its own gives it pipes.
    Streams([OwnedFd; 3]),
    /// A new terminal of this size, made inside the sandbox, which controls the process.
    Terminal(WindowSize),
    /// Stdin is a socket on which these arrive, and then come stdout and stderr.
    Parcels(Vec<Parcel>, [OwnedFd; 2]),
}

/// Why a door did not open, or a process did not start.
#[derive(Debug, thiserror::Error)]
pub enum DoorError {
    /// The socket failed.
    #[error("cannot talk to the job's supervisor: {0}")]
    Socket(#[from] io::Error),
    /// No door appeared.
    #[error("job {id} cannot be entered: it is not running here, or is a wasm program")]
    Absent {
        /// The task's id.
        id: u64,
    },
    /// The job ended before it had answered.
    #[error("the job has ended")]
    JobEnded,
    /// The stream to another machine broke.
    #[error("the connection to {place} was lost")]
    Lost {
        /// Where it led.
        place: String,
    },
    /// The supervisor would not, or the sandbox could not.
    #[error("{reason}")]
    Refused {
        /// What it said.
        reason: String,
    },
    /// The program could not be executed.
    #[error("cannot start {path}: {cause}")]
    NotStarted {
        /// The program, as it was named.
        path: OsText,
        /// What the system said.
        cause: String,
        /// There is no such file.
        is_missing: bool,
    },
}
