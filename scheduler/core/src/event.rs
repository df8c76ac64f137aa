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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// End it.
    Cancel,
    /// Keep what has not started from starting. Only an administrator undoes an administrator's hold on
    /// another's job.
    Hold,
    /// Undo a hold.
    Release,
    /// Stop it and its walltime clock, and free its cores. For administrators.
    Suspend,
    /// Undo that, once its cores are free. For administrators.
    Resume,
    /// Stop what runs of it, and queue that again under the same id.
    Requeue {
        /// It then waits to be released.
        hold: bool,
    },
    /// Signal what runs of it.
    Signal(Signal),
    /// Change a whole job.
    Amend(Box<Amendment>),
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
