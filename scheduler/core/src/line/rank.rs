//! Who goes first.

use std::cmp::{Ordering, Reverse};
use std::time::Duration;

use super::{Class, Place};
use crate::ledger::Ledger;
use crate::{JobId, Policy, Priority, PriorityWeights, Timestamp};

/// The tier of most jobs. Those that get killed are below it.
pub(super) const ORDINARY: i64 = 0;
/// The tier of a lane that has started nothing for `max_age`, so that no priority starves it.
const STARVING: i64 = 1;

/// The greatest goes first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    pub tier: i64,
    priority: f64,
    arrival: Reverse<(Timestamp, JobId)>,
}

impl Rank {
    pub fn is_starving(&self) -> bool {
        self.tier == STARVING
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.tier.cmp(&other.tier))
            .then_with(|| self.priority.total_cmp(&other.priority))
            .then_with(|| self.arrival.cmp(&other.arrival))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank {}

/// Keeps sums of weights finite, whatever a policy says.
pub(super) fn weight(given: f64) -> f64 {
    if given.is_nan() { 0.0 } else { given.clamp(-1e15, 1e15) + 0.0 }
}

/// The weight of age, and the seconds in which it is reached.
pub(super) fn age_weight(weights: &PriorityWeights) -> (f64, f64) {
    (weight(weights.age).max(0.0), weights.max_age.as_secs_f64().max(1e-6))
}

/// What turns a place in the line into a rank, at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scale {
    now: Timestamp,
    full_age: f64,
    per_microsecond: f64,
    max_age: Duration,
    /// Something but age orders the jobs, so some could wait for ever.
    can_starve: bool,
    fair_share: f64,
    /// Each user's factor. Empty if it has no weight.
    factors: Vec<f64>,
}

impl Scale {
    pub fn new(policy: &Policy, ledger: &Ledger, now: Timestamp) -> Self {
        let weights = &policy.priority;
        let ((full_age, seconds), fair_share) = (age_weight(weights), weight(weights.fair_share));
        let mut ranked = policy
            .queues
            .iter()
            .filter(|queue| queue.routes.is_empty() && queue.preemption != crate::Preemption::Kill);
        let first = ranked.next().map(|queue| queue.priority);
        let by_queue = weights.queue != 0.0 && ranked.any(|queue| Some(queue.priority) != first);
        Self {
            now,
            full_age,
            per_microsecond: full_age / seconds / 1e6,
            max_age: weights.max_age,
            can_starve: by_queue || fair_share != 0.0 || weights.size != 0.0,
            fair_share,
            factors: if fair_share == 0.0 { Vec::new() } else { ledger.fair_shares(now) },
        }
    }

    /// The priority of a wait, as if age had no bound.
    pub(super) fn unbounded_age(&self, since: Timestamp) -> f64 {
        self.now.0.saturating_sub(since.0) as f64 * self.per_microsecond
    }

    pub(super) fn full_age(&self) -> f64 {
        self.full_age
    }

    fn of_user(&self, user: u32) -> f64 {
        self.fair_share * self.factors.get(user as usize).copied().unwrap_or(1.0)
    }

    /// Whether a lane that has started nothing since then has waited for too long.
    pub fn is_long_ago(&self, idle_since: Timestamp) -> bool {
        idle_since + self.max_age <= self.now
    }

    /// `own` is the priority but for fair share. `idle_since` is given for the front of a lane.
    pub(super) fn rank_of(
        &self,
        tier: i64,
        own: f64,
        user: u32,
        arrival: (Timestamp, JobId),
        idle_since: Timestamp,
    ) -> Rank {
        if self.can_starve && tier == ORDINARY && self.is_long_ago(idle_since) {
            return Rank {
                tier: STARVING,
                priority: 0.0,
                arrival: Reverse((idle_since, arrival.1)),
            };
        }
        Rank { tier, priority: own + self.of_user(user), arrival: Reverse(arrival) }
    }

    pub fn rank(&self, tier: i64, base: f64, place: &Place, idle_since: Timestamp) -> Rank {
        let own = base + self.unbounded_age(place.since).min(self.full_age);
        self.rank_of(tier, own, place.lane.user, (place.since, place.job), idle_since)
    }

    pub fn priority(&self, class: &Class, user: u32, waited: Duration, nice: i32) -> Priority {
        let (queue, size, fair_share) =
            (class.queue_priority, class.size_priority, self.of_user(user));
        let age = (waited.as_secs_f64() * 1e6 * self.per_microsecond).min(self.full_age);
        let total = queue + age + size + fair_share - f64::from(nice);
        Priority { total, queue, age, size, fair_share }
    }
}
