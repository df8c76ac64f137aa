//! From the levels of `-l` to the shapes that the queue knows.

use std::collections::BTreeSet;

use wasq_core::{Chunk, Devices, Filter, Group, NodePart, NodeStatus, Per, Shape, Spread, Within};

use super::grammar::{Count, Hierarchy, Level};
use crate::oar::OarError;
use crate::oar::resource::fixed_properties;

const GPU: &str = "gpu";

/// What a level counts, from the largest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// Sets of nodes that agree on a property, such as a cluster.
    Property,
    Node,
    Socket,
    Gpu,
    Core,
    Thread,
}

/// Sites name these levels differently. Any other name is a property.
const TIERS: [(Tier, &[&str]); 5] = [
    (Tier::Node, &["nodes", "node", "host", "network_address"]),
    (Tier::Socket, &["cpu", "socket"]),
    (Tier::Gpu, &["gpu", "gpunum", "gpuid", "gpudevice", "gpu_device"]),
    (Tier::Core, &["core"]),
    (Tier::Thread, &["thread", "resource_id"]),
];
/// Properties that hold a node's counts. As levels they would ask for something that nobody means.
const PLURALS: [&str; 3] = ["cores", "sockets", "threads"];

/// The counts of one hierarchy.
#[derive(Debug, Default)]
struct Counts<'a> {
    properties: Vec<&'a Level>,
    by_tier: [Option<Count>; 6],
    /// As in `core=4/gpu=1`, where the cores together get the GPUs.
    gpus_follow_cores: bool,
}

/// Decides the terms on OAR's own properties, such as `type='default'`, unless the site sets them.
pub(super) fn on_nodes(filter: &Filter, nodes: &[NodeStatus]) -> Result<Option<Filter>, OarError> {
    let mut fixed = fixed_properties();
    fixed.retain(|name, _| nodes.iter().all(|node| !node.properties.contains_key(name)));
    match filter.given(&fixed) {
        Ok(filter) => Ok(Some(filter)),
        Err(true) => Ok(None),
        Err(false) => Err(OarError::NotEnough { cause: format!("no node satisfies {filter}") }),
    }
}

/// The groups of which any one serves `hierarchy`. `nodes` are those that the job may use.
pub(super) fn choices(
    hierarchy: &Hierarchy,
    filter: Option<Filter>,
    nodes: &[&NodeStatus],
) -> Result<Vec<Group>, OarError> {
    let counts = Counts::of(&hierarchy.levels)?;
    let passes =
        |node: &&&NodeStatus| filter.as_ref().is_none_or(|it| it.matches(&node.properties));
    let nodes: Vec<_> = nodes.iter().filter(passes).copied().collect();
    let values = |level: &Level| -> BTreeSet<_> {
        nodes.iter().filter_map(|node| node.properties.get(&level.name)).collect()
    };
    let (shape, gpus) = counts.shape(&nodes)?;
    let (inner, outer) = counts.properties.split_last().unzip();
    let within = inner.map(|&level| Within {
        property: level.name.clone(),
        count: number(level.count, || values(level).len().try_into().unwrap_or(u32::MAX)),
    });
    let devices = gpus.map(|(count, per)| Devices { kind: GPU.into(), model: None, count, per });
    let group = Group { filter, within, devices: Vec::from_iter(devices), ..shape.into() };
    match outer.unwrap_or_default() {
        [] => Ok(vec![group]),
        // The queue groups by one property, so each value of the one above is a choice of its own.
        [level] if level.count == Count::Exactly(1) && !values(level).is_empty() => {
            let with_value = |value| {
                let filter = group.filter.iter().cloned();
                let filter = filter.fold(Filter::equals(&level.name, value), Filter::and);
                Group { filter: Some(filter), ..group.clone() }
            };
            Ok(values(level).into_iter().map(with_value).collect())
        }
        [level] if level.count == Count::Exactly(1) => {
            Err(bad(format!("no node that the job may use has a property '{}'", level.name)))
        }
        _ => {
            Err(bad("at most two properties can be levels, and the upper one must count 1".into()))
        }
    }
}

impl<'a> Counts<'a> {
    fn of(levels: &'a [Level]) -> Result<Self, OarError> {
        let mut counts = Self::default();
        let mut above: Option<(Tier, &str)> = None;
        for level in levels {
            let Level { name, count } = level;
            let known = TIERS.iter().find(|(_, names)| names.contains(&name.as_str()));
            let tier = known.map_or(Tier::Property, |&(tier, _)| tier);
            if *count == Count::Exactly(0) {
                return Err(OarError::NotEnough { cause: format!("{name}=0 asks for nothing") });
            }
            if PLURALS.contains(&name.as_str()) {
                return Err(bad(format!("write {}=, not {name}=", name.trim_end_matches('s'))));
            }
            match above {
                Some((Tier::Core, _)) if tier == Tier::Gpu && counts.get(tier).is_none() => {
                    counts.gpus_follow_cores = true;
                }
                Some((Tier::Property, _)) | None => {}
                Some((upper, _)) if upper < tier && counts.get(tier).is_none() => {}
                Some((_, upper)) => {
                    let order = "properties, nodes, cpu, gpu, core, thread";
                    return Err(bad(format!("{name} cannot follow {upper}; the order is {order}")));
                }
            }
            counts.properties.extend((tier == Tier::Property).then_some(level));
            counts.by_tier[tier as usize] = Some(*count);
            above = Some((tier, name));
        }
        Ok(counts)
    }

    fn get(&self, tier: Tier) -> Option<Count> {
        self.by_tier[tier as usize]
    }

    /// The cores, and how many GPUs go with each node or chunk.
    fn shape(&self, nodes: &[&NodeStatus]) -> Result<(Shape, Option<(u32, Per)>), OarError> {
        let gpus_of = |node: &NodeStatus| node.devices.get(GPU).map_or(0, |gpus| gpus.count);
        let least = |of: &dyn Fn(&NodeStatus) -> Option<u32>| {
            nodes.iter().filter_map(|node| of(node)).filter(|&count| count > 0).min().unwrap_or(1)
        };
        let exactly = |tier| match self.get(tier) {
            Some(Count::Exactly(count)) => Some(count),
            _ => None,
        };
        let gpus =
            self.get(Tier::Gpu).map(|count| number(count, || least(&|it| Some(gpus_of(it)))));
        let cores = match (exactly(Tier::Core), exactly(Tier::Thread), self.get(Tier::Socket)) {
            (cores, None, _) => cores.map(Chunk::PhysicalCores),
            (None, threads, None) if self.get(Tier::Core).is_none() => threads.map(Chunk::Cores),
            _ => return Err(bad("a core or cpu comes with all its threads; drop thread=".into())),
        };
        let node_count = self.get(Tier::Node);
        let (count, each, gpus_each) = match (self.get(Tier::Socket), gpus, cores) {
            (Some(Count::All | Count::Best) | None, None, None) => {
                // A whole node comes with its GPUs.
                let gpus = nodes.iter().map(|node| gpus_of(node)).min().filter(|&gpus| gpus > 0);
                let shape = Shape::Nodes { count: exactly(Tier::Node), each: NodePart::Whole };
                return Ok((shape, gpus.map(|gpus| (gpus, Per::Node))));
            }
            (Some(sockets), gpus, _) => {
                let sockets = number(sockets, || least(&|node| Some(node.topology.sockets)));
                (sockets, Chunk::Socket(exactly(Tier::Core)), gpus)
            }
            (None, Some(gpus), Some(cores)) if self.gpus_follow_cores => (1, cores, Some(gpus)),
            (None, Some(gpus), cores) => {
                // A GPU comes with its share of the node's cores.
                let share = least(&|node| node.cores.checked_div(gpus_of(node)));
                (gpus, cores.unwrap_or(Chunk::Cores(share)), Some(1))
            }
            (None, None, Some(cores)) if node_count.is_some() => (1, cores, None),
            (None, None, Some(Chunk::Cores(count))) => (count, Chunk::Cores(1), None),
            (None, None, Some(_)) => {
                (exactly(Tier::Core).unwrap_or(1), Chunk::PhysicalCores(1), None)
            }
        };
        let first = self.by_tier[Tier::Node as usize..].iter().flatten().next();
        let shape = match (node_count, first) {
            (None, Some(Count::Exactly(_))) => {
                Shape::Chunks { count, each, spread: Spread::default() }
            }
            _ => {
                Shape::Nodes { count: exactly(Tier::Node), each: NodePart::Chunks { count, each } }
            }
        };
        Ok((shape, gpus_each.map(|gpus| (gpus, Per::Chunk))))
    }
}

fn number(count: Count, all: impl FnOnce() -> u32) -> u32 {
    match count {
        Count::Exactly(count) => count,
        Count::All | Count::Best => all().max(1),
    }
}

fn bad(cause: String) -> OarError {
    OarError::BadRequest { cause }
}
