//! Quick tests that a demand cannot fit. What passes them may still fail to.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use super::demand::{Demand, Need, most_that_fit};
use super::{Room, Spot};
use crate::Chunk;
use crate::board::Node;

/// Follows how many chunks the nodes can take while their room changes one at a time.
pub(crate) struct Gauge<'a> {
    demand: &'a Demand,
    levels: SmallVec<[Level; 1]>,
}

/// That for one group.
struct Level {
    capacities: SmallVec<[u32; 4]>,
    /// The chunks and the nodes that each domain has.
    domains: SmallVec<[(u64, u32); 1]>,
    served_domains: u32,
    /// How many nodes have each capacity, if the group may take only so many.
    histogram: BTreeMap<u32, u32>,
}

impl Level {
    fn serves(&self, need: &Need, domain: usize) -> bool {
        let (chunks, nodes) = self.domains[domain];
        (1..=chunks).contains(&need.chunks[domain].into()) && nodes >= need.least_nodes
    }

    fn set(&mut self, need: &Need, node: u32, capacity: u32) {
        let old = std::mem::replace(&mut self.capacities[node as usize], capacity);
        if old == capacity {
            return;
        }
        let domain = need.domain_of(node);
        self.served_domains -= u32::from(self.serves(need, domain));
        let (chunks, nodes) = &mut self.domains[domain];
        *chunks = *chunks + u64::from(capacity) - u64::from(old);
        *nodes = *nodes + u32::from(capacity > 0) - u32::from(old > 0);
        self.served_domains += u32::from(self.serves(need, domain));
        if need.has_few_nodes() {
            self.histogram.entry(old).and_modify(|nodes| *nodes -= u32::from(old > 0));
            *self.histogram.entry(capacity).or_default() += u32::from(capacity > 0);
        }
    }

    fn is_enough(&self, need: &Need) -> bool {
        let roomiest = || {
            let mut left = need.most_nodes;
            let take = |(&capacity, &nodes): (&u32, &u32)| {
                let nodes = nodes.min(left);
                left -= nodes;
                u64::from(capacity) * u64::from(nodes)
            };
            self.histogram.iter().rev().map(take).sum::<u64>()
        };
        self.served_domains >= need.repeat
            && (!need.has_few_nodes() || roomiest() >= need.chunks[0].into())
    }
}

impl<'a> Gauge<'a> {
    /// At first no node has any room.
    pub fn new(demand: &'a Demand, nodes: usize) -> Self {
        let level = |need: &Need| Level {
            capacities: smallvec![0; nodes],
            domains: smallvec![(0, 0); need.chunks.len()],
            served_domains: 0,
            histogram: BTreeMap::new(),
        };
        Self { demand, levels: demand.needs.iter().map(level).collect() }
    }

    /// Notes what a node has now, and says whether that is of any use.
    pub fn set(&mut self, id: u32, node: &Node, room: Option<&Room>) -> bool {
        let mut of_use = false;
        for (level, need) in self.levels.iter_mut().zip(&self.demand.needs) {
            let room = room.filter(|_| need.nodes.contains(id));
            let capacity = room.map_or(0, |room| need.capacity(node, room));
            level.set(need, id, capacity);
            of_use |= capacity > 0;
        }
        of_use
    }

    pub fn is_enough(&self) -> bool {
        let of_use = |node| self.levels.iter().any(|level| level.capacities[node as usize] > 0);
        self.levels.iter().zip(&self.demand.needs).all(|(level, need)| level.is_enough(need))
            && self.demand.required.iter().all(of_use)
    }
}

/// Nodes with the same number of free cores and about as much memory, and the best that any of them
/// has of the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    cores: u32,
    nodes: u32,
    memory: u64,
    memory_per_core: u64,
    devices: u32,
    some_are_empty: bool,
}

impl Tally {
    /// Below this many spots, tallies would save nothing.
    const WORTHWHILE: usize = 16;

    pub fn of(nodes: &[Node], spots: &[Spot]) -> Option<Vec<Self>> {
        let mut tallies: Vec<Self> = Vec::new();
        for Spot { node, room } in Some(spots).filter(|spots| spots.len() >= Self::WORTHWHILE)? {
            let (node, cores, memory) = (&nodes[*node as usize], room.cores.count(), room.memory);
            let key = |cores: u32, memory: u64| (cores, memory.leading_zeros());
            let found =
                tallies.binary_search_by_key(&key(cores, memory), |one| key(one.cores, one.memory));
            let place = found.unwrap_or_else(|place| {
                let (nodes, devices, some_are_empty) = Default::default();
                let memory_per_core = u64::MAX;
                tallies.insert(
                    place,
                    Self { cores, nodes, memory, memory_per_core, devices, some_are_empty },
                );
                place
            });
            let tally = &mut tallies[place];
            tally.nodes += 1;
            tally.memory = tally.memory.max(room.memory);
            tally.devices = tally.devices.max(room.devices.count());
            tally.some_are_empty |= cores == node.cores;
            tally.memory_per_core = tally.memory_per_core.min(node.memory_per_core);
        }
        Some(tallies)
    }

    fn most_chunks(&self, need: &Need) -> u64 {
        let size = match need.chunk {
            Some(Chunk::Cores(size) | Chunk::PhysicalCores(size) | Chunk::Socket(Some(size))) => {
                size.max(1)
            }
            Some(Chunk::Socket(None)) | None => 1,
        };
        let lacks_devices = need.devices.iter().any(|wanted| wanted.count > self.devices);
        if lacks_devices || self.cores < size || (need.exclusive && !self.some_are_empty) {
            return 0;
        }
        let fits = |chunks| {
            need.memory_for(chunks, (chunks * size).into(), self.memory_per_core, 0) <= self.memory
        };
        let each = most_that_fit(need.least_each, (self.cores / size).min(need.most_each), fits);
        u64::from(each) * u64::from(self.nodes)
    }
}

impl Need {
    fn has_few_nodes(&self) -> bool {
        (2..u32::MAX).contains(&self.most_nodes) && self.domains.is_empty()
    }
}

impl Demand {
    /// Whether the spots have enough for each group by itself.
    pub fn may_fit(&self, nodes: &[Node], spots: &[Spot], tallies: Option<&[Tally]>) -> bool {
        self.needs.iter().all(|need| {
            let mut missing = need.fewest_chunks();
            let bound = |tallies: &[Tally]| tallies.iter().map(|one| one.most_chunks(need)).sum();
            tallies.map_or(u64::MAX, bound) >= missing
                && spots.iter().filter(|spot| need.nodes.contains(spot.node)).any(|spot| {
                    let capacity = need.capacity(&nodes[spot.node as usize], &spot.room);
                    missing = missing.saturating_sub(capacity.into());
                    missing == 0
                })
        })
    }
}
