//! How nodes, queues and users stand.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasq_task::{Properties, Topology};

use crate::board::{Claim, Node};
use crate::{
    AgentId, CoreSet, Filter, Holder, JobId, NodeTraits, Rejection, Scheduler, Selector, Timestamp,
};

/// Whether a node takes jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// Its agent is connected.
    Up,
    /// It is not.
    Down,
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a node stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Whether its agent is connected.
    pub state: NodeState,
    /// Why it takes no new jobs, if an administrator has drained it.
    pub drained: Option<Drain>,
    /// Its layout.
    pub topology: Topology,
    /// The cores that it offers.
    pub cores: u32,
    /// Those allotted to jobs.
    pub used_cores: u32,
    /// The memory that it offers.
    pub memory_bytes: u64,
    /// That allotted to jobs.
    pub used_memory_bytes: u64,
    /// Its properties, the built-in ones included.
    pub properties: Arc<Properties>,
    /// Its devices, by kind.
    pub devices: BTreeMap<String, DeviceStatus>,
    /// Which jobs it can take.
    pub traits: NodeTraits,
    /// The queues whose jobs may run on it.
    pub queues: Vec<String>,
    /// The tasks that run on it.
    pub tasks: Vec<NodeTask>,
}

impl NodeStatus {
    /// Refuses a filter that names a property which none of `nodes` has.
    pub fn check_properties(filter: &Filter, nodes: &[Self]) -> Result<(), Rejection> {
        let is_known = |name: &&str| nodes.iter().any(|node| node.properties.contains_key(*name));
        filter.properties().into_iter().find(|name| !is_known(name)).map_or(Ok(()), |property| {
            let known: BTreeSet<_> = nodes.iter().flat_map(|node| node.properties.keys()).collect();
            let known = known.into_iter().cloned().collect();
            Err(Rejection::UnknownProperty { property: property.into(), known })
        })
    }
}

/// An administrator's order that a node take no new jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    /// Why.
    pub reason: String,
    /// Who gave it.
    pub by: String,
    /// When.
    pub since: Timestamp,
}

/// A node's devices of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceStatus {
    /// Their model.
    pub model: Option<String>,
    /// How many there are.
    pub count: u32,
    /// How many are allotted.
    pub used: u32,
}

/// A task that runs on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeTask {
    /// Its own id.
    pub id: JobId,
    /// What names it: its job, and its index if that is an array.
    pub selector: Selector,
    /// Its cores there.
    pub cores: CoreSet,
}

/// How many jobs are in each state. An array counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueCounts {
    /// Waiting for their turn.
    pub pending: u64,
    /// Waiting to be released.
    pub held: u64,
    /// Running.
    pub running: u64,
    /// Suspended.
    pub suspended: u64,
    /// The cores of those that run.
    pub cores: u64,
}

/// What a user or a project has used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Whether it is a user or a project.
    pub holder: Holder,
    /// Its name.
    pub name: String,
    /// The tasks that it has run to an end.
    pub ended_tasks: u64,
    /// The cores that it was given times how long, ever.
    pub core_seconds: f64,
    /// The processor time that it took of that.
    pub cpu_seconds: f64,
    /// `core_seconds`, with old use counting less.
    pub recent_core_seconds: f64,
    /// Its running tasks.
    pub running_tasks: u32,
    /// Their cores.
    pub running_cores: u32,
    /// Its share, as the site gives it.
    pub shares: f64,
    /// From 1, for no recent use, towards 0. It is 0.5 for use that matches its share.
    pub fair_share: f64,
    /// Its ended tasks that the cache served.
    pub cache_hits: u64,
    /// Those that asked the cache, and had to run.
    pub cache_misses: u64,
}

impl Scheduler {
    /// The site's nodes, and those that it has lost on which something still runs.
    pub fn nodes(&self) -> impl Iterator<Item = NodeStatus> {
        let nodes = self.board.cluster.nodes.iter();
        let nodes = nodes.filter(|node| node.record.agent != AgentId::EXPECTED);
        let shown = nodes.filter(|node| !node.record.retired || !node.holds.is_empty());
        shown.map(|node| self.node_status(node))
    }

    /// The jobs that have not ended.
    pub fn queue_counts(&self) -> QueueCounts {
        self.counts.values().fold(QueueCounts::default(), |sum, queue| QueueCounts {
            pending: sum.pending + queue.pending,
            held: sum.held + queue.held,
            running: sum.running + queue.running,
            suspended: sum.suspended + queue.suspended,
            cores: sum.cores + queue.cores,
        })
    }

    /// Those of one queue.
    pub fn counts_of(&self, queue: &str) -> QueueCounts {
        self.counts.get(queue).copied().unwrap_or_default()
    }

    /// Every user and then every project that has jobs or has had any, by name.
    pub fn usage(&self, now: Timestamp) -> Vec<Usage> {
        self.ledger.report(now)
    }

    fn node_status(&self, node: &Node) -> NodeStatus {
        let offer = &node.record.offer;
        let running = node.holds.iter().filter(|hold| hold.claim == Claim::Running);
        let mut tasks: Vec<NodeTask> = Vec::new();
        for hold in running {
            let (job, task) = (&self.jobs[&hold.job].job, self.leases[&hold.lease].tasks.start);
            let (id, selector) = (job.task_id(task), job.selector_of(task));
            tasks.push(NodeTask { id, selector, cores: hold.room.cores.clone() });
        }
        tasks.sort_by_key(|task| task.id);
        let used = node.whole.devices.without(&node.free(0, Timestamp(0), Timestamp(0)).devices);
        let devices = offer.device_rows().map(|(kind, devices, row)| {
            let used = used.and(&CoreSet::span(row)).count();
            let (model, count) = (devices.model.clone(), devices.count);
            (kind.clone(), DeviceStatus { model, count, used })
        });
        let queues = self.policy.queues.iter().filter(|queue| {
            queue.routes.is_empty() && !node.record.retired && node.is_in(&queue.nodes)
        });
        NodeStatus {
            name: offer.name.clone(),
            state: if node.up { NodeState::Up } else { NodeState::Down },
            drained: node.record.drained.clone(),
            topology: offer.topology,
            cores: offer.topology.cores(),
            used_cores: tasks.iter().map(|task| task.cores.count()).sum(),
            memory_bytes: offer.memory_bytes,
            used_memory_bytes: node.holds.iter().map(|hold| hold.room.memory).sum(),
            properties: node.properties.clone(),
            devices: devices.collect(),
            traits: offer.traits.clone(),
            queues: queues.map(|queue| queue.name.clone()).collect(),
            tasks,
        }
    }
}
