//! What a task was given and what it is called, as its script and its steps are told.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A node's free-form properties. Names are in lower case.
pub type Properties = BTreeMap<String, String>;

/// How a node's cores are laid out.
///
/// What wasq allots and calls a core is one hardware thread. They are numbered socket by socket, and
/// the threads of one physical core are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topology {
    /// Processor packages.
    pub sockets: u32,
    /// Physical cores in each.
    pub cores_per_socket: u32,
    /// Hardware threads in each of those.
    pub threads_per_core: u32,
}

impl Topology {
    /// One socket, with no simultaneous threads.
    pub fn flat(cores: u32) -> Self {
        Self { sockets: 1, cores_per_socket: cores, threads_per_core: 1 }
    }

    /// How many cores there are to allot.
    pub fn cores(self) -> u32 {
        self.sockets * self.socket_size()
    }

    /// How many of them one socket has.
    pub fn socket_size(self) -> u32 {
        self.cores_per_socket * self.threads_per_core
    }

    /// The socket that `core` is in.
    pub fn socket_of(self, core: u32) -> u32 {
        core / self.socket_size()
    }

    /// The physical core, counted over the node, that `core` is a thread of.
    pub fn physical_core_of(self, core: u32) -> u32 {
        core / self.threads_per_core
    }
}

/// What a task has on one node for one group of its request. A node that serves two groups is in two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allotment {
    /// The node's name.
    pub node: String,
    /// Its layout.
    pub topology: Topology,
    /// Its properties.
    pub properties: Arc<Properties>,
    /// Which group of the request this serves, from 0.
    pub group: u32,
    /// How many of that group's chunks, nodes or sockets this is.
    pub pieces: u32,
    /// The node's numbers for the cores, in rising order.
    pub cores: Vec<u32>,
    /// The memory.
    pub memory_bytes: u64,
    /// The node's numbers for the devices, by kind.
    pub devices: BTreeMap<String, Vec<u32>>,
}

/// A task's place in its array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayPlace {
    /// The array's id.
    pub id: u64,
    /// The task's index.
    pub index: u32,
    /// How many tasks the array has.
    pub tasks: u32,
    /// Its lowest index.
    pub first_index: u32,
    /// Its highest index.
    pub last_index: u32,
    /// The distance between its first two indices, or 1.
    pub step: u32,
}

/// What is the same for all the tasks that one supervisor runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The job's name.
    pub name: String,
    /// Its owner's name.
    pub user: String,
    /// The queue that it runs in.
    pub queue: String,
    /// What its use is charged to.
    pub project: Option<String>,
    /// The site's name.
    pub site: String,
    /// Which alternative of its request it got, from 0.
    pub alternative: u32,
    /// Its nodes. The script runs on the first.
    pub allotments: Vec<Allotment>,
    /// The nodes are virtual: they share this machine's cores, and their devices are only counted.
    pub is_virtual: bool,
}

/// Names one attempt at one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The task's own id.
    pub id: u64,
    /// Set if it is part of an array.
    pub array: Option<ArrayPlace>,
    /// How many attempts came before this one.
    pub restarts: u32,
}
