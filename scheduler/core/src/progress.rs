//! What has become of a job's tasks: one result each, and a summary.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict};

use crate::clock::Jump;
use crate::dependency::Answer;
use crate::{Granted, Job, JobEvent, Share, Timestamp};

/// The most node names that an array's summary keeps. Each task's own result names its nodes.
const MAX_NODES: usize = 8;

/// How one task ended, or a run of tasks that ended together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskResult {
    /// Their numbers.
    pub tasks: Range<u32>,
    /// What they had, unless they never started.
    pub granted: Option<Arc<Granted>>,
    /// When they started, unless they never did.
    pub started_at: Option<Timestamp>,
    /// When they ended.
    pub ended_at: Timestamp,
    /// How long they ran, not counting suspensions.
    pub elapsed: Duration,
    /// How many attempts came before.
    pub restarts: u32,
    /// How they ended.
    pub outcome: Outcome,
}

impl TaskResult {
    pub(crate) fn unstarted(tasks: Range<u32>, outcome: Outcome, now: Timestamp) -> Self {
        let (granted, started_at, elapsed, restarts) = Default::default();
        Self { tasks, granted, started_at, ended_at: now, elapsed, restarts, outcome }
    }
}

/// How long a job has been free to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Age {
    #[default]
    Unborn,
    /// As if it had been free without a break since then.
    Since(Timestamp),
    Stopped(Duration),
}

/// The cores that an advance reservation was promised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Booking {
    pub start: Timestamp,
    pub walltime: Duration,
    pub alternative: u32,
    pub shares: Arc<[Share]>,
}

/// The summary of a job so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub(crate) age: Age,
    /// One for each of its dependencies.
    pub(crate) answers: Vec<Answer>,
    pub(crate) booking: Option<Box<Booking>>,
    pub(crate) started_at: Option<Timestamp>,
    /// The result that stands for the job's.
    pub(crate) decisive: Option<Arc<TaskResult>>,
    pub(crate) array: Option<Box<Totals>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) events: Box<[JobEvent]>,
}

/// The sums over an array's tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub nodes: Vec<String>,
    pub verdicts: Vec<(Verdict, u32)>,
    last_ended_at: Option<Timestamp>,
    cpu_seconds: f64,
    peak_memory_bytes: u64,
    fuel_used: Option<u64>,
}

/// The lowest decides an array's outcome.
fn precedence(result: &TaskResult) -> (u8, u32) {
    match result.outcome.verdict {
        Verdict::Completed => (2, result.tasks.start),
        Verdict::Cancelled => (1, result.tasks.start),
        _ => (0, result.tasks.start),
    }
}

impl Progress {
    /// How many tasks have ended.
    pub fn ended_tasks(&self) -> u32 {
        match &self.array {
            Some(totals) => totals.verdicts.iter().map(|(_, tasks)| tasks).sum(),
            None => self.decisive.is_some().into(),
        }
    }

    /// Whether a task has ended and not completed.
    pub fn has_failure(&self) -> bool {
        self.decisive.as_ref().is_some_and(|result| result.outcome.verdict != Verdict::Completed)
    }

    /// When a task last ended.
    pub fn last_ended_at(&self) -> Option<Timestamp> {
        match &self.array {
            Some(totals) => totals.last_ended_at,
            None => self.decisive.as_ref().map(|result| result.ended_at),
        }
    }

    pub(crate) fn start(&mut self, job: &Job, node: &str, now: Timestamp) {
        self.booking = None;
        if job.array.is_none() {
            self.started_at = Some(now);
            return;
        }
        self.started_at.get_or_insert(now);
        let nodes = &mut self.array.get_or_insert_default().nodes;
        if nodes.len() < MAX_NODES && !nodes.iter().any(|known| known == node) {
            nodes.push(node.to_owned());
        }
    }

    pub(crate) fn count(&mut self, job: &Job, result: &Arc<TaskResult>) {
        if self.decisive.as_ref().is_none_or(|old| precedence(result) < precedence(old)) {
            self.decisive = Some(result.clone());
        }
        if job.array.is_none() {
            self.started_at = result.started_at;
            return;
        }
        let TaskResult { tasks, outcome, .. } = &**result;
        let (totals, tasks) = (self.array.get_or_insert_default(), tasks.end - tasks.start);
        match totals.verdicts.iter_mut().find(|(verdict, _)| *verdict == outcome.verdict) {
            Some((_, count)) => *count += tasks,
            None => totals.verdicts.push((outcome.verdict, tasks)),
        }
        totals.last_ended_at = totals.last_ended_at.max(Some(result.ended_at));
        totals.cpu_seconds += outcome.cpu_seconds;
        totals.peak_memory_bytes = totals.peak_memory_bytes.max(outcome.peak_memory_bytes);
        if let Some(fuel) = outcome.fuel_used {
            totals.fuel_used = Some(totals.fuel_used.unwrap_or(0).saturating_add(fuel));
        }
    }

    /// From the first start to the last end.
    pub(crate) fn span(&self) -> Duration {
        let ends = self.last_ended_at().zip(self.started_at);
        ends.map(|(end, start)| end.since(start)).unwrap_or_default()
    }

    /// Keeps the span as long as it has been.
    pub(crate) fn carry_span(&mut self, jump: Jump) {
        let last_end = self.array.iter_mut().flat_map(|totals| &mut totals.last_ended_at);
        self.started_at.iter_mut().chain(last_end).for_each(|moment| jump.carry(moment));
    }

    /// The outcome of the whole job, once all its tasks have ended.
    pub(crate) fn outcome(&self, job: &Job) -> Option<Outcome> {
        let total = job.tasks();
        let result = self.decisive.as_deref().filter(|_| self.ended_tasks() == total)?;
        let decisive = &result.outcome;
        let (Some(index), Some(totals)) = (job.index_of(result.tasks.start), &self.array) else {
            return Some(decisive.clone());
        };
        let bad = totals.verdicts.iter().filter(|(verdict, _)| *verdict != Verdict::Completed);
        let message = match (bad.map(|(_, tasks)| tasks).sum::<u32>(), total) {
            (_, 1) => format!("task {index} {}", decisive.message),
            (0, _) => format!("all {total} tasks completed"),
            (bad, _) => format!(
                "{bad} of {total} tasks did not complete; task {index} {}",
                decisive.message
            ),
        };
        Some(Outcome {
            exit_code: decisive.exit_code,
            signal: decisive.signal,
            wall_seconds: self.span().as_secs_f64(),
            cpu_seconds: totals.cpu_seconds,
            peak_memory_bytes: totals.peak_memory_bytes,
            fuel_used: totals.fuel_used,
            ..Outcome::new(decisive.verdict, message)
        })
    }
}
