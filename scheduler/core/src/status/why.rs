//! Why a task waits, with what priority, and until when.

use std::time::Duration;

use super::{Estimate, LimitKind, Priority, WaitReason};
use crate::board::{Ask, Choice, Excess, View};
use crate::dependency::Gate;
use crate::fit::{Demand, Taste, nodes_of};
use crate::line::{Pool, Scale};
use crate::live::{LiveJob, Standing};
use crate::marks::HeldBy;
use crate::pass::Promise;
use crate::{Holder, Job, JobId, Lease, Mark, Scheduler, Timestamp};

impl Scheduler {
    pub(super) fn why_suspended(&self, lease: &Lease) -> Option<WaitReason> {
        Some(match (lease.suspension?.by_administrator, self.usurpers(lease).next()) {
            (true, _) => WaitReason::SuspendedByAdministrator,
            (false, Some(hold)) => WaitReason::GaveWay { job: hold.job },
            (false, None) if self.connected.contains(&lease.agent) => WaitReason::Cores,
            (false, None) => WaitReason::NodeDown,
        })
    }

    pub(super) fn why_waiting(&self, live: &LiveJob, mark: &Mark, now: Timestamp) -> WaitReason {
        let (job, class) = (&live.job, self.line.class(live.class));
        let barrier = self.barrier(live).map(|barrier| barrier.reason);
        match (mark.held, barrier, live.gate_of(mark)) {
            (Some(HeldBy::Owner), ..) => return WaitReason::Held,
            (Some(HeldBy::Administrator), ..) => return WaitReason::HeldByAdministrator,
            _ if mark.leased => return WaitReason::Cores,
            (_, _, Gate::Failed(condition)) => return WaitReason::DependencyFailed { condition },
            (_, Some(reason), _) => return reason,
            (_, _, Gate::Waiting(condition)) => return WaitReason::Dependency { condition },
            _ => {}
        }
        if let Some(most) = job.throttle().filter(|_| live.is_at_throttle()) {
            return WaitReason::Throttle { most };
        }
        if let Some(obstacle) = self.lacks_nodes(live, now) {
            return obstacle;
        }
        if self.shutting_down {
            return WaitReason::NodeDown;
        }
        if live.is_preempting {
            return WaitReason::Preempting;
        }
        let ask = self.ask_of(live);
        if let Some(((_, when), name)) =
            ask.needs.reservation.as_ref().zip(job.reservation.as_ref())
        {
            let choices = ask.needs.choices.iter();
            let shortest = choices.map(|choice| ask.walltime_of(choice)).min().unwrap_or_default();
            if now.max(when.start) + shortest > when.end {
                let explanation = format!("reservation {name} has too little time left");
                return WaitReason::Impossible { explanation };
            }
            if now < when.start {
                return WaitReason::Reservation { name: name.to_string() };
            }
        }
        if let Some(reason) = self.lacks_small_nodes(&ask) {
            return reason;
        }
        if let Some(excess) = self.excess(&ask) {
            return self.limit_reason(job, &excess);
        }
        let pool = self.line.pool(class.pool);
        match self.first_ahead(job.id, pool) {
            Some(first) if first == job.id => self.shortage(&ask),
            Some(first) if pool.gets_promises() => WaitReason::Behind { job: first },
            // Any number of jobs can be in this case, so the class remembers the answer.
            _ => {
                let mut known = class.shortage.borrow_mut();
                known.take_if(|(version, _)| *version != self.version);
                known.get_or_insert_with(|| (self.version, self.shortage(&ask))).1.clone()
            }
        }
    }

    /// Why a job could not start even if the nodes that are usable were empty.
    pub(crate) fn lacks_nodes(&self, live: &LiveJob, now: Timestamp) -> Option<WaitReason> {
        let (class, walltime) = (self.line.class(live.class), live.job.limits.walltime);
        let (choices, on_pilots) = (class.needs.choices.iter(), class.longest_on_pilots);
        let ends_in_time = |one: &Choice| now + one.walltime.unwrap_or(walltime) <= one.latest_end;
        match &class.obstacle {
            None if choices.clone().any(ends_in_time) => None,
            Some(WaitReason::Impossible { .. }) => class.obstacle.clone(),
            _ if on_pilots.is_some_and(|most| walltime <= most) => Some(WaitReason::NodeExpected),
            None | Some(WaitReason::NodeExpected) => {
                let longest = choices.map(|one| one.latest_end.since(now)).chain(on_pilots).max();
                let longest = Duration::from_secs(longest.unwrap_or_default().as_secs());
                Some(WaitReason::NodeLifetime { longest })
            }
            other => other.clone(),
        }
    }

    /// The first promised job that waits for the same nodes as `job`, which may be that itself.
    fn first_ahead(&self, job: JobId, pool: &Pool) -> Option<JobId> {
        let pool_of = |promise: &Promise| self.line.pool(promise.pool);
        let mut rivals = self.promises.iter().filter(|one| pool_of(one).competes_with(pool));
        let covers = |one: &Promise| pool_of(one).awaited.covers(&pool.awaited);
        let first = rivals.clone().find(|one| covers(one));
        let first = match first {
            Some(own) if own.job == job => {
                let nodes = nodes_of(&own.placed.parts);
                rivals.find(|one| one.placed.parts.iter().any(|part| nodes.contains(part.node)))
            }
            Some(other) => Some(other),
            None => rivals.find(|one| pool_of(one).awaited.meets(&pool.awaited)),
        };
        first.map(|promise| promise.job)
    }

    /// The nodes that are left may all be so large that a task alone would pass a limit on them.
    fn lacks_small_nodes(&self, ask: &Ask) -> Option<WaitReason> {
        let (cluster, needs) = (&self.board.cluster, &ask.needs);
        let is_over = |one: &Choice| {
            let (cores, walltime) = (one.nominal.cores, ask.walltime_of(one));
            needs.limits.cores_per_job.is_some_and(|most| cores > most)
                || needs.limits.nodes_per_job.is_some_and(|most| one.nominal.nodes > most)
                || self.board.sums.excess(ask.payer, cores, walltime, true).is_some()
        };
        (!cluster.usable.covers(&needs.nodes) && needs.choices.iter().all(is_over)).then(|| {
            match cluster.up.without(&cluster.usable).meets(&needs.nodes) {
                true => WaitReason::NodeDrained,
                false => WaitReason::NodeDown,
            }
        })
    }

    pub(crate) fn limit_reason(&self, job: &Job, excess: &Excess) -> WaitReason {
        let Excess { kind, held, most } = *excess;
        let holder = match kind {
            LimitKind::QueueCores => &job.queue,
            LimitKind::Jobs(Holder::Project)
            | LimitKind::Cores(Holder::Project)
            | LimitKind::CoreHours(Holder::Project) => job.project.as_ref().unwrap_or(&job.user),
            _ => &job.user,
        };
        WaitReason::Limit { kind, holder: holder.to_string(), held, most }
    }

    /// What keeps a task from starting now, if no job is ahead of it.
    fn shortage(&self, ask: &Ask) -> WaitReason {
        let (cluster, now) = (&self.board.cluster, self.now);
        let Some(choice) = ask.needs.choices.first() else { return WaitReason::Cores };
        let nodes = choice.demand.nodes.and(&cluster.usable);
        let spots = nodes.iter().map(|node| {
            let room = cluster.nodes[node as usize].free(ask.needs.level, now, now).clone();
            crate::fit::Spot { node, room }
        });
        let spots: Vec<_> = spots.collect();
        let fit = |demand: &Demand| demand.fit(&cluster.nodes, &spots, Taste::NONE);
        if fit(&choice.demand).is_some() {
            let view = ask.view(now, now, ask.walltime_of(choice));
            return self.in_the_way(ask, &view).unwrap_or(WaitReason::Cores);
        }
        let without_memory = choice.demand.clone().without_memory();
        match choice.demand.devices().next() {
            _ if fit(&without_memory).is_some() => WaitReason::Memory,
            Some(wanted) if fit(&without_memory.without_devices()).is_some() => {
                WaitReason::Devices { kind: wanted.kind.clone() }
            }
            _ => WaitReason::Cores,
        }
    }

    /// The reservation or promise that has some of a task's nodes during `view`.
    fn in_the_way(&self, ask: &Ask, view: &View) -> Option<WaitReason> {
        let nodes = &ask.needs.nodes;
        if let Some(number) =
            self.board.cluster.among(nodes).find_map(|one| one.reserved_during(view))
        {
            return Some(WaitReason::Reservation {
                name: self.policy.reservations[number].name.clone(),
            });
        }
        let booked = self.booked.iter().find(|&&id| {
            let booking = self.jobs[&id].progress.booking.as_ref().filter(|_| id != ask.job);
            booking.is_some_and(|booking| {
                booking.start < view.end
                    && booking.shares.iter().any(|one| nodes.contains(one.node.0))
            })
        });
        let promised = self.promises.iter().find(|promise| {
            let is_there = promise.placed.parts.iter().any(|part| nodes.contains(part.node));
            promise.job != ask.job && promise.placed.start < view.end && is_there
        });
        (booked.map(|id| WaitReason::Reservation { name: format!("job {id}") }))
            .or(promised.map(|promise| WaitReason::Behind { job: promise.job }))
    }

    pub(super) fn priority(&self, live: &LiveJob, now: Timestamp) -> Priority {
        let mut known = self.scale.borrow_mut();
        known.take_if(|(version, at, _)| *version != self.version || now.since(*at).as_secs() > 0);
        let new = || (self.version, now, Scale::new(&self.policy, &self.ledger, now));
        let (class, waited) = (self.line.class(live.class), live.progress.age.waited(now));
        known.get_or_insert_with(new).2.priority(class, live.lane().user, waited, live.job.nice)
    }

    pub(super) fn estimate(&self, live: &LiveJob, now: Timestamp) -> Option<Estimate> {
        let id = live.job.id;
        let promises = if live.standing == Standing::Out { &[] } else { &self.promises[..] };
        let estimate =
            match (promises.iter().find(|promise| promise.job == id), &live.progress.booking) {
                (Some(promise), _) => self.board.estimate(&promise.placed, true),
                (None, Some(booking)) => self.board.estimate(&booking.placed(&self.board), true),
                (None, None) => self.forecast.estimate(id)?,
            };
        Some(Estimate { start: estimate.start.max(now), ..estimate })
    }
}
