//! Everything needed to start a task, whichever command asked for it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ContentHash, OsText, Repeat};

/// Environment variables by name.
pub type Environment = BTreeMap<OsText, OsText>;

/// The account that a job runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Account {
    /// The user id.
    pub uid: u32,
    /// The group id that the submitter had.
    pub gid: u32,
}

/// What a job may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    /// System folders read-only, the working folder, grants and a private `/tmp`. No network.
    Strict,
    /// What the submitting account may use.
    Account,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Strict => "strict",
            Self::Account => "account",
        })
    }
}

/// A folder that a job may use beside its working folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// Absolute, with no symbolic link in it.
    pub path: OsText,
    /// Whether the job may change what is in it.
    pub writable: bool,
}

/// What runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    /// A wasm module or component in binary form, captured at submission.
    Wasm(ContentHash),
    /// A script that starts with `#!`, captured at submission.
    Script(ContentHash),
    /// A native binary, run from its path.
    Binary,
}

impl Program {
    /// The captured content, if this kind of program has any.
    pub fn content(&self) -> Option<ContentHash> {
        match *self {
            Self::Wasm(hash) | Self::Script(hash) => Some(hash),
            Self::Binary => None,
        }
    }
}

/// How a job's cores are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ranks {
    /// The copies of a wasm program. A script runs once, and its `mpirun` starts this many.
    pub count: u32,
    /// The cores of each.
    pub cores_each: u32,
    /// Every MPI send waits for its receive.
    pub synchronous_sends: bool,
}

impl Default for Ranks {
    fn default() -> Self {
        Self { count: 1, cores_each: 1, synchronous_sends: false }
    }
}

impl Ranks {
    /// The cores of all of them.
    pub fn cores(self) -> u32 {
        self.count.saturating_mul(self.cores_each)
    }
}

/// A program with its arguments and surroundings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// What runs.
    pub program: Program,
    /// Where the program was at submission: absolute, with no symbolic link in it.
    pub path: OsText,
    /// The program's name as it was typed, then its arguments.
    pub command: Vec<OsText>,
    /// The first word of `command`, an absolute path, is executed, and the script only put in view.
    #[serde(default)]
    pub by_command: bool,
    /// The variables that the submitter gave the job. The supervisor adds wasq's own.
    pub env: Environment,
    /// Where relative paths start: absolute, with no symbolic link in it.
    pub work_dir: OsText,
    /// The job gets an empty folder at `work_dir`, because the real one holds the home folder.
    pub hide_work_dir: bool,
    /// Folders granted with `--dir`.
    pub grants: Vec<Grant>,
    /// How many copies run.
    pub ranks: Ranks,
    /// The permission bits that the job's new files go without.
    pub umask: u32,
    /// What the job may reach.
    pub profile: Profile,
    /// Makes a wasm program reproducible.
    pub repeat: Option<Box<Repeat>>,
    /// Files and folders declared with `--input`: absolute, with no symbolic link in them.
    #[serde(default)]
    pub inputs: Vec<OsText>,
    /// A native program sees only its inputs, and an earlier run on the same ones may stand for it.
    #[serde(default)]
    pub cache: bool,
    /// The absolute path that takes the timeline of its ranks, or of a script's last MPI step.
    #[serde(default)]
    pub trace: Option<OsText>,
}

impl Launch {
    /// One `strict` copy of the program at `path`, with no arguments, variables or grants.
    pub fn new(program: Program, path: impl Into<OsText>, work_dir: impl Into<OsText>) -> Self {
        let path = path.into();
        Self {
            program,
            command: vec![path.clone()],
            path,
            by_command: false,
            env: Environment::new(),
            work_dir: work_dir.into(),
            hide_work_dir: false,
            grants: Vec::new(),
            ranks: Ranks::default(),
            umask: 0o022,
            profile: Profile::Strict,
            repeat: None,
            inputs: Vec::new(),
            cache: false,
            trace: None,
        }
    }

    /// Whether an earlier run may stand for this one.
    pub fn uses_cache(&self) -> bool {
        let is_asked = match &self.repeat {
            Some(repeat) => repeat.cache && repeat.receipt.is_none(),
            None => self.cache,
        };
        is_asked && self.profile == Profile::Strict && self.trace.is_none()
    }
}
