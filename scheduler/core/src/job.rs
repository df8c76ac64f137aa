//! A job once it is accepted.
//!
//! Every job is a run of tasks numbered from 0; a job that is no array has one. Task `k` has the id
//! `job.id + k`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasq_task::{Account, ArrayPlace, Dialect, Identity, Limits, Profile};

use crate::{
    ArraySpec, Asked, Dependencies, JobId, Labels, MailEvents, Rejection, Requeue, Resources,
    Selector, Start, Timestamp,
};

/// A job as it was accepted, or last amended. Its text has no control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Its id, and that of its first task.
    pub id: JobId,
    /// Who submitted it.
    pub owner: Account,
    /// That account's name, or its number if it has none.
    pub user: Arc<str>,
    /// What listings call it.
    pub name: String,
    /// What it was submitted with.
    pub dialect: Dialect,
    /// Where it waits.
    pub queue: Arc<str>,
    /// What its use is charged to.
    pub project: Option<Arc<str>>,
    /// Words that admission rules can match.
    pub types: Vec<String>,
    /// For listings.
    pub labels: Labels,
    /// What each task asks for. Every alternative has its groups and walltime, and every group its
    /// memory. Jobs that ask alike share this.
    pub resources: Arc<Resources>,
    /// What its owner asked for, before admission.
    pub asked: Asked,
    /// The cores of each task, if it got its first alternative on the smallest nodes that serve.
    pub cores: u32,
    /// Its nodes, in that case.
    pub nodes: u32,
    /// Its limits, in that case.
    pub limits: Limits,
    /// The sandbox that it gets, which its queue may have forced.
    pub profile: Profile,
    /// Its indices, if it is an array.
    pub array: Option<ArraySpec>,
    /// What becomes of a task that is pre-empted or whose node is lost.
    pub requeue: Requeue,
    /// When it may start.
    pub start: Start,
    /// The site's reservation that it runs in.
    pub reservation: Option<Arc<str>>,
    /// The jobs that it waits for.
    pub dependencies: Dependencies,
    /// Lowers its priority by this much.
    pub nice: i32,
    /// When its owner wants mail.
    pub mail_on: MailEvents,
    /// Set if it is a copy that [`Requeue::NewId`] made.
    pub copy_of: Option<Box<CopyOf>>,
    /// When it was accepted.
    pub submitted_at: Timestamp,
}

/// Where a job that was queued again under a new id comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyOf {
    /// The id of the task that it takes over from.
    pub previous: JobId,
    /// The job that was first submitted, whose payload it runs.
    pub original: JobId,
    /// The number of its task in that job.
    pub task: u32,
    /// That task's place, if the job was an array.
    pub array: Option<ArrayPlace>,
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

    /// The job whose payload it runs: its own, unless it is a copy.
    pub fn payload_id(&self) -> JobId {
        self.copy_of.as_ref().map_or(self.id, |copy| copy.original)
    }

    /// The number that its task `task` has in that payload.
    pub fn payload_task(&self, task: u32) -> u32 {
        self.copy_of.as_ref().map_or(task, |copy| copy.task)
    }

    /// What an attempt at task number `task` is told of itself.
    pub fn identity(&self, task: u32, restarts: u32) -> Identity {
        let own = self.array.as_ref().map(|array| array.place(self.id, task));
        let array = own.or(self.copy_of.as_ref().and_then(|copy| copy.array));
        Identity { id: self.task_id(task).0, array, restarts }
    }

    /// What names task number `task`.
    pub fn selector_of(&self, task: u32) -> Selector {
        Selector { id: self.id, index: self.index_of(task) }
    }

    /// Saves memory by sharing with `other` what the two have in common.
    pub fn share_with(&mut self, other: &Self) {
        fn share<T: PartialEq + ?Sized>(own: &mut Arc<T>, other: &Arc<T>) {
            if own == other {
                *own = other.clone();
            }
        }
        share(&mut self.resources, &other.resources);
        if let (Some(own), Some(other)) = (&mut self.asked.resources, &other.asked.resources) {
            share(own, other);
        }
        share(&mut self.user, &other.user);
        share(&mut self.queue, &other.queue);
    }

    pub(crate) fn throttle(&self) -> Option<u32> {
        self.array.as_ref().and_then(ArraySpec::throttle)
    }

    /// Its limit on processes, unless that is the default, which grows with the cores.
    pub fn asked_processes(&self) -> Option<u32> {
        let default = self.cores.saturating_mul(Limits::DEFAULT_PROCESSES_PER_CORE);
        Some(self.limits.processes).filter(|&processes| processes != default)
    }
}
