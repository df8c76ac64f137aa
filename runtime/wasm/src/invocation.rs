//! What goes into one run of a program, and what comes out.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use wasq_task::{Environment, Limits, OsText, Outcome};

/// A folder that the guest may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Where the runner finds it.
    pub host: PathBuf,
    /// Where the guest finds it: absolute, with no `.` or `..`.
    pub guest: PathBuf,
    /// Whether the guest may change what is in it.
    pub writable: bool,
}

/// The arguments, surroundings and limits of one task.
#[derive(Debug)]
pub struct Invocation {
    /// The program's name, then its arguments.
    pub command: Vec<OsText>,
    /// Every variable that the guest sees.
    pub env: Environment,
    /// `None` is empty.
    pub stdin: Option<OwnedFd>,
    /// `None` discards what is written, which still counts against the disk limit.
    pub stdout: Option<OwnedFd>,
    /// As `stdout`.
    pub stderr: Option<OwnedFd>,
    /// Where relative paths start.
    pub work_dir: Folder,
    /// The other folders. Where two have one guest path, the later wins, also over `work_dir`.
    pub folders: Vec<Folder>,
    /// What the task may use. A fuel limit needs an engine that counts fuel.
    pub limits: Limits,
    /// How many instances of the program run at once. The limits hold over all of them.
    pub ranks: u32,
    /// How many real processors the ranks share, which decides whether a waiting one spins.
    pub cpus: u32,
    /// Makes every MPI send wait for its receive.
    pub synchronous_sends: bool,
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// The verdict, and what the task used.
    pub outcome: Outcome,
    /// Where the guest was when it was stopped, or MPI's report: printable lines.
    pub backtrace: Option<String>,
    /// What counted against the disk limit.
    pub disk_bytes: u64,
    /// Printable lines that the user should see whatever the verdict.
    pub note: Option<String>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, backtrace: None, disk_bytes: 0, note: None }
    }
}
