//! A node, a partition and a reservation, in Slurm's terms.

use wasq_core::{
    DeviceStatus, NodeSet, NodeState, NodeStatus, Preemption, Queue, Reservation, Timestamp,
};

use crate::slurm::values::words::devices_text;

/// The properties that the core gives every node, which are no features.
const BUILT_IN: [&str; 8] =
    ["host", "network_address", "cores", "cpucore", "sockets", "threads", "memnode", "memcore"];

/// How a node stands. Listings show them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Down,
    Draining,
    Drained,
    Mixed,
    Allocated,
    Idle,
}

impl Standing {
    pub const ALL: [Self; 6] =
        [Self::Down, Self::Draining, Self::Drained, Self::Mixed, Self::Allocated, Self::Idle];

    pub fn of(node: &NodeStatus) -> Self {
        match (node.state, &node.drained, node.used_cores) {
            (NodeState::Down, ..) => Self::Down,
            (_, Some(_), 0) => Self::Drained,
            (_, Some(_), _) => Self::Draining,
            _ => Self::by_use(node),
        }
    }

    pub fn by_use(node: &NodeStatus) -> Self {
        match node.used_cores {
            0 => Self::Idle,
            used if used < node.cores => Self::Mixed,
            _ => Self::Allocated,
        }
    }

    /// Its short name and its long one.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Down => ("down", "down"),
            Self::Draining => ("drng", "draining"),
            Self::Drained => ("drain", "drained"),
            Self::Mixed => ("mix", "mixed"),
            Self::Allocated => ("alloc", "allocated"),
            Self::Idle => ("idle", "idle"),
        }
    }
}

/// What `--constraint` can ask of it: a bare name, or `NAME:VALUE`.
pub fn features(node: &NodeStatus) -> Option<String> {
    let is_device =
        |name: &str| node.devices.contains_key(name.strip_suffix("_model").unwrap_or(name));
    let own = node
        .properties
        .iter()
        .filter(|(name, _)| !BUILT_IN.contains(&name.as_str()) && !is_device(name));
    let each = own.filter_map(|(name, value)| match value.to_ascii_lowercase().as_str() {
        "" | "no" | "false" | "0" => None,
        "yes" | "true" => Some(name.clone()),
        _ => Some(format!("{name}:{value}")),
    });
    Some(each.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
}

/// Its devices as `gpu:a100:2`, with the counts that `count` picks.
pub fn gres(node: &NodeStatus, count: fn(&DeviceStatus) -> u32) -> Option<String> {
    let each =
        node.devices.iter().map(|(kind, all)| devices_text(kind, all.model.as_deref(), count(all)));
    Some(each.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
}

/// Whether a job that is sent to `queue` may come to run on `node`.
pub fn serves(node: &NodeStatus, queue: &Queue) -> bool {
    node.queues.iter().any(|name| *name == queue.name || queue.routes.contains(name))
}

pub fn preempt_mode(queue: &Queue) -> &'static str {
    match queue.preemption {
        Preemption::Never => "OFF",
        Preemption::Kill => "REQUEUE",
        Preemption::Suspend => "GANG,SUSPEND",
    }
}

/// The nodes of a reservation.
pub fn members<'a>(set: &NodeSet, nodes: &'a [NodeStatus]) -> Vec<&'a NodeStatus> {
    let is_in = |node: &&NodeStatus| {
        set.names.as_ref().is_none_or(|names| names.contains(&node.name))
            && set.filter.as_ref().is_none_or(|filter| filter.matches(&node.properties))
    };
    nodes.iter().filter(is_in).collect()
}

pub fn reservation_state(reservation: &Reservation, now: Timestamp) -> &'static str {
    if (reservation.start..reservation.end).contains(&now) { "ACTIVE" } else { "INACTIVE" }
}
