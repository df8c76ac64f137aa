//! Answers to questions, from the scheduler for what is live and from the store for what has ended.
//!
//! This is where another account's job is hidden: anyone sees what it asks for and how it stands,
//! and nothing of what it runs or says.

use std::ops::Range;
use std::sync::Arc;

use wasq_core::{
    Job, JobEvent, JobId, JobRequest, JobState, OutputPattern, Payload, Rejection, Scheduler,
    Selector, Status, Submission, Submitter, Timestamp, Trial,
};
use wasq_protocol::{JobView, Part, Private, QueueStatus, Refusal, Stream};
use wasq_site::Site;
use wasq_store::{Store, StoreError};
use wasq_task::supervision::Errors;
use wasq_task::{Account, OsText, Outcome, Profile};

use super::payloads::{Payloads, Variables};
use crate::peer::Caller;

/// The committed state of the queue.
pub struct Views<'a> {
    pub scheduler: &'a Scheduler,
    pub now: Timestamp,
    pub site: &'a Site,
    pub(super) store: &'a dyn Store,
    pub(super) payloads: &'a Payloads,
}

/// Where a task's output is.
pub struct LogSource {
    pub owner: Account,
    pub profile: Profile,
    /// `None` until the task has started: a file of that name would be another job's.
    pub file: Option<OsText>,
    pub ended: bool,
}

pub(super) fn storage(error: &StoreError) -> Refusal {
    Refusal::Storage { cause: error.to_string() }
}

pub(super) fn stored<T>(result: Result<T, StoreError>) -> Result<T, Refusal> {
    result.map_err(|error| storage(&error))
}

impl Views<'_> {
    pub fn show(&self, caller: Caller, selector: Selector) -> Result<JobView, Refusal> {
        let (job, task) = self.resolve(selector)?;
        self.view(caller, &job, task, Some(Variables::With))
    }

    pub fn events(&self, selector: Selector) -> Result<Vec<JobEvent>, Refusal> {
        let (job, task) = self.resolve(selector)?;
        let progress = stored(self.store.progress(job.id))?;
        Ok(JobEvent::all_of(&job, &progress, &self.status(&job, task)?))
    }

    pub fn queues(&self, submitter: &Submitter) -> Vec<QueueStatus> {
        let queues = self.scheduler.policy().queues.iter().map(|queue| QueueStatus {
            name: queue.name.clone(),
            jobs: self.scheduler.counts_of(&queue.name),
            is_open: queue.access.allows(submitter),
        });
        queues.collect()
    }

    pub fn trial(&self, by: Submitter, request: JobRequest) -> Result<Trial, Refusal> {
        let past = stored(self.store.past(&request.dependencies))?;
        Ok(self.scheduler.trial(Submission { by, request, past }, self.now)?)
    }

    /// The job's id, if it is an attended one of the caller's own that has not ended.
    pub fn attended_by(&self, caller: Caller, selector: Selector) -> Option<JobId> {
        let job =
            self.scheduler.job(selector.id).filter(|job| job.owner.uid == caller.account.uid)?;
        self.payload(job, 0..0, Variables::Without).ok()?.conduct.attended.then_some(job.id)
    }

    pub fn log_source(
        &self,
        caller: Caller,
        selector: Selector,
        stream: Stream,
    ) -> Result<LogSource, Refusal> {
        let (job, task) = self.resolve(selector)?;
        if !caller.controls(&job) {
            return Err(Refusal::NotOwner { id: selector.id });
        }
        let payload = self.payload(&job, 0..0, Variables::Without)?;
        let pattern = pattern_of(&payload, stream).ok_or(Refusal::NoOutput { selector })?;
        let status = self.status(&job, task)?;
        let first_index = job.index_of(0).unwrap_or(0);
        let file = one_file(pattern, &job, task, &status);
        let file = file.ok_or(Refusal::TaskNeeded { id: job.id, first_index })?;
        let has_started = status.started_at.is_some() || status.restarts > 0;
        let (file, ended) = (has_started.then_some(file), status.state == JobState::Ended);
        Ok(LogSource { owner: job.owner, profile: payload.launch.profile, file, ended })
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
        let job = self.job(selector.id)?;
        let task = job.select(selector)?;
        Ok((job, task))
    }

    /// The job whose run of ids holds `id`.
    pub(super) fn job(&self, id: JobId) -> Result<Arc<Job>, Refusal> {
        if let Some(job) = self.scheduler.job(id) {
            return Ok(job.clone());
        }
        let job = stored(self.store.jobs(id, 1))?.pop().filter(|job| job.covers(id));
        Ok(Arc::new(job.ok_or(Rejection::NoSuchJob { id })?))
    }

    pub(super) fn view(
        &self,
        caller: Caller,
        job: &Arc<Job>,
        task: Option<u32>,
        private: Option<Variables>,
    ) -> Result<JobView, Refusal> {
        let part = task.map_or(Part::Whole, Part::Task);
        Ok(self.row(caller, job, part, self.status(job, task)?, private))
    }

    /// What `caller` may see. The private part is left out unless `private` says how much is wanted.
    pub(super) fn row(
        &self,
        caller: Caller,
        job: &Arc<Job>,
        part: Part,
        mut status: Status,
        private: Option<Variables>,
    ) -> JobView {
        if !caller.controls(job) {
            let hidden = "only its owner and administrators see the details";
            status.outcome =
                status.outcome.map(|Outcome { verdict, exit_code, signal, .. }| Outcome {
                    exit_code,
                    signal,
                    ..Outcome::new(verdict, hidden)
                });
        }
        let private = private.filter(|_| caller.controls(job));
        let private = private.and_then(|variables| self.private(job, &part, &status, variables));
        JobView { job: job.clone(), part, status, private }
    }

    /// A job whose command is lost can still be shown, and its outcome says what happened.
    fn private(
        &self,
        job: &Job,
        part: &Part,
        status: &Status,
        variables: Variables,
    ) -> Option<Box<Private>> {
        let task = if let Part::Task(task) = *part { Some(task) } else { None };
        let tasks = task.map_or(0..job.tasks(), |task| task..task + 1);
        let payload = self.payload(job, tasks, variables).ok()?;
        let file = |stream| one_file(pattern_of(&payload, stream)?, job, task, status);
        let (output_file, error_file) = (file(Stream::Output), file(Stream::Errors));
        Some(Box::new(Private { payload, output_file, error_file }))
    }

    pub(super) fn payload(
        &self,
        job: &Job,
        tasks: Range<u32>,
        variables: Variables,
    ) -> Result<Payload, Refusal> {
        stored(self.payloads.read(self.store, job, tasks, variables))
    }

    pub(super) fn status(&self, job: &Job, task: Option<u32>) -> Result<Status, Refusal> {
        let live = match task {
            Some(task) => self.scheduler.task_status(job.id, task, self.now),
            None => self.scheduler.job_status(job.id, self.now),
        };
        Ok(match (live, task) {
            (Some(status), _) => status,
            (None, None) if job.array.is_some() => {
                Status::of_ended_job(job, &stored(self.store.progress(job.id))?)
            }
            (None, task) => {
                Status::of_ended_task(&stored(self.store.result(job.id, task.unwrap_or(0)))?)
            }
        })
    }
}

fn pattern_of(payload: &Payload, stream: Stream) -> Option<&OutputPattern> {
    match (stream, &payload.errors) {
        _ if payload.conduct.attended => None,
        (Stream::Output, _) | (_, Errors::WithOutput) => payload.output.as_ref(),
        (_, Errors::To(pattern)) => Some(pattern),
        (_, Errors::Discarded) => None,
    }
}

/// The file of a task, or of a whole job unless each of its tasks has its own.
fn one_file(
    pattern: &OutputPattern,
    job: &Job,
    task: Option<u32>,
    status: &Status,
) -> Option<OsText> {
    let granted = status.granted.as_ref().and_then(|granted| granted.nodes.first());
    let first_node = granted.map(|first| &first.node).or(status.nodes.first());
    (task.is_some() || job.tasks() == 1 || !pattern.differs_by_task())
        .then(|| pattern.expand(job, task.unwrap_or(0), first_node.map_or("%N", String::as_str)))
}
