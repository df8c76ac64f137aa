//! What jobs that ask alike need of the nodes as these stand.

use std::ops::Range;
use std::time::Duration;

use super::{Cluster, View};
use crate::cores::Bits;
use crate::fit::{self, Demand, cores_of, nodes_of};
use crate::{
    Nominal, Policy, Preemption, Queue, QueueLimits, Rejection, Reservation, Resources, Timestamp,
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

fn open_nodes(cluster: &Cluster, queue: &Queue, reservation: Option<&Reservation>) -> Bits {
    cluster.present.and(&cluster.all_that(|node| {
        node.is_in(&queue.nodes) && reservation.is_none_or(|held| node.is_in(&held.nodes))
    }))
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
        Some(Self { alternative, demand, nominal, walltime })
    }
}

fn lanes(cluster: &Cluster, nodes: &Bits, choices: &[Choice]) -> u32 {
    let cores: u32 = cluster.among(nodes).map(|node| node.cores).sum();
    choices.first().map_or(1, |first| cores / first.nominal.cores.max(1))
}

impl Needs {
    /// Keeps the alternatives that would fit if all the site's nodes were empty.
    pub fn new(
        policy: &Policy,
        cluster: &Cluster,
        (queue, reservation): (&Queue, Option<&Reservation>),
        resources: &Resources,
    ) -> Self {
        let open = open_nodes(cluster, queue, reservation);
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
    pub fn sizes(
        &self,
        cluster: &Cluster,
        (queue, reservation): (&Queue, Option<&Reservation>),
        resources: &Resources,
    ) -> Sizes {
        fit::check_names(cluster, resources)?;
        if let (true, Some(first)) = (self.choices.is_empty(), resources.alternatives.first()) {
            let whose = match reservation {
                Some(held) => format!("reservation {} in queue {}", held.name, queue.name),
                None => format!("queue {}", queue.name),
            };
            let open = open_nodes(cluster, queue, reservation);
            return Err(fit::explain(cluster, &open, &whose, resources, first));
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
