//! The other side: telling those that wait for a job how far it has come.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::{Answer, Seen, Watch};
use crate::{Change, JobId, Scheduler, Timestamp};

impl Scheduler {
    /// The jobs that wait for these parts of job `on`, each with the number of its condition.
    fn watchers(&self, on: JobId, parts: RangeInclusive<Watch>) -> Vec<(JobId, usize)> {
        let (first, last) = parts.into_inner();
        let keys = (on, first, JobId(0), 0)..=(on, last, JobId(u64::MAX), usize::MAX);
        self.waits.watchers.range(keys).map(|&(_, _, id, number)| (id, number)).collect()
    }

    fn tell(&mut self, (id, number): (JobId, usize), seen: Seen, started_at: Timestamp) {
        let live = self.job_mut(id);
        let answer = seen.answer(&live.job.dependencies.conditions[number], started_at);
        if live.progress.answers[number] == Answer::Open && answer != Answer::Open {
            live.progress.answers[number] = answer;
            self.touch(id);
        }
    }

    /// Tells those that wait for the whole of a job, if there is news.
    pub(crate) fn tell_waiters(&mut self, on: JobId) {
        let live = &self.jobs[&on];
        let seen = Seen::of_job(&live.progress, live.marks.counts(), self.has_all_started(live));
        if std::mem::replace(&mut self.job_mut(on).told, seen) != seen {
            for watcher in self.watchers(on, Watch::Whole..=Watch::Whole) {
                self.tell(watcher, seen, self.now);
            }
        }
    }

    /// Tells those that wait for single tasks that these have started, or with `ok`, ended.
    pub(crate) fn tell_of_tasks(
        &mut self,
        on: JobId,
        tasks: Range<u32>,
        started_at: Timestamp,
        ok: Option<bool>,
    ) {
        if self.waits.watchers.is_empty() {
            return;
        }
        for watcher in self.watchers(on, Watch::Task(tasks.start)..=Watch::Task(tasks.end - 1)) {
            self.tell(watcher, Seen::of_started_task(ok), started_at);
        }
        let (Some(ok), target) = (ok, self.jobs[&on].job.clone()) else { return };
        for (id, number) in self.watchers(on, Watch::EachTask..=Watch::EachTask) {
            if let Answer::ByTask(bit) = self.jobs[&id].progress.answers[number] {
                self.answer_tasks(id, bit, &target, tasks.clone(), ok);
            }
        }
    }

    /// Makes those that wait for a task wait for the copy that takes over from it.
    pub(crate) fn redirect_waiters(&mut self, on: JobId, task: u32, copy: JobId) {
        let part = if self.jobs[&on].job.tasks() == 1 { Watch::Whole } else { Watch::Task(task) };
        for (id, number) in self.watchers(on, part..=part) {
            if self.jobs[&id].progress.answers[number] != Answer::Open {
                continue;
            }
            self.unwatch(id);
            let job = &mut self.job_mut(id).job;
            let condition = &mut Arc::make_mut(job).dependencies.conditions[number];
            *condition = condition.naming(copy.into());
            let change = Change::Job(job.clone());
            self.out.changes.push(change);
            self.watch(id);
            self.touch(id);
        }
    }
}
