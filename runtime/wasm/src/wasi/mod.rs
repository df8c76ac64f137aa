//! The one layer between a guest and the machine: files, time and waiting.
//!
//! `p1` and `p2` only translate their calls into these, so a limit holds for both. Everything here
//! works through `&self`, and no lock is held across a call that can block, so the threads of a
//! guest can share one [`Host`]. Nothing blocks past the task's deadline.

mod clock;
mod dir;
mod disk;
mod file;
mod open;
mod times;
mod tree;
mod wait;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use rustix::io::Errno;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasq_task::{Environment, OsText};

pub(crate) use self::clock::Clock;
pub(crate) use self::dir::{Dir, Entry};
pub(crate) use self::disk::Disk;
pub use self::disk::ENTRY_BYTES;
pub(crate) use self::file::{Access, At, File};
pub(crate) use self::open::{Handle, Open};
pub(crate) use self::times::{NewTime, Times};
pub(crate) use self::tree::{Links, MAX_PATH_BYTES, Tree};
pub(crate) use self::wait::Event;
use crate::Invocation;

/// What one task sees of the machine.
pub(crate) struct Host {
    pub command: Vec<OsText>,
    pub env: Environment,
    /// stdin, stdout and stderr.
    pub stdio: [Arc<File>; 3],
    pub tree: Tree,
    pub clock: Clock,
    pub disk: Disk,
}

/// Why a task could not be given its surroundings.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("cannot open the folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: Errno },
    #[error("cannot use stdin, stdout or stderr: {0}")]
    Stdio(#[from] Errno),
}

impl Host {
    pub fn new(invocation: Invocation, deadline: Instant) -> Result<Self, SetupError> {
        Ok(Self {
            clock: Clock::start(deadline),
            command: invocation.command,
            env: invocation.env,
            stdio: [
                Arc::new(File::stdio(invocation.stdin, Access::READ)?),
                Arc::new(File::stdio(invocation.stdout, Access::WRITE)?),
                Arc::new(File::stdio(invocation.stderr, Access::WRITE)?),
            ],
            tree: Tree::open(invocation.work_dir, invocation.folders)?,
            disk: Disk::new(invocation.limits.disk_bytes),
        })
    }
}

/// Ends the task from inside a call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("ran past its deadline")]
    Timeout,
    #[error("wrote more than {limit} bytes")]
    OutOfDisk { limit: u64 },
    #[error("wrote to a pipe that its reader had closed")]
    OutputClosed,
    #[error("passed a bad pointer to WASI")]
    BadPointer,
}

/// Why a call did not succeed.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The guest is told, and goes on.
    Os(Errno),
    /// The guest never returns from the call.
    Stop(Stop),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Os(errno)
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// WASI's name for an error. wasmtime-wasi alone would call the listed ones I/O errors.
pub(crate) fn error_code(errno: Errno) -> ErrorCode {
    match errno {
        Errno::AGAIN => ErrorCode::WouldBlock,
        Errno::DQUOT => ErrorCode::Quota,
        Errno::NODEV => ErrorCode::NoDevice,
        Errno::NXIO => ErrorCode::NoSuchDevice,
        Errno::ROFS => ErrorCode::ReadOnly,
        Errno::TXTBSY => ErrorCode::TextFileBusy,
        Errno::XDEV => ErrorCode::CrossDevice,
        other => std::io::Error::from(other).into(),
    }
}
