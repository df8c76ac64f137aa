//! What must be kept for a scheduler to be restored.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, Job, JobId, JournalId, Lease, LeaseId, Mark, NodeId, NodeRecord, Progress, TaskResult,
    Timestamp, UsageRecord,
};

/// The highest ids given out so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub(crate) last_job: u64,
    pub(crate) last_lease: u64,
}

/// One record to write or delete. A record replaces the earlier one of the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Ids were given out.
    Counters(Counters),
    /// An agent is new, or keeps another journal.
    Agent {
        /// Which agent.
        agent: AgentId,
        /// Its journal.
        journal: JournalId,
    },
    /// An agent has gone for good.
    AgentGone(AgentId),
    /// A node is new, or something about it has changed.
    Node {
        /// Which node.
        node: NodeId,
        /// What is known of it.
        record: Arc<NodeRecord>,
    },
    /// A user or project has used more.
    Usage(UsageRecord),
    /// A job was accepted or amended.
    Job(Arc<Job>),
    /// A job's summary changed.
    Progress {
        /// Which job.
        job: JobId,
        /// Its summary.
        progress: Progress,
    },
    /// A range of tasks has a mark. The job and the range's end name the record, since tasks are
    /// mostly taken from the front.
    Marked {
        /// Whose tasks.
        job: JobId,
        /// Their numbers.
        tasks: Range<u32>,
        /// Their state.
        mark: Mark,
    },
    /// No marked range ends here any more.
    Unmarked {
        /// Whose tasks.
        job: JobId,
        /// The end of the range.
        end: u32,
    },
    /// A lease was made or changed.
    Lease(Lease),
    /// A lease holds no more tasks.
    LeaseClosed(LeaseId),
    /// Tasks have ended. This is history only, and is not needed for restoring.
    Result {
        /// Whose tasks.
        job: JobId,
        /// How they ended.
        result: Arc<TaskResult>,
    },
    /// The last task of a job has ended. This too is history only.
    Ended {
        /// Which job.
        job: JobId,
        /// When.
        at: Timestamp,
    },
}

/// The records that are in force after a series of [`Change`]s.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    /// The highest ids given out.
    pub counters: Counters,
    /// Every agent that has joined and has not gone for good.
    pub agents: Vec<(AgentId, JournalId)>,
    /// The nodes, retired ones included, in order of id.
    pub nodes: Vec<NodeRecord>,
    /// What users and projects have used.
    pub usage: Vec<UsageRecord>,
    /// The jobs that have marks.
    pub jobs: Vec<JobRecords>,
    /// The open leases.
    pub leases: Vec<Lease>,
}

/// The records of a job that has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct JobRecords {
    /// What it is.
    pub job: Arc<Job>,
    /// Its summary.
    pub progress: Progress,
    /// Its tasks that have not ended.
    pub marks: Vec<(Range<u32>, Mark)>,
}
