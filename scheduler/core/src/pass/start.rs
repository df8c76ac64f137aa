//! Starting a task now, where that breaks no promise.

use std::time::Duration;

use super::{Pass, Served};
use crate::board::{Ask, Choice, Needs, Placed, View};
use crate::fit::{Spot, Tally, Taste};

/// What is free in a view that begins now. It is the same for all views that end before the same
/// promises, so many classes share one.
pub(super) struct Opening {
    key: (u8, bool, Option<usize>, bool, usize),
    spots: Vec<Spot>,
    tallies: Option<Vec<Tally>>,
}

impl Pass<'_> {
    /// The place of the opening for `view`.
    fn opening(&mut self, view: &View) -> usize {
        let board = &self.state.board;
        let before_end = |starts: &[crate::Timestamp]| starts.partition_point(|&at| at < view.end);
        let obstacles = before_end(&board.plan.starts) + before_end(&board.cluster.closings);
        let is_present = view.start == self.now;
        let key = (view.level, is_present, view.reservation, view.intrudes, obstacles);
        if let Some(place) = self.openings.iter().position(|opening| opening.key == key) {
            return place;
        }
        let mut nodes = board.cluster.usable.clone();
        if is_present {
            nodes = nodes.and(&board.cluster.vacant);
        }
        if !view.intrudes {
            nodes.remove(&board.plan.barred);
        }
        let spots = board.spots(nodes.iter(), view);
        let tallies = Tally::of(&board.cluster.nodes, &spots);
        self.openings.push(Opening { key, spots, tallies });
        self.openings.len() - 1
    }

    /// The opening for `view`, unless it is plain that `choice` does not fit there.
    fn promising(&mut self, needs: &Needs, choice: &Choice, view: &View) -> Option<usize> {
        let is_full = view.start == self.now && self.state.board.cluster.vacant.is_empty();
        if is_full || !needs.is_in_time(view) {
            return None;
        }
        let place = self.opening(view);
        let (Opening { spots, tallies, .. }, nodes) =
            (&self.openings[place], &self.state.board.cluster.nodes);
        choice.demand.may_fit(nodes, spots, tallies.as_deref()).then_some(place)
    }

    /// Whether there are jobs that could give way to these.
    fn may_preempt(&self, needs: &Needs) -> bool {
        needs.level > 0 && self.state.board.cluster.yielding > 0
    }

    /// Whether a task that runs for `walltime` might start now.
    pub(super) fn may_start(&mut self, needs: &Needs, choice: &Choice, walltime: Duration) -> bool {
        let present = View { level: 0, ..needs.view(self.now, self.now, walltime) };
        let soon = needs.view(self.now, self.now.next(), walltime);
        self.promising(needs, choice, &present).is_some()
            || (self.may_preempt(needs) && self.promising(needs, choice, &soon).is_some())
    }

    /// Takes free cores if there are enough, and otherwise those of the lowest queues that give way.
    pub(super) fn try_start(&mut self, ask: &Ask, pool: u32) -> Served {
        let (now, mut served) = (self.now, Served::NoRoom);
        if let [only] = &ask.needs.choices[..] {
            let board = &self.state.board;
            let view = View { level: 0, ..ask.view(now, now, ask.walltime_of(only)) };
            let placed = board.place_on_one_node(ask, only, &view);
            let is_good =
                |placed: &Placed| ask.needs.is_in_time(&view) && board.allows(ask, placed);
            if let Some(placed) = placed.filter(is_good) {
                return self.launch(ask, &placed);
            }
        }
        let levels = if self.may_preempt(&ask.needs) { 0..ask.needs.level + 1 } else { 0..0 };
        for (start, level) in
            std::iter::once((now, 0)).chain(levels.map(|level| (now.next(), level)))
        {
            for choice in &ask.needs.choices {
                let view = View { level, ..ask.view(now, start, ask.walltime_of(choice)) };
                let Some(opening) = self.promising(&ask.needs, choice, &view) else { continue };
                let board = &self.state.board;
                // A task that ends in time takes promised cores, and leaves the others to longer ones.
                let promised = |spot: &Spot| board.plan.promised_cores(spot.node);
                let idle = |spot: &Spot| {
                    board.cluster.nodes[spot.node as usize].idle_cores().and(&spot.room.cores)
                };
                let taste = match start == now {
                    true => Taste { likes: &promised, ..Taste::NONE },
                    false => Taste { likes: &idle, picks_nodes: true, ..Taste::NONE },
                };
                let spots = &self.openings[opening].spots;
                let Some(placed) = board.fit(ask, choice, spots, &view, taste) else { continue };
                if !board.allows(ask, &Placed { start: now, ..placed.clone() }) {
                    served = Served::OverLimit;
                } else if start == now {
                    return self.launch(ask, &placed);
                } else if let won @ (Served::Started | Served::Claimed) =
                    self.make_room(ask, pool, placed)
                {
                    return won;
                }
            }
        }
        served
    }

    /// Starts a task on a place that was chosen earlier, if that is still to be had.
    pub(super) fn take(&mut self, ask: &Ask, pool: u32, own: &Placed) -> Served {
        let (now, board) = (self.now, &self.state.board);
        let view = View { start: now.next(), ..ask.view(now, now, own.walltime) };
        let placed = Placed { start: now, end: view.end, ..own.clone() };
        let is_open = own.parts.iter().all(|part| ask.needs.nodes.contains(part.node));
        if !is_open || !ask.needs.is_in_time(&view) || !board.is_free(&own.parts, &view) {
            return Served::NoRoom;
        }
        if !board.allows(ask, &placed) {
            return Served::OverLimit;
        }
        self.make_room(ask, pool, Placed { start: view.start, ..placed })
    }

    pub(super) fn launch(&mut self, ask: &Ask, placed: &Placed) -> Served {
        self.forget_promise(ask);
        self.state.grant(ask, placed);
        self.openings.clear();
        Served::Started
    }

    pub(super) fn forget_promise(&mut self, ask: &Ask) {
        for promise in self.state.promises.extract_if(.., |promise| promise.job == ask.job) {
            self.state.board.plan.remove(promise.job, &promise.placed);
            self.state.loosened = true;
        }
    }
}
