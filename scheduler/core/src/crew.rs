//! Which agents have a part in a lease. Only its lead is recorded; the others follow from its nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{AgentId, Job, Lease, LeaseId, NodeOffer, Scheduler, Selector};

impl Scheduler {
    /// The agents of a lease, each once and with its first node there. The lead comes first.
    pub fn crew(&self, lease: &Lease) -> Vec<(AgentId, &NodeOffer)> {
        let mut seen = BTreeSet::new();
        let records = lease.shares.iter().map(|share| &self.board.cluster.node(share.node).record);
        let firsts = records.filter(|record| seen.insert(record.agent));
        firsts.map(|record| (record.agent, &record.offer)).collect()
    }

    pub(crate) fn followers(&self, lease: &Lease) -> BTreeSet<AgentId> {
        self.agents_of(lease).filter(|&agent| agent != lease.agent).collect()
    }

    fn agents_of(&self, lease: &Lease) -> impl Iterator<Item = AgentId> {
        lease.shares.iter().map(|share| self.board.cluster.node(share.node).record.agent)
    }

    /// An open lease, if `agent` is one of its machines.
    pub fn lease_at(&self, agent: AgentId, id: LeaseId) -> Option<&Lease> {
        self.leases.get(&id).filter(|lease| self.agents_of(lease).any(|own| own == agent))
    }

    /// The open leases of which `agent` is a machine, in rising order.
    pub(crate) fn leases_at(&self, agent: AgentId) -> BTreeSet<LeaseId> {
        let own = self.board.cluster.nodes.iter().filter(|node| node.record.agent == agent);
        own.flat_map(|node| &node.holds).map(|hold| hold.lease).collect()
    }

    /// A job of `uid` that has the `account` profile, and a lease with `agent`.
    pub fn account_job_at(&self, agent: AgentId, uid: u32) -> Option<&Arc<Job>> {
        let leases = self.leases_at(agent).into_iter();
        let mut jobs = leases.map(|id| &self.jobs[&self.leases[&id].job].job);
        jobs.find(|job| job.owner.uid == uid && job.profile == wasq_task::Profile::Account)
    }

    /// The lease in which a task counts as running. A whole array stands for its first task.
    pub fn running_lease(&self, selector: Selector) -> Option<&Lease> {
        let live = self.covering(selector.id)?;
        self.lease_running(live, live.job.select(selector).ok()?.unwrap_or(0))
    }

    /// The agent that offers a node of this name, or still has a lease on one.
    pub fn agent_named(&self, name: &str) -> Option<AgentId> {
        let node = &self.board.cluster.nodes[self.board.cluster.find(name)? as usize];
        (!node.record.retired || !node.holds.is_empty()).then_some(node.record.agent)
    }

    /// Every agent that has joined and has not been retired.
    pub fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.journals.keys().copied()
    }
}
