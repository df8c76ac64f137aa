//! Changes to the nodes and the policy.
//!
//! A node that comes, changes or goes costs a fit for each class that has jobs, and no walk over the
//! jobs. It takes the number of one that has gone for good, so past nodes cost nothing.

use std::sync::Arc;

use crate::cores::Bits;
use crate::{AgentId, Change, NodeId, NodeOffer, NodeRecord, Policy, Scheduler};

impl Scheduler {
    pub(crate) fn configure(
        &mut self,
        policy: Arc<Policy>,
        offers: Vec<(AgentId, Vec<NodeOffer>)>,
    ) {
        let changes = self.out.changes.len();
        for (agent, offers) in offers {
            self.replace_offers(agent, offers);
        }
        if policy == self.policy && changes == self.out.changes.len() {
            return;
        }
        self.promises.clear();
        self.forecast = Default::default();
        self.loosened = true;
        let owners = self.board.cluster.owners.clone();
        self.board.cluster.take_stock();
        // An account that owns a node has classes of its own.
        if policy != self.policy || owners != self.board.cluster.owners {
            // Use so far fades at the old rate.
            for lease in self.leases.values() {
                self.ledger.settle(self.jobs[&lease.job].payer, self.now);
            }
            self.policy = policy;
            self.rebuild(self.node_records());
        } else if self.line.refit(&self.policy, &self.board.cluster) && self.board.sums.has_caps() {
            // A job that has changed its size may now pass a limit all alone, or no longer.
            self.jobs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.index(id));
        }
    }

    /// An offer is dropped if another agent has a node of that name.
    fn replace_offers(&mut self, agent: AgentId, offers: Vec<NodeOffer>) {
        let mut withdrawn = self.board.cluster.of_agent(agent);
        let mut newcomers = Vec::new();
        for offer in offers {
            let Some(id) = self.board.cluster.find(&offer.name) else {
                newcomers.push(offer);
                continue;
            };
            if self.agent_named(&offer.name).is_none_or(|holder| holder == agent) {
                let old = &self.board.cluster.nodes[id as usize].record;
                let drained = old.drained.clone().filter(|_| old.agent == agent);
                self.put_node(id, NodeRecord { offer, agent, retired: false, drained });
                withdrawn.set(id, false);
            }
        }
        for id in withdrawn.iter() {
            let old = &self.board.cluster.nodes[id as usize].record;
            if !old.retired {
                self.put_node(id, NodeRecord { retired: true, ..NodeRecord::clone(old) });
            }
        }
        let spare = if newcomers.is_empty() { Bits::default() } else { self.spare_numbers() };
        let unused = u32::try_from(self.board.cluster.nodes.len()).unwrap_or(u32::MAX)..;
        for (offer, id) in newcomers.into_iter().zip(spare.iter().chain(unused)) {
            self.put_node(id, NodeRecord { offer, agent, retired: false, drained: None });
        }
    }

    /// Those of nodes that have gone with their agents, and that no record names.
    fn spare_numbers(&self) -> Bits {
        let mut spare = self.board.cluster.all_that(|node| {
            node.record.retired
                && node.holds.is_empty()
                && !self.journals.contains_key(&node.record.agent)
        });
        for booking in self.booked.iter().flat_map(|id| &self.jobs[id].progress.booking) {
            booking.shares.iter().for_each(|share| spare.set(share.node.0, false));
        }
        spare
    }

    fn put_node(&mut self, id: u32, record: NodeRecord) {
        let cluster = &mut self.board.cluster;
        if cluster.nodes.get(id as usize).is_some_and(|old| *old.record == record) {
            return;
        }
        let (up, record) = (self.connected.contains(&record.agent), Arc::new(record));
        self.out.changes.push(Change::Node { node: NodeId(id), record: record.clone() });
        cluster.put(id, record, up, &self.policy);
        // Its devices may be numbered otherwise now.
        let leases: Vec<_> = cluster.nodes[id as usize].holds.iter().map(|one| one.lease).collect();
        leases.into_iter().for_each(|lease| self.reseat(lease));
    }
}
