//! Finding cores, memory and devices for a request in what is free. Time plays no part here.
//!
//! A job gets as few nodes as it can, the fullest that serve, and on each as few sockets as it can.

mod choose;
mod demand;
mod gauge;
mod pick;
mod refusal;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::demand::Demand;
use self::demand::Need;
pub(crate) use self::gauge::{Gauge, Tally};
pub(crate) use self::refusal::{check_excluded, check_required, explain};
use crate::CoreSet;
use crate::board::Node;
use crate::cores::Bits;

/// Some of one node. Its devices of all kinds are numbered in one row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Room {
    pub cores: CoreSet,
    pub memory: u64,
    pub devices: Bits,
}

impl Room {
    pub fn add(&mut self, other: &Self) {
        self.cores.add(&other.cores);
        self.memory = self.memory.saturating_add(other.memory);
        self.devices.add(&other.devices);
    }

    pub fn remove(&mut self, other: &Self) {
        self.cores.remove(&other.cores);
        self.memory = self.memory.saturating_sub(other.memory);
        self.devices.remove(&other.devices);
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.cores.covers(&other.cores)
            && self.memory >= other.memory
            && self.devices.covers(&other.devices)
    }
}

/// What is free on one node.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    pub node: u32,
    pub room: Room,
}

/// What one group is to have on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub node: u32,
    pub group: u32,
    pub chunks: u32,
    pub room: Room,
}

pub(crate) type Parts = SmallVec<[Part; 1]>;

pub(crate) fn cores_of(parts: &[Part]) -> u32 {
    parts.iter().map(|part| part.room.cores.count()).sum()
}

pub(crate) fn nodes_of(parts: &[Part]) -> Bits {
    parts.iter().map(|part| part.node).collect()
}

/// Which of the free cores should rather be taken.
#[derive(Clone, Copy)]
pub(crate) struct Taste<'a> {
    pub likes: &'a dyn Fn(&Spot) -> CoreSet,
    /// The liked cores also decide which nodes are taken, even if that makes them more.
    pub picks_nodes: bool,
    /// Nodes with free devices are taken last, even if they are the smallest.
    pub spares_devices: bool,
}

impl Taste<'_> {
    pub const NONE: Taste<'static> =
        Taste { likes: &|_| CoreSet::default(), picks_nodes: false, spares_devices: true };
    pub const SMALLEST: Taste<'static> = Taste { spares_devices: false, ..Taste::NONE };
}

impl Demand {
    /// The parts are in order of group, and then of node.
    pub fn fit(&self, nodes: &[Node], spots: &[Spot], taste: Taste<'_>) -> Option<Parts> {
        // An early group may take what only a later one can use, so each gets a turn at going first.
        let mut parts = (0..self.needs.len()).find_map(|first| {
            let (later, sooner) = self.needs.split_at(first);
            self.fit_in_order(sooner.iter().chain(later), nodes, spots, taste)
        })?;
        parts.sort_unstable_by_key(|part| (part.group, part.node));
        Some(parts)
    }

    fn fit_in_order<'a>(
        &self,
        needs: impl Iterator<Item = &'a Need>,
        nodes: &[Node],
        spots: &[Spot],
        taste: Taste<'_>,
    ) -> Option<Parts> {
        let (mut spots, mut parts) = (Cow::Borrowed(spots), Parts::new());
        let mut required = self.required.clone();
        for need in needs {
            for (place, chunks) in choose::nodes(need, nodes, &spots, &required, taste)? {
                let spot = &spots[place];
                let liked = (taste.likes)(spot);
                let room = pick::room(need, &nodes[spot.node as usize], &spot.room, &liked, chunks);
                let node = spot.node;
                if self.needs.len() > 1 {
                    let left = &mut spots.to_mut()[place].room;
                    if self.apart { *left = Room::default() } else { left.remove(&room) }
                }
                if required.contains(node) {
                    required.set(node, false);
                }
                parts.push(Part { node, group: need.group, chunks, room });
            }
        }
        required.is_empty().then_some(parts)
    }

    /// The least that it could get if the nodes of `scope` were empty.
    pub fn fit_empty(&self, nodes: &[Node], scope: &Bits) -> Option<Parts> {
        let spot = |node| Spot { node, room: nodes[node as usize].whole.clone() };
        let spots: Vec<_> = self.nodes.and(scope).iter().map(spot).collect();
        self.fit(nodes, &spots, Taste::SMALLEST)
    }
}
