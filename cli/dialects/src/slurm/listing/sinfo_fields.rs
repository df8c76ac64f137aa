//! The fields of `sinfo`.

use std::rc::Rc;
use std::time::Duration;

use wasq_core::{NodeStatus, Queue, hostlist};

use super::Context;
use super::format::{Cell, Field};
use super::job_row::NULL;
use super::node_facts::{self, Standing};
use crate::slurm::values::memory::MIB;

/// Nodes of one partition that are alike in every field that is shown.
#[derive(Clone)]
pub(super) struct NodeRow {
    pub context: Rc<Context>,
    /// The partition's place in the site's list.
    pub queue: usize,
    pub nodes: Vec<Rc<NodeStatus>>,
}

impl NodeRow {
    fn queue(&self) -> &Queue {
        &self.context.site.policy.queues[self.queue]
    }

    /// A cell of any one of its nodes.
    fn each<'a>(&'a self, cell: impl Fn(&'a NodeStatus) -> Cell<'a>) -> Cell<'a> {
        self.nodes.first().map_or("n/a".into(), |node| cell(node))
    }

    /// How much is allocated, idle and neither, where `parts` gives a node's allocated and whole amount.
    fn counts(&self, parts: fn(&NodeStatus) -> (u32, u32)) -> [u32; 3] {
        self.nodes.iter().fold([0; 3], |[used, idle, other], node| {
            let (taken, all) = parts(node);
            let rest = all.saturating_sub(taken);
            if Standing::of(node) < Standing::Mixed {
                [used + taken, idle, other + rest]
            } else {
                [used + taken, idle + rest, other]
            }
        })
    }
}

fn whole(node: &NodeStatus) -> (u32, u32) {
    (u32::from(node.used_cores > 0), 1)
}

fn with_total([used, idle, other]: [u32; 3]) -> Cell<'static> {
    Cell::ranked(used, format!("{used}/{idle}/{other}/{}", used + idle + other))
}

fn limit(time: Option<Duration>) -> Cell<'static> {
    time.map_or(Cell::ranked(i64::MAX, "infinite"), Cell::span)
}

fn drainer(node: &NodeStatus) -> Cell<'_> {
    Cell::or(node.drained.as_ref().map(|drain| &drain.by), "Unknown")
}

type F = Field<NodeRow>;

/// The letters of the fields that sum over a row's nodes. Nodes that differ in another get rows apart.
pub(super) const SUMS: &str = "ACDFN";

#[rustfmt::skip]
pub(super) static FIELDS: &[F] = &[
    F::new('a', "available", "AVAIL", |_| "up".into()),
    F::new('b', "features_act", "ACTIVE_FEATURES", |r| r.each(|n| Cell::or(node_facts::features(n), NULL))),
    F::new('c', "cpus", "CPUS", |r| r.each(|n| n.cores.into())),
    F::new('d', "disk", "TMP_DISK", |_| "0".into()),
    F::new('e', "freemem", "FREE_MEM", |r| r.each(|n| (n.memory_bytes.saturating_sub(n.used_memory_bytes) / MIB).into())),
    F::new('f', "features", "AVAIL_FEATURES", |r| r.each(|n| Cell::or(node_facts::features(n), NULL))),
    F::new('g', "groups", "GROUPS", |r| Cell::or(Some(r.queue().access.groups.join(",")).filter(|groups| !groups.is_empty()), "all")),
    F::new('h', "oversubscribe", "OVERSUBSCRIBE", |_| "NO".into()),
    F::new('l', "time", "TIMELIMIT", |r| limit(r.queue().limits.walltime)),
    F::new('m', "memory", "MEMORY", |r| r.each(|n| (n.memory_bytes / MIB).into())),
    F::new('n', "nodehost", "HOSTNAMES", |r| r.each(|n| n.name.as_str().into())),
    F::new('o', "nodeaddr", "NODE_ADDR", |r| r.each(|n| n.name.as_str().into())),
    F::new('p', "prioritytier", "PRIO_TIER", |r| r.queue().priority.into()),
    F::new('r', "root", "ROOT", |_| "no".into()),
    F::new('s', "size", "JOB_SIZE", |r| r.queue().limits.nodes_per_job.map_or("1-infinite".into(), |most| format!("1-{most}").into())),
    F::new('t', "statecompact", "STATE", |r| r.each(|n| Cell::ranked(Standing::of(n) as u8, Standing::of(n).names().0))),
    F::new('u', "user", "USER", |r| r.each(drainer)),
    F::new('v', "version", "VERSION", |_| crate::slurm::VERSION.rsplit(' ').next().unwrap_or_default().into()),
    F::new('w', "weight", "WEIGHT", |_| "1".into()),
    F::new('z', "socketcorethread", "S:C:T", |r| r.each(|n| format!("{}:{}:{}", n.topology.sockets, n.topology.cores_per_socket, n.topology.threads_per_core).into())),
    F::new('A', "nodeai", "NODES(A/I)", |r| format!("{}/{}", r.counts(whole)[0], r.counts(whole)[1]).into()),
    F::new('B', "maxcpuspernode", "MAX_CPUS_PER_NODE", |_| "UNLIMITED".into()),
    F::new('C', "cpusstate", "CPUS(A/I/O/T)", |r| with_total(r.counts(|n| (n.used_cores, n.cores)))),
    F::new('D', "nodes", "NODES", |r| r.nodes.len().into()),
    F::new('E', "reason", "REASON", |r| r.each(|n| match &n.drained {
        Some(drain) => drain.reason.as_str().into(),
        None if Standing::of(n) == Standing::Down => "Not responding".into(),
        None => "none".into(),
    })),
    F::new('F', "nodeaiot", "NODES(A/I/O/T)", |r| with_total(r.counts(whole))),
    F::new('G', "gres", "GRES", |r| r.each(|n| Cell::or(node_facts::gres(n, |all| all.count), NULL))),
    F::new('H', "timestamp", "TIMESTAMP", |r| r.each(|n| Cell::moment(n.drained.as_ref().map(|drain| drain.since), "Unknown"))),
    F::new('I', "priorityjobfactor", "PRIO_JOB_FACTOR", |r| r.queue().priority.into()),
    F::new('L', "defaulttime", "DEFAULTTIME", |r| Cell::span(r.queue().defaults.walltime)),
    F::new('M', "preemptmode", "PREEMPT_MODE", |r| node_facts::preempt_mode(r.queue()).into()),
    F::new('N', "nodelist", "NODELIST", |r| hostlist::compress(r.nodes.iter().map(|node| &node.name)).into()),
    F::new('O', "cpusload", "CPU_LOAD", |_| "N/A".into()),
    F::new('P', "partition", "PARTITION", |r| {
        let name = &r.queue().name;
        Cell::ranked(r.queue, if *name == r.context.site.policy.default_queue { format!("{name}*") } else { name.clone() })
    }),
    F::new('R', "partitionname", "PARTITION", |r| Cell::ranked(r.queue, r.queue().name.as_str())),
    F::new('S', "allocnodes", "ALLOCNODES", |_| "all".into()),
    F::new('T', "statelong statecomplete", "STATE", |r| r.each(|n| Cell::ranked(Standing::of(n) as u8, Standing::of(n).names().1))),
    F::new('U', "userlong", "USER", |r| r.each(drainer)),
    F::new('V', "cluster", "CLUSTER", |r| r.context.site.name.as_str().into()),
    F::new('X', "sockets", "SOCKETS", |r| r.each(|n| n.topology.sockets.into())),
    F::new('Y', "cores", "CORES", |r| r.each(|n| n.topology.cores_per_socket.into())),
    F::new('Z', "threads", "THREADS", |r| r.each(|n| n.topology.threads_per_core.into())),
    F::new(' ', "allocmem", "ALLOCMEM", |r| r.each(|n| (n.used_memory_bytes / MIB).into())),
    F::new(' ', "gresused", "GRES_USED", |r| r.each(|n| Cell::or(node_facts::gres(n, |all| all.used), NULL))),
];
