//! The earliest time at which a task fits.
//!
//! Room on a node grows only when something ends there. So the search steps from end to end, looks
//! again at that one node, and tries a real fit only when the gauge shows enough.

use std::ops::RangeInclusive;

use super::{Ask, Board, Choice, Placed, View};
use crate::cores::Bits;
use crate::fit::{Gauge, Spot, Taste, cores_of};
use crate::{JobId, LeaseId, Timestamp};

/// Each time that failed fits have taken this many looks at a node, the search tries only half as many
/// of the times to come. So no request can stall the queue, and an intricate one is promised later.
const PATIENCE: usize = 50_000;

impl Board {
    /// The first place within `starts`, which lie after `now`. With `thrifty`, it takes cores that
    /// are busy now before those that are free, which leaves the most for backfill.
    pub fn earliest(
        &mut self,
        ask: &Ask,
        now: Timestamp,
        starts: RangeInclusive<Timestamp>,
        thrifty: bool,
    ) -> Option<Placed> {
        self.sums.prepare(ask.payer, now);
        let (mut best, (first, mut last)) = (None, starts.into_inner());
        for choice in &ask.needs.choices {
            if let Some(placed) = self.sweep(ask, choice, now, first..=last, thrifty) {
                last = Timestamp(placed.start.0.saturating_sub(1));
                best = Some(placed);
            }
        }
        best
    }

    fn sweep(
        &self,
        ask: &Ask,
        choice: &Choice,
        now: Timestamp,
        starts: RangeInclusive<Timestamp>,
        thrifty: bool,
    ) -> Option<Placed> {
        let walltime = ask.walltime_of(choice);
        let (mut at, mut last) = starts.into_inner();
        if let Some((_, when)) = &ask.needs.reservation {
            (at, last) = (at.max(when.start), last.min(when.end - walltime));
        }
        if choice.latest_end != Timestamp::NEVER {
            last = last.min(choice.latest_end - walltime.saturating_sub(ask.slack));
        }
        let (hosts, nodes) = (&self.cluster.nodes, choice.demand.nodes.and(&self.cluster.usable));
        let leases = self.cluster.ends.range((at.next(), 0, LeaseId(0))..);
        let mut leases = leases.map(|(&(end, node, _), _)| (end, node)).peekable();
        let promises = self.plan.ends.range((at.next(), 0, JobId(0))..);
        let mut promises = promises.map(|&(end, node, _)| (end, node)).peekable();
        let openings = &self.cluster.openings;
        let mut openings = openings[openings.partition_point(|&end| end <= at)..].iter().peekable();

        let mut freed = self.freed_by(at, ask.needs.level, &nodes);
        let mut gauge = Gauge::new(&choice.demand, hosts.len());
        let look = |gauge: &mut Gauge<'_>, node: u32, view: &View| {
            self.work.set(self.work.get() + 1);
            gauge.set(node, &hosts[node as usize], self.room(node, view).as_ref())
        };
        let (mut looks_at_all, mut has_grown) = (true, false);
        let (mut wasted, mut to_skip) = (0, 0_u32);
        while at <= last && at != Timestamp::NEVER {
            let view = ask.view(now, at, walltime);
            while openings.next_if(|&&end| end <= at).is_some() {
                looks_at_all = true;
            }
            if std::mem::take(&mut looks_at_all) {
                freed.iter().for_each(|node| has_grown |= look(&mut gauge, node, &view));
            }
            while let Some((_, node)) = (leases.next_if(|&(end, _)| end <= at))
                .or_else(|| promises.next_if(|&(end, _)| end <= at))
            {
                if nodes.contains(node) {
                    freed.set(node, true);
                    has_grown |= look(&mut gauge, node, &view);
                }
            }
            let ends = [leases.peek().copied(), promises.peek().copied()];
            let ends = ends.into_iter().flatten().map(|(end, _)| end);
            let next = ends.chain(openings.peek().map(|&&end| end)).min();
            let is_last = next.is_none_or(|next| next > last || next == Timestamp::NEVER);
            to_skip = if is_last { 0 } else { to_skip.saturating_sub(1) };
            let cores = choice.nominal.cores;
            let is_allowed = || self.sums.allow(ask.payer, cores, walltime, at..view.end);
            if has_grown && to_skip == 0 && gauge.is_enough() && is_allowed() {
                let spots = self.spots(freed.iter(), &view);
                match self.place(ask, choice, &spots, &view, thrifty) {
                    Ok(placed) => return Some(Placed { after: self.last_out(&placed), ..placed }),
                    Err(Miss::Limits) => {}
                    Err(Miss::Room) => {
                        // The gauge does not see the promises that a later start runs into.
                        freed.iter().for_each(|node| _ = look(&mut gauge, node, &view));
                        has_grown = false;
                    }
                }
                wasted += spots.len() * choice.demand.groups().pow(2);
                to_skip = 1 << (wasted / PATIENCE).min(30);
            }
            at = next?;
        }
        None
    }

    /// Those of `nodes` that may have a free core at `at`. On a full cluster they are few.
    fn freed_by(&self, at: Timestamp, level: u8, nodes: &Bits) -> Bits {
        let cluster = &self.cluster;
        let mut ended = cluster.ends.keys().take_while(|(end, ..)| *end <= at);
        let mut freed = cluster.vacant.clone();
        let few = ended.by_ref().take(cluster.nodes.len() / 4);
        few.for_each(|&(_, node, _)| freed.set(node, true));
        let sees_through = level > 0 && cluster.yielding > 0;
        if sees_through || ended.next().is_some() { nodes.clone() } else { freed.and(nodes) }
    }

    fn place(
        &self,
        ask: &Ask,
        choice: &Choice,
        spots: &[Spot],
        view: &View,
        thrifty: bool,
    ) -> Result<Placed, Miss> {
        let busy = |spot: &Spot| {
            let node = &self.cluster.nodes[spot.node as usize];
            spot.room.cores.without(&node.free(view.level, view.now, view.now).cores)
        };
        let tastes = [Taste { likes: &busy, picks_nodes: true, ..Taste::NONE }, Taste::NONE];
        let mut miss = Miss::Room;
        for &taste in &tastes[usize::from(!thrifty)..] {
            if let Some(placed) = self.fit(ask, choice, spots, view, taste) {
                if self.allows(ask, &placed) {
                    return Ok(placed);
                }
                miss = Miss::Limits;
            }
        }
        Err(miss)
    }

    /// A place among `spots`, which are what is free in `view`. It may pass a limit, unless smaller
    /// nodes avoid that.
    pub fn fit(
        &self,
        ask: &Ask,
        choice: &Choice,
        spots: &[Spot],
        view: &View,
        taste: Taste<'_>,
    ) -> Option<Placed> {
        let with = |taste: Taste<'_>| {
            Some(Placed {
                alternative: choice.alternative,
                walltime: ask.walltime_of(choice),
                parts: choice.demand.fit(&self.cluster.nodes, spots, taste)?,
                start: view.start,
                end: view.end,
                after: None,
            })
        };
        let placed = with(taste)?;
        if cores_of(&placed.parts) <= choice.nominal.cores || self.allows(ask, &placed) {
            return Some(placed);
        }
        with(Taste { likes: taste.likes, ..Taste::SMALLEST }).or(Some(placed))
    }

    /// A job that ends just when `placed` starts, if possible on one of its nodes.
    fn last_out(&self, placed: &Placed) -> Option<JobId> {
        let at = placed.start;
        let leases = self.cluster.ends.range((at, 0, LeaseId(0))..(at.next(), 0, LeaseId(0)));
        let promises = self.plan.ends.range((at, 0, JobId(0))..(at.next(), 0, JobId(0)));
        let mut ending = (leases.map(|(&(_, node, _), &job)| (node, job)))
            .chain(promises.map(|&(_, node, job)| (node, job)));
        let (first, nodes) = (ending.clone().next(), crate::fit::nodes_of(&placed.parts));
        ending.find(|(node, _)| nodes.contains(*node)).or(first).map(|(_, job)| job)
    }
}

enum Miss {
    Room,
    Limits,
}
