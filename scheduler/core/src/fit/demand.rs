//! One alternative of a request, with its filters turned into sets of nodes.
//!
//! Every shape becomes a number of chunks, with bounds on how many go to a node and on the nodes.

use std::collections::BTreeMap;

use super::Room;
use crate::board::{Cluster, Node};
use crate::cores::Bits;
use crate::{Alternative, Chunk, Devices, Filter, Group, Memory, NodePart, Per, Resources, Shape};

#[derive(Clone, Debug)]
pub(crate) struct Demand {
    /// The group with the fewest nodes to choose from comes first.
    pub(super) needs: Vec<Need>,
    pub(super) apart: bool,
    pub(super) required: Bits,
    /// The nodes that any group may use.
    pub nodes: Bits,
}

/// One group.
#[derive(Clone, Debug)]
pub(super) struct Need {
    pub group: u32,
    pub nodes: Bits,
    /// `None` is a whole node.
    pub chunk: Option<Chunk>,
    pub exclusive: bool,
    pub memory: Option<Memory>,
    pub devices: Vec<Devices>,
    /// A node gets this many chunks or more, or none.
    pub least_each: u32,
    pub most_each: u32,
    pub least_nodes: u32,
    pub most_nodes: u32,
    /// Each node's domain, which is its value of a property. Empty if there is only one.
    pub domains: Vec<u32>,
    /// How many domains are wanted.
    pub repeat: u32,
    /// The chunks that are wanted in each domain that is taken. Zero rules one out.
    pub chunks: Vec<u32>,
    /// It takes every node that it can.
    takes_all: bool,
    /// The chunks that a total of memory is divided among.
    all_chunks: u64,
}

impl Demand {
    /// `open` are the nodes of the job's queue and reservation.
    pub fn new(
        cluster: &Cluster,
        open: &Bits,
        resources: &Resources,
        alternative: &Alternative,
    ) -> Self {
        let named = |names: &[String]| names.iter().filter_map(|name| cluster.find(name)).collect();
        let open = open.without(&named(&resources.excluded_nodes));
        let open = satisfying(&cluster.nodes, &open, resources.filter.as_ref());
        let need = |(number, group)| Need::new(number, group, &cluster.nodes, &open);
        let mut needs: Vec<_> = (0..).zip(&alternative.groups).map(need).collect();
        if resources.platform.one_machine {
            let is_alone = needs.len() == 1;
            needs.iter_mut().for_each(|need| need.keep_to_one_node(is_alone));
        }
        needs.sort_by_key(|need| (need.nodes.count(), !need.exclusive, need.devices.is_empty()));
        let mut nodes = Bits::default();
        needs.iter().for_each(|need| nodes.add(&need.nodes));
        Self { needs, apart: alternative.apart, required: named(&resources.required_nodes), nodes }
    }

    /// A shape of every node takes only those of `scope`.
    pub fn narrowed(&self, nodes: &[Node], scope: &Bits) -> Self {
        let mut demand = self.clone();
        demand.needs.iter_mut().for_each(|need| need.count_all(nodes, scope));
        demand
    }

    /// The nodes that it must have, or else all that could serve any part of it.
    pub fn awaited(&self, nodes: &[Node]) -> Bits {
        let serves = |&id: &u32| {
            let node = &nodes[id as usize];
            let mut needs = self.needs.iter();
            needs.any(|need| need.nodes.contains(id) && need.capacity(node, &node.whole) > 0)
        };
        match self.required.is_empty() {
            true => self.nodes.iter().filter(serves).collect(),
            false => self.required.clone(),
        }
    }

    pub fn without_memory(mut self) -> Self {
        self.needs.iter_mut().for_each(|need| need.memory = None);
        self
    }

    pub fn without_devices(mut self) -> Self {
        self.needs.iter_mut().for_each(|need| need.devices.clear());
        self
    }

    /// Whether it takes a single node wherever one is large enough.
    pub fn may_take_one_node(&self) -> bool {
        let is_free = |need: &Need| need.domains.is_empty() && need.least_nodes <= 1;
        let is_small = |need: &Need| (1..=need.most_each).contains(&need.chunks[0]);
        self.required.is_empty()
            && matches!(&self.needs[..], [one] if is_free(one) && is_small(one))
    }

    /// Whether `room` takes all of such a demand.
    pub fn fits_on(&self, node: &Node, room: &Room) -> bool {
        self.needs.iter().all(|need| need.capacity(node, room) >= need.chunks[0])
    }

    pub fn groups(&self) -> usize {
        self.needs.len()
    }

    pub fn devices(&self) -> impl Iterator<Item = &Devices> {
        self.needs.iter().flat_map(|need| &need.devices)
    }
}

fn satisfying(nodes: &[Node], among: &Bits, filter: Option<&Filter>) -> Bits {
    let Some(filter) = filter else { return among.clone() };
    among.iter().filter(|&node| filter.matches(&nodes[node as usize].properties)).collect()
}

impl Need {
    fn new(number: u32, group: &Group, nodes: &[Node], open: &Bits) -> Self {
        let mut allowed = satisfying(nodes, open, group.filter.as_ref());
        let (mut domains, mut values) = (Vec::new(), BTreeMap::new());
        if let Some(within) = &group.within {
            let property = within.property.to_lowercase();
            domains = vec![0; nodes.len()];
            for node in allowed.clone().iter() {
                let next = u32::try_from(values.len()).unwrap_or(u32::MAX);
                match nodes[node as usize].properties.get(&property) {
                    Some(value) => domains[node as usize] = *values.entry(value).or_insert(next),
                    None => allowed.set(node, false),
                }
            }
        }
        let (chunk, chunks, each, spread) = match group.shape {
            Shape::Chunks { count, each, spread } => {
                let least = if spread.max_nodes == Some(1) { count } else { 1 };
                let most = spread.max_per_node.unwrap_or(count).min(count);
                (Some(each), Some(count), (least, most), spread)
            }
            Shape::Nodes { count: nodes, each } => {
                let (chunk, count) = match each {
                    NodePart::Whole => (None, 1),
                    NodePart::Chunks { count, each } => (Some(each), count),
                };
                let chunks = nodes.map(|nodes| nodes.saturating_mul(count));
                (chunk, chunks, (count, count), Default::default())
            }
        };
        let repeat = group.within.as_ref().map_or(1, |within| within.count);
        let mut need = Self {
            group: number,
            nodes: allowed,
            chunk,
            exclusive: group.exclusive || chunk.is_none(),
            memory: group.memory,
            devices: group.devices.clone(),
            least_each: each.0.max(1),
            most_each: each.1,
            least_nodes: spread.min_nodes.unwrap_or(1),
            most_nodes: spread.max_nodes.unwrap_or(u32::MAX),
            domains,
            repeat,
            chunks: vec![chunks.unwrap_or(0); values.len().max(1)],
            takes_all: chunks.is_none(),
            all_chunks: u64::from(chunks.unwrap_or(0)) * u64::from(repeat),
        };
        need.count_all(nodes, open);
        need
    }

    /// Groups and repeats are placed each by itself, so with several nothing fits.
    fn keep_to_one_node(&mut self, is_alone: bool) {
        self.most_nodes = 1;
        if !is_alone || self.repeat > 1 {
            self.takes_all = false;
            self.chunks.fill(0);
        } else if self.chunks.iter().all(|&chunks| chunks == self.most_each) {
            self.least_each = self.most_each;
        }
    }

    /// Works out what a shape of every node comes to within `scope`.
    fn count_all(&mut self, nodes: &[Node], scope: &Bits) {
        if !self.takes_all {
            return;
        }
        let in_scope = self.nodes.and(scope);
        self.all_chunks = in_scope.count().saturating_mul(self.most_each).into();
        self.chunks.fill(0);
        for id in in_scope.iter() {
            let (node, domain) = (&nodes[id as usize], self.domain_of(id));
            let chunks = self.capacity(node, &node.whole);
            self.chunks[domain] = self.chunks[domain].saturating_add(chunks);
        }
    }

    pub fn domain_of(&self, node: u32) -> usize {
        self.domains.get(node as usize).map_or(0, |&domain| domain as usize)
    }

    /// The fewest chunks that could meet it.
    pub fn fewest_chunks(&self) -> u64 {
        let least = self.chunks.iter().copied().filter(|&chunks| chunks > 0).min();
        least.map_or(u64::MAX, |least| u64::from(least) * u64::from(self.repeat))
    }

    /// The cores that one chunk takes on `node`, unless it takes the whole node.
    pub fn chunk_size(&self, node: &Node) -> u32 {
        let threads = node.layout.threads_per_core;
        let size = match self.chunk {
            None => node.cores,
            Some(Chunk::Cores(cores)) => cores,
            Some(Chunk::PhysicalCores(cores) | Chunk::Socket(Some(cores))) => {
                cores.saturating_mul(threads)
            }
            Some(Chunk::Socket(None)) => node.layout.socket_size(),
        };
        size.max(1)
    }

    pub fn cores_on(&self, node: &Node, chunks: u32) -> u32 {
        if self.exclusive { node.cores } else { chunks * self.chunk_size(node) }
    }

    pub fn memory_on(&self, node: &Node, chunks: u32) -> u64 {
        let cores = u64::from(self.cores_on(node, chunks));
        self.memory_for(chunks, cores, node.memory_per_core, node.whole.memory)
    }

    /// The memory of `chunks` chunks with `cores` cores in all, on a node that has `per_core` for
    /// each core and `all` in all.
    pub fn memory_for(&self, chunks: u32, cores: u64, per_core: u64, all: u64) -> u64 {
        match self.memory {
            None => 0,
            Some(Memory::PerCore(bytes)) => bytes.saturating_mul(cores),
            Some(Memory::UpToPerCore(bytes)) => bytes.min(per_core).saturating_mul(cores),
            Some(Memory::PerChunk(bytes)) => bytes.saturating_mul(chunks.into()),
            Some(Memory::PerNode(bytes)) => bytes,
            Some(Memory::Total(bytes)) => {
                let part = u128::from(bytes) * u128::from(chunks);
                (part / u128::from(self.all_chunks.max(1))).try_into().unwrap_or(u64::MAX)
            }
            Some(Memory::All) => all,
        }
    }

    /// How many chunks `room` can take.
    pub fn capacity(&self, node: &Node, room: &Room) -> u32 {
        let (free, size) = (room.cores.count(), self.chunk_size(node));
        if free < size || (self.exclusive && free < node.cores) {
            return 0;
        }
        let whole = || room.cores.whole_cores(node.layout.threads_per_core);
        let mut chunks = self.most_each.min(match self.chunk {
            None | Some(Chunk::Cores(_)) => free / size,
            Some(Chunk::PhysicalCores(_)) => whole().count() / size,
            Some(Chunk::Socket(_)) => {
                node.sockets(&whole()).map(|socket| u32::from(socket.count() >= size)).sum()
            }
        });
        for wanted in &self.devices {
            let sets = node.devices_like(wanted, room).count() / wanted.count.max(1);
            if wanted.per == Per::Chunk || sets == 0 {
                chunks = chunks.min(sets);
            }
        }
        most_that_fit(self.least_each, chunks, |chunks| self.memory_on(node, chunks) <= room.memory)
    }
}

/// The highest count from `least` to `most` that fits, or else 0. All below one that fits fit too.
pub(super) fn most_that_fit(least: u32, most: u32, fits: impl Fn(u32) -> bool) -> u32 {
    if most < least || !fits(least) {
        return 0;
    }
    let (mut good, mut bad) = if fits(most) { (most, most) } else { (least, most) };
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if fits(middle) { good = middle } else { bad = middle }
    }
    good
}
