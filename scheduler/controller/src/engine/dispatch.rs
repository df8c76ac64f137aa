//! Turning the scheduler's orders into messages for agents.

use std::sync::Arc;
use std::time::SystemTime;

use wasq_core::{Job, Lease, LeaseReport, NodeId, Order, Scheduler, TaskEnd};
use wasq_protocol::Refusal;
use wasq_protocol::node::{Assignment, ToAgent};
use wasq_task::{Outcome, Verdict};

use super::{NodeLink, Views};

/// An order that waits for its commit.
pub enum Dispatch {
    Plain(NodeLink, ToAgent),
    /// What the job runs is read only after the commit, which may be the one that stores it.
    Start(NodeLink, Lease, Arc<Job>),
}

impl Dispatch {
    pub fn new(link: NodeLink, order: Order, scheduler: &Scheduler) -> Self {
        match order {
            Order::Start(lease) => {
                let job = scheduler.job(lease.job).expect("a job stays while it has a lease");
                Self::Start(link, lease, job.clone())
            }
            Order::Recall { lease, cancel } => Self::Plain(link, ToAgent::Recall { lease, cancel }),
            Order::Forget(lease) => Self::Plain(link, ToAgent::Forget(lease)),
            Order::Shutdown => Self::Plain(link, ToAgent::Shutdown),
        }
    }

    /// Sends the message. If a lease's job cannot be read, the error is a report that ends its tasks.
    pub fn send(
        self,
        views: &Views<'_>,
        private_output: bool,
    ) -> Result<(), (NodeId, LeaseReport)> {
        let (link, message) = match self {
            Self::Plain(link, message) => (link, message),
            Self::Start(link, lease, job) => {
                let payload = views.payload(&job).map_err(|cause| unreadable(&lease, &cause))?;
                (link, ToAgent::Start(Box::new(Assignment { lease, job, payload, private_output })))
            }
        };
        // If the stream has ended, the agent's next hello shows what it missed.
        let _ = link.send(Ok(message));
        Ok(())
    }
}

fn unreadable(lease: &Lease, cause: &Refusal) -> (NodeId, LeaseReport) {
    let now = SystemTime::now().into();
    let outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    let end = |task| TaskEnd { task, started_at: now, ended_at: now, outcome: outcome.clone() };
    let ended = lease.tasks.clone().map(end).collect();
    (lease.node, LeaseReport { lease: lease.id, ended, returned_from: lease.tasks.end })
}
