//! The sums that running jobs may not pass: a queue's cores, and quotas.
//!
//! A suspended task stays counted, so that resuming it passes nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::plan::Steps;
use crate::{Holder, LeaseId, LimitKind, Policy, Timestamp};

const HOUR_MILLIS: u64 = 60 * 60 * 1000;

/// Whose sums a task counts in: numbers of a queue in the policy, and of holders in the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Payer {
    pub queue: usize,
    pub user: Option<u32>,
    pub project: Option<u32>,
}

impl Payer {
    /// Only the sums that all the jobs of `queue` share.
    pub fn anyone_in(queue: usize) -> Self {
        Self { queue, user: None, project: None }
    }
}

/// One limit of the policy. It bounds a sum for each holder.
#[derive(Clone, Debug)]
struct Cap {
    kind: LimitKind,
    /// Core-hours are kept in core-milliseconds.
    most: u64,
    /// The holders that it is for; all, if this is empty.
    only: Vec<u32>,
}

impl Cap {
    fn amount(&self, cores: u32, walltime: Duration) -> u64 {
        match self.kind {
            LimitKind::Jobs(_) => 1,
            LimitKind::CoreHours(_) => {
                u64::try_from(walltime.as_millis() * u128::from(cores)).unwrap_or(u64::MAX)
            }
            _ => cores.into(),
        }
    }
}

/// A cap's number and a holder's.
type SumId = (usize, u32);

#[derive(Clone, Debug, Default)]
struct Sum {
    held: u64,
    leases: BTreeMap<(Timestamp, LeaseId), u64>,
}

/// A sum that has no room for a task, in the units that the policy has.
pub(crate) struct Excess {
    pub kind: LimitKind,
    pub held: u64,
    pub most: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sums {
    caps: Vec<Cap>,
    /// The caps of each queue, and last of the queues that the policy has lost.
    by_queue: Vec<Vec<usize>>,
    sums: BTreeMap<SumId, Sum>,
    /// How the sums that promises draw on will stand from now on.
    outlooks: BTreeMap<SumId, Steps<u64>>,
    has_pledges: bool,
}

fn caps_of<'a>(
    caps: &'a [Cap],
    by_queue: &'a [Vec<usize>],
    payer: Payer,
) -> impl Iterator<Item = (SumId, &'a Cap)> {
    by_queue[payer.queue].iter().filter_map(move |&number| {
        let cap = &caps[number];
        let holder = match cap.kind {
            LimitKind::QueueCores => 0,
            LimitKind::QueueCoresPerUser => payer.user?,
            LimitKind::Jobs(per) | LimitKind::Cores(per) | LimitKind::CoreHours(per) => match per {
                Holder::User => payer.user?,
                Holder::Project => payer.project?,
            },
        };
        (cap.only.is_empty() || cap.only.contains(&holder)).then_some(((number, holder), cap))
    })
}

impl Sums {
    pub fn new(policy: &Policy, mut number_of: impl FnMut(Holder, &str) -> u32) -> Self {
        let (mut caps, mut by_queue) = (Vec::new(), vec![Vec::new(); policy.queues.len() + 1]);
        let mut add = |kind, most: Option<u64>, only: &[u32], covers: &dyn Fn(usize) -> bool| {
            let Some(most) = most else { return };
            let queues = by_queue.iter_mut().enumerate().filter(|(queue, _)| covers(*queue));
            queues.for_each(|(_, own)| own.push(caps.len()));
            caps.push(Cap { kind, most, only: only.to_vec() });
        };
        for quota in &policy.quotas {
            let only: Vec<_> = quota.names.iter().map(|name| number_of(quota.per, name)).collect();
            let named = |queue: &crate::Queue| quota.queues.contains(&queue.name);
            let covers =
                |n: usize| quota.queues.is_empty() || policy.queues.get(n).is_some_and(named);
            let millis = quota.core_hours.map(|hours| hours.saturating_mul(HOUR_MILLIS));
            add(LimitKind::Jobs(quota.per), quota.jobs.map(u64::from), &only, &covers);
            add(LimitKind::Cores(quota.per), quota.cores.map(u64::from), &only, &covers);
            add(LimitKind::CoreHours(quota.per), millis, &only, &covers);
        }
        // The sum that everyone shares comes last, so that a job's own sums are named first.
        for (number, queue) in policy.queues.iter().enumerate() {
            let (limits, covers) = (queue.limits, |other| other == number);
            add(LimitKind::QueueCoresPerUser, limits.cores_per_user.map(u64::from), &[], &covers);
            add(LimitKind::QueueCores, limits.cores.map(u64::from), &[], &covers);
        }
        Self { caps, by_queue, ..Self::default() }
    }

    fn of(&self, payer: Payer) -> impl Iterator<Item = (SumId, &Cap)> {
        caps_of(&self.caps, &self.by_queue, payer)
    }

    pub fn has_caps(&self) -> bool {
        !self.caps.is_empty()
    }

    pub fn bound_any_job_of(&self, queue: usize) -> bool {
        !self.by_queue[queue].is_empty()
    }

    fn held(&self, sum: SumId) -> u64 {
        self.sums.get(&sum).map_or(0, |sum| sum.held)
    }

    pub fn charge(&mut self, payer: Payer, cores: u32, time: Duration, key: (Timestamp, LeaseId)) {
        for (id, cap) in caps_of(&self.caps, &self.by_queue, payer) {
            let (sum, amount) = (self.sums.entry(id).or_default(), cap.amount(cores, time));
            sum.held = sum.held.saturating_add(amount);
            sum.leases.insert(key, amount);
            if let Some(outlook) = self.outlooks.get_mut(&id) {
                outlook.change(until(outlook, key.0), |held| *held = held.saturating_add(amount));
            }
        }
    }

    pub fn discharge(&mut self, payer: Payer, key: (Timestamp, LeaseId)) {
        for (id, _) in caps_of(&self.caps, &self.by_queue, payer) {
            let sum = self.sums.entry(id).or_default();
            let amount = sum.leases.remove(&key).unwrap_or(0);
            sum.held = sum.held.saturating_sub(amount);
            if let Some(outlook) = self.outlooks.get_mut(&id) {
                outlook.change(until(outlook, key.0), |held| *held = held.saturating_sub(amount));
            }
        }
    }

    /// The first sum that has no room for a task now, or would have none if it were `empty`.
    pub fn excess(&self, payer: Payer, cores: u32, time: Duration, empty: bool) -> Option<Excess> {
        self.of(payer).find_map(|(id, cap)| {
            let held = if empty { 0 } else { self.held(id) };
            let unit = if matches!(cap.kind, LimitKind::CoreHours(_)) { HOUR_MILLIS } else { 1 };
            let is_over = held.saturating_add(cap.amount(cores, time)) > cap.most;
            is_over.then(|| Excess {
                kind: cap.kind,
                held: held.div_ceil(unit),
                most: cap.most / unit,
            })
        })
    }

    /// Must come before [`allow`](Self::allow) is asked about a later time than now.
    pub fn prepare(&mut self, payer: Payer, now: Timestamp) {
        for (id, _) in caps_of(&self.caps, &self.by_queue, payer) {
            self.outlooks.entry(id).or_insert_with(|| {
                let sum = self.sums.get(&id);
                let mut held = sum.map_or(0, |sum| sum.held);
                let mut steps = vec![(now, held)];
                for (&(end, _), amount) in sum.iter().flat_map(|sum| &sum.leases) {
                    let end = end.max(now.next());
                    held = held.saturating_sub(*amount);
                    steps.pop_if(|(from, _)| *from == end);
                    steps.push((end, held));
                }
                Steps(steps)
            });
        }
    }

    pub fn allow(&self, payer: Payer, cores: u32, time: Duration, when: Range<Timestamp>) -> bool {
        self.of(payer).all(|(id, cap)| {
            let amount = cap.amount(cores, time);
            let has_room = |held: u64| held.saturating_add(amount) <= cap.most;
            match self.outlooks.get(&id) {
                Some(outlook) => outlook.during(when.clone()).all(|(_, held)| has_room(*held)),
                None => has_room(self.held(id)),
            }
        })
    }

    /// No task of `cores` cores with a longer walltime than this is allowed to start now.
    pub fn longest(&self, payer: Payer, cores: u32, now: Timestamp) -> Duration {
        let longest = self.of(payer).map(|(id, cap)| {
            let room = cap.most.saturating_sub(self.held(id));
            if let LimitKind::CoreHours(_) = cap.kind {
                return Duration::from_millis(room / u64::from(cores.max(1)));
            }
            let amount = cap.amount(cores, Duration::ZERO);
            let mut steps = self.outlooks.get(&id).into_iter().flat_map(|outlook| &outlook.0);
            match steps.find(|(_, held)| held.saturating_add(amount) > cap.most) {
                _ if amount > room => Duration::ZERO,
                Some((from, _)) => from.since(now),
                None => Duration::MAX,
            }
        });
        longest.min().unwrap_or(Duration::MAX)
    }

    pub fn pledge(&mut self, payer: Payer, cores: u32, time: Duration, when: Range<Timestamp>) {
        for (id, cap) in caps_of(&self.caps, &self.by_queue, payer) {
            let (outlook, amount) = (self.outlooks.entry(id).or_default(), cap.amount(cores, time));
            outlook.change(when.clone(), |held| *held = held.saturating_add(amount));
            self.has_pledges = true;
        }
    }

    pub fn forget_pledges(&mut self) {
        self.outlooks.clear();
        self.has_pledges = false;
    }

    pub fn has_pledges(&self) -> bool {
        self.has_pledges
    }
}

/// From the outlook's present until a lease's end.
fn until(outlook: &Steps<u64>, end: Timestamp) -> Range<Timestamp> {
    let now = outlook.0.first().map_or(end, |(now, _)| *now);
    now..end.max(now.next())
}
