//! All the nodes, by their numbers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Hold, Node, level_of};
use crate::cores::Bits;
use crate::fit::{Part, Room};
use crate::{JobId, LeaseId, NodeId, NodeRecord, Policy, Share, Timestamp};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub nodes: Vec<Node>,
    by_name: Arc<HashMap<String, u32>>,
    /// Those that the site has.
    pub present: Bits,
    /// Those of them that are up.
    pub up: Bits,
    /// Those of these that are not drained.
    pub usable: Bits,
    /// Those with a core free now.
    pub vacant: Bits,
    /// When each lease should be off each of its nodes.
    pub ends: BTreeMap<(Timestamp, u32, LeaseId), JobId>,
    /// When the site's reservations begin, and when they end, each in rising order.
    pub closings: Vec<Timestamp>,
    pub openings: Vec<Timestamp>,
    /// How many holds give way to some job.
    pub yielding: usize,
    /// The nodes whose holds have changed since their slots were laid out.
    stale: Vec<u32>,
}

impl Cluster {
    /// Empty nodes, each with whether it is up.
    pub fn new(records: impl Iterator<Item = (Arc<NodeRecord>, bool)>, policy: &Policy) -> Self {
        let levels = policy.queues.iter().map(|queue| level_of(policy, queue.priority)).max();
        let node = |(record, up)| Node::new(record, up, levels.unwrap_or(0));
        let mut nodes: Vec<Node> = records.map(node).collect();
        let (mut closings, mut openings) = (Vec::new(), Vec::new());
        for (number, reservation) in policy.reservations.iter().enumerate() {
            for node in nodes.iter_mut().filter(|node| node.is_in(&reservation.nodes)) {
                node.reserved.push((reservation.start..reservation.end, number));
            }
            closings.push(reservation.start);
            openings.push(reservation.end);
        }
        closings.sort_unstable();
        openings.sort_unstable();
        let names = nodes.iter().map(|node| node.record.offer.name.clone());
        let by_name = Arc::new(names.zip(0..).collect());
        let mut cluster = Self { nodes, by_name, closings, openings, ..Self::default() };
        cluster.vacant = cluster.all_that(|node| node.cores > 0);
        cluster.take_stock();
        cluster
    }

    /// Notes which nodes are up and which drained.
    pub fn take_stock(&mut self) {
        self.present = self.all_that(|node| !node.record.retired);
        self.up = self.all_that(|node| node.up).and(&self.present);
        self.usable = self.all_that(|node| node.record.drained.is_none()).and(&self.up);
    }

    pub fn all_that(&self, test: impl Fn(&Node) -> bool) -> Bits {
        (0..).zip(&self.nodes).filter(|(_, node)| test(node)).map(|(id, _)| id).collect()
    }

    pub fn among<'a>(&'a self, nodes: &'a Bits) -> impl Iterator<Item = &'a Node> {
        nodes.iter().map(|node| &self.nodes[node as usize])
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }

    /// The names of the nodes of `parts`, each once.
    pub fn names(&self, parts: &[Part]) -> Vec<String> {
        let mut seen = Bits::default();
        let first_time = |part: &&Part| {
            let is_new = !seen.contains(part.node);
            seen.set(part.node, true);
            is_new
        };
        let name = |part: &Part| self.nodes[part.node as usize].record.offer.name.clone();
        parts.iter().filter(first_time).map(name).collect()
    }

    /// A lease that has two shares of one node gets one hold there.
    pub fn hold(&mut self, node: u32, hold: Hold) {
        let holds = &mut self.nodes[node as usize].holds;
        if self.ends.insert((hold.end, node, hold.lease), hold.job).is_some() {
            let own = holds.iter_mut().filter(|own| own.lease == hold.lease);
            own.for_each(|own| own.room.add(&hold.room));
        } else {
            self.yielding += usize::from(hold.yields.is_some());
            holds.insert(holds.partition_point(|other| other.end <= hold.end), hold);
        }
        self.stale.push(node);
    }

    pub fn release(&mut self, node: u32, lease: LeaseId) -> Option<Hold> {
        let holds = &mut self.nodes[node as usize].holds;
        let hold = holds.remove(holds.iter().position(|hold| hold.lease == lease)?);
        self.ends.remove(&(hold.end, node, lease));
        self.yielding -= usize::from(hold.yields.is_some());
        self.stale.push(node);
        Some(hold)
    }

    /// Must follow a change to the holds, before anything asks what is free.
    pub fn refresh(&mut self) {
        self.stale.sort_unstable();
        self.stale.dedup();
        while let Some(id) = self.stale.pop() {
            let node = &mut self.nodes[id as usize];
            node.lay_out();
            self.vacant.set(id, !node.free(0, Timestamp(0), Timestamp(0)).cores.is_empty());
        }
    }

    pub fn share_of(&self, part: &Part) -> Share {
        let mut devices = BTreeMap::new();
        for (kind, _, row) in self.nodes[part.node as usize].record.offer.device_rows() {
            let own = part.room.devices.iter().filter(|device| row.contains(device));
            let numbers: Vec<_> = own.map(|device| device - row.start).collect();
            devices.extend((!numbers.is_empty()).then(|| (kind.clone(), numbers)));
        }
        Share {
            node: NodeId(part.node),
            group: part.group,
            pieces: part.chunks,
            cores: part.room.cores.clone(),
            memory_bytes: part.room.memory,
            devices,
        }
    }

    /// Devices that the node no longer has are left out.
    pub fn part_of(&self, share: &Share) -> Part {
        let mut devices = Bits::default();
        for (kind, _, row) in self.node(share.node).record.offer.device_rows() {
            let numbers = share.devices.get(kind).into_iter().flatten();
            devices.add(&numbers.map(|n| row.start + n).filter(|n| row.contains(n)).collect());
        }
        let room = Room { cores: share.cores.clone(), memory: share.memory_bytes, devices };
        Part { node: share.node.0, group: share.group, chunks: share.pieces, room }
    }
}
