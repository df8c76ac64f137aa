//! Starting jobs out of turn.
//!
//! For each class there is a longest walltime with which it fits now, and mostly there is none. Only
//! a class that has one is searched for a job.

use std::collections::BTreeMap;
use std::time::Duration;

use smallvec::SmallVec;

use super::{Pass, Served};
use crate::board::{Needs, Payer};
use crate::cores::Bits;
use crate::line::{LaneKey, Pick};

/// A class that may still start a job in this pass.
struct Candidate<'a> {
    class: u32,
    /// No job of it that asks for longer can start.
    most: Duration,
    /// Users whose sums have room for no job at all.
    barred: &'a Bits,
    /// Lanes that a limit has stopped.
    stopped: Vec<LaneKey>,
}

impl Pass<'_> {
    pub(super) fn backfill(&mut self) {
        let cluster = &self.state.board.cluster;
        if cluster.vacant.is_empty() && cluster.yielding == 0 {
            return;
        }
        let shortest_first = self.state.policy.backfill.shortest_first;
        let (spent, nobody) = (self.spent_users(), Bits::default());
        let mut candidates = Vec::new();
        for place in 0..self.state.line.busy_classes.len() {
            let class = self.state.line.busy_classes[place];
            let barred = match spent.get(&self.state.line.class(class).pool) {
                Some(Some(some)) => some,
                Some(None) => continue,
                None => &nobody,
            };
            let mut candidate =
                Candidate { class, most: Duration::MAX, barred, stopped: Vec::new() };
            candidates.extend(self.best_of(&mut candidate).map(|pick| (pick, candidate)));
        }
        let order =
            |(_, (pick, _)): &(usize, &(Pick, Candidate<'_>))| pick.backfill_order(shortest_first);
        while let Some((place, _)) = candidates.iter().enumerate().max_by_key(order) {
            let (pick, mut candidate) = candidates.swap_remove(place);
            let ((ask, pool), walltime) = (self.ask(pick.place.job), pick.place.walltime);
            match self.try_start(&ask, pool) {
                Served::NoRoom if ask.needs.choices.iter().any(|one| one.walltime.is_some()) => {
                    continue;
                }
                Served::NoRoom => {
                    let shorter = self.horizons().into_iter().rfind(|&horizon| horizon < walltime);
                    candidate.most = shorter.unwrap_or_default();
                }
                // A shorter job of the lane may still be allowed, unless this one seemed to be.
                Served::OverLimit if walltime <= self.allowed(&ask.needs, ask.payer) => {
                    candidate.stopped.push(pick.place.lane);
                }
                _ => {}
            }
            candidates.extend(self.best_of(&mut candidate).map(|pick| (pick, candidate)));
        }
    }

    /// For each pool under a limit, the users whose sums are full, or `None` if that is all of them.
    fn spent_users(&self) -> BTreeMap<u32, Option<Bits>> {
        let (line, sums) = (&self.state.line, &self.state.board.sums);
        let spent = |&pool: &u32| {
            let users = || line.pool(pool).users();
            let spent: Bits = users().filter(|&user| self.has_no_room(pool, user)).collect();
            (pool, Some(spent).filter(|spent| users().any(|user| !spent.contains(user))))
        };
        let is_limited = |pool: &&u32| sums.bound_any_job_of(line.pool(**pool).queue);
        line.busy_pools.iter().filter(is_limited).map(spent).collect()
    }

    /// How long it is until each promise or closing of a node, in rising order.
    fn horizons(&self) -> SmallVec<[Duration; 2]> {
        let board = &self.state.board;
        let starts = board.plan.starts.iter().chain(&board.cluster.closings);
        let mut horizons: SmallVec<_> = starts.map(|start| start.since(self.now)).collect();
        horizons.sort_unstable();
        horizons.dedup();
        horizons
    }

    /// The longest walltime that the sums of `payer` allow.
    fn allowed(&self, needs: &Needs, payer: Payer) -> Duration {
        let longest = needs.choices.iter().map(|choice| {
            let longest = self.state.board.sums.longest(payer, choice.nominal.cores, self.now);
            match choice.walltime {
                Some(own) if own <= longest => Duration::MAX,
                Some(_) => Duration::ZERO,
                None => longest,
            }
        });
        longest.max().unwrap_or_default()
    }

    fn best_of(&mut self, candidate: &mut Candidate<'_>) -> Option<Pick> {
        let class = self.state.line.class(candidate.class);
        let (needs, shortest) = (class.needs.clone(), class.shortest);
        let queue = self.state.line.pool(class.pool).queue;
        let mut choices = needs.choices.iter();
        if shortest > candidate.most
            || !choices.any(|one| self.may_start(&needs, one, one.walltime.unwrap_or(shortest)))
        {
            return None;
        }
        candidate.most = candidate.most.min(self.allowed(&needs, Payer::anyone_in(queue)));
        if let Some(only) = needs.choices.first().filter(|first| first.walltime.is_none()) {
            let time_left = needs.reservation.as_ref().map(|(_, when)| when.end.since(self.now));
            candidate.most = candidate.most.min(time_left.unwrap_or(Duration::MAX));
            let mut bounds = self.horizons();
            bounds.retain(|horizon| (shortest..candidate.most).contains(horizon));
            bounds.push(candidate.most);
            let fitting = bounds[1..].partition_point(|&bound| self.may_start(&needs, only, bound));
            candidate.most = bounds[fitting];
        }
        let most_for = |lane: LaneKey| {
            let payer = Payer { queue, user: Some(lane.user), project: lane.project };
            let is_stopped = candidate.stopped.contains(&lane);
            if is_stopped { Duration::ZERO } else { self.allowed(&needs, payer) }
        };
        let (line, shortest_first) = (&self.state.line, self.state.policy.backfill.shortest_first);
        line.best_within(
            candidate.class,
            &self.scale,
            shortest_first,
            (candidate.most, candidate.barred),
            most_for,
        )
    }
}
