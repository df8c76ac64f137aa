//! A lease: one numbered attempt at a run of tasks, one after another on the same cores.
//!
//! One commit and one round trip then serve hundreds of short tasks. The agent may hand back the
//! tasks that it has not started, and a lease closes when it holds none.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Limits, Outcome, Verdict};

use crate::{AgentId, CoreSet, Job, JobId, LeaseId, NodeId, Timestamp};

/// Cores, and the tasks that are to run on them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The attempt's number.
    pub id: LeaseId,
    /// Whose tasks these are.
    pub job: JobId,
    /// Who runs them: the agent of the first node.
    pub agent: AgentId,
    /// Which alternative of the job's request this is, from 0.
    pub alternative: u32,
    /// The walltime of each task.
    pub walltime: Duration,
    /// What the tasks have, group by group.
    pub shares: Arc<[Share]>,
    /// The tasks that are neither reported nor handed back. The first counts as running.
    pub tasks: Range<u32>,
    /// When the first of them was free to start.
    pub since: Timestamp,
    /// How long its earlier suspensions lasted.
    pub paused: Duration,
    /// Set while it is suspended.
    pub suspension: Option<Suspension>,
    /// Its walltime has been changed.
    pub retimed: bool,
    /// How many attempts came before. They may have written output.
    pub restarts: u32,
    /// The job had no other task ready when this lease was made.
    pub last: bool,
}

/// What a lease has on one node for one group of its request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Which node.
    pub node: NodeId,
    /// Which group, from 0.
    pub group: u32,
    /// How many of the group's chunks this is. A whole node is one.
    pub pieces: u32,
    /// The cores.
    pub cores: CoreSet,
    /// The memory.
    pub memory_bytes: u64,
    /// The devices, by kind.
    pub devices: BTreeMap<String, Vec<u32>>,
}

/// A lease's standstill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    /// When it began.
    pub since: Timestamp,
    /// It lasts until an administrator ends it. Any other ends as soon as the cores are free.
    pub by_administrator: bool,
}

impl Lease {
    /// How long a lease is sized to take.
    const AIM: Duration = Duration::from_millis(50);
    /// How long a lease may take before its agent hands back the tasks that have not started.
    pub const BUDGET: Duration = Duration::from_millis(100);
    /// The most tasks in one lease.
    pub const MAX_TASKS: u32 = 1000;

    /// The cores on all its nodes.
    pub fn cores(&self) -> u32 {
        self.shares.iter().map(|share| share.cores.count()).sum()
    }

    /// What each of its tasks may use.
    pub fn limits(&self, job: &Job) -> Limits {
        if self.is_lookup() {
            return job.limits;
        }
        let by_cores = self.cores().saturating_mul(Limits::DEFAULT_PROCESSES_PER_CORE);
        Limits {
            walltime: self.walltime,
            memory_bytes: self.shares.iter().map(|share| share.memory_bytes).sum(),
            processes: job.asked_processes().unwrap_or(by_cores),
            ..job.limits
        }
    }

    /// How long its first task has been suspended, in all.
    pub(crate) fn standstill(&self, now: Timestamp) -> Duration {
        self.paused + self.suspension.map_or(Duration::ZERO, |present| now.since(present.since))
    }

    /// How long its first task has run.
    pub(crate) fn elapsed(&self, now: Timestamp) -> Duration {
        now.since(self.since).saturating_sub(self.standstill(now))
    }

    /// How many of `ready` tasks to lease, when `lanes` leases of the job can run side by side.
    pub(crate) fn size(pace: Option<Duration>, ready: u32, lanes: u32) -> u32 {
        let Some(pace) = pace else { return 1 };
        let in_time = Self::AIM.as_micros() / pace.as_micros().max(1);
        // Near the end each takes only its share, so that all lanes finish together.
        let share = ready.div_ceil(lanes.max(1));
        u32::try_from(in_time).unwrap_or(u32::MAX).min(share).clamp(1, Self::MAX_TASKS)
    }
}

/// How a task that was started ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskEnd {
    /// Its number.
    pub task: u32,
    /// When the agent started it.
    pub started_at: Timestamp,
    /// When the agent saw it end.
    pub ended_at: Timestamp,
    /// How.
    pub outcome: Outcome,
}

/// All that an agent has done with a lease so far. Applying one twice, or after a later one, changes
/// nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaseReport {
    /// Which lease.
    pub lease: LeaseId,
    /// The tasks that have ended, in order, from the lease's first.
    pub ended: Vec<TaskEnd>,
    /// The agent has not started this task or a later one under this lease, and never will.
    pub returned_from: u32,
}

/// Tasks to stop if one of them is running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cancellation {
    /// Their numbers.
    pub tasks: Range<u32>,
    /// The verdict for the outcome. The core decides what is then queued again.
    pub verdict: Verdict,
    /// The message for the outcome.
    pub message: String,
}
