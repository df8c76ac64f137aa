//! What jobs that ask alike need of the nodes as these stand.

use std::ops::Range;
use std::time::Duration;

use super::{Cluster, View};
use crate::cores::Bits;
use crate::fit::{self, Demand, cores_of, nodes_of};
use crate::{
    Nominal, Platform, Policy, Preemption, Queue, QueueLimits, Rejection, Reservation, Resources,
    Timestamp,
};

/// The size of each alternative on empty nodes, or why none fits.
pub(crate) type Sizes = Result<Vec<Option<Nominal>>, Rejection>;

/// An alternative that can fit.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub alternative: u32,
    pub demand: Demand,
    pub nominal: Nominal,
    /// `None` if it is the only one. Then each job has its own.
    pub walltime: Option<Duration>,
    /// After this time, too few of its nodes are still alive.
    pub latest_end: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub choices: Vec<Choice>,
    /// The nodes that any alternative may use.
    pub nodes: Bits,
    pub level: u8,
    pub intrudes: bool,
    /// The number of the site's reservation that the jobs run in, and its time.
    pub reservation: Option<(usize, Range<Timestamp>)>,
    pub limits: QueueLimits,
    /// How many such tasks could run side by side.
    pub lanes: u32,
}

/// How many of the priorities whose queues give way are below `priority`.
pub(crate) fn level_of(policy: &Policy, priority: i32) -> u8 {
    let yielding = policy.queues.iter().filter(|queue| queue.preemption != Preemption::Never);
    let mut below: Vec<_> =
        yielding.map(|queue| queue.priority).filter(|&p| p < priority).collect();
    below.sort_unstable();
    below.dedup();
    below.len().try_into().unwrap_or(u8::MAX).min(u8::MAX - 1)
}

/// What decides which nodes some jobs may use, beside their request.
#[derive(Clone, Copy)]
pub(crate) struct Home<'a> {
    pub queue: &'a Queue,
    pub reservation: Option<&'a Reservation>,
    /// Their account, if that has a node to itself.
    pub owner: Option<u32>,
}

impl Home<'_> {
    fn nodes(&self, cluster: &Cluster) -> Bits {
        cluster.present.and(&cluster.all_that(|node| {
            node.is_in(&self.queue.nodes)
                && self.reservation.is_none_or(|held| node.is_in(&held.nodes))
        }))
    }

    /// Those that can run the jobs' program.
    fn open_nodes(&self, cluster: &Cluster, platform: &Platform) -> Bits {
        self.nodes(cluster).and(
            &cluster.all_that(|node| {
                node.record.offer.traits.objection(platform, self.owner).is_none()
            }),
        )
    }
}

/// For a demand that fits on the nodes of `scope`.
fn latest_end(cluster: &Cluster, scope: &Bits, demand: &Demand) -> Timestamp {
    let nodes = demand.nodes.and(scope);
    if !nodes.meets(&cluster.mortal) {
        return Timestamp::NEVER;
    }
    let mut ends: Vec<_> = cluster.among(&nodes).map(|node| node.until).collect();
    ends.sort_unstable();
    ends.dedup();
    let fits_until = |end: &Timestamp| {
        let alive = nodes.iter().filter(|&node| cluster.nodes[node as usize].until >= *end);
        demand.fit_empty(&cluster.nodes, &alive.collect()).is_some()
    };
    let last = ends.last().copied().filter(fits_until);
    last.unwrap_or_else(|| ends[ends.partition_point(fits_until).saturating_sub(1)])
}

impl Choice {
    /// `None` if it would not fit even if the nodes of `scope` were empty.
    fn new(
        cluster: &Cluster,
        scope: &Bits,
        alternative: u32,
        demand: Demand,
        walltime: Option<Duration>,
    ) -> Option<Self> {
        let parts = demand.fit_empty(&cluster.nodes, scope)?;
        let nominal = Nominal {
            cores: cores_of(&parts),
            nodes: nodes_of(&parts).count(),
            memory_bytes: parts.iter().fold(0, |sum, part| part.room.memory.saturating_add(sum)),
        };
        let latest_end = latest_end(cluster, scope, &demand);
        Some(Self { alternative, demand, nominal, walltime, latest_end })
    }
}

fn lanes(cluster: &Cluster, nodes: &Bits, choices: &[Choice]) -> u32 {
    let cores: u32 = cluster.among(nodes).map(|node| node.cores).sum();
    choices.first().map_or(1, |first| cores / first.nominal.cores.max(1))
}

impl Needs {
    /// Keeps the alternatives that would fit if all the site's nodes were empty.
    pub fn new(policy: &Policy, cluster: &Cluster, home: Home<'_>, resources: &Resources) -> Self {
        let Home { queue, reservation, .. } = home;
        let open = home.open_nodes(cluster, &resources.platform);
        let (mut choices, mut nodes) = (Vec::new(), Bits::default());
        for (number, alternative) in (0..).zip(&resources.alternatives) {
            let demand = Demand::new(cluster, &open, resources, alternative);
            nodes.add(&demand.nodes);
            let walltime = alternative.walltime.filter(|_| resources.alternatives.len() > 1);
            choices.extend(Choice::new(cluster, &open, number, demand, walltime));
        }
        let promising =
            |other: &&Queue| other.routes.is_empty() && other.preemption != Preemption::Kill;
        let number = |held: &Reservation| policy.reservations.iter().position(|one| one == held);
        Self {
            lanes: lanes(cluster, &nodes, &choices),
            choices,
            nodes,
            level: level_of(policy, queue.priority),
            intrudes: queue.preemption == Preemption::Kill
                && policy.queues.iter().filter(promising).all(|one| one.priority > queue.priority),
            reservation: reservation.and_then(|held| Some((number(held)?, held.start..held.end))),
            limits: queue.limits,
        }
    }

    /// What is left of them if only the nodes of `scope` can be used.
    pub fn narrowed(&self, cluster: &Cluster, scope: &Bits) -> Self {
        let narrow = |one: &Choice| {
            let demand = one.demand.narrowed(&cluster.nodes, scope);
            Choice::new(cluster, scope, one.alternative, demand, one.walltime)
        };
        let choices: Vec<_> = self.choices.iter().filter_map(narrow).collect();
        let lanes = lanes(cluster, &self.nodes.and(scope), &choices);
        let (nodes, reservation) = (self.nodes.clone(), self.reservation.clone());
        Self { choices, lanes, nodes, reservation, ..*self }
    }

    /// The nodes that any alternative waits for.
    pub fn awaited(&self, cluster: &Cluster) -> Bits {
        let mut nodes = Bits::default();
        self.choices.iter().for_each(|one| nodes.add(&one.demand.awaited(&cluster.nodes)));
        nodes
    }

    /// For needs that are not narrowed.
    pub fn sizes(&self, cluster: &Cluster, home: Home<'_>, resources: &Resources) -> Sizes {
        fit::check_required(cluster, resources)?;
        if let (true, Some(first)) = (self.choices.is_empty(), resources.alternatives.first()) {
            let whose = match home.reservation {
                Some(held) => format!("reservation {} in queue {}", held.name, home.queue.name),
                None => format!("queue {}", home.queue.name),
            };
            let (all, open) = (home.nodes(cluster), home.open_nodes(cluster, &resources.platform));
            let unfit = cluster.among(&all).filter_map(|node| {
                node.record.offer.traits.objection(&resources.platform, home.owner)
            });
            return Err(fit::explain(cluster, &open, &whose, resources, first, unfit.collect()));
        }
        let mut sizes = vec![None; resources.alternatives.len()];
        self.choices.iter().for_each(|one| sizes[one.alternative as usize] = Some(one.nominal));
        Ok(sizes)
    }

    /// The cores of the smallest alternative.
    pub fn fewest_cores(&self) -> u32 {
        self.choices.iter().map(|choice| choice.nominal.cores).min().unwrap_or(0)
    }

    pub fn view(&self, now: Timestamp, start: Timestamp, span: Duration) -> View {
        let (level, intrudes, end) = (self.level, self.intrudes, (start + span).max(start.next()));
        let reservation = self.reservation.as_ref().map(|(number, _)| *number);
        View { now, start, end, level, reservation, intrudes }
    }

    /// Whether `view` lies within the jobs' reservation, if they have one.
    pub fn is_in_time(&self, view: &View) -> bool {
        let holds = |when: &Range<Timestamp>| when.start <= view.start && view.end <= when.end;
        self.reservation.as_ref().is_none_or(|(_, when)| holds(when))
    }
}
