//! The part of a submission that scheduling needs, and that every account may see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Account, Dialect, Profile};

use crate::{ArraySpec, Resources, Selector, Timestamp};

/// Text that a dialect keeps with a job for its listings, such as a comment or OAR's types.
pub type Labels = BTreeMap<String, String>;

/// What a job asks for. For an array, the resources and limits are those of each task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRequest {
    /// What listings call it.
    pub name: String,
    /// What it was submitted with.
    pub dialect: Dialect,
    /// The first of these queues that takes it is used. With none, the site's default.
    pub queues: Vec<String>,
    /// What its use is charged to.
    pub project: Option<String>,
    /// Words that admission rules can match, such as `besteffort`.
    pub types: Vec<String>,
    /// For listings.
    pub labels: Labels,
    /// Its nodes, cores, memory and devices.
    pub resources: Resources,
    /// What else it may use.
    pub limits: RequestedLimits,
    /// Its indices, if it is an array.
    pub array: Option<ArraySpec>,
    /// What becomes of a task that is pre-empted or whose node is lost.
    pub requeue: Requeue,
    /// Do not start until released.
    pub held: bool,
    /// When it may start.
    pub start: Start,
    /// The site's reservation that it runs in.
    pub reservation: Option<String>,
    /// The jobs that it waits for.
    pub dependencies: Dependencies,
    /// Lowers its priority by this much. Only an administrator may give less than zero.
    pub nice: i32,
    /// When its owner wants mail.
    pub mail_on: MailEvents,
}

/// Limits as they are asked for. `None` is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestedLimits {
    /// Time from start to end.
    pub walltime: Option<Duration>,
    /// Wasm instructions.
    pub fuel: Option<u64>,
    /// Bytes written.
    pub disk_bytes: Option<u64>,
    /// Native processes and threads.
    pub processes: Option<u32>,
}

/// What becomes of a task that is pre-empted or whose node is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requeue {
    /// It ends.
    #[default]
    Never,
    /// It waits again, under its id.
    SameId,
    /// It ends, and a copy is queued under a new id.
    NewId {
        /// A copy is also queued if it exits with this code after running for more than this long.
        on_exit: Option<(i32, Duration)>,
    },
}

/// When a job may start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// As soon as it can.
    #[default]
    Soon,
    /// No earlier than this.
    NotBefore(Timestamp),
    /// Exactly then: an advance reservation. It is refused unless its cores can be promised.
    At(Timestamp),
}

/// The jobs that a job waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies {
    /// What must come true.
    pub conditions: Vec<Condition>,
    /// One of them is enough.
    pub any: bool,
    /// If they can no longer be met the job is cancelled, instead of waiting with that reason.
    pub cancel_if_unmet: bool,
}

/// One thing that a job waits for. An array's own id means all its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// It has started or was cancelled, at least this long ago.
    Started(Selector, Duration),
    /// It has completed.
    Ok(Selector),
    /// It has ended, and not completed.
    NotOk(Selector),
    /// It has ended.
    Ended(Selector),
    /// Each task waits for the task of this array with the same index to complete.
    Corresponding(Selector),
    /// The owner's earlier jobs of the same name have ended.
    Singleton,
}

/// When a job's owner wants mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailEvents {
    /// When it starts.
    pub start: bool,
    /// When it ends, however.
    pub end: bool,
    /// When it ends and has not completed.
    pub failure: bool,
    /// When it is queued again.
    pub requeue: bool,
}

/// Who submits a job or changes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submitter {
    /// What the job runs as.
    pub account: Account,
    /// The account's name, or its number if it has none. Shares and quotas are kept under it.
    pub user: Arc<str>,
    /// The names of its groups. With an [`Amendment`] they must be those of the job's owner.
    pub groups: Vec<String>,
    /// Whether it is an administrator.
    pub is_administrator: bool,
    /// The sandbox that the job asks for.
    pub profile: Profile,
}

/// Changes to a job. A running job takes only a name, labels, a throttle and a walltime, which only an
/// administrator may raise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amendment {
    /// Another name.
    pub name: Option<String>,
    /// Another queue.
    pub queue: Option<String>,
    /// Another project.
    pub project: Option<String>,
    /// Labels to add or replace.
    pub labels: Labels,
    /// Other resources.
    pub resources: Option<Resources>,
    /// Another walltime, for every alternative.
    pub walltime: Option<Duration>,
    /// Another throttle for an array. Zero removes it.
    pub throttle: Option<u32>,
    /// Another rule for requeueing.
    pub requeue: Option<Requeue>,
    /// Another start time. It cannot be [`Start::At`].
    pub start: Option<Start>,
    /// Other dependencies.
    pub dependencies: Option<Dependencies>,
    /// Another niceness.
    pub nice: Option<i32>,
    /// Other occasions for mail.
    pub mail_on: Option<MailEvents>,
}
