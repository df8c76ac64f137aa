//! How a task is spoken to: in which dialect, with which signals, and whether someone attends it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Environment, OsText};

/// The family of commands that a job was submitted with. Only `cli/` gives this a meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// `wasq submit`.
    #[default]
    Wasq,
    /// `sbatch`, `srun` or `salloc`.
    Slurm,
    /// `oarsub`.
    Oar,
    /// `qsub`.
    Torque,
}

/// Which of a task's processes a signal goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipients {
    /// The program that was submitted, and none that it started.
    Script,
    /// The processes that were started as steps.
    Steps,
    /// Every process.
    All,
}

/// A signal for a running task. A wasm guest has no handlers, so one that is run directly gets none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    /// Linux's number for it.
    pub number: i32,
    /// Who gets it.
    pub to: Recipients,
}

/// A signal that tells a task that its walltime is near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// What is sent.
    pub signal: Signal,
    /// How long before the end.
    pub before: Duration,
}

/// What a supervisor must know of a job beside what it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conduct {
    /// Whose variables, files and messages the job gets.
    pub dialect: Dialect,
    /// What that dialect needs to remember from the submission. Only the owner sees it.
    pub notes: BTreeMap<String, OsText>,
    /// The program starts once its submitter attaches, on that command's streams or on a terminal.
    pub attended: bool,
    /// Sent once, before the walltime.
    pub warning: Option<Warning>,
    /// How long the task has between SIGTERM and SIGKILL when it is stopped. Zero kills at once.
    pub grace: Duration,
}

impl Conduct {
    /// The longest grace. A task runs on through it, past its walltime and on cores that others await.
    pub const MAX_GRACE: Duration = Duration::from_secs(30);

    /// The grace that is given, whatever was asked for.
    pub fn bounded_grace(&self) -> Duration {
        self.grace.min(Self::MAX_GRACE)
    }
}

/// What a dialect adds to a task once it is known where that runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// Variables. They replace the submitter's of the same name.
    pub env: Environment,
    /// Files for [`Surroundings::FOLDER`], by name.
    pub files: Vec<(String, Vec<u8>)>,
    /// How many ranks `mpirun` starts on each node unless told. Empty means as many as the cores hold.
    pub slots: Vec<(String, u32)>,
}

impl Surroundings {
    /// Where the task finds the files, read-only.
    pub const FOLDER: &str = "/dev/wasq/job";
}
