//! What a sandbox is asked to be.

use std::os::fd::BorrowedFd;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wasq_task::{Environment, OsText, Profile};

use crate::{Cgroups, Channel, Identity, Inherited, View, WindowSize};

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
    /// What it takes the machine to be called, if not by its own name.
    pub host_name: Option<&'a str>,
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
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources<'a> {
    /// The processors that they run on. Empty means any.
    pub cpus: &'a [usize],
    /// Memory.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub processes: u32,
    /// The size that no file may grow past.
    pub file_bytes: Option<u64>,
    /// Memory that it shares with other sandboxes.
    pub pool: Option<&'a Pool>,
    /// Device files that it must not open by any name. The view hides the names that are given.
    pub withheld_devices: &'a [OsText],
}

/// A limit on the memory of all the sandboxes that name it.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Tells it from the machine's other pools. It becomes part of a file's name.
    pub name: String,
    /// What they may hold together.
    pub memory_bytes: u64,
}

/// What runs in a sandbox.
pub enum Payload<'a> {
    /// A native program.
    Exec(Exec<'a>),
    /// Nothing but the native programs that are spawned later. It ends only when it is told to.
    Idle,
    /// Our own code, which may compute, use files and start threads, and nothing else.
    Call {
        /// Returns the exit code. It runs in a forked process in which every descriptor is closed
        /// but the channel, so it must capture no file.
        function: &'a dyn Fn(&Channel) -> i32,
        /// Its way to the supervisor.
        channel: &'a Channel,
        /// The terminal whose keys interrupt it.
        terminal: Option<BorrowedFd<'a>>,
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
    pub stdio: Stdio<'a>,
}

/// A native program's stdin, stdout and stderr.
#[derive(Clone, Copy)]
pub enum Stdio<'a> {
    /// The supervisor's own. A file given as stdin can only be read.
    Guarded([BorrowedFd<'a>; 3]),
    /// The job's or its owner's, which are passed on untouched.
    Lent([BorrowedFd<'a>; 3]),
    /// A new terminal, which controls the program.
    Terminal(WindowSize),
}

/// A further process for a running sandbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    /// Its name, which is looked up in its `PATH`, and its arguments.
    pub command: Vec<OsText>,
    /// Its whole environment.
    pub env: Environment,
    /// Its first folder.
    pub work_dir: OsText,
    /// What it takes the machine to be called, if not what the payload does.
    pub host_name: Option<String>,
    /// It gets a new terminal, and no streams are attached.
    pub terminal: Option<WindowSize>,
    /// What it has in place of the settings that the payload started with.
    pub inherited: Option<Inherited>,
}
