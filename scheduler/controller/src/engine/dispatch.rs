//! Turning the scheduler's orders into messages for agents.

use std::sync::Arc;

use wasq_core::{AgentId, Job, Lease, LeaseReport, Order, Scheduler, TaskEnd};
use wasq_protocol::Refusal;
use wasq_protocol::node::{Assignment, Hardware, Machine, Steering, ToAgent};
use wasq_site::Site;
use wasq_task::{Outcome, Placement, Verdict};

use super::payloads::Variables;
use super::{AgentLink, Views, hosting, now, site_name};

/// An agent that has joined since the controller started.
pub struct Agent {
    pub link: AgentLink,
    pub machine: Machine,
}

/// An order that waits for its commit.
pub enum Dispatch {
    Plain(AgentLink, ToAgent),
    /// What the job runs is read only after the commit, which may be the one that stores it.
    Start(AgentLink, Box<Start>),
}

pub struct Start {
    lease: Lease,
    job: Arc<Job>,
    placement: Placement,
    hardware: Hardware,
}

impl Dispatch {
    pub fn new(agent: &Agent, order: Order, scheduler: &Scheduler, site: &Site) -> Self {
        let link = agent.link.clone();
        let message = match order {
            Order::Start(lease) => {
                let job = scheduler.job(lease.job).expect("a job stays while it has a lease");
                let (name, is_virtual) = (site_name(site).to_owned(), site.is_virtual());
                let placement = Placement { site: name, is_virtual, ..scheduler.placement(&lease) };
                let hardware = hosting::hardware(site, &agent.machine, &placement);
                let start = Start { lease, job: job.clone(), placement, hardware };
                return Self::Start(link, Box::new(start));
            }
            Order::Recall { lease, cancel } => ToAgent::Steer(lease, Steering::Recall(cancel)),
            Order::Suspend(lease) => ToAgent::Steer(lease, Steering::Suspend),
            Order::Resume(lease) => ToAgent::Steer(lease, Steering::Resume),
            Order::Signal { lease, tasks, signal } => {
                ToAgent::Steer(lease, Steering::Signal(tasks, signal))
            }
            Order::Walltime { lease, walltime } => {
                ToAgent::Steer(lease, Steering::Walltime(walltime))
            }
            Order::Forget(lease) => ToAgent::Forget(lease),
            Order::Shutdown => ToAgent::Shutdown,
        };
        Self::Plain(link, message)
    }

    /// Sends the message. If a lease's job cannot be read, the error is a report that ends its tasks.
    pub fn send(
        self,
        views: &Views<'_>,
        private_output: bool,
    ) -> Result<(), (AgentId, LeaseReport)> {
        let (link, message) = match self {
            Self::Plain(link, message) => (link, message),
            Self::Start(link, start) => {
                let Start { lease, job, placement, hardware } = *start;
                let payload = views.payload(&job, lease.tasks.clone(), Variables::With);
                let payload = payload.map_err(|cause| unreadable(&lease, &cause))?;
                let assignment = Assignment {
                    lease,
                    job,
                    payload,
                    placement,
                    hardware,
                    private_output,
                    crew: None,
                };
                (link, ToAgent::Start(Box::new(assignment)))
            }
        };
        // If the stream has ended, the agent's next hello shows what it missed.
        let _ = link.send(Ok(message));
        Ok(())
    }
}

fn unreadable(lease: &Lease, cause: &Refusal) -> (AgentId, LeaseReport) {
    let now = now();
    let outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    let end = |task| TaskEnd { task, started_at: now, ended_at: now, outcome: outcome.clone() };
    let ended = lease.tasks.clone().map(end).collect();
    (lease.agent, LeaseReport { lease: lease.id, ended, returned_from: lease.tasks.end })
}
