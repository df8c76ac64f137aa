//! What clients are shown.

use std::fmt;

use serde::{Deserialize, Serialize};
use wasq_core::{ArraySpec, JobId, NodeStatus, Payload, QueueCounts, Selector, Status, Timestamp};
use wasq_task::{Limits, OsText};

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

/// A task's place in its array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskOf {
    /// The array's id.
    pub array: JobId,
    /// The task's index.
    pub index: u32,
}

/// A job, a whole array or one task, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobView {
    /// Its id.
    pub id: JobId,
    /// Set if this is one task of an array.
    pub task_of: Option<TaskOf>,
    /// Its name, with control characters spelled out.
    pub name: String,
    /// Its owner's user id.
    pub owner: u32,
    /// Its queue.
    pub queue: String,
    /// The cores of each task.
    pub cores: u32,
    /// The limits of each task.
    pub limits: Limits,
    /// When it was accepted.
    pub submitted_at: Timestamp,
    /// How it stands. Of another account's outcome, only the verdict is given.
    pub status: Status,
}

impl JobView {
    /// What names exactly this job or task.
    pub fn selector(&self) -> Selector {
        match self.task_of {
            Some(TaskOf { array, index }) => Selector { id: array, index: Some(index) },
            None => self.id.into(),
        }
    }
}

/// All about a job, a whole array or one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobDetail {
    /// What a listing shows.
    pub view: JobView,
    /// The indices of the array that this is, or is part of.
    pub array: Option<ArraySpec>,
    /// A task is queued again if its node is lost.
    pub requeue: bool,
    /// The launch and the output pattern, for the owner and administrators only.
    pub payload: Option<Payload>,
    /// The output file, if the caller may know it and there is exactly one.
    pub output_file: Option<OsText>,
}

/// Part of a listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page<Position> {
    /// The jobs or tasks.
    pub rows: Vec<JobView>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<Position>,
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
    /// Its nodes.
    pub nodes: Vec<NodeStatus>,
    /// The jobs that have not ended.
    pub jobs: QueueCounts,
}
