//! Random sites, requests and changes.

use std::time::Duration;

use fastrand::Rng;
use wasq_task::{Recipients, Signal, Topology};

use crate::tests::harness::*;
use crate::*;

pub const USERS: [&str; 3] = ["ada", "bo", "cyd"];
const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];
const QUEUES: [&str; 6] = ["default", "default", "high", "low", "besteffort", "few"];

pub fn one_in(random: &mut Rng, chances: u8) -> bool {
    random.u8(..chances) == 0
}

fn maybe<T>(random: &mut Rng, chances: u8, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    one_in(random, chances).then(|| make(random))
}

/// The node of a pilot, whose name an earlier one may have had.
pub fn pilot(random: &mut Rng, agent: AgentId, now: Timestamp) -> NodeOffer {
    let traits = NodeTraits {
        architecture: Some(ARCHITECTURES[random.usize(..2)].into()),
        wasm_only: one_in(random, 4),
        apart: random.bool(),
        only_for: maybe(random, 4, |_| user("ada").account.uid),
        lifetime: Lifetime::Until(now + minutes(random.u64(5..40))),
    };
    let properties = [(Prospect::PROPERTY.into(), "grid".into())].into();
    NodeOffer { name: format!("p{}", agent.0 % 3), traits, properties, ..nodes(&[4]).remove(0) }
}

pub fn prospects(random: &mut Rng) -> Vec<Prospect> {
    let (name, offer) = ("grid".into(), nodes(&[4]).remove(0));
    vec![Prospect { name, offer, count: random.u32(..4), lifetime: minutes(20) }]
}

/// The nodes of agent 0 or 1. With `whole`, none is missing or smaller.
pub fn offers(random: &mut Rng, agent: AgentId, whole: bool) -> Vec<NodeOffer> {
    let mut all = nodes(&[8, 8, 4, 4, 2]);
    all[0].topology = Topology { sockets: 2, cores_per_socket: 2, threads_per_core: 2 };
    all[1].topology = Topology { sockets: 2, cores_per_socket: 4, threads_per_core: 1 };
    all[1].add_gpus(2, "a100");
    all[3].add_gpus(1, "t4");
    for (node, switch) in all.iter_mut().zip(["a", "a", "b", "b", "b"]) {
        node.properties.insert("switch".into(), switch.into());
    }
    all.iter_mut().for_each(|node| node.traits.architecture = Some(ARCHITECTURES[0].into()));
    let mut own = if agent == AGENT { all[..3].to_vec() } else { all[3..].to_vec() };
    let place = random.usize(..own.len());
    match random.u8(..6) {
        0 if !whole => _ = own.remove(place),
        1 if !whole => own[place].topology = Topology::flat(2),
        2 if !whole => own[place].memory_bytes /= 2,
        _ => {}
    }
    own
}

/// All the queues, and no limits.
pub fn open_policy() -> Policy {
    let queues = [
        queue("high", 10, Preemption::Never),
        queue("low", -5, Preemption::Suspend),
        queue("besteffort", -10, Preemption::Kill),
        queue("few", 0, Preemption::Never),
    ];
    policy(queues, |_| {})
}

pub fn policy_at(random: &mut Rng, now: Timestamp) -> Policy {
    let mut policy = open_policy();
    policy.backfill.depth = [0, 1, 1, 3, u32::MAX][random.usize(..5)];
    policy.backfill.shortest_first = random.bool();
    policy.priority.fair_share = if random.bool() { 5000.0 } else { 0.0 };
    policy.priority.size = f64::from(random.i8(-1..=1)) * 1000.0;
    policy.lost_after = minutes(random.u64(1..10));
    policy.priority.max_age = minutes(random.u64(20..600));
    policy.queues[1].limits.cores = maybe(random, 2, |random| random.u32(4..12));
    policy.queues[0].limits.cores_per_user = maybe(random, 2, |random| random.u32(4..16));
    policy.queues[0].limits.nodes_per_job = maybe(random, 4, |_| 2);
    policy.queues[4].nodes = named(&["n3", "n4", "n5"]);
    for per in [Holder::User, Holder::Project] {
        policy.quotas.push(Quota {
            per,
            jobs: maybe(random, 3, |random| random.u32(1..6)),
            cores: maybe(random, 3, |random| random.u32(4..16)),
            core_hours: maybe(random, 3, |random| random.u64(2..8)),
            queues: maybe(random, 2, |_| vec!["default".into(), "low".into()]).unwrap_or_default(),
            ..Quota::default()
        });
    }
    if random.bool() {
        let start = now + minutes(random.u64(..40));
        let (nodes, access, end) = (named(&["n2", "n3"]), Access::default(), start + minutes(50));
        policy.reservations.push(Reservation { name: "class".into(), nodes, access, start, end });
    }
    policy.queues.truncate(if one_in(random, 6) { 4 } else { 5 });
    policy
}

fn group(random: &mut Rng) -> Group {
    let each = match random.u8(..8) {
        0 => Chunk::PhysicalCores(random.u32(1..3)),
        1 => Chunk::Socket(maybe(random, 2, |_| 1)),
        2..4 => Chunk::Cores(random.u32(2..5)),
        _ => Chunk::Cores(1),
    };
    let spread = Spread {
        min_nodes: maybe(random, 8, |_| 2),
        max_nodes: maybe(random, 5, |random| random.u32(1..4)),
        max_per_node: maybe(random, 8, |random| random.u32(1..4)),
    };
    let count = (!one_in(random, 12)).then(|| random.u32(1..4));
    let shape = match random.u8(..6) {
        0 => Shape::Nodes { count, each: NodePart::Whole },
        1 => Shape::Nodes { count, each: NodePart::Chunks { count: random.u32(1..3), each } },
        _ => Shape::Chunks { count: random.u32(1..6), each, spread },
    };
    let bytes = random.u64(1..8) * GIB / 2;
    let memories =
        [Memory::PerCore, Memory::PerChunk, Memory::PerNode, Memory::Total, |_| Memory::All];
    let filters = ["switch = 'a'", "cores < 8", "NOT gpu"];
    let per = if random.bool() { Per::Node } else { Per::Chunk };
    Group {
        shape,
        filter: maybe(random, 6, |random| filters[random.usize(..3)].parse().unwrap()),
        within: maybe(random, 10, |random| Within {
            property: "switch".into(),
            count: random.u32(1..3),
        }),
        exclusive: one_in(random, 10),
        memory: maybe(random, 2, |random| memories[random.usize(..5)](bytes)),
        devices: maybe(random, 8, |_| gpus(1, per)).into_iter().collect(),
    }
}

/// Any shape.
pub fn resources(random: &mut Rng) -> Resources {
    let alternative = |random: &mut Rng| Alternative {
        groups: (0..=u8::from(one_in(random, 6))).map(|_| group(random)).collect(),
        walltime: maybe(random, 4, |random| minutes(random.u64(1..30))),
        apart: random.bool(),
    };
    let node = |random: &mut Rng| format!("n{}", random.u8(1..6));
    Resources {
        alternatives: (0..=u8::from(one_in(random, 6))).map(|_| alternative(random)).collect(),
        filter: maybe(random, 10, |_| "host != 'n1'".parse().unwrap()),
        required_nodes: maybe(random, 12, node).into_iter().collect(),
        excluded_nodes: maybe(random, 12, node).into_iter().collect(),
        platform: Platform {
            native: random.bool(),
            architecture: maybe(random, 5, |random| ARCHITECTURES[random.usize(..2)].into()),
            one_machine: one_in(random, 8),
            cached: one_in(random, 4),
        },
    }
}

/// A recent job, or a task of one.
pub fn selector(random: &mut Rng, h: &Harness) -> Option<Selector> {
    let jobs: Vec<_> = h.disk.jobs.values().rev().take(12).collect();
    let job = random.choice(jobs)?;
    Some(if random.bool() { job.id.into() } else { job.selector_of(random.u32(..job.tasks())) })
}

fn dependencies(random: &mut Rng, h: &Harness) -> Dependencies {
    let mut conditions = Vec::new();
    for _ in 0..random.u8(1..3) {
        conditions.extend(selector(random, h).map(|on| match random.u8(..7) {
            0 => Condition::Started(on, minutes(random.u64(..3))),
            1 => Condition::Ok(on),
            2 => Condition::NotOk(on),
            3 => Condition::Ended(on),
            4 => Condition::Singleton,
            _ => Condition::Corresponding(on.id.into()),
        }));
    }
    Dependencies { conditions, any: one_in(random, 3), cancel_if_unmet: random.bool() }
}

pub fn request(random: &mut Rng, h: &Harness) -> JobRequest {
    let later = h.now + minutes(random.u64(..30));
    let on_exit = Some((1, Duration::ZERO));
    let array = format!("{}-{}%{}", random.u32(..3), random.u32(3..25), random.u32(1..6));
    let resources =
        if random.bool() { resources(random) } else { cores(random.u32(1..4)).resources };
    JobRequest {
        name: format!("job{}", random.u8(..3)),
        project: maybe(random, 2, |random| format!("p{}", random.u8(..2))),
        array: maybe(random, 4, |_| array.parse().unwrap()),
        requeue: [Requeue::Never, Requeue::SameId, Requeue::NewId { on_exit }][random.usize(..3)],
        held: one_in(random, 12),
        start: [Start::NotBefore(later), Start::At(later)]
            .get(random.usize(..16))
            .copied()
            .unwrap_or_default(),
        reservation: maybe(random, 12, |_| "class".into()),
        dependencies: maybe(random, 4, |random| dependencies(random, h)).unwrap_or_default(),
        nice: if one_in(random, 8) { 100 } else { 0 },
        ..asking(resources).time(random.u64(1..30)).to(QUEUES[random.usize(..6)])
    }
}

pub fn control(random: &mut Rng, h: &Harness) -> Control {
    let change = Amendment {
        name: maybe(random, 6, |random| format!("other{}", random.u32(..))),
        queue: maybe(random, 5, |random| QUEUES[random.usize(..6)].into()),
        resources: maybe(random, 5, resources),
        walltime: maybe(random, 2, |random| minutes(random.u64(1..30))),
        throttle: maybe(random, 8, |random| random.u32(..4)),
        start: maybe(random, 8, |random| Start::NotBefore(h.now + minutes(random.u64(..9)))),
        dependencies: maybe(random, 5, |random| dependencies(random, h)),
        nice: maybe(random, 6, |random| random.i32(-50..50)),
        ..Amendment::default()
    };
    match random.u8(..11) {
        0 => Control::Cancel,
        1 => Control::Hold,
        2 | 3 => Control::Release,
        4 => Control::Suspend,
        5 | 6 => Control::Resume,
        7 => Control::Requeue { hold: random.bool() },
        8 => Control::Signal(Signal { number: 10, to: Recipients::All }),
        _ => Control::Amend(Box::new(change)),
    }
}
