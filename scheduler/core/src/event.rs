//! What goes into the core, and what comes out.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasq_task::Account;
use wasq_task::units::Size;

use crate::{
    Cancellation, Change, JobId, JobRequest, Lease, LeaseId, LeaseReport, NodeId, NodeOffer,
    Selector,
};

/// Something that has happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// A job is submitted.
    Submit {
        /// Who submits it.
        owner: Account,
        /// What it needs.
        request: JobRequest,
    },
    /// Someone with the right to do so changes a job or a task.
    Control {
        /// Which.
        selector: Selector,
        /// How.
        control: Control,
    },
    /// A node has connected. Nothing that was sent to it earlier can still arrive.
    NodeJoined {
        /// Which node.
        node: NodeId,
        /// What it has.
        offer: NodeOffer,
        /// The leases that it knows of.
        leases: Vec<LeaseId>,
    },
    /// A node takes no new leases until it joins again. Those that it has stay its own.
    NodeLeft {
        /// Which node.
        node: NodeId,
    },
    /// A node reports on a lease.
    Report {
        /// Which node.
        node: NodeId,
        /// What it says.
        report: LeaseReport,
    },
    /// Nothing more starts, and the nodes stop what they run. This is not recorded.
    Shutdown,
}

/// A change that a user makes to a job or a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    /// End it.
    Cancel {
        /// Who asks, for the record.
        by: Arc<str>,
    },
    /// Keep what has not started from starting.
    Hold,
    /// Undo a hold.
    Release,
}

/// What a node must do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Run a lease.
    Start(Lease),
    /// Hand back the tasks of a lease that have not started.
    Recall {
        /// Which lease.
        lease: LeaseId,
        /// Tasks to stop as well.
        cancel: Vec<Cancellation>,
    },
    /// Drop all trace of a lease: its results are on record, or it is not the node's to run.
    Forget(LeaseId),
    /// Stop all tasks, report them, and exit.
    Shutdown,
}

/// What follows from an event.
#[derive(Debug, Default)]
pub struct Actions {
    /// The id of the job that the event submitted.
    pub accepted: Option<JobId>,
    /// What to record, in this order, before doing anything else.
    pub changes: Vec<Change>,
    /// What to tell nodes, in this order, on the connections that they have now.
    pub orders: Vec<(NodeId, Order)>,
    /// The jobs that changed.
    pub touched: BTreeSet<JobId>,
}

/// Why the queue will not do what a user asked. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Rejection {
    /// The queue does not exist.
    #[error("there is no queue named '{queue}'; the queues are: {}", known.join(", "))]
    UnknownQueue {
        /// The name that was given.
        queue: String,
        /// The queues that exist.
        known: Vec<String>,
    },
    /// No node has that many cores.
    #[error("the job asks for {asked} cores, and no node has more than {most}")]
    TooManyCores {
        /// What the job asks for.
        asked: u32,
        /// What the largest node has.
        most: u32,
    },
    /// No node with enough cores has that much memory.
    #[error(
        "the job asks for {} of memory, and no node with enough cores has more than {}",
        Size(*asked_bytes),
        Size(*most_bytes)
    )]
    TooMuchMemory {
        /// What the job asks for.
        asked_bytes: u64,
        /// What the largest such node has.
        most_bytes: u64,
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
}
