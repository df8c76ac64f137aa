//! What goes into one run of a program, and what comes out.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use wasq_task::{Environment, Limits, OsText, Outcome};
use wasq_timeline::Timeline;

use crate::{Exact, Modelled, Recording, Spoiled, Spread};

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

/// The variable that names a rank's node, to MPI and to the guest's C library.
const NODE_VARIABLE: &str = "WASQ_NODE";

/// What sets one rank apart from the others.
#[derive(Debug, Default)]
pub struct Place {
    /// Variables, which replace the task's of the same name.
    pub env: Environment,
    /// With `None`, the first rank reads the task's stdin and the others read nothing.
    pub stdin: Option<OwnedFd>,
    /// With `None`, it shares the task's.
    pub stdout: Option<OwnedFd>,
    /// As `stdout`.
    pub stderr: Option<OwnedFd>,
}

impl Place {
    /// A rank that differs only in the node that it reports.
    pub fn on(node: &str) -> Self {
        Self { env: [(NODE_VARIABLE.into(), node.into())].into(), ..Self::default() }
    }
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
    /// What is particular to each rank, in order. Ranks beyond these have nothing of their own.
    pub places: Vec<Place>,
    /// How many real processors the ranks share, which decides whether a waiting one spins.
    pub cpus: u32,
    /// Makes every MPI send wait for its receive.
    pub synchronous_sends: bool,
    /// Records what each rank does and when.
    pub is_traced: bool,
    /// Makes the run reproducible, which needs an engine with an [`Exactness`](crate::Exactness).
    pub exact: Option<Exact>,
    /// For a reproducible run whose ranks share their streams.
    pub recording: Option<Recording>,
    /// Set if other machines run some of the ranks. `limits` and `cpus` are then this machine's, and
    /// so is what its [`Ending`] says was used. The first machine's has the verdict and the reports of
    /// them all.
    pub spread: Option<Spread>,
}

impl Invocation {
    pub(crate) fn node_of(&self, rank: usize) -> String {
        let own = self.places.get(rank).map(|place| &place.env);
        let name =
            own.into_iter().chain([&self.env]).find_map(|env| env.get(&NODE_VARIABLE.into()));
        name.map_or("localhost".into(), |name| name.to_string_lossy().into_owned())
    }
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
    /// Set after a reproducible run.
    pub modelled: Option<Modelled>,
    /// Where in its spool's file the record is, if one was asked for.
    pub record: Option<Result<Range<u64>, Spoiled>>,
    /// Set after a traced run, on its first machine.
    pub timeline: Option<Timeline>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            backtrace: None,
            disk_bytes: 0,
            note: None,
            modelled: None,
            record: None,
            timeline: None,
        }
    }
}
