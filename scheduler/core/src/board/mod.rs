//! What is free when: the nodes with what runs on them, the promises laid over that, and the sums
//! that running jobs may not pass.
//!
//! Every task is taken to run to its walltime. One that has passed it is taken to end at any moment.
//! The same board serves the scheduling pass, and a copy of it the forecast.

mod cluster;
mod needs;
mod node;
mod plan;
mod search;
mod shortlist;
mod sums;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::cluster::{Cluster, Expected};
pub(crate) use self::needs::{Choice, Home, Needs, Sizes, level_of};
pub(crate) use self::node::{Claim, Hold, Node};
pub(crate) use self::plan::Plan;
pub(crate) use self::sums::{Excess, Payer, Sums};
use crate::fit::{Part, Parts, Room, Spot, Taste, cores_of, nodes_of};
use crate::{JobId, Timestamp};

#[derive(Clone, Debug, Default)]
pub(crate) struct Board {
    pub cluster: Cluster,
    pub plan: Plan,
    pub sums: Sums,
    /// How many looks at a node have been taken, which bounds planning without a clock.
    pub work: Cell<u64>,
}

/// One task that wants a place.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub job: JobId,
    pub needs: Arc<Needs>,
    pub payer: Payer,
    pub walltime: Duration,
    /// This much of its walltime may overlap what follows.
    pub slack: Duration,
}

/// A place and a time for one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placed {
    pub alternative: u32,
    pub walltime: Duration,
    pub parts: Parts,
    pub start: Timestamp,
    pub end: Timestamp,
    /// The job whose end makes room for it.
    pub after: Option<JobId>,
}

/// A stretch of time, as some jobs see it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    pub now: Timestamp,
    pub start: Timestamp,
    pub end: Timestamp,
    /// They see through the tasks of this many of the queues that give way.
    pub level: u8,
    pub reservation: Option<usize>,
    /// They heed only the promises that are due, because any job with a promise can kill them.
    pub intrudes: bool,
}

impl Ask {
    pub fn walltime_of(&self, choice: &Choice) -> Duration {
        choice.walltime.unwrap_or(self.walltime)
    }

    pub fn view(&self, now: Timestamp, start: Timestamp, walltime: Duration) -> View {
        self.needs.view(now, start, walltime.saturating_sub(self.slack))
    }
}

impl Board {
    /// Forgets every promise.
    pub fn wipe(&mut self) {
        self.plan.clear();
        self.sums.forget_pledges();
        self.work.set(0);
    }

    /// What `node` has free all through `view`, if that includes a core.
    pub fn room(&self, node: u32, view: &View) -> Option<Room> {
        let host = &self.cluster.nodes[node as usize];
        let unheld = host.free(view.level, view.start, view.now);
        if unheld.cores.is_empty() || view.end > host.until || host.reserved_during(view).is_some()
        {
            return None;
        }
        let mut room = unheld.clone();
        let end = if view.intrudes { view.start.next().next() } else { view.end };
        for (from, promised) in self.plan.during(node, view.start, end) {
            if promised.cores.is_empty() {
                continue;
            }
            room.cores.remove(&promised.cores);
            if room.cores.is_empty() {
                return None;
            }
            room.devices.remove(&promised.devices);
            let then = host.free(view.level, view.start.max(*from), view.now).memory;
            room.memory = room.memory.min(then.saturating_sub(promised.memory));
        }
        Some(room)
    }

    pub fn spots(&self, nodes: impl Iterator<Item = u32>, view: &View) -> Vec<Spot> {
        let spot = |node| {
            self.work.set(self.work.get() + 1);
            Some(Spot { node, room: self.room(node, view)? })
        };
        nodes.filter_map(spot).collect()
    }

    /// Whether all of `parts` is free all through `view`.
    pub fn is_free(&self, parts: &[Part], view: &View) -> bool {
        let has_groups = parts.last().is_some_and(|last| last.group > 0);
        parts.iter().all(|part| {
            let beside =
                parts.iter().take_while(|_| has_groups).filter(|one| one.node == part.node);
            let memory: u64 = beside.map(|one| one.room.memory).sum();
            let fits = |room: Room| room.covers(&part.room) && room.memory >= memory;
            self.cluster.usable.contains(part.node) && self.room(part.node, view).is_some_and(fits)
        })
    }

    /// Whether a place that was chosen before the nodes last changed still has the shape asked for.
    pub fn still_suits(&self, ask: &Ask, placed: &Placed) -> bool {
        let mut rooms = BTreeMap::<u32, Room>::new();
        placed.parts.iter().for_each(|part| rooms.entry(part.node).or_default().add(&part.room));
        let spots: Vec<_> = rooms.into_iter().map(|(node, room)| Spot { node, room }).collect();
        let mut own = ask.needs.choices.iter().filter(|one| one.alternative == placed.alternative);
        let again = own.find_map(|one| one.demand.fit(&self.cluster.nodes, &spots, Taste::NONE));
        again.is_some_and(|parts| parts == placed.parts)
    }

    /// Whether the limits on one job and on sums allow `placed`.
    pub fn allows(&self, ask: &Ask, placed: &Placed) -> bool {
        let (cores, limits) = (cores_of(&placed.parts), &ask.needs.limits);
        limits.cores_per_job.is_none_or(|most| cores <= most)
            && limits.nodes_per_job.is_none_or(|most| nodes_of(&placed.parts).count() <= most)
            && self.sums.allow(ask.payer, cores, placed.walltime, placed.start..placed.end)
    }

    /// Keeps a place, and its part of the sums, from everything that is planned afterwards.
    pub fn promise(&mut self, ask: &Ask, placed: &Placed, now: Timestamp) {
        self.plan.add(ask.job, placed);
        self.sums.prepare(ask.payer, now);
        let cores = cores_of(&placed.parts);
        self.sums.pledge(ask.payer, cores, placed.walltime, placed.start..placed.end);
    }
}
