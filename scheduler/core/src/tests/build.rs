//! Short ways to write requests, nodes and policies.

use std::time::Duration;

use wasq_task::{Account, Profile, Topology};

use crate::*;

pub const GIB: u64 = 1 << 30;

pub fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// `root` is the administrator.
pub fn user(name: &str) -> Submitter {
    let uid = name.bytes().map(u32::from).sum();
    Submitter {
        account: Account { uid, gid: uid },
        user: name.into(),
        groups: Vec::new(),
        is_administrator: name == "root",
        profile: Profile::Account,
    }
}

/// A job of an hour.
pub fn asking(resources: impl Into<Resources>) -> JobRequest {
    JobRequest { name: "job".into(), resources: resources.into(), ..JobRequest::default() }.time(60)
}

pub fn shaped(shape: Shape) -> JobRequest {
    asking(Group::from(shape))
}

/// A job of `count` cores anywhere.
pub fn cores(count: u32) -> JobRequest {
    shaped(Shape::anywhere(count, 1))
}

pub fn array(indices: &str) -> JobRequest {
    JobRequest { array: Some(indices.parse().unwrap()), ..cores(1) }
}

pub fn gpus(count: u32, per: Per) -> Devices {
    Devices { kind: "gpu".into(), model: None, count, per }
}

impl JobRequest {
    pub(crate) fn time(mut self, walltime_minutes: u64) -> Self {
        self.limits.walltime = Some(minutes(walltime_minutes));
        self
    }

    pub(crate) fn to(self, queue: &str) -> Self {
        Self { queues: vec![queue.into()], ..self }
    }

    pub(crate) fn group(mut self, change: impl FnOnce(&mut Group)) -> Self {
        change(&mut self.resources.alternatives[0].groups[0]);
        self
    }

    pub(crate) fn gib(self, total: u64) -> Self {
        self.group(|group| group.memory = Some(Memory::Total(total * GIB)))
    }

    pub(crate) fn on(mut self, filter: &str) -> Self {
        self.resources.filter = Some(filter.parse().unwrap());
        self
    }

    pub(crate) fn after(mut self, conditions: impl IntoIterator<Item = Condition>) -> Self {
        self.dependencies.conditions.extend(conditions);
        self
    }
}

/// Nodes `n1` and on, with these numbers of cores and 2 GiB for each.
pub fn nodes(cores: &[u32]) -> Vec<NodeOffer> {
    let node = |(n, &cores): (u32, &u32)| {
        NodeOffer::new(format!("n{n}"), Topology::flat(cores), u64::from(cores) * 2 * GIB)
    };
    (1..).zip(cores).map(node).collect()
}

/// The one node of an agent, such as `pc3`.
pub fn pc(agent: AgentId, cores: u32) -> NodeOffer {
    NodeOffer { name: format!("pc{}", agent.0), ..nodes(&[cores]).remove(0) }
}

impl NodeOffer {
    pub(crate) fn add_gpus(&mut self, count: u32, model: &str) {
        self.devices.insert("gpu".into(), DeviceOffer { model: Some(model.into()), count });
    }
}

pub fn queue(name: &str, priority: i32, preemption: Preemption) -> Queue {
    Queue { name: name.into(), priority, preemption, ..Queue::default() }
}

/// The default policy, with further queues and a change.
pub fn policy(queues: impl IntoIterator<Item = Queue>, change: impl FnOnce(&mut Policy)) -> Policy {
    let mut policy = Policy::default();
    policy.queues.extend(queues);
    change(&mut policy);
    policy
}

pub fn named(names: &[&str]) -> NodeSet {
    NodeSet { names: Some(names.iter().map(|&name| name.into()).collect()), filter: None }
}
