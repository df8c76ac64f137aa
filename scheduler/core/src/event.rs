//! What goes into the core, and what comes out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Signal};

use crate::{
    AgentId, Amendment, Cancellation, Change, Drain, Job, JobId, JobRequest, JournalId, Lease,
    LeaseId, LeaseReport, NodeOffer, Past, Policy, Prospect, Selector, Submitter, Timestamp,
};

/// Something that has happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// A job is submitted.
    Submit(Box<Submission>),
    /// A job's owner or an administrator changes it or one of its tasks.
    Control {
        /// Who. The caller has checked that it is one of those two.
        by: Submitter,
        /// Which job or task.
        selector: Selector,
        /// How.
        control: Control,
        /// What has become of the jobs that an amendment's dependencies name.
        past: Vec<Past>,
    },
    /// The site has another policy, and perhaps other nodes. No job is lost.
    Configure {
        /// The policy.
        policy: Arc<Policy>,
        /// All the nodes of these agents. Other agents keep theirs.
        offers: Vec<(AgentId, Vec<NodeOffer>)>,
    },
    /// An administrator drains nodes, or lets them take jobs again.
    Drain {
        /// Their names.
        nodes: Vec<String>,
        /// `None` lets them take jobs.
        drain: Option<Drain>,
    },
    /// An agent has connected. Nothing that was sent to it earlier can still arrive.
    AgentJoined {
        /// Which agent.
        agent: AgentId,
        /// Its journal.
        journal: JournalId,
        /// All its nodes.
        nodes: Vec<NodeOffer>,
        /// The leases that it knows of.
        leases: Vec<LeaseId>,
    },
    /// An agent takes no new leases until it joins again. Those that it has stay its own for
    /// [`Policy::lost_after`].
    AgentLeft {
        /// Which agent.
        agent: AgentId,
    },
    /// An agent has gone for good, with its nodes and whatever ran on them.
    AgentRetired {
        /// Which agent.
        agent: AgentId,
        /// What follows its node's name in a lost job's message, such as `was revoked`.
        cause: String,
    },
    /// These are all the nodes that can be had on demand.
    Expect(Vec<Prospect>),
    /// An agent reports on a lease.
    Report {
        /// Which agent.
        agent: AgentId,
        /// What it says.
        report: LeaseReport,
    },
    /// The time that [`Scheduler::next_wake`](crate::Scheduler::next_wake) gave has come.
    Tick,
    /// The wall clock has been set, and this event's time is the first by the new one.
    ClockSet {
        /// What it would read otherwise.
        from: Timestamp,
    },
    /// Nothing more starts, and the agents stop what they run. This is not recorded.
    Shutdown,
}

/// A job that is handed in.
#[derive(Clone, Debug)]
pub struct Submission {
    /// Who hands it in.
    pub by: Submitter,
    /// What it needs.
    pub request: JobRequest,
    /// What has become of the jobs that its dependencies name.
    pub past: Vec<Past>,
}

impl Event {
    /// The submission of a job that depends on nothing that has ended.
    pub fn submit(by: Submitter, request: JobRequest) -> Self {
        Self::Submit(Box::new(Submission { by, request, past: Vec::new() }))
    }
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

/// What an agent must do. Those that change a lease are repeated when its agent joins again, but for
/// a signal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Run a lease, and lead its other machines.
    Start(Lease),
    /// Hand back the tasks of a lease that have not started.
    Recall {
        /// Which lease.
        lease: LeaseId,
        /// Tasks to stop as well, even if they are suspended.
        cancel: Vec<Cancellation>,
    },
    /// Suspend a lease's running task, and hand back the others.
    Suspend(LeaseId),
    /// Undo that.
    Resume(LeaseId),
    /// Signal a lease's running task.
    Signal {
        /// Which lease.
        lease: LeaseId,
        /// Only if it is one of these.
        tasks: Range<u32>,
        /// What to send.
        signal: Signal,
    },
    /// Give a lease's tasks another walltime.
    Walltime {
        /// Which lease.
        lease: LeaseId,
        /// Counted from each task's start.
        walltime: Duration,
    },
    /// Drop all trace of a lease: its results are on record, or it is not the agent's to run.
    /// The other machines of a lease get this too, when it closes.
    Forget(LeaseId),
    /// Stop all tasks, report them, and exit.
    Shutdown,
}

/// Something that a job's owner has asked to be told of. An array starts and ends once.
#[derive(Clone, Debug, PartialEq)]
pub struct Milestone {
    /// The job.
    pub job: Arc<Job>,
    /// What has happened.
    pub kind: MilestoneKind,
}

/// What has happened to a job.
#[derive(Clone, Debug, PartialEq)]
pub enum MilestoneKind {
    /// It has started.
    Started,
    /// It is queued again.
    Requeued,
    /// It has ended.
    Ended(Outcome),
}

/// What follows from an event.
#[derive(Debug, Default)]
pub struct Actions {
    /// The job that the event submitted.
    pub accepted: Option<Arc<Job>>,
    /// What admission rules had to say to its submitter.
    pub messages: Vec<String>,
    /// What to record, in this order, before doing anything else.
    pub changes: Vec<Change>,
    /// What to tell agents, in this order, on the connections that they have now.
    pub orders: Vec<(AgentId, Order)>,
    /// The jobs that changed.
    pub touched: BTreeSet<JobId>,
    /// What to tell owners.
    pub milestones: Vec<Milestone>,
}
