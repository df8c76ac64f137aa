//! A lease: one numbered attempt at a run of tasks, one after another on the same cores.
//!
//! One commit and one round trip then serve hundreds of short tasks. The node may hand back the
//! tasks that it has not started, and a lease closes when it holds none.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::Outcome;

use crate::{CoreSet, JobId, LeaseId, NodeId, Timestamp};

/// Cores, and the tasks that are to run on them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The attempt's number.
    pub id: LeaseId,
    /// Whose tasks these are.
    pub job: JobId,
    /// Where they run.
    pub node: NodeId,
    /// On which of its cores.
    pub cores: CoreSet,
    /// The tasks that are neither reported nor handed back. The first counts as running.
    pub tasks: Range<u32>,
    /// When the first of them was free to start.
    pub since: Timestamp,
    /// An earlier attempt may have written output.
    pub rerun: bool,
    /// The job had no other task ready when this lease was made.
    pub last: bool,
}

impl Lease {
    /// How long a lease is sized to take.
    const AIM: Duration = Duration::from_millis(50);
    /// How long a lease may take before its node hands back the tasks that have not started.
    pub const BUDGET: Duration = Duration::from_millis(100);
    /// The most tasks in one lease.
    pub const MAX_TASKS: u32 = 1000;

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
    /// When the node started it.
    pub started_at: Timestamp,
    /// When the node saw it end.
    pub ended_at: Timestamp,
    /// How.
    pub outcome: Outcome,
}

/// All that a node has done with a lease so far. Applying one twice, or after a later one, changes
/// nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaseReport {
    /// Which lease.
    pub lease: LeaseId,
    /// The tasks that have ended, in order, from the lease's first.
    pub ended: Vec<TaskEnd>,
    /// The node has not started this task or a later one under this lease, and never will.
    pub returned_from: u32,
}

/// Tasks to stop if one of them is running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cancellation {
    /// Their numbers.
    pub tasks: Range<u32>,
    /// The message for the outcome.
    pub message: String,
}
