//! A job's side of its dependencies: checking them, and waiting on them.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use wasq_task::{Outcome, Verdict};

use super::{Answer, Gate, Past, Seen, Watch};
use crate::live::LiveJob;
use crate::marks::MarkCounts;
use crate::{Condition, Job, JobId, Mark, Rejection, Scheduler, Selector, TaskResult, Timestamp};

fn name_hash(job: &Job) -> u64 {
    let mut hasher = DefaultHasher::new();
    (job.owner.uid, &job.name).hash(&mut hasher);
    hasher.finish()
}

fn bad(on: Selector, cause: &str) -> Rejection {
    Rejection::BadDependency { on, cause: cause.into() }
}

impl Scheduler {
    /// How the conditions of `job` stand now.
    pub(crate) fn first_answers(&self, job: &Job, past: &[Past]) -> Result<Vec<Answer>, Rejection> {
        let mut bits = (0..u8::BITS).map(|bit| 1 << bit);
        let answer = |condition: &Condition| {
            let Some(on) = condition.selector() else { return Ok(Answer::Open) };
            let (live, past) =
                (self.covering(on.id), past.iter().find(|one| one.job.covers(on.id)));
            let (target, progress, left) = match (live, past) {
                (Some(live), _) => (&live.job, &live.progress, live.marks.counts()),
                (None, Some(past)) => (&past.job, &past.progress, MarkCounts::default()),
                (None, None) => return Err(bad(on, "there is no such job")),
            };
            if target.id == job.id {
                return Err(bad(on, "that is the job itself"));
            }
            let Some(task) = target.select(on).map_err(|_| bad(on, "there is no such task"))?
            else {
                let is_by_task = matches!(condition, Condition::Corresponding(_))
                    && (job.array.is_some() && target.array.is_some());
                if let Some(bit) = is_by_task.then(|| bits.next()).flatten() {
                    return Ok(Answer::ByTask(bit));
                }
                let started_at = progress.started_at.or(progress.last_ended_at());
                let seen = Seen::of_job(
                    progress,
                    left,
                    live.is_none_or(|live| self.has_all_started(live)),
                );
                return Ok(seen.answer(condition, started_at.unwrap_or(self.now)));
            };
            if let Some(live) = live.filter(|live| live.marks.get(task).is_some()) {
                let running = self.lease_running(live, task).filter(|lease| !lease.is_lookup());
                let answer = |since| Seen::of_started_task(None).answer(condition, since);
                return Ok(running.map_or(Answer::Open, |lease| answer(lease.since)));
            }
            let mut results = past.iter().flat_map(|past| &past.results);
            let result = results.find(|result| result.tasks.contains(&task));
            let result = result.ok_or_else(|| bad(on, "its result is not on record"))?;
            let seen = Seen::of_started_task(Some(result.outcome.verdict == Verdict::Completed));
            Ok(seen.answer(condition, result.started_at.unwrap_or(result.ended_at)))
        };
        job.dependencies.conditions.iter().map(answer).collect()
    }

    /// Refuses dependencies through which `job` would come to wait for itself.
    pub(crate) fn check_for_circle(&self, job: &Job, answers: &[Answer]) -> Result<(), Rejection> {
        let mut visited = BTreeSet::new();
        for first in self.awaited(job, answers) {
            let mut to_visit = vec![first];
            while let Some(id) = to_visit.pop() {
                if id == job.id {
                    return Err(bad(first.into(), "that job waits for this one"));
                }
                if let Some(live) = self.jobs.get(&id).filter(|_| visited.insert(id)) {
                    to_visit.extend(self.awaited(&live.job, &live.progress.answers));
                }
            }
        }
        Ok(())
    }

    fn awaited(&self, job: &Job, answers: &[Answer]) -> Vec<JobId> {
        let mut awaited = Vec::new();
        for (condition, answer) in job.dependencies.conditions.iter().zip(answers) {
            match (condition.selector(), answer) {
                (_, Answer::Met(_) | Answer::Failed) => {}
                (Some(on), _) => awaited.extend(self.covering(on.id).map(|live| live.job.id)),
                (None, _) => awaited.extend(self.namesakes(job).take_while(|&id| id < job.id)),
            }
        }
        awaited
    }

    /// The live jobs of the same owner and name, in order of id.
    fn namesakes(&self, job: &Job) -> impl Iterator<Item = JobId> {
        let hash = name_hash(job);
        let alike = self.waits.namesakes.range((hash, JobId(0))..=(hash, JobId(u64::MAX)));
        alike.map(|(_, id)| *id).filter(move |id| {
            let other = &self.jobs[id].job;
            (other.owner.uid, &other.name) == (job.owner.uid, &job.name)
        })
    }

    /// Makes the tasks of a job wait one by one, as its new answers say.
    pub(crate) fn await_by_task(&mut self, id: JobId, past: &[Past]) {
        let live = &self.jobs[&id];
        let by_task = live.answers().filter_map(|(answer, condition)| match answer {
            Answer::ByTask(bit) => Some((bit, condition.selector()?.id)),
            _ => None,
        });
        let by_task: Vec<_> = by_task.collect();
        let awaits = by_task.iter().fold(0, |bits, (bit, _)| bits | bit);
        self.set_awaited(id, awaits);
        for (bit, on) in by_task {
            let (live, past) = (self.jobs.get(&on), past.iter().find(|past| past.job.id == on));
            let Some(target) = live.map(|live| &live.job).or(past.map(|past| &past.job)).cloned()
            else {
                continue;
            };
            let (mut ended, mut next) = (Vec::new(), 0);
            let unended = live.iter().flat_map(|live| live.marks.runs()).map(|(tasks, _)| tasks);
            for tasks in unended.chain(std::iter::once(target.tasks()..0)) {
                ended.push(std::mem::replace(&mut next, tasks.end)..tasks.start);
            }
            let failed =
                past.iter().flat_map(|past| &past.failed).map(|tasks| (tasks.clone(), false));
            for (tasks, ok) in failed.chain(ended.into_iter().map(|tasks| (tasks, true))) {
                self.answer_tasks(id, bit, &target, tasks, ok);
            }
        }
    }

    fn set_awaited(&mut self, id: JobId, awaits: u8) {
        for (tasks, mark) in self.jobs[&id].marks.within(&(0..u32::MAX)) {
            if !mark.leased && (mark.awaits, mark.unmet) != (awaits, 0) {
                self.mark(id, tasks, Mark { awaits, unmet: 0, ..mark });
            }
        }
    }

    /// Tells the tasks of job `id` that correspond to `tasks` of `target` how those ended. A task
    /// whose index `target` lacks follows the nearest one below, or else the first.
    pub(super) fn answer_tasks(
        &mut self,
        id: JobId,
        bit: u8,
        target: &Job,
        tasks: Range<u32>,
        ok: bool,
    ) {
        let live = &self.jobs[&id];
        let (Some(own), Some(theirs)) = (&live.job.array, &target.array) else { return };
        let bound = |task| match task {
            0 => 0,
            _ if task >= theirs.tasks() => own.tasks(),
            _ => own.tasks_below(theirs.index_of(task)),
        };
        let (own_tasks, is_enough) =
            (bound(tasks.start)..bound(tasks.end), live.job.dependencies.any);
        let runs =
            if own_tasks.is_empty() { Default::default() } else { live.marks.within(&own_tasks) };
        for (tasks, mark) in runs.into_iter().filter(|(_, mark)| mark.awaits & bit != 0) {
            let (awaits, unmet) = match ok {
                true if is_enough => (0, 0),
                true => (mark.awaits & !bit, mark.unmet),
                false => (mark.awaits & !bit, mark.unmet | bit),
            };
            self.mark(id, tasks, Mark { awaits, unmet, ..mark });
        }
    }

    pub(crate) fn watch(&mut self, id: JobId) {
        let live = &self.jobs[&id];
        let watch = |(number, (answer, condition)): (usize, (Answer, Condition))| {
            let on = condition.selector()?;
            let target = &self.covering(on.id)?.job;
            let part = match answer {
                Answer::Open => target.select(on).ok()?.map_or(Watch::Whole, Watch::Task),
                Answer::ByTask(_) => Watch::EachTask,
                Answer::Met(_) | Answer::Failed => return None,
            };
            Some((target.id, part, number))
        };
        let watches: Vec<_> = live.answers().enumerate().filter_map(watch).collect();
        self.waits.namesakes.insert((name_hash(&live.job), id));
        self.waits
            .watchers
            .extend(watches.iter().map(|&(on, part, number)| (on, part, id, number)));
        self.job_mut(id).watches = watches;
    }

    pub(crate) fn unwatch(&mut self, id: JobId) {
        for (on, part, number) in std::mem::take(&mut self.job_mut(id).watches) {
            self.waits.watchers.remove(&(on, part, id, number));
        }
        let job = &self.jobs[&id].job;
        self.waits.namesakes.remove(&(name_hash(job), id));
        let next = self.namesakes(job).next();
        self.unsettled.extend(next.filter(|next| !self.jobs[next].progress.answers.is_empty()));
    }

    /// Answers what no other job tells of, and cancels what waits in vain if the job asks for that.
    pub(crate) fn review_dependencies(&mut self, id: JobId) {
        let live = &self.jobs[&id];
        let is_first = self.namesakes(&live.job).next() == Some(id);
        let is_released = live.released_at().is_some_and(|at| at <= self.now);
        let LiveJob { job, progress, .. } = self.job_mut(id);
        let mut has_changed = false;
        for (answer, condition) in progress.answers.iter_mut().zip(&job.dependencies.conditions) {
            let is_met = match answer {
                Answer::Open => *condition == Condition::Singleton && is_first,
                Answer::ByTask(_) => is_released,
                Answer::Met(_) | Answer::Failed => false,
            };
            if is_met {
                (*answer, has_changed) = (Answer::Met(Timestamp(0)), true);
            }
        }
        if is_released {
            self.set_awaited(id, 0);
        }
        if has_changed {
            self.touch(id);
        }

        let live = &self.jobs[&id];
        if !live.job.dependencies.cancel_if_unmet {
            return;
        }
        let in_vain = |(tasks, mark): (Range<u32>, &Mark)| match (live.gate(), live.gate_of(mark)) {
            (Gate::Failed(condition), _) | (_, Gate::Failed(condition)) if !mark.leased => {
                Some((tasks, condition))
            }
            _ => None,
        };
        for (tasks, condition) in live.marks.runs().filter_map(in_vain).collect::<Vec<_>>() {
            let message = format!("was cancelled, because it waited in vain until {condition}");
            let outcome = Outcome::new(Verdict::Cancelled, message);
            self.end(id, TaskResult::unstarted(tasks, outcome, self.now));
        }
    }
}
