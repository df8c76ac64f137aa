//! What has happened to a job between its submission, its start and its end.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Control, Job, JobId, Progress, Scheduler, Start, Status, Timestamp};

/// A job's summary keeps this many, and the oldest give way.
const MAX_EVENTS: usize = 16;

/// One thing that has happened to a job. Every account may see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobEvent {
    /// When.
    pub at: Timestamp,
    /// What, such as `held by root`.
    pub what: String,
}

impl JobEvent {
    /// All that is known to have happened to a job, oldest first. The start and the end are those of
    /// `status`, which may be one task's.
    pub fn all_of(job: &Job, progress: &Progress, status: &Status) -> Vec<Self> {
        let event = |at, what| Self { at, what };
        let manner = if matches!(job.start, Start::At(_)) { "reserved" } else { "submitted" };
        let mut events = vec![event(job.submitted_at, format!("{manner} by {}", job.user))];
        events.extend(progress.events.iter().cloned());
        events.extend(status.started_at.map(|at| event(at, "started".into())));
        let end = status.ended_at.zip(status.outcome.as_ref());
        events.extend(end.map(|(at, outcome)| event(at, format!("ended: {}", outcome.verdict))));
        events[1..].sort_by_key(|event| event.at);
        events
    }
}

impl Control {
    pub(crate) fn participle(&self) -> &'static str {
        match self {
            Self::Cancel => "cancelled",
            Self::Hold => "held",
            Self::Release => "released",
            Self::Suspend => "suspended",
            Self::Resume => "resumed",
            Self::Requeue { .. } => "told to queue again",
            Self::Signal(_) => "signalled",
            Self::Amend(_) => "changed",
        }
    }
}

impl Scheduler {
    /// Notes what has happened to a job, or to its task of that number.
    pub(crate) fn note(&mut self, id: JobId, task: Option<u32>, what: impl Display) {
        let Some(live) = self.jobs.get_mut(&id) else { return };
        let what = match task.and_then(|task| live.job.index_of(task)) {
            Some(index) => format!("task {index} {what}"),
            None => what.to_string(),
        };
        let kept = live.progress.events.iter().rev().take(MAX_EVENTS - 1).rev().cloned();
        live.progress.events = kept.chain([JobEvent { at: self.now, what }]).collect();
        self.out.touched.insert(id);
    }
}
