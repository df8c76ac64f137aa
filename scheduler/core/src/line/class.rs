//! Classes of jobs that ask alike, and pools of classes that may use the same nodes.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::rank::{ORDINARY, age_weight, weight};
use super::walk::Seat;
use super::{Lane, Line};
use crate::board::{Cluster, Home, Needs, Sizes};
use crate::cores::Bits;
use crate::{Nominal, Policy, Preemption, Queue, Rejection, Resources, WaitReason};

/// What the jobs of a class have in common. A single alternative's walltime is no part of it.
#[derive(Clone, Copy)]
pub(crate) struct ClassKey<'a> {
    pub queue: &'a str,
    pub reservation: Option<&'a str>,
    pub resources: &'a Resources,
    /// Their account, if that has a node to itself.
    pub owner: Option<u32>,
}

impl ClassKey<'_> {
    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let Resources { alternatives, filter, required_nodes, excluded_nodes, platform } =
            self.resources;
        (self.queue, self.owner, filter, required_nodes, excluded_nodes, platform)
            .hash(&mut hasher);
        match &alternatives[..] {
            [only] => only.groups.hash(&mut hasher),
            several => several.hash(&mut hasher),
        }
        hasher.finish()
    }

    fn is_of(&self, class: &Class) -> bool {
        let (own, other) = (self.resources, &*class.resources);
        let alternatives_match = match (&own.alternatives[..], &other.alternatives[..]) {
            ([own], [other]) => own.groups == other.groups && own.apart == other.apart,
            (own, other) => own == other,
        };
        alternatives_match
            && (self.owner, &own.platform) == (class.owner, &other.platform)
            && (self.queue, self.reservation) == (&*class.queue, class.reservation.as_deref())
            && (&own.filter, &own.required_nodes, &own.excluded_nodes)
                == (&other.filter, &other.required_nodes, &other.excluded_nodes)
    }
}

#[derive(Debug)]
pub(crate) struct Class {
    pub queue: Arc<str>,
    pub reservation: Option<Arc<str>>,
    owner: Option<u32>,
    /// Those of the job that came last, for the next to share.
    pub resources: Arc<Resources>,
    pub asked: Option<Arc<Resources>>,
    pub sizes: Sizes,
    pub needs: Arc<Needs>,
    /// Its needs if no node were down or drained. Filters are costly, and are tested only for these.
    pub on_all_nodes: Arc<Needs>,
    /// The longest walltime with which nodes that pilots may bring could serve it.
    pub longest_on_pilots: Option<Duration>,
    /// How many jobs it has, in the line or not.
    pub jobs: usize,
    /// Why none of its jobs could start even on empty nodes.
    pub obstacle: Option<WaitReason>,
    pub pool: u32,
    pub queue_priority: f64,
    pub size_priority: f64,
    pub(super) lanes: Vec<Lane>,
    /// The shortest walltime in its lanes.
    pub shortest: Duration,
    /// What it lacked at some version of the state.
    pub shortage: RefCell<Option<(u64, WaitReason)>>,
}

#[derive(Debug)]
pub(crate) struct Pool {
    /// Its queue's number in the policy.
    pub queue: usize,
    pub reservation: Option<usize>,
    pub nodes: Bits,
    /// Those of them that its jobs wait for: the ones that they name, or else all that are large enough.
    pub awaited: Bits,
    /// A higher tier goes first, whatever the priorities.
    pub tier: i64,
    pub(super) seats: Vec<Seat>,
}

impl Pool {
    /// Whether their jobs wait for the same thing.
    pub fn competes_with(&self, other: &Self) -> bool {
        self.reservation == other.reservation && self.nodes.meets(&other.nodes)
    }

    /// The users that have jobs in it.
    pub fn users(&self) -> impl Iterator<Item = u32> {
        self.seats.iter().map(|seat| seat.user)
    }

    /// Jobs that get killed are promised nothing.
    pub fn gets_promises(&self) -> bool {
        self.tier == ORDINARY
    }
}

impl Class {
    /// A class that is in no line, and the pool that it would be in.
    pub fn new(policy: &Policy, cluster: &Cluster, key: ClassKey<'_>) -> (Self, Pool) {
        let number = policy.queues.iter().position(|queue| queue.name == key.queue);
        let queue = number.map(|number| &policy.queues[number]);
        let named = |name| policy.reservations.iter().find(|held| held.name == name);
        let reservation = key.reservation.and_then(named);
        let mut class = Self {
            queue: key.queue.into(),
            reservation: key.reservation.map(Arc::from),
            owner: key.owner,
            longest_on_pilots: None,
            resources: Arc::new(key.resources.clone()),
            sizes: Ok(Vec::new()),
            asked: None,
            needs: Arc::default(),
            on_all_nodes: Arc::default(),
            jobs: 0,
            obstacle: None,
            pool: 0,
            queue_priority: queue.map_or(0.0, |queue| queue_priority(policy, queue)),
            size_priority: 0.0,
            lanes: Vec::new(),
            shortest: Duration::MAX,
            shortage: RefCell::default(),
        };
        let impossible = |explanation| Some(WaitReason::Impossible { explanation });
        match (queue.filter(|queue| queue.routes.is_empty()), key.reservation) {
            (None, _) => class.obstacle = impossible(format!("queue {} is gone", key.queue)),
            (_, Some(name)) if reservation.is_none() => {
                class.obstacle = impossible(format!("reservation {name} is gone"));
            }
            (Some(queue), _) => {
                let home = Home { queue, reservation, owner: key.owner };
                let needs = Needs::new(policy, cluster, home, key.resources);
                class.sizes = needs.sizes(cluster, home, key.resources);
                let all: f64 = cluster.among(&cluster.present).map(|n| f64::from(n.cores)).sum();
                let cores = needs.choices.first().map_or(0, |first| first.nominal.cores);
                class.size_priority =
                    weight(policy.priority.size) * f64::from(cores) / all.max(1.0);
                class.obstacle = refusal(&class.sizes, queue).and_then(impossible);
                class.on_all_nodes = Arc::new(needs);
                class.follow(cluster);
            }
        }
        let killed = queue.filter(|queue| queue.preemption == Preemption::Kill);
        let pool = Pool {
            queue: number.unwrap_or(policy.queues.len()),
            reservation: class.needs.reservation.as_ref().map(|(number, _)| *number),
            nodes: class.needs.nodes.clone(),
            awaited: class.on_all_nodes.awaited(cluster),
            tier: killed.map_or(ORDINARY, |queue| i64::from(queue.priority) - (1 << 32)),
            seats: Vec::new(),
        };
        (class, pool)
    }

    /// Takes account of the nodes that are down or drained.
    fn follow(&mut self, cluster: &Cluster) {
        let all = &self.on_all_nodes;
        self.needs = match cluster.usable.covers(&all.nodes) {
            true => all.clone(),
            false => Arc::new(all.narrowed(cluster, &cluster.usable)),
        };
        let serving = cluster.prospects.iter().filter(|one| all.use_of(cluster, one).is_some());
        self.longest_on_pilots = serving.map(|prospect| prospect.longest).max();
        let fits_on = |nodes: &Bits| !all.narrowed(cluster, nodes).choices.is_empty();
        self.obstacle = match self.obstacle.take() {
            lasting @ Some(WaitReason::Impossible { .. }) => lasting,
            _ if !self.needs.choices.is_empty() => None,
            _ if fits_on(&cluster.up) => Some(WaitReason::NodeDrained),
            _ if self.longest_on_pilots.is_some()
                && !fits_on(&cluster.present.without(&cluster.expected)) =>
            {
                Some(WaitReason::NodeExpected)
            }
            _ => Some(WaitReason::NodeDown),
        };
    }

    pub fn key(&self) -> ClassKey<'_> {
        let (reservation, owner) = (self.reservation.as_deref(), self.owner);
        ClassKey { queue: &self.queue, reservation, resources: &self.resources, owner }
    }

    pub fn base(&self) -> f64 {
        self.queue_priority + self.size_priority
    }
}

/// What a submission of this size would be told, whoever made it.
fn refusal(sizes: &Sizes, queue: &Queue) -> Option<String> {
    let over = |size: &Nominal| {
        let limits = [
            ("cores", size.cores, queue.limits.cores_per_job),
            ("nodes", size.nodes, queue.limits.nodes_per_job),
        ];
        limits.into_iter().find_map(|(unit, asked, most)| {
            let most = most.filter(|&most| asked > most)?.into();
            let limit = format!("the limit for one job in queue {}", queue.name);
            Some(Rejection::OverLimit { limit, unit: unit.into(), asked: asked.into(), most })
        })
    };
    let refusal = match sizes {
        Err(refusal) => refusal.clone(),
        Ok(sizes) => sizes.iter().flatten().map(over).collect::<Option<Vec<_>>>()?.pop()?,
    };
    Some(refusal.to_string())
}

fn queue_priority(policy: &Policy, queue: &Queue) -> f64 {
    let running = policy.queues.iter().filter(|queue| queue.routes.is_empty());
    let priorities = running.map(|queue| f64::from(queue.priority));
    let own = f64::from(queue.priority);
    let (low, high) = priorities.fold((own, own), |(low, high), one| (one.min(low), one.max(high)));
    weight(policy.priority.queue) * (own - low) / (high - low).max(1.0)
}

fn number(place: usize) -> u32 {
    u32::try_from(place).unwrap_or(u32::MAX)
}

impl Line {
    pub fn new(policy: &Policy) -> Self {
        let (weight, seconds) = age_weight(&policy.priority);
        Self { ageing: weight / seconds, ..Self::default() }
    }

    pub fn find_class(&self, key: ClassKey<'_>) -> Option<u32> {
        let alike = self.by_hash.get(&key.digest())?;
        alike.iter().copied().find(|&class| key.is_of(self.class(class)))
    }

    pub fn class_for(&mut self, policy: &Policy, cluster: &Cluster, key: ClassKey<'_>) -> u32 {
        if let Some(class) = self.find_class(key) {
            return class;
        }
        let (class, pool) = Class::new(policy, cluster, key);
        let (id, pool) = (number(self.classes.len()), self.pool_for(pool));
        self.classes.push(Class { pool, ..class });
        self.by_hash.entry(key.digest()).or_default().push(id);
        id
    }

    fn pool_for(&mut self, pool: Pool) -> u32 {
        let is_same = |other: &Pool| {
            (other.queue, other.reservation, &other.nodes, &other.awaited)
                == (pool.queue, pool.reservation, &pool.nodes, &pool.awaited)
        };
        let place = self.pools.iter().position(is_same).unwrap_or(self.pools.len());
        if place == self.pools.len() {
            self.pools.push(pool);
        }
        number(place)
    }

    /// Classes with no job are not kept up to date, so none may be found again.
    fn forget_unused(&mut self) {
        self.by_hash.retain(|_, alike| {
            alike.retain(|class| self.classes[*class as usize].jobs > 0);
            !alike.is_empty()
        });
    }

    /// Follows nodes that have come, changed or gone, and says whether a class has changed its size.
    pub fn refit(&mut self, policy: &Policy, cluster: &Cluster) -> bool {
        self.forget_unused();
        (self.pools, self.busy_classes, self.busy_pools) = Default::default();
        let mut is_resized = false;
        for place in 0..self.classes.len() {
            if self.classes[place].jobs == 0 {
                continue;
            }
            let (new, pool) = Class::new(policy, cluster, self.classes[place].key());
            let (pool, old) = (self.pool_for(pool), &mut self.classes[place]);
            is_resized |= old.sizes.as_ref().ok() != new.sizes.as_ref().ok();
            let (resources, asked) = (old.resources.clone(), old.asked.take());
            let (jobs, shortest, lanes) = (old.jobs, old.shortest, old.lanes.clone());
            let lanes = std::mem::replace(
                old,
                Class { pool, resources, asked, jobs, shortest, lanes, ..new },
            )
            .lanes;
            lanes.iter().for_each(|lane| self.renew_lane(lane.front.lane, lane.last_start));
        }
        is_resized
    }

    /// Follows nodes that go up or down or are drained.
    pub fn reconsider(&mut self, cluster: &Cluster) {
        self.forget_unused();
        for place in 0..self.classes.len() {
            let class = &mut self.classes[place];
            if class.jobs == 0 {
                continue;
            }
            let was_stuck = class.obstacle.is_some();
            class.follow(cluster);
            let has_turned = was_stuck != class.obstacle.is_some();
            for lane in if has_turned { class.lanes.clone() } else { Vec::new() } {
                self.renew_lane(lane.front.lane, lane.last_start);
            }
        }
    }
}
