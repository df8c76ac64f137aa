//! What clients are shown.

use std::fmt;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::{
    Estimate, Job, JobId, JobState, NodeStatus, Payload, Policy, QueueCounts, Selector, Status,
    Timestamp,
};
use wasq_task::OsText;

/// Whom an instance serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The account that started it, and no other.
    Personal,
    /// Every account. Root starts it, and each job runs as its submitter.
    System,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Which of a job's tasks a row is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// A job that is no array, or the whole of an array.
    Whole,
    /// The task of an array with this number, from 0.
    Task(u32),
    /// The tasks with these numbers, which never started and stand alike. There are at least two.
    Tasks(Vec<Range<u32>>),
}

/// A job, a whole array or some of its tasks, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobView {
    /// The job.
    pub job: Arc<Job>,
    /// Which of its tasks.
    pub part: Part,
    /// How they stand. Of another account's outcome, only the verdict and exit code are given.
    pub status: Status,
    /// Set if it was asked for, and the caller is the owner or an administrator.
    pub private: Option<Box<Private>>,
}

/// What only a job's owner and administrators may see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Private {
    /// What it runs. In a listing the environment is left out. For one task, `task_arguments` holds
    /// only that task's.
    pub payload: Payload,
    /// The file that stdout goes to, if there is exactly one. Before the start, `%N` is left as it is.
    pub output_file: Option<OsText>,
    /// The same for stderr.
    pub error_file: Option<OsText>,
}

impl JobView {
    /// The id of the job, or of the first of these tasks.
    pub fn id(&self) -> JobId {
        self.job.task_id(self.first_task().unwrap_or(0))
    }

    /// The array index, if this is one task.
    pub fn index(&self) -> Option<u32> {
        match self.part {
            Part::Task(task) => self.job.index_of(task),
            _ => None,
        }
    }

    /// What names the job, or the first of these tasks.
    pub fn selector(&self) -> Selector {
        let index = self.first_task().and_then(|task| self.job.index_of(task));
        Selector { id: self.job.id, index }
    }

    /// The walltime of each task: what it was given, or else what it asks for.
    pub fn walltime(&self) -> Duration {
        self.status.granted.as_ref().map_or(self.job.limits.walltime, |granted| granted.walltime)
    }

    /// The cores of each task, likewise.
    pub fn cores(&self) -> u32 {
        self.status.granted.as_ref().map_or(self.job.cores, |granted| granted.cores())
    }

    /// The memory of each task, likewise.
    pub fn memory_bytes(&self) -> u64 {
        let granted = self.status.granted.as_ref();
        granted.map_or(self.job.limits.memory_bytes, |granted| granted.memory_bytes())
    }

    fn first_task(&self) -> Option<u32> {
        match &self.part {
            Part::Whole => None,
            Part::Task(task) => Some(*task),
            Part::Tasks(ranges) => ranges.first().map(|range| range.start),
        }
    }
}

/// Which jobs to list, and how. An empty list lets all pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// Only these jobs and tasks. One that does not exist gives no row.
    pub selectors: Vec<Selector>,
    /// Only those of these users, by name.
    pub users: Vec<String>,
    /// Only those in these queues.
    pub queues: Vec<String>,
    /// Only those with these names.
    pub names: Vec<String>,
    /// Only rows in these states.
    pub states: Vec<JobState>,
    /// Also the rows that ended at this time or later. `None` leaves out all that have ended.
    pub ended_since: Option<Timestamp>,
    /// How arrays are shown.
    pub arrays: ArrayRows,
    /// Fill in [`JobView::private`], which costs a read of the store for each job.
    pub private: bool,
    /// Give the planner a moment to bring the estimates up to date. They are a second or so old
    /// otherwise.
    pub fresh_estimates: bool,
}

/// How a listing shows an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArrayRows {
    /// As one row.
    #[default]
    Whole,
    /// A row for each task that has started, and one for all the others that stand alike.
    Grouped,
    /// A row for each task.
    Each,
}

/// A job that is accepted, or would be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    /// The job, with its id, its queue and the defaults that it got.
    pub job: Arc<Job>,
    /// What admission rules had to say.
    pub messages: Vec<String>,
    /// When it should start. Only a trial has this.
    pub estimate: Option<Estimate>,
}

/// Whose behaviour `qsub` and `qstat` follow where the two differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PbsFlavour {
    /// Torque's.
    #[default]
    Torque,
    /// PBS Pro's and OpenPBS's.
    Pro,
}

/// What commands need to know of the site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SiteView {
    /// The cluster's name.
    pub name: String,
    /// The name of the host that users submit from.
    pub front_end: String,
    /// Its nodes are virtual.
    pub is_virtual: bool,
    /// Whose behaviour `qsub` and `qstat` follow.
    pub pbs: PbsFlavour,
    /// How long `squeue` and `qstat` still know a job that has ended.
    pub keep_ended: Duration,
    /// A command is configured that sends mail.
    pub sends_mail: bool,
    /// The caller is an administrator.
    pub is_administrator: bool,
    /// The caller's name, as jobs record it.
    pub user: String,
    /// Queues, priorities, quotas and reservations.
    pub policy: Arc<Policy>,
}

/// How a queue stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueStatus {
    /// Its name.
    pub name: String,
    /// Its jobs that have not ended.
    pub jobs: QueueCounts,
    /// The caller may submit to it.
    pub is_open: bool,
}

/// One of a task's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Its stdout.
    Output,
    /// Its stderr, which may be in the same file.
    Errors,
}

/// A piece of a task's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogChunk {
    /// The bytes at the offset that was asked for. None means that there are no more yet.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The task had ended before the file was read. With no bytes, the log is complete.
    pub ended: bool,
}

/// The end of a task's output so far.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogTail {
    /// How many bytes come before these.
    pub offset: u64,
    /// The last bytes.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The task had ended before the file was read.
    pub ended: bool,
}

/// The controller and its nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    /// The controller's process id.
    pub controller_pid: u32,
    /// Whom it serves.
    pub mode: Mode,
    /// Its version of wasq.
    pub version: String,
    /// The site file that it runs with.
    pub site_file: Option<OsText>,
    /// The practice site that it runs, by name or as a path.
    pub practice: Option<OsText>,
    /// Pretend users keep that site busy.
    pub load: bool,
    /// Where it listens for nodes.
    pub listen: Option<SocketAddr>,
    /// Where it serves the dashboard.
    #[serde(default)]
    pub web: Option<crate::web::WebAddress>,
    /// Its nodes.
    pub nodes: Vec<NodeStatus>,
    /// The jobs that have not ended.
    pub jobs: QueueCounts,
}
