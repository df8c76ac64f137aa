//! A node, and what is allotted on it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{CoreSet, Job, Lease, LeaseId};

/// Names an unbroken record of what a node has started. While it stays the same, a lease that the
/// node does not know never started there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalId(pub u64);

/// What a node has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeOffer {
    /// What listings call it.
    pub name: String,
    /// The cores that jobs may use.
    pub topology: Topology,
    /// The memory that jobs may use.
    pub memory_bytes: u64,
    /// What the site says of it. The core adds the built-in ones, such as `host`.
    pub properties: Properties,
    /// Its countable devices, by kind.
    pub devices: BTreeMap<String, DeviceOffer>,
}

/// A node's devices of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceOffer {
    /// Their model.
    pub model: Option<String>,
    /// How many there are.
    pub count: u32,
}

impl NodeOffer {
    /// The longest name, which is also Linux's limit on a host name.
    pub const MAX_NAME_BYTES: usize = 64;

    pub(crate) fn could_hold(&self, job: &Job) -> bool {
        job.cores <= self.cores && job.limits.memory_bytes <= self.memory_bytes
    }
}

/// A node that has come back smaller may hold more than it offers, until those leases end.
#[derive(Debug)]
pub(crate) struct Node {
    pub offer: NodeOffer,
    pub up: bool,
    pub leases: BTreeSet<LeaseId>,
    pub used_cores: CoreSet,
    pub used_memory_bytes: u64,
}

impl Node {
    pub fn new(offer: NodeOffer) -> Self {
        let (leases, used_cores) = Default::default();
        Self { offer, up: false, leases, used_cores, used_memory_bytes: 0 }
    }

    pub fn has_cores_for(&self, job: &Job) -> bool {
        job.cores <= self.offer.cores.saturating_sub(self.used_cores.count())
    }

    pub fn has_memory_for(&self, job: &Job) -> bool {
        job.limits.memory_bytes <= self.offer.memory_bytes.saturating_sub(self.used_memory_bytes)
    }

    pub fn free_cores(&self) -> impl Iterator<Item = u32> {
        (0..self.offer.cores).filter(|&core| !self.used_cores.contains(core))
    }

    pub fn allot(&mut self, lease: &Lease, job: &Job) {
        self.leases.insert(lease.id);
        self.used_cores.add(&lease.cores);
        self.used_memory_bytes += job.limits.memory_bytes;
    }

    pub fn free(&mut self, lease: &Lease, job: &Job) {
        self.leases.remove(&lease.id);
        self.used_cores.remove(&lease.cores);
        self.used_memory_bytes -= job.limits.memory_bytes;
    }
}
