//! How the ranks of one machine ended, in a form that the first machine can add to its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict, codec};
use wasq_timeline::Timeline;

use super::{Failure, Job, Progress, ThreadName};
use crate::lock;
use crate::verdict::{self, Phase};

/// The backtraces that one machine gives, in all. A report has room for far less.
const MAX_BACKTRACES_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    /// In the order in which they happened.
    pub failures: Vec<Failure>,
    /// How long before the end the first did. Machines have no common clock, but they end together.
    age: Duration,
    /// MPI had stopped the ranks before that, or there was none.
    pub mpi_came_first: bool,
    /// A rank was stopped before it had ended by itself.
    pub cut_short: bool,
    /// What a bad ending is put down to, since memory was refused.
    pub starved: Option<Outcome>,
    /// The limit of fuel that was passed.
    pub passed_fuel: Option<u64>,
    pub notes: Vec<String>,
    pub timeline: Option<Timeline>,
}

impl Job {
    /// On the first machine this covers all the others.
    pub(super) fn share(&self) -> Share {
        let mut own = self.own_share();
        let Some(world) = self.world.as_ref().filter(|_| self.machine.is_some()) else {
            return own;
        };
        let mut room = MAX_BACKTRACES_BYTES;
        for failure in &mut own.failures {
            room = room.saturating_sub(failure.backtrace.as_ref().map_or(0, String::len));
            failure.backtrace.take_if(|_| room == 0);
        }
        world.part(codec::encode(&own)).iter().map(|bytes| self.read(bytes)).fold(own, Share::with)
    }

    fn own_share(&self) -> Share {
        if let Some((rank, limit)) = self.world.as_ref().and_then(wasq_mpi::World::take_limit)
            && let Some(outcome) = verdict::judge(&Err(limit), Phase::Running, &self.limits, None)
        {
            self.fail(Failure { name: ThreadName::main_of(rank), outcome, backtrace: None });
        }
        let Progress { failures, failed_at, mpi_came_first, cut_short, .. } =
            std::mem::take(&mut *lock(&self.progress));
        let real_end = self.rank(0).host.clock.really_elapsed();
        let end = self.turns.as_ref().map_or(real_end, |turns| turns.latest());
        Share {
            timeline: self.world.as_ref().and_then(|world| world.take_timeline(end)),
            mpi_came_first: mpi_came_first || failures.is_empty(),
            failures,
            age: failed_at.map(|time| time.elapsed()).unwrap_or_default(),
            cut_short,
            starved: self.memory.refusal().map(|refusal| verdict::starved(refusal, &self.limits)),
            passed_fuel: self.fuel.as_ref().filter(|fuel| fuel.is_passed()).map(|fuel| fuel.limit),
            notes: self.rank(0).host.tree.note().into_iter().collect(),
        }
    }

    /// Another machine's share, of which nothing is taken on trust.
    fn read(&self, bytes: &[u8]) -> Share {
        let is_sound = |failure: &Failure| {
            (failure.name.rank as usize) < self.ranks.len()
                && failure.name.thread < u32::MAX
                && failure.outcome.verdict != Verdict::Completed
        };
        let share = codec::decode::<Share>(bytes).ok();
        let Some(mut share) = share.filter(|share| share.failures.iter().all(is_sound)) else {
            let outcome = Outcome::new(Verdict::Error, "another machine's report cannot be read");
            let failures = vec![Failure { name: ThreadName::main_of(0), outcome, backtrace: None }];
            let (age, mpi_came_first, cut_short, starved, passed_fuel, notes, timeline) =
                Default::default();
            return Share {
                failures,
                age,
                mpi_came_first,
                cut_short,
                starved,
                passed_fuel,
                notes,
                timeline,
            };
        };
        for Failure { outcome, .. } in &mut share.failures {
            let plain = match outcome.verdict {
                // Only this machine knows the walltime.
                Verdict::Timeout => verdict::timeout(&self.limits),
                verdict => Outcome::new(verdict, &outcome.message),
            };
            *outcome = Outcome { exit_code: outcome.exit_code, ..plain };
        }
        share.timeline.take_if(|timeline| !timeline.is_sound());
        share.starved = share.starved.map(|one| Outcome::new(Verdict::OutOfMemory, one.message));
        share
    }
}

impl Share {
    fn with(mut self, mut other: Self) -> Self {
        if other.age > self.age {
            std::mem::swap(&mut self.failures, &mut other.failures);
            self.age = other.age;
        }
        self.failures.append(&mut other.failures);
        if let Some((own, theirs)) = self.timeline.as_mut().zip(other.timeline) {
            own.add(theirs);
        }
        other.notes.retain(|note| !self.notes.contains(note));
        self.notes.append(&mut other.notes);
        Self {
            mpi_came_first: self.mpi_came_first && other.mpi_came_first,
            cut_short: self.cut_short || other.cut_short,
            starved: self.starved.or(other.starved),
            passed_fuel: self.passed_fuel.or(other.passed_fuel),
            ..self
        }
    }
}
