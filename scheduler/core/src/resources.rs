//! What a job asks of the nodes, in every shape that the dialects need.
//!
//! A core is one hardware thread; see [`Topology`](wasq_task::Topology).

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Filter, Platform};

/// The nodes, cores, memory and devices of one task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resources {
    /// The one that can start earliest is taken, and the first of equals. With none, the job gets its
    /// queue's default.
    pub alternatives: Vec<Alternative>,
    /// What every node must satisfy.
    pub filter: Option<Filter>,
    /// Nodes that must all be among the job's.
    pub required_nodes: Vec<String>,
    /// Nodes that must not be.
    pub excluded_nodes: Vec<String>,
    /// What its program needs of them.
    #[serde(default)]
    pub platform: Platform,
}

/// One way to serve a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Alternative {
    /// The job gets all of these. With none, it gets its queue's default.
    pub groups: Vec<Group>,
    /// The walltime if this one is taken, instead of the job's.
    pub walltime: Option<Duration>,
    /// No node serves two groups.
    pub apart: bool,
}

/// Alike pieces of a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    /// The cores.
    pub shape: Shape,
    /// What its nodes must satisfy.
    pub filter: Option<Filter>,
    /// Repeats the shape within sets of nodes that agree on a property.
    pub within: Option<Within>,
    /// It takes every core of each node that it touches.
    pub exclusive: bool,
    /// `None` is the queue's default.
    pub memory: Option<Memory>,
    /// Countable devices, such as GPUs.
    pub devices: Vec<Devices>,
}

/// How a group's cores lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// Chunks that each lie within a node, and may share one.
    Chunks {
        /// How many.
        count: u32,
        /// What each has.
        each: Chunk,
        /// Over how many nodes they may lie.
        spread: Spread,
    },
    /// Distinct nodes.
    Nodes {
        /// How many. `None` is every node that the job may use.
        count: Option<u32>,
        /// What the job has of each.
        each: NodePart,
    },
}

/// Cores that lie within one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chunk {
    /// This many cores.
    Cores(u32),
    /// This many physical cores, with all their threads.
    PhysicalCores(u32),
    /// A socket that no other chunk of the group is in: this many of its physical cores, or all.
    Socket(Option<u32>),
}

/// What a job has of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodePart {
    /// Every core.
    Whole,
    /// Some chunks.
    Chunks {
        /// How many.
        count: u32,
        /// What each has.
        each: Chunk,
    },
}

/// Bounds on how chunks lie over nodes. Within them, a job gets as few nodes as it can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spread {
    /// The fewest nodes.
    pub min_nodes: Option<u32>,
    /// The most nodes.
    pub max_nodes: Option<u32>,
    /// The most chunks on one node.
    pub max_per_node: Option<u32>,
}

/// `count` values of a property, such as two switches, with the group's whole shape under each.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Within {
    /// The property.
    pub property: String,
    /// How many of its values.
    pub count: u32,
}

/// A group's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// For each core.
    PerCore(u64),
    /// For each core, but no more than the node has for each of its own.
    UpToPerCore(u64),
    /// For each chunk.
    PerChunk(u64),
    /// On each node.
    PerNode(u64),
    /// In all, divided as the cores are.
    Total(u64),
    /// All that each node has.
    All,
}

/// A group's need for one kind of device.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Devices {
    /// Such as `gpu`.
    pub kind: String,
    /// Such as `a100`. `None` takes any.
    pub model: Option<String>,
    /// How many.
    pub count: u32,
    /// For what.
    pub per: Per,
}

/// What a count of devices is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// Each of the group's nodes.
    Node,
    /// Each of its chunks.
    Chunk,
}

impl Shape {
    /// `count` chunks of `cores` cores, anywhere.
    pub fn anywhere(count: u32, cores: u32) -> Self {
        Self::Chunks { count, each: Chunk::Cores(cores), spread: Spread::default() }
    }

    /// `count` distinct nodes with `cores` cores on each.
    pub fn nodes_with(count: u32, cores: u32) -> Self {
        let each = NodePart::Chunks { count: 1, each: Chunk::Cores(cores) };
        Self::Nodes { count: Some(count), each }
    }

    /// `count` whole nodes.
    pub fn whole_nodes(count: u32) -> Self {
        Self::Nodes { count: Some(count), each: NodePart::Whole }
    }
}

impl From<Shape> for Group {
    fn from(shape: Shape) -> Self {
        let (filter, within, memory, devices) = Default::default();
        Self { shape, filter, within, exclusive: false, memory, devices }
    }
}

impl From<Group> for Resources {
    fn from(group: Group) -> Self {
        let only = Alternative { groups: vec![group], ..Alternative::default() };
        Self { alternatives: vec![only], ..Self::default() }
    }
}
