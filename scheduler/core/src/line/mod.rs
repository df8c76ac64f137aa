//! The jobs that could use cores now, indexed so that an event never walks over them.
//!
//! Jobs that ask alike but for their walltime form a *class*, so one test says that none of them
//! fits. One user's jobs of a class form a *lane*, in which priority is the order of age, so only its
//! front competes. Classes of one queue that may use the same nodes form a *pool*, and a user's lanes
//! there a *seat*, which bounds their priority. Fair share moves whole seats, so nothing is ever
//! sorted again.

mod class;
mod rank;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use smallvec::SmallVec;

pub(crate) use self::class::{Class, ClassKey, Pool};
pub(crate) use self::rank::{Rank, Scale};
use self::walk::Seat;
pub(crate) use self::walk::{Pick, Walk};
use crate::{JobId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneKey {
    pub class: u32,
    pub user: u32,
    pub project: Option<u32>,
    pub nice: i32,
}

/// A job's place in the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub lane: LaneKey,
    /// When it became free to start.
    pub since: Timestamp,
    pub job: JobId,
    pub walltime: Duration,
}

/// What is known of a lane without looking at its jobs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    front: Place,
    /// The part of its jobs' priority that never changes.
    base: f64,
    shortest: Duration,
    last_start: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Line {
    pub classes: Vec<Class>,
    by_hash: HashMap<u64, SmallVec<[u32; 2]>>,
    pub pools: Vec<Pool>,
    /// The classes and the pools that have lanes, in rising order.
    pub busy_classes: Vec<u32>,
    pub busy_pools: Vec<u32>,
    by_age: BTreeMap<(LaneKey, Timestamp, JobId), Duration>,
    by_walltime: BTreeSet<(LaneKey, Duration, Timestamp, JobId)>,
    /// The priority that a second of waiting gives.
    ageing: f64,
}

fn set_member(sorted: &mut Vec<u32>, member: u32, is_member: bool) {
    match (sorted.binary_search(&member), is_member) {
        (Err(place), true) => sorted.insert(place, member),
        (Ok(place), false) => _ = sorted.remove(place),
        _ => {}
    }
}

impl Line {
    pub fn len(&self) -> usize {
        self.by_age.len()
    }

    pub fn class(&self, class: u32) -> &Class {
        &self.classes[class as usize]
    }

    pub fn pool(&self, pool: u32) -> &Pool {
        &self.pools[pool as usize]
    }

    /// `last_start` is when a task of this job last started.
    pub fn insert(&mut self, place: Place, last_start: Timestamp) {
        let Place { lane, since, job, walltime } = place;
        self.by_age.insert((lane, since, job), walltime);
        self.by_walltime.insert((lane, walltime, since, job));
        self.renew_lane(lane, last_start);
    }

    pub fn remove(&mut self, place: Place, last_start: Timestamp) {
        let Place { lane, since, job, walltime } = place;
        self.by_age.remove(&(lane, since, job));
        self.by_walltime.remove(&(lane, walltime, since, job));
        self.renew_lane(lane, last_start);
    }

    /// The jobs of a class, lane by lane.
    pub fn jobs_of(&self, class: u32) -> impl Iterator<Item = JobId> {
        let lanes = self.class(class).lanes.iter();
        let places = lanes.flat_map(|lane| self.oldest(lane.front.lane, (Timestamp(0), JobId(0))));
        places.map(|place| place.job)
    }

    /// The jobs of a lane in order of age, from a place on.
    fn oldest(&self, lane: LaneKey, from: (Timestamp, JobId)) -> impl Iterator<Item = Place> {
        let entries = self.by_age.range((lane, from.0, from.1)..);
        (entries.map(|(&(lane, since, job), &walltime)| Place { lane, since, job, walltime }))
            .take_while(move |place| place.lane == lane)
    }

    /// The oldest of the shortest jobs of a lane that ask for `least` or more.
    fn shortest(&self, lane: LaneKey, least: Duration) -> Option<Place> {
        let first = self.by_walltime.range((lane, least, Timestamp(0), JobId(0))..).next();
        let &(_, walltime, since, job) = first.filter(|first| first.0 == lane)?;
        Some(Place { lane, since, job, walltime })
    }

    /// The oldest job of a lane that asks for at most `most`. It is sought by age and by walltime at
    /// once, since where the one way is long the other is mostly short.
    fn oldest_within(&self, lane: LaneKey, most: Duration) -> Option<Place> {
        let (mut best, mut least) = (None::<Place>, Duration::ZERO);
        for (step, place) in self.oldest(lane, (Timestamp(0), JobId(0))).enumerate() {
            if place.walltime <= most {
                return Some(place);
            }
            // A step by walltime is a search from the root, and costs about eight by age.
            if step % 8 == 7 {
                let Some(next) = self.shortest(lane, least).filter(|next| next.walltime <= most)
                else {
                    return best;
                };
                least = next.walltime + Duration::from_nanos(1);
                best = best.into_iter().chain([next]).min_by_key(|place| (place.since, place.job));
            }
        }
        None
    }

    fn renew_lane(&mut self, key: LaneKey, last_start: Timestamp) {
        let front = self.oldest(key, (Timestamp(0), JobId(0))).next();
        let found = front.and_then(|front| Some((front, self.shortest(key, Duration::ZERO)?)));
        let class = &mut self.classes[key.class as usize];
        let base = class.base() - f64::from(key.nice);
        let spot = class.lanes.binary_search_by_key(&key, |lane| lane.front.lane);
        let old = spot.ok().map(|spot| class.lanes[spot]);
        let last_start = old.map_or(last_start, |old| old.last_start.max(last_start));
        let lane =
            found.map(|(front, least)| Lane { front, base, shortest: least.walltime, last_start });
        match (spot, lane) {
            (Ok(spot), Some(lane)) => class.lanes[spot] = lane,
            (Ok(spot), None) => _ = class.lanes.remove(spot),
            (Err(spot), Some(lane)) => class.lanes.insert(spot, lane),
            (Err(_), None) => {}
        }
        match lane.filter(|lane| lane.shortest <= class.shortest) {
            Some(lane) => class.shortest = lane.shortest,
            None if old.is_some_and(|old| old.shortest == class.shortest) => {
                let shortest = class.lanes.iter().map(|lane| lane.shortest).min();
                class.shortest = shortest.unwrap_or(Duration::MAX);
            }
            None => {}
        }
        let (number, is_stuck) = (class.pool, class.obstacle.is_some());
        set_member(&mut self.busy_classes, key.class, !class.lanes.is_empty() && !is_stuck);
        let pool = &mut self.pools[number as usize];
        Seat::renew(&mut pool.seats, key, lane.filter(|_| !is_stuck), self.ageing);
        set_member(&mut self.busy_pools, number, !pool.seats.is_empty());
    }
}
