//! What has become of a job's tasks: one result each, and a summary of fixed size.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wasq_task::{Outcome, Verdict};

use crate::{Job, Timestamp};

/// The most node names that a summary keeps. Each task's own result names its node.
const MAX_NODES: usize = 8;

/// How one task ended, or a run of tasks that ended together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskResult {
    /// Their numbers.
    pub tasks: Range<u32>,
    /// Where they ran.
    pub node: Option<String>,
    /// When they started, unless they never did.
    pub started_at: Option<Timestamp>,
    /// When they ended.
    pub ended_at: Timestamp,
    /// How.
    pub outcome: Outcome,
}

impl TaskResult {
    pub(crate) fn cancelled(tasks: Range<u32>, by: &str, now: Timestamp) -> Self {
        let outcome = Outcome::new(Verdict::Cancelled, cancelled_by(by));
        Self { tasks, node: None, started_at: None, ended_at: now, outcome }
    }
}

pub(crate) fn cancelled_by(name: &str) -> String {
    format!("was cancelled by {name}")
}

/// The summary of a job so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) last_ended_at: Option<Timestamp>,
    pub(crate) nodes: Vec<String>,
    pub(crate) verdicts: BTreeMap<Verdict, u32>,
    /// The task whose outcome stands for the job's.
    decisive: Option<Box<(u32, Outcome)>>,
    cpu_seconds: f64,
    peak_memory_bytes: u64,
    fuel_used: Option<u64>,
}

/// The lowest decides an array's outcome.
fn precedence(task: u32, outcome: &Outcome) -> (u8, u32) {
    match outcome.verdict {
        Verdict::Completed => (2, task),
        Verdict::Cancelled => (1, task),
        _ => (0, task),
    }
}

impl Progress {
    pub(crate) fn ended_tasks(&self) -> u32 {
        self.verdicts.values().sum()
    }

    pub(crate) fn start(&mut self, job: &Job, node: &str, now: Timestamp) {
        if job.array.is_none() {
            self.unstart();
        }
        self.started_at.get_or_insert(now);
        if self.nodes.len() < MAX_NODES && !self.nodes.iter().any(|known| known == node) {
            self.nodes.push(node.to_owned());
        }
    }

    pub(crate) fn unstart(&mut self) {
        self.started_at = None;
        self.nodes.clear();
    }

    pub(crate) fn count(&mut self, job: &Job, result: &TaskResult) {
        let TaskResult { tasks, outcome, .. } = result;
        *self.verdicts.entry(outcome.verdict).or_default() += tasks.end - tasks.start;
        if job.array.is_none() {
            self.started_at = result.started_at.or(self.started_at);
        }
        self.last_ended_at = self.last_ended_at.max(Some(result.ended_at));
        self.cpu_seconds += outcome.cpu_seconds;
        self.peak_memory_bytes = self.peak_memory_bytes.max(outcome.peak_memory_bytes);
        if let Some(fuel) = outcome.fuel_used {
            self.fuel_used = Some(self.fuel_used.unwrap_or(0).saturating_add(fuel));
        }
        let rank = precedence(tasks.start, outcome);
        if self.decisive.as_deref().is_none_or(|(task, old)| rank < precedence(*task, old)) {
            self.decisive = Some(Box::new((tasks.start, outcome.clone())));
        }
    }

    /// The outcome of the whole job, once all its tasks have ended.
    pub(crate) fn outcome(&self, job: &Job) -> Option<Outcome> {
        let total = job.tasks();
        let (task, decisive) = self.decisive.as_deref().filter(|_| self.ended_tasks() == total)?;
        let Some(index) = job.index_of(*task) else { return Some(decisive.clone()) };
        let bad = total - self.verdicts.get(&Verdict::Completed).unwrap_or(&0);
        let message = match (bad, total) {
            (_, 1) => format!("task {index} {}", decisive.message),
            (0, _) => format!("all {total} tasks completed"),
            _ => format!(
                "{bad} of {total} tasks did not complete; task {index} {}",
                decisive.message
            ),
        };
        let span = self.last_ended_at.zip(self.started_at).map(|(end, start)| end.since(start));
        Some(Outcome {
            exit_code: decisive.exit_code,
            wall_seconds: span.unwrap_or_default().as_secs_f64(),
            cpu_seconds: self.cpu_seconds,
            peak_memory_bytes: self.peak_memory_bytes,
            fuel_used: self.fuel_used,
            ..Outcome::new(decisive.verdict, message)
        })
    }
}
