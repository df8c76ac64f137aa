//! What agents say of their leases, and what becomes of a lease that an agent does not know.
//!
//! A task returns to the queue only if its agent shows that it never started, or if that was asked
//! for.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use crate::marks::Stop;
use crate::{
    AgentId, CopyOf, Dependencies, Job, JobId, LeaseId, LeaseReport, Mark, Milestone,
    MilestoneKind, Progress, Requeue, Scheduler, Start, TaskEnd, TaskResult, Timestamp,
};

impl Scheduler {
    /// Applies a report, and says whether the agent still holds the lease.
    pub(crate) fn report(&mut self, agent: AgentId, mut report: LeaseReport) -> bool {
        let Some(old) = self.leases.get(&report.lease).filter(|lease| lease.agent == agent) else {
            return false;
        };
        let (old, granted) = (old.clone(), Arc::new(self.granted(old)));
        self.note_setback(&old, &mut report);
        let (mut next, mut since, mut first_start) = (old.tasks.start, old.since, None);
        for TaskEnd { task, started_at, ended_at, outcome } in report.ended {
            if task != next || task >= old.tasks.end {
                continue;
            }
            let (started_at, ended_at) = match agent {
                AgentId::LOCAL => (started_at, ended_at),
                _ => by_our_clock(started_at..ended_at, since.min(self.now)..self.now),
            };
            let standstill =
                if first_start.is_none() { old.standstill(ended_at) } else { Duration::ZERO };
            (next, since) = (next + 1, ended_at);
            first_start.get_or_insert(started_at);
            let result = TaskResult {
                tasks: task..task + 1,
                granted: Some(granted.clone()),
                started_at: Some(started_at),
                ended_at,
                elapsed: ended_at.since(started_at).saturating_sub(standstill),
                restarts: old.restarts,
                outcome: within_bounds(outcome),
            };
            self.conclude(old.job, result);
        }
        if let Some(start) = first_start {
            self.job_mut(old.job).pace = Some(since.since(start) / (next - old.tasks.start));
        }
        let kept = next..report.returned_from.clamp(next, old.tasks.end);
        if kept.is_empty() && old.is_lookup() {
            self.note_lookup(&old, next);
        }
        self.take_back(old.job, kept.end..old.tasks.end);
        if kept != old.tasks {
            self.change_lease(old.id, |lease| {
                (lease.tasks, lease.since) = (kept.clone(), since);
                // A resumption must still be repeated if the agent rejoins, so some pause stays.
                if first_start.is_some() {
                    lease.paused = lease.paused.min(Duration::from_micros(1));
                }
            });
        }
        if kept.is_empty() && old.suspension.is_none() {
            let unused = self.now.since(since.max(old.since));
            self.ledger.refund(self.jobs[&old.job].payer, old.cores(), unused);
        }
        !kept.is_empty()
    }

    pub(crate) fn never_arrived(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        self.take_back(lease.job, lease.tasks.clone());
        self.change_lease(id, |lease| lease.tasks = 0..0);
    }

    /// Any task of the lease may have started, so none may run again unasked.
    pub(crate) fn lost(&mut self, id: LeaseId, message: String) {
        let lease = &self.leases[&id];
        let granted = self.granted(lease);
        let result = TaskResult {
            tasks: lease.tasks.clone(),
            granted: Some(Arc::new(granted)),
            started_at: Some(lease.since),
            ended_at: self.now,
            elapsed: lease.elapsed(self.now).min(lease.walltime),
            restarts: lease.restarts,
            outcome: Outcome::new(Verdict::NodeLost, message),
        };
        let job = lease.job;
        for (tasks, _) in self.jobs[&job].marks.within(&result.tasks) {
            self.conclude(job, TaskResult { tasks, ..result.clone() });
        }
        self.change_lease(id, |lease| lease.tasks = 0..0);
    }

    /// Ends tasks that were started and share a mark, or queues them again.
    fn conclude(&mut self, id: JobId, mut result: TaskResult) {
        let live = &self.jobs[&id];
        let mark = live.marks.get(result.tasks.start).cloned().unwrap_or_default();
        let verdict = result.outcome.verdict;
        let was_cut_off = matches!(verdict, Verdict::NodeLost | Verdict::Preempted);
        let asks_for_more = |(code, least): (i32, Duration)| {
            verdict == Verdict::Failed
                && result.outcome.exit_code == Some(code)
                && result.elapsed > least
        };
        let again = match (&mark.stop, live.job.requeue) {
            (Some(stop @ Stop::Cancel { .. }), _) => {
                if was_cut_off {
                    result.outcome.verdict = stop.verdict();
                    result.outcome.message = stop.message();
                }
                Requeue::Never
            }
            (Some(Stop::Requeue { .. }), _) if was_cut_off || verdict == Verdict::Cancelled => {
                Requeue::SameId
            }
            (_, rule) if was_cut_off => rule,
            (_, rule @ Requeue::NewId { on_exit: Some(wish) }) if asks_for_more(wish) => rule,
            _ => Requeue::Never,
        };
        if again != Requeue::Never && live.job.mail_on.requeue {
            self.out
                .milestones
                .push(Milestone { job: live.job.clone(), kind: MilestoneKind::Requeued });
        }
        if again != Requeue::Never {
            self.note(id, Some(result.tasks.start), format_args!("queued again: {verdict}"));
        }
        match again {
            Requeue::Never => self.end(id, result),
            Requeue::SameId => {
                self.unstart(id);
                let restarts = mark.restarts.saturating_add(1);
                self.mark(id, result.tasks, Mark { leased: false, stop: None, restarts, ..mark });
            }
            Requeue::NewId { .. } => {
                result.tasks.clone().for_each(|task| self.queue_copy(id, task, &mark));
                self.end(id, result);
            }
        }
    }

    fn queue_copy(&mut self, id: JobId, task: u32, mark: &Mark) {
        let old = &self.jobs[&id].job;
        let origin = CopyOf {
            previous: old.task_id(task),
            original: old.payload_id(),
            task: old.payload_task(task),
            array: old.identity(task, 0).array,
        };
        let copy = JobId(self.counters.last_job + 1);
        let job = Job {
            id: copy,
            array: None,
            start: Start::Soon,
            dependencies: Dependencies::default(),
            copy_of: Some(Box::new(origin)),
            submitted_at: self.now,
            ..Job::clone(old)
        };
        self.enqueue(
            Arc::new(job),
            Progress::default(),
            Mark { held: mark.held, ..Mark::default() },
        );
        self.redirect_waiters(id, task, copy);
    }

    fn unstart(&mut self, id: JobId) {
        let live = self.job_mut(id);
        if live.job.array.is_none() {
            live.progress.started_at = None;
        }
    }

    /// Returns tasks that never started to the queue, or ends those that were cancelled meanwhile.
    fn take_back(&mut self, id: JobId, tasks: Range<u32>) {
        if tasks.is_empty() {
            return;
        }
        self.unstart(id);
        for (tasks, mark) in self.jobs[&id].marks.within(&tasks) {
            match &mark.stop {
                Some(stop @ Stop::Cancel { .. }) => self.end_unstarted(id, tasks, &mark, stop),
                _ => self.mark(id, tasks, Mark { leased: false, stop: None, ..mark }),
            }
        }
    }
}

/// Another machine's clock may be wrong, so only the length of a run is believed, and that only as far
/// as it is `possible`.
fn by_our_clock(said: Range<Timestamp>, possible: Range<Timestamp>) -> (Timestamp, Timestamp) {
    let length = said.end.since(said.start).min(possible.end.since(possible.start));
    let start = said.start.clamp(possible.start, possible.end - length);
    (start, start + length)
}

/// Records have a bounded size, plain text and real numbers, whatever an agent sends.
fn within_bounds(mut outcome: Outcome) -> Outcome {
    const MOST_SECONDS: f64 = 1e12;
    for seconds in [&mut outcome.wall_seconds, &mut outcome.cpu_seconds] {
        *seconds = if *seconds > 0.0 { seconds.min(MOST_SECONDS) } else { 0.0 };
    }
    let message = outcome.message.as_bytes();
    let is_plain = message.iter().all(|byte| (b' '..=b'~').contains(byte));
    if is_plain && message.len() <= Outcome::MAX_MESSAGE_BYTES {
        return outcome;
    }
    Outcome { message: Outcome::new(outcome.verdict, &outcome.message).message, ..outcome }
}
