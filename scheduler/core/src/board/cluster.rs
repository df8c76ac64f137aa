//! All the nodes, by their numbers.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::{Hold, Node, level_of};
use crate::cores::Bits;
use crate::fit::{Part, Room};
use crate::{
    AgentId, JobId, LeaseId, Lifetime, NodeId, NodeRecord, Policy, Prospect, Share, Timestamp,
};

/// The nodes of one [`Prospect`].
#[derive(Clone, Debug)]
pub(crate) struct Expected {
    pub name: String,
    /// Those that stand for fresh ones.
    pub nodes: Bits,
    /// The real ones that have come.
    pub arrived: Bits,
    /// The longest walltime that a fresh one takes.
    pub longest: Duration,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub nodes: Vec<Node>,
    by_name: Arc<HashMap<String, u32>>,
    /// Those that the site has, or expects.
    pub present: Bits,
    /// Those of them that it only expects.
    pub expected: Bits,
    pub prospects: Vec<Expected>,
    /// Those of them whose time runs out.
    pub mortal: Bits,
    /// The accounts that have one of them to themselves.
    pub owners: BTreeSet<u32>,
    /// Those of them that are up.
    pub up: Bits,
    /// Those of these that are not drained.
    pub usable: Bits,
    /// Those with a core free now.
    pub vacant: Bits,
    /// The same, by their numbers of free devices and cores.
    pub by_snugness: BTreeMap<(u32, u32), Bits>,
    /// When each lease should be off each of its nodes.
    pub ends: BTreeMap<(Timestamp, u32, LeaseId), JobId>,
    /// When the site's reservations begin or a node's time runs out, in rising order.
    pub closings: Vec<Timestamp>,
    /// When the reservations end, in rising order.
    pub openings: Vec<Timestamp>,
    reservation_starts: Vec<Timestamp>,
    /// The highest level that a job can have.
    levels: u8,
    /// How many holds give way to some job.
    pub yielding: usize,
    /// The nodes whose holds have changed since their slots were laid out.
    stale: Vec<u32>,
}

impl Cluster {
    /// Empty nodes, each with whether it is up.
    pub fn new(records: impl Iterator<Item = (Arc<NodeRecord>, bool)>, policy: &Policy) -> Self {
        let levels = policy.queues.iter().map(|queue| level_of(policy, queue.priority)).max();
        let reservations = policy.reservations.iter();
        let mut cluster = Self {
            levels: levels.unwrap_or(0),
            reservation_starts: reservations.clone().map(|held| held.start).collect(),
            openings: reservations.map(|held| held.end).collect(),
            ..Self::default()
        };
        cluster.openings.sort_unstable();
        (0..).zip(records).for_each(|(id, (record, up))| cluster.put(id, record, up, policy));
        cluster.refresh();
        cluster.take_stock();
        cluster
    }

    /// Adds the next node, or replaces one and leaves its holds. Taking stock must follow.
    pub fn put(&mut self, id: u32, record: Arc<NodeRecord>, up: bool, policy: &Policy) {
        let mut node = Node::new(record, up, self.levels);
        for (number, reservation) in policy.reservations.iter().enumerate() {
            if node.is_in(&reservation.nodes) {
                node.reserved.push((reservation.start..reservation.end, number));
            }
        }
        let (by_name, name) = (Arc::make_mut(&mut self.by_name), node.record.offer.name.clone());
        if let Some(old) = self.nodes.get_mut(id as usize) {
            by_name.remove(&old.record.offer.name);
            (node.holds, node.snugness) = (std::mem::take(&mut old.holds), old.snugness);
            *old = node;
        } else {
            self.nodes.push(node);
        }
        by_name.insert(name, id);
        self.stale.push(id);
    }

    /// Notes which nodes there are, which are up and which drained.
    pub fn take_stock(&mut self) {
        (self.present, self.expected, self.mortal, self.up, self.usable) = Default::default();
        (self.prospects, self.owners) = Default::default();
        self.closings.clone_from(&self.reservation_starts);
        for (id, node) in (0..).zip(&self.nodes).filter(|(_, node)| !node.record.retired) {
            self.present.set(id, true);
            if node.up {
                self.up.set(id, true);
                self.usable.set(id, node.record.drained.is_none());
            }
            let traits = &node.record.offer.traits;
            self.owners.extend(traits.only_for);
            match traits.lifetime {
                Lifetime::Endless => {}
                Lifetime::Until(end) => {
                    self.mortal.set(id, true);
                    self.closings.extend(node.up.then_some(end));
                }
                Lifetime::Expected(_) => self.expected.set(id, true),
            }
        }
        self.closings.sort_unstable();
        if !self.expected.is_empty() {
            self.prospects = self.find_prospects();
        }
    }

    fn find_prospects(&self) -> Vec<Expected> {
        let mut all = BTreeMap::new();
        for (id, node) in self.present.iter().zip(self.among(&self.present)) {
            let Some(name) = node.record.offer.properties.get(Prospect::PROPERTY) else { continue };
            let (nodes, arrived, longest) = Default::default();
            let empty = || Expected { name: name.clone(), nodes, arrived, longest };
            let prospect = all.entry(name).or_insert_with(empty);
            if let Lifetime::Expected(longest) = node.record.offer.traits.lifetime {
                prospect.nodes.set(id, true);
                prospect.longest = longest;
            } else {
                prospect.arrived.set(id, true);
            }
        }
        all.into_values().filter(|prospect| !prospect.nodes.is_empty()).collect()
    }

    /// Whether the site has this node, and does not merely expect it.
    pub fn is_real(&self, node: u32) -> bool {
        self.present.contains(node) && !self.expected.contains(node)
    }

    /// `uid`, if that account has a node to itself.
    pub fn owner(&self, uid: u32) -> Option<u32> {
        self.owners.get(&uid).copied()
    }

    /// Retired ones are among them.
    pub fn of_agent(&self, agent: AgentId) -> Bits {
        self.all_that(|node| node.record.agent == agent)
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
            let free = node.free(0, Timestamp(0), Timestamp(0));
            let new = (free.devices.count(), free.cores.count());
            let old = std::mem::replace(&mut node.snugness, new);
            if old == new {
                continue;
            }
            if let Entry::Occupied(mut alike) = self.by_snugness.entry(old) {
                alike.get_mut().set(id, false);
                if alike.get().is_empty() {
                    alike.remove();
                }
            }
            self.vacant.set(id, new.1 > 0);
            if new.1 > 0 {
                self.by_snugness.entry(new).or_default().set(id, true);
            }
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
