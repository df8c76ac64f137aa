//! Answers to questions, from the scheduler for what is live and from the store for what has ended.
//!
//! This is where another account's job is hidden: anyone sees its name, owner, size, state and
//! verdict, and nothing of what it runs or says.

use std::path::Path;
use std::sync::Arc;

use wasq_core::{
    Job, JobId, JobState, NodeStatus, Payload, QueueCounts, Rejection, Scheduler, Selector, Status,
};
use wasq_protocol::{JobDetail, JobView, Page, Refusal, TaskOf};
use wasq_store::{Store, StoreError};
use wasq_task::{Account, OsText, Outcome, printable};

use crate::peer::Caller;

/// Few enough that a page holds up the engine for only milliseconds.
const PAGE_ROWS: u16 = 500;

/// The committed state of the queue.
pub struct Views<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) store: &'a dyn Store,
    pub(super) content: &'a Path,
}

/// Where a task's output is.
pub struct LogSource {
    pub owner: Account,
    /// `None` until the task has started: a file of that name would be another job's.
    pub file: Option<OsText>,
    pub ended: bool,
}

pub(super) fn storage(error: &StoreError) -> Refusal {
    Refusal::Storage { cause: error.to_string() }
}

fn stored<T>(result: Result<T, StoreError>) -> Result<T, Refusal> {
    result.map_err(|error| storage(&error))
}

impl Views<'_> {
    pub fn nodes(&self) -> Vec<NodeStatus> {
        self.scheduler.nodes().collect()
    }

    pub fn queue_counts(&self) -> QueueCounts {
        self.scheduler.queue_counts()
    }

    pub fn list(&self, caller: Caller, all: bool, from: JobId) -> Result<Page<JobId>, Refusal> {
        let with_next = usize::from(PAGE_ROWS) + 1;
        let mut rows: Vec<_> = if all {
            let jobs = stored(self.store.jobs(from, with_next))?;
            jobs.iter().map(|job| self.view(caller, job, None)).collect::<Result<_, _>>()?
        } else {
            let jobs = self.scheduler.jobs_from(from).take(with_next);
            jobs.map(|(job, status)| row(caller, job, None, status)).collect()
        };
        let next = if rows.len() == with_next { rows.pop().map(|row| row.id) } else { None };
        Ok(Page { rows, next })
    }

    pub fn tasks(&self, caller: Caller, id: JobId, from: u32) -> Result<Page<u32>, Refusal> {
        let (job, _) = self.resolve(id.into())?;
        let end = from.saturating_add(PAGE_ROWS.into()).min(job.tasks());
        let rows = (from..end).map(|task| self.view(caller, &job, Some(task)));
        Ok(Page { rows: rows.collect::<Result<_, _>>()?, next: (end < job.tasks()).then_some(end) })
    }

    pub fn show(&self, caller: Caller, selector: Selector) -> Result<JobDetail, Refusal> {
        let (job, task) = self.resolve(selector)?;
        let view = self.view(caller, &job, task)?;
        // A job whose command is lost can still be shown, and its outcome says what happened.
        let payload = caller.controls(&job).then(|| self.payload(&job).ok()).flatten();
        let output_file =
            payload.as_ref().and_then(|payload| output_file(&job, task, payload).ok());
        let output_file = output_file.flatten();
        Ok(JobDetail { view, array: job.array.clone(), requeue: job.requeue, payload, output_file })
    }

    pub fn log_source(&self, caller: Caller, selector: Selector) -> Result<LogSource, Refusal> {
        let (job, task) = self.resolve(selector)?;
        if !caller.controls(&job) {
            return Err(Refusal::NotOwner { id: selector.id });
        }
        let file = output_file(&job, task, &self.payload(&job)?)?;
        let file = file.ok_or(Refusal::NoOutput { selector })?;
        let status = self.status(&job, task)?;
        let (file, ended) = (status.started_at.map(|_| file), status.state == JobState::Ended);
        Ok(LogSource { owner: job.owner, file, ended })
    }

    /// Why `selector`, which the scheduler does not hold, cannot be changed.
    pub(super) fn why_not_live(&self, caller: Caller, selector: Selector) -> Refusal {
        match self.resolve(selector) {
            Err(refusal) => refusal,
            Ok((job, _)) if !caller.controls(&job) => Refusal::NotOwner { id: selector.id },
            // It was submitted later in the same round.
            Ok((job, _)) if self.scheduler.job(job.id).is_some() => {
                Rejection::NoSuchJob { id: selector.id }.into()
            }
            Ok(_) => Rejection::AlreadyEnded { selector }.into(),
        }
    }

    /// The job that `selector` names, and the task unless it names the whole job.
    pub(super) fn resolve(&self, selector: Selector) -> Result<(Arc<Job>, Option<u32>), Refusal> {
        let job = match self.scheduler.job(selector.id) {
            Some(job) => job.clone(),
            None => {
                let job = stored(self.store.jobs(selector.id, 1))?.pop();
                Arc::new(job.ok_or(Rejection::NoSuchJob { id: selector.id })?)
            }
        };
        let task = job.select(selector)?;
        Ok((job, task))
    }

    pub(super) fn view(
        &self,
        caller: Caller,
        job: &Job,
        task: Option<u32>,
    ) -> Result<JobView, Refusal> {
        Ok(row(caller, job, task, self.status(job, task)?))
    }

    pub(super) fn payload(&self, job: &Job) -> Result<Payload, Refusal> {
        stored(stored(self.store.payload(job.id))?.unpack(self.content, job.owner.uid))
    }

    fn status(&self, job: &Job, task: Option<u32>) -> Result<Status, Refusal> {
        let live = match task {
            Some(task) => self.scheduler.task_status(job.id, task),
            None => self.scheduler.job_status(job.id),
        };
        Ok(match (live, task) {
            (Some(status), _) => status,
            (None, Some(task)) => Status::of_ended_task(&stored(self.store.result(job.id, task))?),
            (None, None) => Status::of_ended_job(job, &stored(self.store.progress(job.id))?),
        })
    }
}

fn row(caller: Caller, job: &Job, task: Option<u32>, mut status: Status) -> JobView {
    if !caller.controls(job) {
        let hidden = "has ended; only its owner and administrators see how";
        status.outcome = status.outcome.map(|outcome| Outcome::new(outcome.verdict, hidden));
    }
    let index = task.and_then(|task| job.index_of(task));
    JobView {
        id: job.task_id(task.unwrap_or(0)),
        task_of: index.map(|index| TaskOf { array: job.id, index }),
        name: printable(&job.name),
        owner: job.owner.uid,
        queue: job.queue.clone(),
        cores: job.cores,
        limits: job.limits,
        submitted_at: job.submitted_at,
        status,
    }
}

/// The one file that takes the output of a task or a whole job, or `None` if it is discarded.
fn output_file(job: &Job, task: Option<u32>, payload: &Payload) -> Result<Option<OsText>, Refusal> {
    let Some(pattern) = &payload.output else { return Ok(None) };
    match (task, job.index_of(0)) {
        (None, Some(first_index)) if job.tasks() > 1 && pattern.differs_by_task() => {
            Err(Refusal::TaskNeeded { id: job.id, first_index })
        }
        _ => Ok(Some(pattern.expand(job, task.unwrap_or(0)))),
    }
}
