//! How jobs, tasks and nodes stand, for showing to users.
//!
//! Of each lease only the first task counts as running, so no more tasks run than there are cores.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict};

use crate::job::LiveJob;
use crate::{Job, JobId, Lease, Progress, Scheduler, TaskResult, Timestamp, placement};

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

/// Why a job or task has not started, or is suspended. It is shown as a few words for a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// It must be released first.
    Held,
    /// An administrator must release it first.
    HeldByAdministrator,
    /// It is next, and too few cores are free.
    Cores,
    /// It is next, and too little memory is free.
    Memory,
    /// It is next, and too few devices of this kind are free.
    Devices {
        /// Such as `gpu`.
        kind: String,
    },
    /// Another job goes first, and this one would delay it or does not fit either.
    Behind {
        /// That job.
        job: JobId,
    },
    /// Its array runs as many tasks as it may.
    Throttle {
        /// How many that is.
        most: u32,
    },
    /// Too many of the nodes that could run it are down.
    NodeDown,
    /// Too many of them are drained.
    NodeDrained,
    /// The nodes or the policy have changed since it was accepted, and it cannot run now.
    Impossible {
        /// What a submission would be told today.
        explanation: String,
    },
    /// A dependency is not met yet.
    Dependency {
        /// The first such one.
        condition: Condition,
    },
    /// A dependency can no longer be met.
    DependencyFailed {
        /// Which.
        condition: Condition,
    },
    /// Its start time has not come.
    StartTime,
    /// The reservation that it runs in has not begun, or another reservation is in its way.
    Reservation {
        /// The name of the site's reservation, or `job 12` for an advance reservation.
        name: String,
    },
    /// With it, a queue's limit or a quota would be passed.
    Limit {
        /// Which kind of limit.
        kind: LimitKind,
        /// Whose: the queue's, user's or project's name.
        holder: String,
        /// What is held now.
        held: u64,
        /// The limit.
        most: u64,
    },
    /// It starts as soon as the jobs that give way to it have gone.
    Preempting,
    /// It is suspended, and another job has its cores.
    GaveWay {
        /// That job.
        job: JobId,
    },
    /// An administrator has suspended it.
    SuspendedByAdministrator,
}

/// A sum that running jobs may not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// The cores of a queue.
    QueueCores,
    /// One user's cores in a queue.
    QueueCoresPerUser,
    /// A quota on running jobs.
    Jobs(Holder),
    /// A quota on cores.
    Cores(Holder),
    /// A quota on core-hours.
    CoreHours(Holder),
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

/// What a user or a project has used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Whether it is a user or a project.
    pub holder: Holder,
    /// Its name.
    pub name: String,
    /// The tasks that it has run to an end.
    pub ended_tasks: u64,
    /// The cores that it was given times how long, ever.
    pub core_seconds: f64,
    /// The processor time that it took of that.
    pub cpu_seconds: f64,
    /// `core_seconds`, with old use counting less.
    pub recent_core_seconds: f64,
    /// Its running tasks.
    pub running_tasks: u32,
    /// Their cores.
    pub running_cores: u32,
    /// Its share, as the site gives it.
    pub shares: f64,
    /// From 1, for no recent use, towards 0. It is 0.5 for use that matches its share.
    pub fair_share: f64,
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held => f.write_str("held until it is released"),
            Self::Cores => f.write_str("waiting for cores"),
            Self::Memory => f.write_str("waiting for memory"),
            Self::Behind { job } => write!(f, "behind job {job}"),
            Self::Throttle { most } => write!(f, "at the array's limit of {most} at once"),
            Self::NodeDown => f.write_str("waiting for a node to come up"),
            Self::TooLarge => f.write_str("no node is large enough any more"),
        }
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
        let tasks = job.array.as_ref().map(|array| TaskCounts {
            total: array.tasks(),
            ended: progress.ended_tasks(),
            verdicts: progress.verdicts.clone(),
            ..TaskCounts::default()
        });
        Self {
            nodes: progress.nodes.clone(),
            started_at: progress.started_at,
            ended_at: progress.last_ended_at,
            outcome: progress.outcome(job),
            tasks,
            ..Self::bare(JobState::Ended)
        }
    }

    /// The status of each task that `result` covers.
    pub fn of_ended_task(result: &TaskResult) -> Self {
        Self {
            nodes: result.node.iter().cloned().collect(),
            started_at: result.started_at,
            ended_at: Some(result.ended_at),
            outcome: Some(result.outcome.clone()),
            ..Self::bare(JobState::Ended)
        }
    }

    fn bare(state: JobState) -> Self {
        let (waiting, nodes, started_at, ended_at, outcome, tasks) = Default::default();
        Self { state, waiting, nodes, started_at, ended_at, outcome, tasks }
    }
}

/// Whether a node takes jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// Its agent is connected.
    Up,
    /// It is not.
    Down,
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a node stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Whether its agent is connected.
    pub state: NodeState,
    /// Why it takes no new jobs, if an administrator has drained it.
    pub drained: Option<Drain>,
    /// Its layout.
    pub topology: Topology,
    /// The cores that it offers.
    pub cores: u32,
    /// Those allotted to jobs.
    pub used_cores: u32,
    /// The memory that it offers.
    pub memory_bytes: u64,
    /// That allotted to jobs.
    pub used_memory_bytes: u64,
    /// Its properties, the built-in ones included.
    pub properties: Arc<Properties>,
    /// Its devices, by kind.
    pub devices: BTreeMap<String, DeviceStatus>,
    /// The queues whose jobs may run on it.
    pub queues: Vec<String>,
    /// The tasks that run on it.
    pub tasks: Vec<NodeTask>,
}

/// An administrator's order that a node take no new jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    /// Why.
    pub reason: String,
    /// Who gave it.
    pub by: String,
    /// When.
    pub since: Timestamp,
}

/// A node's devices of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceStatus {
    /// Their model.
    pub model: Option<String>,
    /// How many there are.
    pub count: u32,
    /// How many are allotted.
    pub used: u32,
}

/// A task that runs on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeTask {
    /// Its own id.
    pub id: JobId,
    /// What names it: its job, and its index if that is an array.
    pub selector: Selector,
    /// Its cores there.
    pub cores: CoreSet,
}

/// How many jobs are in each state. An array counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueCounts {
    /// Waiting for their turn.
    pub pending: u64,
    /// Waiting to be released.
    pub held: u64,
    /// Running.
    pub running: u64,
    /// Suspended.
    pub suspended: u64,
    /// The cores of those that run.
    pub cores: u64,
}

fn state_of(live: &LiveJob) -> JobState {
    match (live.leases.len(), live.marks.ready_tasks()) {
        (0, 0) => JobState::Held,
        (0, _) => JobState::Pending,
        _ => JobState::Running,
    }
}

impl Scheduler {
    /// The job whose run of ids holds `id`, unless it has ended.
    pub fn job(&self, id: JobId) -> Option<&Arc<Job>> {
        self.covering(id).map(|live| &live.job)
    }

    /// The jobs that have not ended, in order of id, starting at `first`.
    pub fn jobs_from(&self, first: JobId) -> impl Iterator<Item = (&Job, Status)> {
        self.jobs.range(first..).map(|(_, live)| (&*live.job, self.status_of(live)))
    }

    /// How the whole of job `id` stands, unless it has ended.
    pub fn job_status(&self, id: JobId) -> Option<Status> {
        self.jobs.get(&id).map(|live| self.status_of(live))
    }

    /// How task number `task` of job `id` stands, unless it has ended.
    pub fn task_status(&self, id: JobId, task: u32) -> Option<Status> {
        let live = self.jobs.get(&id)?;
        let mark = live.marks.get(task)?;
        if let Some(lease) = self.leases_of(live).find(|lease| lease.tasks.start == task) {
            let nodes = vec![self.nodes[&lease.node].offer.name.clone()];
            let started_at = Some(lease.since);
            return Some(Status { nodes, started_at, ..Status::bare(JobState::Running) });
        }
        let (state, reason) = match (mark.held, mark.leased) {
            (true, _) => (JobState::Held, WaitReason::Held),
            (false, true) => (JobState::Pending, WaitReason::Cores),
            (false, false) => (JobState::Pending, placement::why_waiting(self, live)),
        };
        Some(Status { waiting: Some(reason), ..Status::bare(state) })
    }

    /// Every node that has ever joined.
    pub fn nodes(&self) -> impl Iterator<Item = NodeStatus> {
        self.nodes.values().map(|node| NodeStatus {
            name: node.offer.name.clone(),
            state: if node.up { NodeState::Up } else { NodeState::Down },
            cores: node.offer.cores,
            used_cores: node.used_cores.count(),
            memory_bytes: node.offer.memory_bytes,
            used_memory_bytes: node.used_memory_bytes,
        })
    }

    /// Counts the jobs that have not ended, by walking over them.
    pub fn queue_counts(&self) -> QueueCounts {
        let mut counts = QueueCounts::default();
        for live in self.jobs.values() {
            match state_of(live) {
                JobState::Held => counts.held += 1,
                JobState::Running => counts.running += 1,
                _ => counts.pending += 1,
            }
        }
        counts
    }

    fn leases_of<'a>(&'a self, live: &'a LiveJob) -> impl Iterator<Item = &'a Lease> {
        live.leases.iter().map(|id| &self.leases[id])
    }

    fn status_of(&self, live: &LiveJob) -> Status {
        let (total, ended) = (live.job.tasks(), live.progress.ended_tasks());
        let (mut running, mut held, mut nodes) = (0, live.marks.held_tasks(), Vec::new());
        for lease in self.leases_of(live) {
            running += 1;
            held -= u32::from(live.marks.get(lease.tasks.start).is_some_and(|mark| mark.held));
            nodes.push(&self.nodes[&lease.node].offer.name);
        }
        nodes.sort();
        nodes.dedup();
        let waiting = match live.marks.ready_tasks() {
            0 => (held > 0).then_some(WaitReason::Held),
            _ => Some(placement::why_waiting(self, live)),
        };
        let tasks = live.job.array.is_some().then(|| {
            let (pending, verdicts) = (total - ended - running - held, &live.progress.verdicts);
            TaskCounts { total, pending, held, running, ended, verdicts: verdicts.clone() }
        });
        Status {
            waiting,
            nodes: nodes.into_iter().cloned().collect(),
            started_at: live.progress.started_at,
            tasks,
            ..Status::bare(state_of(live))
        }
    }
}
