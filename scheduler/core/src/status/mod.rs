//! How jobs, tasks and nodes stand, for showing to users.
//!
//! Of each lease only the first task counts as running, so no more tasks run than there are cores.

mod jobs;
mod reason;
mod site;
mod why;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict};

pub use self::reason::{LimitKind, WaitReason};
pub use self::site::{DeviceStatus, Drain, NodeState, NodeStatus, NodeTask, QueueCounts, Usage};
use crate::{CoreSet, Job, JobId, Progress, TaskResult, Timestamp};

/// Where a job or task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    /// It waits for its turn.
    Pending,
    /// It waits to be released.
    Held,
    /// It has cores. An array runs while any of its tasks does.
    Running,
    /// It has started and is stopped, with its memory but no cores.
    Suspended,
    /// It has an outcome.
    Ended,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a waiting job's priority is made of. Each part is a weight times a factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Priority {
    /// The sum of the parts, less the job's niceness. The highest goes first.
    pub total: f64,
    /// For its queue.
    pub queue: f64,
    /// For its wait.
    pub age: f64,
    /// For its size.
    pub size: f64,
    /// For its owner's past use.
    pub fair_share: f64,
}

/// When a waiting job should start, if every job runs to its walltime and none of higher priority comes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Estimate {
    /// When.
    pub start: Timestamp,
    /// Where.
    pub nodes: Vec<String>,
    /// The job whose end makes room for it.
    pub after: Option<JobId>,
    /// The cores are promised to it, so backfill cannot delay it.
    pub reserved: bool,
}

/// What a task has or had on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeUse {
    /// The node's name.
    pub node: String,
    /// Its cores.
    pub cores: CoreSet,
    /// Its memory.
    pub memory_bytes: u64,
    /// Its devices, by kind.
    pub devices: BTreeMap<String, Vec<u32>>,
}

/// What one task was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Granted {
    /// Which alternative of its request, from 0.
    pub alternative: u32,
    /// Its walltime.
    pub walltime: Duration,
    /// Its nodes, each once. The script runs on the first.
    pub nodes: Vec<NodeUse>,
}

impl Granted {
    /// The cores on all its nodes.
    pub fn cores(&self) -> u32 {
        self.nodes.iter().map(|node| node.cores.count()).sum()
    }

    /// The memory on all its nodes.
    pub fn memory_bytes(&self) -> u64 {
        self.nodes.iter().map(|node| node.memory_bytes).sum()
    }

    fn node_names(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.node.clone()).collect()
    }
}

/// How many of an array's tasks are in each state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskCounts {
    /// All of them.
    pub total: u32,
    /// Waiting for their turn.
    pub pending: u32,
    /// Waiting to be released.
    pub held: u32,
    /// Running.
    pub running: u32,
    /// Suspended.
    pub suspended: u32,
    /// Ended.
    pub ended: u32,
    /// The ended ones by verdict.
    pub verdicts: BTreeMap<Verdict, u32>,
}

/// How a job, an array or one task stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Where it is in its life.
    pub state: JobState,
    /// Why it waits. A running array has this too, if some of its tasks wait.
    pub waiting: Option<WaitReason>,
    /// Where it runs or ran.
    pub nodes: Vec<String>,
    /// What it has or had there. A whole array has none.
    pub granted: Option<Box<Granted>>,
    /// Its priority, while it waits.
    pub priority: Option<Priority>,
    /// When it should start. `None` if that is unknown, or beyond the horizon.
    pub estimate: Option<Box<Estimate>>,
    /// How long it has run, not counting suspensions.
    pub elapsed: Duration,
    /// How many attempts came before the present one.
    pub restarts: u32,
    /// It has been told to stop, and has not ended yet.
    pub stopping: bool,
    /// When it started.
    pub started_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// Its tasks, if it is a whole array.
    pub tasks: Option<TaskCounts>,
}

impl Status {
    /// The status of a job that the scheduler no longer holds.
    pub fn of_ended_job(job: &Job, progress: &Progress) -> Self {
        let Some(totals) = &progress.array else {
            let only = progress.decisive.as_deref();
            return only.map_or_else(|| Self::bare(JobState::Ended), Self::of_ended_task);
        };
        let tasks = TaskCounts {
            total: job.tasks(),
            ended: progress.ended_tasks(),
            verdicts: totals.verdicts.iter().copied().collect(),
            ..TaskCounts::default()
        };
        Self {
            nodes: totals.nodes.clone(),
            elapsed: progress.span(),
            started_at: progress.started_at,
            ended_at: progress.last_ended_at(),
            outcome: progress.outcome(job),
            tasks: Some(tasks),
            ..Self::bare(JobState::Ended)
        }
    }

    /// The status of each task that `result` covers.
    pub fn of_ended_task(result: &TaskResult) -> Self {
        let granted = result.granted.as_deref();
        Self {
            nodes: granted.map(Granted::node_names).unwrap_or_default(),
            granted: granted.cloned().map(Box::new),
            elapsed: result.elapsed,
            restarts: result.restarts,
            started_at: result.started_at,
            ended_at: Some(result.ended_at),
            outcome: Some(result.outcome.clone()),
            ..Self::bare(JobState::Ended)
        }
    }

    /// The status that says nothing but `state`.
    pub fn bare(state: JobState) -> Self {
        Self {
            state,
            waiting: None,
            nodes: Vec::new(),
            granted: None,
            priority: None,
            estimate: None,
            elapsed: Duration::ZERO,
            restarts: 0,
            stopping: false,
            started_at: None,
            ended_at: None,
            outcome: None,
            tasks: None,
        }
    }
}
