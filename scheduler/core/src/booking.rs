//! Advance reservations: jobs that are promised their cores at submission, for a time of their choice.
//!
//! Such a promise is recorded, and then comes before every other. Only an administrator's may take
//! what a waiting job has been promised.

use std::time::Duration;

use wasq_task::units::Time;
use wasq_task::{Outcome, Verdict};

use crate::board::{Board, Placed};
use crate::live::LiveJob;
use crate::progress::{Age, Booking};
use crate::{Job, JobId, Preemption, Rejection, Scheduler, Submitter, TaskResult, Timestamp};

/// How late a reservation may be asked for, or start, and still count as on time.
pub(crate) const LEEWAY: Duration = Duration::from_secs(60);

impl Booking {
    pub fn placed(&self, board: &Board) -> Placed {
        Placed {
            alternative: self.alternative,
            walltime: self.walltime,
            parts: self.shares.iter().map(|share| board.cluster.part_of(share)).collect(),
            start: self.start,
            end: self.start + self.walltime,
            after: None,
        }
    }
}

impl LiveJob {
    /// Whether a hold or a dependency has kept it from its reserved time.
    pub fn has_missed_booking(&self) -> bool {
        let (booking, age) = (self.progress.booking.as_ref(), self.progress.age);
        booking.is_some_and(|one| matches!(age, Age::Since(free) if free > one.start + LEEWAY))
    }
}

impl Scheduler {
    pub(crate) fn book(
        &self,
        job: &Job,
        by: &Submitter,
        at: Timestamp,
        now: Timestamp,
    ) -> Result<Booking, Rejection> {
        let refusal = |explanation| Err(Rejection::Reservation { explanation });
        if at + LEEWAY < now {
            return refusal("the time of the reservation has passed".into());
        }
        if self.policy.queue(&job.queue).is_some_and(|queue| queue.preemption == Preemption::Kill) {
            return refusal(format!(
                "jobs of queue {} get killed, so they reserve nothing",
                job.queue
            ));
        }
        let mut board = self.board.clone();
        board.wipe();
        for &other in &self.booked {
            let live = &self.jobs[&other];
            if let Some(booking) = &live.progress.booking {
                board.promise(&self.ask_of(live), &booking.placed(&self.board), now);
            }
        }
        for promise in self.promises.iter().filter(|_| !by.is_administrator) {
            let Some(live) = self.jobs.get(&promise.job) else { continue };
            let start = promise.placed.start.max(now.next());
            let end = start + promise.placed.end.since(promise.placed.start);
            board.promise(
                &self.ask_of(live),
                &Placed { start, end, ..promise.placed.clone() },
                now,
            );
        }
        let (ask, start) = (self.ask_of_draft(job).0, at.max(now.next()));
        match board.earliest(&ask, now, start..=Timestamp::NEVER, false) {
            Some(Placed { start: found, alternative, walltime, parts, .. }) if found == start => {
                let shares = parts.iter().map(|part| board.cluster.share_of(part)).collect();
                Ok(Booking { start: at.max(now), walltime, alternative, shares })
            }
            Some(later) => {
                let wait = Time(Duration::from_secs(later.start.since(start).as_secs() + 1));
                refusal(format!(
                    "the cores cannot be promised for that time, but can for {wait} later"
                ))
            }
            None => refusal("the cores cannot be promised for that time or any later one".into()),
        }
    }

    /// Ends a job whose reserved time is over before it could start.
    pub(crate) fn review_booking(&mut self, id: JobId) {
        let live = &self.jobs[&id];
        let is_over = |booking: &Booking| booking.start + booking.walltime <= self.now;
        if live.progress.booking.as_deref().is_some_and(is_over) && live.marks.counts().all > 0 {
            let message = "was cancelled, because its reserved time passed before it could start";
            let outcome = Outcome::new(Verdict::Cancelled, message);
            self.end(id, TaskResult::unstarted(0..1, outcome, self.now));
        }
    }
}
