//! Agents that come and go, and nodes that are drained.

use std::sync::Arc;

use wasq_task::printable;

use crate::{
    AgentId, Change, Drain, JournalId, LeaseId, NodeId, NodeOffer, Order, Rejection, Scheduler,
};

/// The most of a drain's reason that is kept.
const MAX_REASON_BYTES: usize = 500;

impl Scheduler {
    pub(crate) fn drain(
        &mut self,
        names: &[String],
        drain: Option<Drain>,
    ) -> Result<(), Rejection> {
        let cluster = &mut self.board.cluster;
        let find = |name: &String| {
            let found = cluster.find(name).filter(|&node| cluster.is_real(node));
            found.ok_or_else(|| Rejection::UnknownNode { node: printable(name) })
        };
        let drain = drain.map(|Drain { reason, by, since }| {
            let reason = printable(&reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]);
            Drain { reason, by, since }
        });
        for node in names.iter().map(find).collect::<Result<Vec<_>, _>>()? {
            let record = &mut cluster.nodes[node as usize].record;
            Arc::make_mut(record).drained = drain.clone();
            self.out.changes.push(Change::Node { node: NodeId(node), record: record.clone() });
        }
        self.take_stock();
        Ok(())
    }

    fn take_stock(&mut self) {
        self.board.cluster.take_stock();
        self.line.reconsider(&self.board.cluster);
        self.loosened = true;
    }

    pub(crate) fn set_connected(&mut self, agent: AgentId, is_connected: bool) {
        if is_connected {
            self.connected.insert(agent);
            self.absences.end(agent);
        } else if self.connected.remove(&agent) {
            self.absences.begin(agent, self.now);
        } else {
            return;
        }
        let own = self.board.cluster.nodes.iter_mut().filter(|node| node.record.agent == agent);
        own.for_each(|node| node.up = is_connected);
        self.leases_at(agent).into_iter().for_each(|lease| self.reseat(lease));
        self.take_stock();
    }

    pub(crate) fn agent_joined(
        &mut self,
        agent: AgentId,
        journal: JournalId,
        offers: Vec<NodeOffer>,
        known: &[LeaseId],
    ) {
        let remembers = self.journals.insert(agent, journal) == Some(journal);
        if !remembers {
            self.out.changes.push(Change::Agent { agent, journal });
        }
        self.configure(self.policy.clone(), vec![(agent, offers)]);
        self.set_connected(agent, true);
        let mut known = known.to_vec();
        known.sort_unstable();
        for id in self.leases_at(agent) {
            let lease = &self.leases[&id];
            match (remembers, known.binary_search(&id)) {
                // If it follows, its lead knows how it fares.
                _ if lease.agent != agent => {}
                (true, Ok(_)) => self.repeat_orders(id),
                (true, Err(_)) => self.never_arrived(id),
                (false, _) => {
                    let node = &self.board.cluster.node(lease.shares[0].node).record.offer.name;
                    self.lost(
                        id,
                        format!("was lost: node {node} restarted and has no record of it"),
                    );
                }
            }
        }
        known.retain(|&id| self.lease_at(agent, id).is_none());
        self.out.orders.extend(known.into_iter().map(|lease| (agent, Order::Forget(lease))));
        if self.shutting_down {
            self.out.orders.push((agent, Order::Shutdown));
        }
    }

    /// Any of these may have been lost with the last connection.
    fn repeat_orders(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        let (agent, walltime) = (lease.agent, lease.walltime);
        if lease.suspension.is_some() {
            self.out.orders.push((agent, Order::Suspend(id)));
        } else if !lease.paused.is_zero() {
            self.out.orders.push((agent, Order::Resume(id)));
        }
        if lease.retimed {
            self.out.orders.push((agent, Order::Walltime { lease: id, walltime }));
        }
        self.recall(id);
    }
}
