//! OAR's resources. Each is one of wasq's cores, with its node's properties and some of its own.

use std::collections::BTreeMap;

use wasq_core::NodeStatus;
use wasq_task::{Properties, Topology};

/// What OAR's own properties are for every resource that takes jobs.
const FIXED: [(&str, &str); 7] = [
    ("available_upto", "2147483647"),
    ("besteffort", "YES"),
    ("deploy", "NO"),
    ("desktop_computing", "NO"),
    ("drain", "NO"),
    ("last_available_upto", "0"),
    ("type", "default"),
];

/// The properties that are counted from 1 within each node, and so name a thing only with its host.
pub(super) const WITHIN_NODE: [&str; 3] = ["cpu", "core", "thread"];

pub(super) fn fixed_properties() -> Properties {
    FIXED.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

/// The properties of one core of a node that has these.
pub(super) fn properties(node: &Properties, topology: Topology, core: u32) -> Properties {
    let mut properties = fixed_properties();
    properties.extend(node.clone());
    let places = [topology.socket_of(core), topology.physical_core_of(core), core];
    let levels = if topology.threads_per_core > 1 { 3 } else { 2 };
    for (name, place) in WITHIN_NODE.into_iter().zip(places).take(levels) {
        properties.insert(name.into(), (place + 1).to_string());
    }
    properties.insert("cpuset".into(), core.to_string());
    properties
}

/// One line of `$OAR_RESOURCE_PROPERTIES_FILE`.
pub(super) fn line(properties: &Properties) -> String {
    let pairs: Vec<_> =
        properties.iter().map(|(name, value)| format!(" {name} = '{value}' ")).collect();
    pairs.join(",") + "\n"
}

/// Reads such a line.
pub(super) fn parse_line(line: &str) -> Option<Properties> {
    let pair = |text: &str| {
        let (name, value) = text.split_once(" = '")?;
        Some((name.trim().to_lowercase(), value.to_owned()))
    };
    line.trim().strip_suffix('\'')?.split("' , ").map(pair).collect()
}

/// The site's nodes, with their cores numbered from 1 over all of them.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    nodes: Vec<NodeStatus>,
    /// For each name, the node's place and the id of its first core.
    places: BTreeMap<String, (usize, u64)>,
}

impl Numbering {
    /// Numbers them in the order given.
    pub fn new(nodes: Vec<NodeStatus>) -> Self {
        let (mut places, mut next) = (BTreeMap::new(), 1);
        for (place, node) in nodes.iter().enumerate() {
            places.insert(node.name.clone(), (place, next));
            next += u64::from(node.cores);
        }
        Self { nodes, places }
    }

    pub(super) fn node(&self, name: &str) -> Option<(&NodeStatus, u64)> {
        self.places.get(name).map(|&(place, first_id)| (&self.nodes[place], first_id))
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = (&NodeStatus, u64)> {
        self.nodes.iter().filter_map(|node| self.node(&node.name))
    }
}
