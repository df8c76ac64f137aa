//! Agents that come and go, and changes to the nodes and the policy.

use std::collections::HashMap;
use std::sync::Arc;

use wasq_task::printable;

use crate::{
    AgentId, Change, Drain, JournalId, LeaseId, NodeId, NodeOffer, NodeRecord, Order, Policy,
    Rejection, Scheduler,
};

/// The most of a drain's reason that is kept.
const MAX_REASON_BYTES: usize = 500;

impl Scheduler {
    pub(crate) fn configure(
        &mut self,
        policy: Arc<Policy>,
        offers: Vec<(AgentId, Vec<NodeOffer>)>,
    ) {
        let mut nodes = self.node_records();
        for (agent, offers) in offers {
            self.replace_offers(&mut nodes, agent, offers);
        }
        if policy != self.policy || nodes != self.node_records() {
            // Use so far fades at the old rate.
            for lease in self.leases.values() {
                self.ledger.settle(self.jobs[&lease.job].payer, self.now);
            }
            self.policy = policy;
            self.promises.clear();
            self.forecast = Default::default();
            self.rebuild(nodes);
        }
    }

    fn replace_offers(
        &mut self,
        nodes: &mut Vec<Arc<NodeRecord>>,
        agent: AgentId,
        offers: Vec<NodeOffer>,
    ) {
        let mut wanted: Vec<NodeRecord> = nodes.iter().map(|node| (**node).clone()).collect();
        wanted.iter_mut().for_each(|node| node.retired |= node.agent == agent);
        let names = wanted.iter().map(|node| node.offer.name.clone());
        let mut places: HashMap<String, usize> = names.zip(0..).collect();
        for offer in offers {
            let place = *places.entry(offer.name.clone()).or_insert(wanted.len());
            let drained = wanted.get(place).and_then(|old| old.drained.clone());
            let record = NodeRecord { offer, agent, retired: false, drained };
            if place < wanted.len() { wanted[place] = record } else { wanted.push(record) }
        }
        for (id, record) in (0..).zip(wanted) {
            if nodes.get(id as usize).is_none_or(|old| **old != record) {
                let (place, record) = (id as usize, Arc::new(record));
                self.out.changes.push(Change::Node { node: NodeId(id), record: record.clone() });
                if place < nodes.len() { nodes[place] = record } else { nodes.push(record) }
            }
        }
    }

    pub(crate) fn drain(
        &mut self,
        names: &[String],
        drain: Option<Drain>,
    ) -> Result<(), Rejection> {
        let cluster = &mut self.board.cluster;
        let find = |name: &String| {
            let found = cluster.find(name).filter(|&node| cluster.present.contains(node));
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

    fn leases_at(&self, agent: AgentId) -> Vec<LeaseId> {
        self.leases.values().filter(|lease| lease.agent == agent).map(|lease| lease.id).collect()
    }

    pub(crate) fn set_connected(&mut self, agent: AgentId, is_connected: bool) {
        match is_connected {
            true => self.connected.insert(agent),
            false => self.connected.remove(&agent),
        };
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
            match (remembers, known.binary_search(&id)) {
                (true, Ok(_)) => self.repeat_orders(id),
                (true, Err(_)) => self.never_arrived(id),
                (false, _) => self.lost(id),
            }
        }
        let is_stale = |id: &LeaseId| self.leases.get(id).is_none_or(|lease| lease.agent != agent);
        let stale = known.into_iter().filter(is_stale);
        self.out.orders.extend(stale.map(|lease| (agent, Order::Forget(lease))));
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
