//! What a sandbox is asked to be.

use std::os::fd::BorrowedFd;
use std::path::Path;

use wasq_task::{Environment, OsText, Profile};

use crate::{Cgroups, Channel, Identity, View};

/// Everything about a sandbox but what runs in it.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// Whose rights the payload has.
    pub identity: &'a Identity,
    /// The files that it sees, and whether it has the network.
    pub view: &'a View<'a>,
    /// What it may use.
    pub resources: Resources<'a>,
    /// Where its cgroup goes, if this account may make one.
    pub cgroups: Option<&'a Cgroups>,
    /// Without namespaces only Landlock, seccomp and limits remain, which is enough for our own
    /// code around a wasm guest and is refused for a native program.
    pub namespaces: bool,
}

impl Plan<'_> {
    pub(crate) fn is_strict(&self) -> bool {
        self.view.profile() == Profile::Strict
    }
}

/// What the processes of a sandbox may use together.
#[derive(Clone, Copy, Debug)]
pub struct Resources<'a> {
    /// The processors that they run on. Empty means any.
    pub cpus: &'a [usize],
    /// Memory.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub processes: u32,
    /// The size that no file may grow past.
    pub file_bytes: Option<u64>,
}

/// What runs in a sandbox.
pub enum Payload<'a> {
    /// A native program.
    Exec(Exec<'a>),
    /// Our own code, which may compute, use files and start threads, and nothing else.
    Call {
        /// Returns the exit code. It runs in a forked process in which every descriptor is closed
        /// but the channel, so it must capture no file.
        function: &'a dyn Fn(&Channel) -> i32,
        /// Its way to the supervisor.
        channel: &'a Channel,
    },
}

/// A native program and what it starts with.
pub struct Exec<'a> {
    /// The file to execute, as the sandbox sees it.
    pub path: &'a Path,
    /// Its name and arguments.
    pub command: &'a [OsText],
    /// Its whole environment.
    pub env: &'a Environment,
    /// Its first folder.
    pub work_dir: &'a Path,
    /// Its stdin, stdout and stderr.
    pub stdio: [BorrowedFd<'a>; 3],
}
