//! A job once it is accepted.
//!
//! Every job is a run of tasks numbered from 0; a job that is no array has one. Task `k` has the id
//! `job.id + k`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Account, Limits};

use crate::marks::Marks;
use crate::{
    Actions, ArraySpec, Change, JobId, LeaseId, Mark, Progress, Rejection, Selector, TaskResult,
    Timestamp,
};

/// What never changes about a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Its id, and that of its first task.
    pub id: JobId,
    /// Who submitted it.
    pub owner: Account,
    /// What listings call it. It may hold control characters.
    pub name: String,
    /// Where it waits.
    pub queue: String,
    /// The cores of each task.
    pub cores: u32,
    /// The limits of each task.
    pub limits: Limits,
    /// Its indices, if it is an array.
    pub array: Option<ArraySpec>,
    /// A task is queued again if its node is lost.
    pub requeue: bool,
    /// When it was accepted.
    pub submitted_at: Timestamp,
}

impl Job {
    /// How many tasks it has.
    pub fn tasks(&self) -> u32 {
        self.array.as_ref().map_or(1, ArraySpec::tasks)
    }

    /// The id of task number `task`.
    pub fn task_id(&self, task: u32) -> JobId {
        JobId(self.id.0 + u64::from(task))
    }

    /// The array index of task number `task`.
    pub fn index_of(&self, task: u32) -> Option<u32> {
        self.array.as_ref().map(|array| array.index_of(task))
    }

    /// Whether `id` is in this job's run of ids.
    pub fn covers(&self, id: JobId) -> bool {
        (self.id..self.task_id(self.tasks())).contains(&id)
    }

    /// The number of the task that `selector` names, or `None` if it names the whole job.
    pub fn select(&self, selector: Selector) -> Result<Option<u32>, Rejection> {
        let task = match (selector.index, &self.array) {
            _ if !self.covers(selector.id) => return Err(Rejection::NoSuchJob { id: selector.id }),
            (None, _) if selector.id == self.id => return Ok(None),
            (None, _) => u32::try_from(selector.id.0 - self.id.0).ok(),
            (Some(index), Some(array)) if selector.id == self.id => array.task_at(index),
            (Some(_), _) => None,
        };
        task.map(Some).ok_or(Rejection::NoSuchTask { selector })
    }

    pub(crate) fn throttle(&self) -> Option<u32> {
        self.array.as_ref().and_then(ArraySpec::throttle)
    }
}

/// A job with tasks that have not ended.
#[derive(Debug)]
pub(crate) struct LiveJob {
    pub job: Arc<Job>,
    pub progress: Progress,
    pub marks: Marks,
    pub leases: BTreeSet<LeaseId>,
    /// The mean time of the tasks last reported. It is measured again after a restart.
    pub pace: Option<Duration>,
}

impl LiveJob {
    pub fn new(job: Arc<Job>, progress: Progress, marks: Marks) -> Box<Self> {
        Box::new(Self { job, progress, marks, leases: BTreeSet::new(), pace: None })
    }

    pub fn at_throttle(&self) -> bool {
        self.job.throttle().is_some_and(|most| self.leases.len() >= most as usize)
    }

    pub fn wants_cores(&self) -> bool {
        self.marks.ready_tasks() > 0 && !self.at_throttle()
    }

    pub fn mark(&mut self, tasks: Range<u32>, mark: Mark, actions: &mut Actions) {
        self.marks.set(self.job.id, tasks, Some(mark), actions);
    }

    pub fn end(&mut self, result: TaskResult, actions: &mut Actions) {
        self.marks.set(self.job.id, result.tasks.clone(), None, actions);
        self.progress.count(&self.job, &result);
        actions.changes.push(Change::Result { job: self.job.id, result });
    }
}
