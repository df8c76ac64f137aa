//! Going through the line in order of rank, as far as is needed and no further.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::time::Duration;

use smallvec::SmallVec;

use super::{Lane, LaneKey, Line, Place, Rank, Scale};
use crate::cores::Bits;
use crate::{JobId, Timestamp};

/// One user's lanes in a pool, with bounds on the ranks of their fronts.
#[derive(Debug)]
pub(crate) struct Seat {
    pub(super) user: u32,
    /// The base and age of the front that would be first if age had no bound.
    eldest: (f64, Timestamp),
    top_base: f64,
    first_arrival: (Timestamp, JobId),
    idle_since: Timestamp,
    lanes: SmallVec<[Lane; 1]>,
}

impl Lane {
    fn idle_since(&self) -> Timestamp {
        self.front.since.max(self.last_start)
    }

    fn pick(&self, tier: i64, scale: &Scale, place: Place) -> Pick {
        let idle_since = if place == self.front { self.idle_since() } else { Timestamp::NEVER };
        let rank = scale.rank(tier, self.base, &place, idle_since);
        Pick { rank, place, base: self.base, idle_since }
    }
}

impl Seat {
    pub(super) fn renew(seats: &mut Vec<Self>, key: LaneKey, lane: Option<Lane>, ageing: f64) {
        let found = seats.binary_search_by_key(&key.user, |seat| seat.user);
        let old = found.ok().map(|place| std::mem::take(&mut seats[place].lanes));
        let mut lanes = old.unwrap_or_default();
        if let Some(place) = lanes.iter().position(|lane| lane.front.lane == key) {
            lanes.swap_remove(place);
        }
        lanes.extend(lane);
        match (found, Self::of(key.user, lanes, ageing)) {
            (Ok(place), Some(seat)) => seats[place] = seat,
            (Ok(place), None) => _ = seats.remove(place),
            (Err(place), Some(seat)) => seats.insert(place, seat),
            (Err(_), None) => {}
        }
    }

    fn of(user: u32, lanes: SmallVec<[Lane; 1]>, ageing: f64) -> Option<Self> {
        let lead = |one: &Lane, other: &Lane| {
            let later = (one.front.since.0 as f64 - other.front.since.0 as f64) / 1e6;
            one.base - other.base - later * ageing
        };
        let eldest =
            lanes.iter().reduce(|one, other| if lead(one, other) < 0.0 { other } else { one })?;
        Some(Self {
            user,
            eldest: (eldest.base, eldest.front.since),
            top_base: lanes.iter().map(|lane| lane.base).reduce(f64::max)?,
            first_arrival: lanes.iter().map(|lane| (lane.front.since, lane.front.job)).min()?,
            idle_since: lanes.iter().map(Lane::idle_since).min()?,
            lanes,
        })
    }

    /// No job of the seat ranks higher.
    fn bound(&self, tier: i64, scale: &Scale) -> Rank {
        let unbounded = self.eldest.0 + scale.unbounded_age(self.eldest.1);
        let own = unbounded.min(self.top_base + scale.full_age());
        scale.rank_of(tier, own, self.user, self.first_arrival, self.idle_since)
    }
}

/// A job whose turn it is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub rank: Rank,
    pub place: Place,
    base: f64,
    /// Since when its lane has started nothing, if it is the front.
    pub idle_since: Timestamp,
}

/// A seat that has not been opened, or one of the walk's picks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Pick(usize),
    Seat { user: u32 },
}

/// Visits jobs from the highest rank down. A lane is left unless [`follow`](Self::follow) is called.
pub(crate) struct Walk {
    steps: BinaryHeap<(Rank, u32, Target)>,
    picks: Vec<Pick>,
}

impl Walk {
    pub fn new(line: &Line, scale: &Scale, takes_pool: impl Fn(u32) -> bool) -> Self {
        let mut steps = Vec::new();
        for &number in line.busy_pools.iter().filter(|&&pool| takes_pool(pool)) {
            let pool = line.pool(number);
            let step = |seat: &Seat| {
                (seat.bound(pool.tier, scale), number, Target::Seat { user: seat.user })
            };
            steps.extend(pool.seats.iter().map(step));
        }
        Self { steps: steps.into(), picks: Vec::new() }
    }

    /// `takes_seat` is given a pool, a user and since when one of the user's lanes has been idle.
    pub fn next(
        &mut self,
        line: &Line,
        scale: &Scale,
        takes_seat: impl Fn(u32, u32, Timestamp) -> bool,
    ) -> Option<Pick> {
        loop {
            let (_, number, target) = self.steps.pop()?;
            let user = match target {
                Target::Pick(pick) => return Some(self.picks[pick]),
                Target::Seat { user } => user,
            };
            let pool = line.pool(number);
            let found = pool.seats.binary_search_by_key(&user, |seat| seat.user);
            let seat = found.ok().map(|place| &pool.seats[place]);
            let seat = seat.filter(|seat| takes_seat(number, user, seat.idle_since));
            for lane in seat.iter().flat_map(|seat| &seat.lanes) {
                self.push(number, lane.pick(pool.tier, scale, lane.front));
            }
        }
    }

    /// Goes on in the lane of `last`: with the same job, if `again` and it is still there.
    pub fn follow(&mut self, line: &Line, scale: &Scale, last: &Pick, again: bool) {
        let Place { lane, since, job, .. } = last.place;
        let from = (since, JobId(job.0 + u64::from(!again)));
        if let Some(place) = line.oldest(lane, from).next() {
            let (pool, idle_since) = (line.class(lane.class).pool, Timestamp::NEVER);
            let rank = scale.rank(line.pool(pool).tier, last.base, &place, idle_since);
            self.push(pool, Pick { rank, place, base: last.base, idle_since });
        }
    }

    pub fn keep_pools(&mut self, keeps: impl Fn(u32) -> bool) {
        self.steps.retain(|(_, pool, _)| keeps(*pool));
    }

    fn push(&mut self, pool: u32, pick: Pick) {
        self.steps.push((pick.rank, pool, Target::Pick(self.picks.len())));
        self.picks.push(pick);
    }
}

impl Pick {
    /// The greatest is tried first when jobs start out of turn.
    pub fn backfill_order(&self, shortest_first: bool) -> (i64, Reverse<Duration>, Rank) {
        let walltime = if shortest_first { self.place.walltime } else { Duration::ZERO };
        (self.rank.tier, Reverse(walltime), self.rank)
    }
}

impl Line {
    /// The job of a class to try first, of those that ask for at most `most`, and at most what
    /// `most_for` allows their lane. The users that are `barred` are passed over.
    pub fn best_within(
        &self,
        class: u32,
        scale: &Scale,
        shortest_first: bool,
        (most, barred): (Duration, &Bits),
        most_for: impl Fn(LaneKey) -> Duration,
    ) -> Option<Pick> {
        let class = self.class(class);
        let tier = self.pool(class.pool).tier;
        let mut best: Option<Pick> = None;
        let versus = |pick: &Pick, best: &Option<Pick>| match best {
            Some(best) => {
                pick.backfill_order(shortest_first).cmp(&best.backfill_order(shortest_first))
            }
            None => Ordering::Greater,
        };
        let is_in = |lane: &&Lane| lane.shortest <= most && !barred.contains(lane.front.lane.user);
        for lane in class.lanes.iter().filter(is_in) {
            let mut hope = lane.pick(tier, scale, lane.front);
            hope.place.walltime = lane.shortest;
            if versus(&hope, &best).is_le() {
                continue;
            }
            let key = lane.front.lane;
            let place = match most.min(most_for(key)) {
                most if most < lane.shortest => None,
                _ if shortest_first => self.shortest(key, Duration::ZERO),
                most if lane.front.walltime <= most => Some(lane.front),
                most => self.oldest_within(key, most),
            };
            let pick = place.map(|place| lane.pick(tier, scale, place));
            best = pick.filter(|pick| versus(pick, &best).is_gt()).or(best);
        }
        best
    }
}
