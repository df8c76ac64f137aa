//! Jobs that wait for other jobs.
//!
//! Each condition's answer is recorded with the job that waits, and never changes once it is given.
//! So the job that it names can be forgotten when it ends. A task-by-task condition is answered in
//! the marks instead.

mod asking;
mod telling;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::live::LiveJob;
use crate::marks::MarkCounts;
use crate::{Condition, Job, JobId, Mark, Progress, Selector, TaskResult, Timestamp};

/// What is on record of a job that a dependency names.
#[derive(Clone, Debug, PartialEq)]
pub struct Past {
    /// The job.
    pub job: Arc<Job>,
    /// Its summary.
    pub progress: Progress,
    /// At least the results of those of its tasks that are named.
    pub results: Vec<TaskResult>,
    /// For [`Condition::Corresponding`], all its tasks that have ended and not completed.
    pub failed: Vec<Range<u32>>,
}

impl Past {
    /// One that says nothing of single tasks.
    pub fn new(job: Arc<Job>, progress: Progress) -> Self {
        Self { job, progress, results: Vec::new(), failed: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Open,
    /// It is true from this time on.
    Met(Timestamp),
    Failed,
    /// The marks answer it, with this bit.
    ByTask(u8),
}

/// Which part of a job is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watch {
    Whole,
    EachTask,
    Task(u32),
}

/// How far a job or a task has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen {
    started: bool,
    ended: bool,
    failed: bool,
}

impl Seen {
    fn of_job(progress: &Progress, left: MarkCounts, started: bool) -> Self {
        Self { started, ended: left.all == 0, failed: progress.has_failure() }
    }

    /// `ok` is given once it has ended.
    fn of_started_task(ok: Option<bool>) -> Self {
        Self { started: true, ended: ok.is_some(), failed: ok == Some(false) }
    }

    fn answer(self, condition: &Condition, started_at: Timestamp) -> Answer {
        let met = Answer::Met(Timestamp(0));
        match condition {
            Condition::Started(_, delay) if self.started && delay.is_zero() => met,
            Condition::Started(_, delay) if self.started => Answer::Met(started_at + *delay),
            Condition::Ok(_) | Condition::Corresponding(_) if self.failed => Answer::Failed,
            Condition::NotOk(_) if self.ended && !self.failed => Answer::Failed,
            _ if self.ended => met,
            _ => Answer::Open,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Waits {
    /// What is waited for, by whom, and under which of its conditions.
    watchers: BTreeSet<(JobId, Watch, JobId, usize)>,
    /// Every job, under a hash of its owner and name.
    namesakes: BTreeSet<(u64, JobId)>,
}

/// What a job's dependencies say to all its tasks.
pub(crate) enum Gate {
    Open,
    OpensAt(Timestamp, Condition),
    Waiting(Condition),
    Failed(Condition),
}

impl Condition {
    /// The job or task that it names.
    pub fn selector(&self) -> Option<Selector> {
        match *self {
            Self::Started(job, _)
            | Self::Ok(job)
            | Self::NotOk(job)
            | Self::Ended(job)
            | Self::Corresponding(job) => Some(job),
            Self::Singleton => None,
        }
    }

    fn naming(self, job: Selector) -> Self {
        match self {
            Self::Started(_, delay) => Self::Started(job, delay),
            Self::Ok(_) => Self::Ok(job),
            Self::NotOk(_) => Self::NotOk(job),
            Self::Ended(_) => Self::Ended(job),
            Self::Corresponding(_) => Self::Corresponding(job),
            Self::Singleton => self,
        }
    }
}

impl LiveJob {
    fn answers(&self) -> impl Iterator<Item = (Answer, Condition)> {
        self.progress.answers.iter().copied().zip(self.job.dependencies.conditions.iter().copied())
    }

    fn first_that(&self, test: impl Fn(Answer) -> bool) -> Option<Condition> {
        self.answers().find(|(answer, _)| test(*answer)).map(|(_, condition)| condition)
    }

    fn met(&self) -> impl Iterator<Item = (Timestamp, Condition)> {
        self.answers().filter_map(|(answer, condition)| match answer {
            Answer::Met(at) => Some((at, condition)),
            _ => None,
        })
    }

    fn waits_by_task(&self) -> bool {
        self.progress.answers.iter().any(|answer| matches!(answer, Answer::ByTask(_)))
    }

    pub fn gate(&self) -> Gate {
        if self.progress.answers.is_empty() {
            return Gate::Open;
        }
        let opens = |(at, condition)| Gate::OpensAt(at, condition);
        let waiting = || self.first_that(|answer| answer == Answer::Open).map(Gate::Waiting);
        let failed = || self.first_that(|answer| answer == Answer::Failed).map(Gate::Failed);
        let gate = match self.job.dependencies.any {
            true if self.waits_by_task() => None,
            true => {
                self.met().min_by_key(|(at, _)| *at).map(opens).or_else(waiting).or_else(failed)
            }
            false => (failed().or_else(waiting))
                .or_else(|| self.met().max_by_key(|(at, _)| *at).map(opens)),
        };
        gate.unwrap_or(Gate::Open)
    }

    /// When one condition lets go all the tasks that wait one by one.
    pub fn released_at(&self) -> Option<Timestamp> {
        let is_either = self.job.dependencies.any && self.waits_by_task();
        is_either.then(|| self.met().map(|(at, _)| at).min()).flatten()
    }

    /// What the task-by-task dependencies say to a task with this mark.
    pub fn gate_of(&self, mark: &Mark) -> Gate {
        let with =
            |bits: u8| self.first_that(|one| matches!(one, Answer::ByTask(bit) if bit & bits != 0));
        let (waiting, failed) =
            (with(mark.awaits).map(Gate::Waiting), with(mark.unmet).map(Gate::Failed));
        let gate = match self.job.dependencies.any {
            true if failed.is_none() => waiting,
            true => {
                let hope =
                    self.first_that(|answer| matches!(answer, Answer::Open | Answer::Met(_)));
                waiting.or(hope.map(Gate::Waiting)).or(failed)
            }
            false => failed.or(waiting),
        };
        gate.unwrap_or(Gate::Open)
    }
}
