//! Turning the scheduler's orders into messages for agents.

use std::fmt;
use std::sync::Arc;

use wasq_core::{AgentId, Job, Lease, LeaseReport, NodeOffer, Order, TaskEnd};
use wasq_protocol::node::{Assignment, Crew, Hardware, Member, Steering, ToAgent};
use wasq_store::Store;
use wasq_task::{Outcome, Placement, Profile, Verdict};

use super::payloads::Variables;
use super::{AgentLink, Engine, Views, hosting, now, site_name};

/// An order that waits for its commit.
pub enum Dispatch {
    Plain(AgentLink, ToAgent),
    /// What the job runs is read only after the commit, which may be the one that stores it.
    Start(Box<Start>),
    /// A lease that cannot be sent, and why.
    Unfit(Box<Lease>, String),
}

pub struct Start {
    lease: Lease,
    placement: Placement,
    /// The lead comes first.
    seats: Vec<Seat>,
    crew: Option<Crew>,
}

/// What differs between the machines of a lease.
struct Seat {
    link: AgentLink,
    job: Arc<Job>,
    hardware: Hardware,
}

impl<S: Store> Engine<S> {
    /// `None` if the agent has not joined.
    pub(super) fn dispatch(&self, agent: AgentId, order: Order) -> Option<Dispatch> {
        let link = &self.agents.get(&agent)?.link;
        let message = match order {
            Order::Start(lease) => {
                return Some(match self.start(&lease) {
                    Ok(start) => Dispatch::Start(Box::new(start)),
                    Err(cause) => Dispatch::Unfit(Box::new(lease), cause),
                });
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
        Some(Dispatch::Plain(link.clone(), message))
    }

    fn start(&self, lease: &Lease) -> Result<Start, String> {
        let (scheduler, site) = (&self.scheduler, &self.site);
        let job = scheduler.job(lease.job).expect("a job stays while it has a lease");
        let (name, is_virtual) = (site_name(site).to_owned(), site.is_virtual());
        let placement = Placement { site: name, is_virtual, ..scheduler.placement(lease) };
        let machines = scheduler.crew(lease);
        // Any machine of a job can start processes on the others, so one that is not trusted with
        // the owner's account must not find it there. It tightens its own part itself.
        let is_mixed = machines.len() > 1 && machines.iter().any(|(_, node)| node.traits.apart);
        let tightened =
            is_mixed.then(|| Arc::new(Job { profile: Profile::Strict, ..Job::clone(job) }));
        let seat = |&(id, node): &(AgentId, &NodeOffer)| {
            let agent =
                self.agents.get(&id).ok_or_else(|| format!("node {} is away", node.name))?;
            let hardware = hosting::hardware(site, id, &agent.machine, &node.name, &placement);
            let job = tightened.as_ref().filter(|_| !node.traits.apart).unwrap_or(job).clone();
            Ok(Seat { link: agent.link.clone(), job, hardware })
        };
        let seats = machines.iter().map(seat).collect::<Result<_, String>>()?;
        let crew = (machines.len() > 1).then(|| self.crew(&machines)).transpose()?;
        Ok(Start { lease: lease.clone(), placement, seats, crew })
    }

    fn crew(&self, machines: &[(AgentId, &NodeOffer)]) -> Result<Crew, String> {
        let member = |&(id, node): &(AgentId, &NodeOffer)| {
            let contact = self.agents.get(&id).and_then(|agent| agent.contact);
            let lacking = || format!("node {} has no port for the job's other nodes", node.name);
            let super::Contact { address, certificate } = contact.ok_or_else(lacking)?;
            Ok(Member { node: node.name.clone(), address, certificate, apart: node.traits.apart })
        };
        Ok(Crew {
            members: machines.iter().map(member).collect::<Result<_, String>>()?,
            own: 0,
            encrypts_mpi: self.site.cluster.encrypt_mpi,
            patience: self.site.policy.lost_after,
        })
    }
}

impl Dispatch {
    /// Sends the message. If a lease cannot be sent, the error is a report that ends its tasks.
    pub fn send(
        self,
        views: &Views<'_>,
        private_output: bool,
    ) -> Result<(), (AgentId, LeaseReport)> {
        // If a stream has ended, the agent's next hello shows what it missed.
        let Start { lease, placement, seats, crew } = match self {
            Self::Plain(link, message) => {
                let _ = link.send(Ok(message));
                return Ok(());
            }
            Self::Unfit(lease, cause) => return Err(not_started(&lease, cause)),
            Self::Start(start) => *start,
        };
        for (own, Seat { link, job, hardware }) in seats.into_iter().enumerate() {
            let payload = views.payload(&job, lease.tasks.clone(), Variables::With);
            let assignment = Box::new(Assignment {
                payload: payload.map_err(|cause| not_started(&lease, cause))?,
                lease: lease.clone(),
                job,
                placement: placement.clone(),
                hardware,
                private_output,
                crew: crew.clone().map(|crew| Crew { own, ..crew }),
            });
            let order = if own == 0 { ToAgent::Start } else { ToAgent::Follow };
            let _ = link.send(Ok(order(assignment)));
        }
        Ok(())
    }
}

fn not_started(lease: &Lease, cause: impl fmt::Display) -> (AgentId, LeaseReport) {
    let now = now();
    let outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    let end = |task| TaskEnd { task, started_at: now, ended_at: now, outcome: outcome.clone() };
    let ended = lease.tasks.clone().map(end).collect();
    (lease.agent, LeaseReport { lease: lease.id, ended, returned_from: lease.tasks.end })
}
