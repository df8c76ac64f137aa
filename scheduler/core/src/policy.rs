//! A site's scheduling policy, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Dialect, Limits, Profile};

use crate::{Filter, Timestamp};

/// The one queue of a site that names none.
pub const DEFAULT_QUEUE: &str = "default";

/// Everything in a site file that decides which job runs where and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The queues, in the order that listings show.
    pub queues: Vec<Queue>,
    /// The queue of a job that names none.
    pub default_queue: String,
    /// Applied to each submission, in order, before it enters a queue.
    pub rules: Vec<Rule>,
    /// What orders the waiting jobs.
    pub priority: PriorityWeights,
    /// What users and projects may hold at once.
    pub quotas: Vec<Quota>,
    /// Which jobs may start out of turn.
    pub backfill: Backfill,
    /// Nodes that are set aside for some users at some times.
    pub reservations: Vec<Reservation>,
    /// How long a node may stay away before its jobs count as lost.
    pub lost_after: Duration,
}

/// Where jobs wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// Its name.
    pub name: String,
    /// If any, it runs nothing, and hands each job to the first of these queues that takes it.
    pub routes: Vec<String>,
    /// Where its jobs may run.
    pub nodes: NodeSet,
    /// Who may submit to it.
    pub access: Access,
    /// Counts towards its jobs' priority, and decides who may pre-empt them.
    pub priority: i32,
    /// What its running jobs give way to.
    pub preemption: Preemption,
    /// What its jobs get unless they ask.
    pub defaults: Defaults,
    /// What its jobs may have.
    pub limits: QueueLimits,
    /// The sandbox that its jobs get, whatever they ask.
    pub sandbox: Option<Profile>,
}

/// The nodes that have one of these names and satisfy this filter. `None` lets all pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSet {
    /// Their names.
    pub names: Option<BTreeSet<String>>,
    /// Their properties.
    pub filter: Option<Filter>,
}

/// These users and the members of these groups; everyone, if both are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// Names of accounts.
    pub users: Vec<String>,
    /// Names of groups.
    pub groups: Vec<String>,
}

/// What happens to a running job when one from a queue of higher priority needs its cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preemption {
    /// Nothing.
    #[default]
    Never,
    /// It is killed. Such a job reserves nothing while it waits.
    Kill,
    /// It is suspended, and keeps its memory and devices.
    Suspend,
}

/// What a job gets unless it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defaults {
    /// Its walltime.
    pub walltime: Duration,
    /// Its memory for each core, where the node has that much for each of its own.
    pub memory_per_core: u64,
    /// One whole node, instead of one core.
    pub whole_node: bool,
}

/// A job that asks for more than one of these is refused. Jobs that pass a sum wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueLimits {
    /// The longest walltime.
    pub walltime: Option<Duration>,
    /// The cores of all its running jobs.
    pub cores: Option<u32>,
    /// The cores of one user's running jobs.
    pub cores_per_user: Option<u32>,
    /// The cores of one job.
    pub cores_per_job: Option<u32>,
    /// The nodes of one job.
    pub nodes_per_job: Option<u32>,
}

/// An admission rule: if a submission matches, it is changed, told something or refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// A filter over facts of the submission, such as `user`, `queue`, `cores` or `walltime`.
    pub when: Option<Filter>,
    /// The job must have this type.
    pub job_type: Option<String>,
    /// The job must have been submitted in this dialect.
    pub dialect: Option<Dialect>,
    /// Sends it to this queue.
    pub set_queue: Option<String>,
    /// Gives it this walltime.
    pub set_walltime: Option<Duration>,
    /// Gives it this project.
    pub set_project: Option<String>,
    /// Adds this to what its nodes must satisfy.
    pub add_filter: Option<Filter>,
    /// Shown to the submitter.
    pub message: Option<String>,
    /// Refuses it, with the message.
    pub refuse: bool,
}

/// A job's priority is the sum of these weights, each times a factor from 0 to 1, less its niceness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriorityWeights {
    /// For its queue's priority, from the lowest queue's to the highest's.
    pub queue: f64,
    /// For the time that it has been free to start, up to `max_age`.
    pub age: f64,
    /// For its share of all cores. Less than zero favours small jobs.
    pub size: f64,
    /// For how little its owner has used of late, against the owner's share.
    pub fair_share: f64,
    /// The wait at which the age factor is 1.
    pub max_age: Duration,
    /// The time in which past use comes to count half.
    pub half_life: Duration,
    /// The shares of named users. Everyone else has 1.
    pub shares: BTreeMap<String, f64>,
}

/// What each user, or each project, may hold at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    /// Whose jobs are summed.
    pub per: Holder,
    /// It holds only for these users or projects; for each one, if this is empty.
    pub names: Vec<String>,
    /// It counts only the jobs of these queues; of all, if this is empty.
    pub queues: Vec<String>,
    /// Running tasks.
    pub jobs: Option<u32>,
    /// Their cores.
    pub cores: Option<u32>,
    /// Their cores times their walltimes.
    pub core_hours: Option<u64>,
}

/// Who use is charged to.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// An account.
    #[default]
    User,
    /// A project.
    Project,
}

/// Which jobs may start out of turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backfill {
    /// How many waiting jobs have cores promised to them: 1 is EASY, and `u32::MAX` conservative. With
    /// 0 no job passes one that waits for the same nodes.
    pub depth: u32,
    /// The jobs behind those are tried in order of walltime, not of priority.
    pub shortest_first: bool,
    /// How far ahead starts are estimated.
    pub horizon: Duration,
}

/// Whole nodes that, for a time, run only jobs that name this reservation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    /// What jobs call it.
    pub name: String,
    /// Its nodes.
    pub nodes: NodeSet,
    /// Who may use it.
    pub access: Access,
    /// When it begins.
    pub start: Timestamp,
    /// When it is over.
    pub end: Timestamp,
}

impl Policy {
    /// The queue of this name.
    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name == name)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            queues: vec![Queue { name: DEFAULT_QUEUE.into(), ..Queue::default() }],
            default_queue: DEFAULT_QUEUE.into(),
            rules: Vec::new(),
            priority: PriorityWeights::default(),
            quotas: Vec::new(),
            backfill: Backfill::default(),
            reservations: Vec::new(),
            lost_after: Duration::from_secs(2 * 60),
        }
    }
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            walltime: Limits::DEFAULT_WALLTIME,
            memory_per_core: Limits::DEFAULT_MEMORY_PER_CORE,
            whole_node: false,
        }
    }
}

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

impl Default for PriorityWeights {
    fn default() -> Self {
        Self {
            queue: 10_000.0,
            age: 1000.0,
            size: 0.0,
            fair_share: 0.0,
            max_age: WEEK,
            half_life: WEEK,
            shares: BTreeMap::new(),
        }
    }
}

impl Default for Backfill {
    fn default() -> Self {
        Self { depth: 1, shortest_first: false, horizon: 4 * WEEK }
    }
}
