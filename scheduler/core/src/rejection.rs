//! The ways in which the queue says no.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::units::Time;

use crate::{JobId, JobState, Selector, SpecError};

/// Why the queue will not do what a user asked. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Rejection {
    /// The request or the change makes no sense, whatever the state of the queue.
    #[error(transparent)]
    Invalid(#[from] SpecError),
    /// The queue does not exist.
    #[error("there is no queue named '{queue}'; the queues are: {}", known.join(", "))]
    UnknownQueue {
        /// The name that was given.
        queue: String,
        /// The queues that exist.
        known: Vec<String>,
    },
    /// The queue is for other users.
    #[error("queue {queue} is open only to {allowed}")]
    QueueClosed {
        /// Which queue.
        queue: String,
        /// Who may use it, in words.
        allowed: String,
    },
    /// The walltime is over the queue's limit.
    #[error("the job asks for {}, and queue {queue} allows at most {}", Time(*asked), Time(*most))]
    WalltimeOverLimit {
        /// Which queue.
        queue: String,
        /// What the job asks for.
        asked: Duration,
        /// The limit.
        most: Duration,
    },
    /// The job alone passes a queue's limit or a quota.
    #[error("the job asks for {asked} {unit}, and {limit} is {most}")]
    OverLimit {
        /// Which limit, such as `the limit for one user in queue short`.
        limit: String,
        /// `cores`, `nodes` or `core-hours`.
        unit: String,
        /// What the job asks for.
        asked: u64,
        /// The limit.
        most: u64,
    },
    /// None of a routing queue's destinations, or of several named queues, takes the job.
    #[error("no queue behind {queue} takes the job: {}", causes.join("; "))]
    NoRoute {
        /// The routing queue, or the names that were given.
        queue: String,
        /// What each said.
        causes: Vec<String>,
    },
    /// An admission rule refuses the job.
    #[error("{message}")]
    ByRule {
        /// The rule's message.
        message: String,
    },
    /// The job would not fit even if its nodes were empty.
    #[error("{explanation}")]
    NeverFits {
        /// What there is too little of.
        lack: Lack,
        /// What was asked and what there is, as a sentence with no full stop.
        explanation: String,
    },
    /// A node was named that the site does not have.
    #[error("there is no node named '{node}'")]
    UnknownNode {
        /// The name that was given.
        node: String,
    },
    /// A property was named that no node has.
    #[error("no node has a property '{property}'; the properties are: {}", known.join(", "))]
    UnknownProperty {
        /// The name that was given.
        property: String,
        /// The properties that exist.
        known: Vec<String>,
    },
    /// The site's reservation is unknown, closed to the user or too short, or the cores of an advance
    /// reservation cannot be promised.
    #[error("{explanation}")]
    Reservation {
        /// Which of these, as a sentence with no full stop.
        explanation: String,
    },
    /// A dependency names a job that never existed, or would close a circle.
    #[error("the job cannot depend on job {on}: {cause}")]
    BadDependency {
        /// What was named.
        on: Selector,
        /// What is wrong with it.
        cause: String,
    },
    /// Only an administrator may do this.
    #[error("only an administrator may {action}")]
    ForAdministrators {
        /// What was tried.
        action: String,
    },
    /// No job has this id. The core says the same of a job that has ended, which it no longer holds.
    #[error("there is no job {id}")]
    NoSuchJob {
        /// The id that was given.
        id: JobId,
    },
    /// The job is no array, or has no such index.
    #[error("job {} has no task {selector}", selector.id)]
    NoSuchTask {
        /// What was given.
        selector: Selector,
    },
    /// It is too late to change it.
    #[error("job {selector} has already ended")]
    AlreadyEnded {
        /// What was given.
        selector: Selector,
    },
    /// Nothing of it is waiting, so there is nothing to hold.
    #[error("job {selector} is already running, and only a waiting job can be held")]
    AlreadyRunning {
        /// What was given.
        selector: Selector,
    },
    /// There is nothing to release.
    #[error("job {selector} is not held")]
    NotHeld {
        /// What was given.
        selector: Selector,
    },
    /// The job is in no state to be signalled, suspended, resumed, requeued or changed.
    #[error("job {selector} is {state}, so it cannot {action}")]
    WrongState {
        /// What was given.
        selector: Selector,
        /// Its state.
        state: JobState,
        /// What was tried, such as `be suspended`.
        action: String,
    },
}

/// What the nodes have too little of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    /// No node satisfies the filter.
    Properties,
    /// Distinct nodes.
    Nodes,
    /// Cores.
    Cores,
    /// Memory.
    Memory,
    /// Devices.
    Devices,
}
