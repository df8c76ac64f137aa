//! Making, keeping and giving up promises.

use super::{Overtaken, Pass, Promise, Served};
use crate::board::{Ask, Placed, View};
use crate::cores::Bits;
use crate::fit::cores_of;
use crate::line::Pool;
use crate::{JobId, LimitKind, Timestamp};

/// On more nodes than this, one look just before an old promise is cheaper than a search up to it.
const MANY_NODES: usize = 16;

/// How many times the nodes that a pool waits for are covered by those that promised jobs wait for.
#[derive(Clone, Default)]
pub(super) struct Depth {
    pub layers: u32,
    /// What the next layer has so far.
    partly: Bits,
}

impl Depth {
    fn add(&mut self, nodes: &Bits, all: &Bits) {
        if nodes.covers(all) {
            self.layers += 1;
            return;
        }
        self.partly.add(nodes);
        if self.partly.covers(all) {
            *self = Self { layers: self.layers + 1, partly: Bits::default() };
        }
    }
}

impl Pass<'_> {
    /// Lays out again those of the last pass's promises that can still be kept.
    pub(super) fn keep(&mut self, mut former: Vec<Promise>) {
        let before = former.len();
        former.retain_mut(|Promise { job, pool, placed, .. }| {
            if !self.stands(*job) {
                return false;
            }
            let ask;
            (ask, *pool) = self.ask(*job);
            if placed.start <= self.now {
                (placed.start, placed.end) =
                    (self.now.next(), ask.view(self.now, self.now, placed.walltime).end);
            }
            let view = ask.view(self.now, placed.start, placed.walltime);
            let view = View { end: placed.end, intrudes: false, ..view };
            let board = &mut self.state.board;
            let is_good = ask.needs.is_in_time(&view) && board.is_free(&placed.parts, &view);
            if is_good {
                board.plan.add(*job, placed);
            }
            is_good
        });
        self.may_move |= former.len() < before;
        self.kept = former;
    }

    /// For a pass that ends early.
    pub(super) fn keep_the_rest(&mut self) {
        for promise in std::mem::take(&mut self.kept) {
            self.state.board.plan.remove(promise.job, &promise.placed);
            self.record(&self.ask(promise.job).0, promise);
        }
    }

    /// Takes a job's promise out of the plan, and gives it back unless the job has risen above others
    /// that were promised the same nodes.
    pub(super) fn lift(&mut self, ask: &Ask, pool: u32) -> Option<Promise> {
        let place = self.kept.iter().position(|promise| promise.job == ask.job)?;
        let promise = self.kept.remove(place);
        self.state.board.plan.remove(promise.job, &promise.placed);
        self.openings.clear();
        let line = &self.state.line;
        let competes = |other: &Promise| line.pool(other.pool).competes_with(line.pool(pool));
        let has_risen = self.kept[..place].iter().any(competes) && !promise.is_claim;
        Some(promise).filter(|_| !has_risen)
    }

    /// Gives up the promises of lower jobs on the nodes of `pool`, and says whether there were any.
    pub(super) fn make_way_for(&mut self, ask: &Ask, pool: u32) -> bool {
        let (line, cores) = (&self.state.line, ask.needs.fewest_cores());
        let in_the_way = self.kept.iter().filter(|promise| {
            !promise.is_claim && line.pool(promise.pool).competes_with(line.pool(pool))
        });
        let mut jobs = Vec::new();
        for Promise { job, placed, .. } in in_the_way {
            jobs.push(*job);
            if cores < cores_of(&placed.parts) {
                self.displaced.push((*job, placed.start, cores_of(&placed.parts)));
            }
        }
        jobs.sort_unstable();
        self.displace(|job| jobs.binary_search(&job).is_ok());
        !jobs.is_empty()
    }

    pub(super) fn displace(&mut self, test: impl Fn(JobId) -> bool) {
        for promise in self.kept.extract_if(.., |promise| test(promise.job)) {
            self.state.board.plan.remove(promise.job, &promise.placed);
            self.openings.clear();
            (self.may_move, self.state.loosened) = (true, true);
        }
    }

    /// Promises the earliest place, which is never later than `former`.
    pub(super) fn promise(&mut self, ask: &Ask, pool: u32, former: Option<Placed>) -> Served {
        let (now, board) = (self.now, &mut self.state.board);
        board.sums.prepare(ask.payer, now);
        let placed = match former.filter(|former| board.allows(ask, former)) {
            Some(former) if !self.may_move => Some(former),
            Some(former) => {
                // With nothing else planned, room only grows, so what fits sooner also fits just before.
                let just_before = Timestamp(former.start.0 - 1).max(now.next());
                let only_grows = board.cluster.nodes.len() > MANY_NODES
                    && board.cluster.closings.is_empty()
                    && !board.sums.has_pledges()
                    && !board.plan.touches(&ask.needs.nodes);
                let mut earliest = |from| board.earliest(ask, now, from..=former.start, true);
                let found = match only_grows.then(|| earliest(just_before)) {
                    Some(Some(found)) if found.start < former.start => earliest(now.next()),
                    Some(found) => found,
                    None => earliest(now.next()),
                };
                // What this one leaves may let one that was made before it move.
                let has_moved = found.as_ref().is_some_and(|found| found.start < former.start);
                self.state.loosened |= has_moved && !self.state.promises.is_empty();
                found.or(Some(former))
            }
            None => board.earliest(ask, now, now.next()..=Timestamp::NEVER, true),
        };
        let Some(placed) = placed else { return Served::NoRoom };
        // One search for several groups can find a place that another missed, even for now.
        if placed.start <= now.next()
            && !placed.parts.iter().any(|part| self.state.board.plan.barred.contains(part.node))
            && let won @ (Served::Started | Served::Claimed) = self.take(ask, pool, &placed)
        {
            return won;
        }
        self.record(ask, Promise { job: ask.job, pool, placed, is_claim: false });
        Served::Promised
    }

    pub(super) fn record(&mut self, ask: &Ask, promise: Promise) {
        let is_at_queue_limit =
            self.state.excess(ask).is_some_and(|sum| sum.kind == LimitKind::QueueCores);
        let (board, line) = (&mut self.state.board, &self.state.line);
        board.promise(ask, &promise.placed, self.now);
        self.openings.clear();
        if !promise.is_claim {
            // A job that waits for its queue's sum takes no turn from the other queues.
            let own = line.pool(promise.pool);
            let counts = |pool: &Pool| {
                pool.competes_with(own) && (!is_at_queue_limit || pool.queue == own.queue)
            };
            self.depths.resize_with(line.pools.len(), Depth::default);
            for &pool in line.busy_pools.iter().filter(|&&pool| counts(line.pool(pool))) {
                self.depths[pool as usize].add(&own.awaited, &line.pool(pool).awaited);
            }
            let has_begun =
                ask.needs.reservation.as_ref().is_none_or(|(_, when)| when.start <= self.now);
            if self.state.policy.backfill.depth == 0 && !is_at_queue_limit && has_begun {
                board.plan.barred.add(&own.awaited);
            }
        }
        self.state.promises.push(promise);
    }

    /// Notes the jobs that smaller ones have really delayed.
    pub(super) fn note_overtaken(&mut self) {
        for (job, due, cores_left) in std::mem::take(&mut self.displaced) {
            let mut promises = self.state.promises.iter();
            let is_on_time =
                promises.any(|promise| promise.job == job && promise.placed.start <= due);
            let has_started = self.state.jobs[&job].last_start == self.now;
            if !is_on_time && !has_started && !self.state.overtaken.contains_key(&job) {
                self.state.overtaken.insert(job, Overtaken { due, cores_left });
                self.state.unsettled.push(job);
            }
        }
    }

    /// Counts a start in turn against the patience of the larger jobs that it has passed.
    pub(super) fn count_overtaking(&mut self, ask: &Ask, pool: u32) {
        let crate::Scheduler { overtaken, jobs, line, policy, unsettled, .. } = &mut *self.state;
        let priority = |queue: usize| policy.queues.get(queue).map(|queue| queue.priority);
        let cores = ask.needs.fewest_cores();
        for (job, overtaken) in overtaken.iter_mut().filter(|(_, one)| one.due > self.now) {
            let live = &jobs[job];
            if cores < live.job.cores
                && priority(ask.payer.queue) <= priority(live.payer.queue)
                && line.pool(line.class(live.class).pool).competes_with(line.pool(pool))
            {
                overtaken.cores_left = overtaken.cores_left.saturating_sub(cores);
                if overtaken.cores_left == 0 {
                    overtaken.due = self.now;
                    unsettled.push(*job);
                }
            }
        }
    }
}
