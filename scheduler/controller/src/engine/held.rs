//! What an agent is running, for those who serve it outside its stream.

use std::sync::Arc;

use wasq_core::{AgentId, Job, Lease, LeaseId, Payload};
use wasq_protocol::Refusal;
use wasq_task::Placement;

use super::Views;
use super::payloads::Variables;

/// An open lease, as one of its machines may know it.
pub struct Held {
    pub lease: Lease,
    pub job: Arc<Job>,
    /// With its variables, and the arguments of the tasks that the lease still holds.
    pub payload: Payload,
    pub placement: Placement,
    /// That machine does not have the controller's files.
    pub apart: bool,
    pub ship_limit_bytes: u64,
}

impl Views<'_> {
    /// `None` if the lease has closed or `agent` has no part in it, and then that stays so.
    pub fn held_by(&self, agent: AgentId, lease: LeaseId) -> Result<Option<Held>, Refusal> {
        let scheduler = self.scheduler;
        let Some(lease) = scheduler.lease_at(agent, lease) else { return Ok(None) };
        let job = scheduler.job(lease.job).expect("a job stays while it has a lease");
        let crew = scheduler.crew(lease);
        Ok(Some(Held {
            payload: self.payload(job, lease.tasks.clone(), Variables::With)?,
            placement: scheduler.placement(lease),
            apart: crew.iter().any(|&(member, node)| member == agent && node.traits.apart),
            ship_limit_bytes: self.site.cluster.ship_limit_bytes,
            lease: lease.clone(),
            job: job.clone(),
        }))
    }
}
