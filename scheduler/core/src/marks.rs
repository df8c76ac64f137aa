//! The state of a job's tasks, as ranges.
//!
//! A task has a mark from its submission until it ends. Each range of equal marks is a record of its
//! own, so a change costs the same however fragmented the rest of the array is.

use std::ops::Range;
use std::sync::Arc;

use rangemap::{RangeMap, RangeSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use wasq_task::Verdict;

use crate::{Change, JobId};

/// The state of a task that has not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// A lease holds it, so it may have started.
    pub(crate) leased: bool,
    /// It gets no new lease until it is released.
    pub(crate) held: Option<HeldBy>,
    /// How many attempts have started and were given up.
    pub(crate) restarts: u32,
    /// What was asked while a lease held it. That takes effect when its agent answers.
    pub(crate) stop: Option<Stop>,
    /// A bit for each task-by-task dependency that it still waits for.
    pub(crate) awaits: u8,
    /// A bit for each such dependency that has failed.
    pub(crate) unmet: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum HeldBy {
    Owner,
    Administrator,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stop {
    Cancel { by: Arc<str> },
    Requeue { by: Arc<str> },
    Preempt { by: JobId },
    Lost { message: Arc<str> },
}

impl Stop {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Cancel { .. } | Self::Requeue { .. } => Verdict::Cancelled,
            Self::Preempt { .. } => Verdict::Preempted,
            Self::Lost { .. } => Verdict::NodeLost,
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Cancel { by } => format!("was cancelled by {by}"),
            Self::Requeue { by } => format!("was queued again by {by}"),
            Self::Preempt { by } => format!("was killed to make room for job {by}"),
            Self::Lost { message } => message.to_string(),
        }
    }
}

impl Mark {
    pub(crate) fn is_ready(&self) -> bool {
        !self.leased && self.held.is_none() && self.awaits | self.unmet == 0
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self.stop, Some(Stop::Cancel { .. }))
    }
}

/// How many tasks have marks, and how many of those are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MarkCounts {
    pub all: u32,
    pub ready: u32,
    pub held: u32,
    pub leased: u32,
}

impl MarkCounts {
    fn count(&mut self, tasks: &Range<u32>, mark: &Mark, step: fn(u32, u32) -> u32) {
        let tasks = tasks.end - tasks.start;
        self.all = step(self.all, tasks);
        self.ready = step(self.ready, u32::from(mark.is_ready()) * tasks);
        self.held = step(self.held, u32::from(mark.held.is_some()) * tasks);
        self.leased = step(self.leased, u32::from(mark.leased) * tasks);
    }
}

pub(crate) type Runs = SmallVec<[(Range<u32>, Mark); 2]>;

/// Most jobs have one task, and need no tree.
#[derive(Debug)]
pub(crate) enum Marks {
    Single(Option<Mark>),
    Ranges(Box<Ranges>),
}

#[derive(Debug, Default)]
pub(crate) struct Ranges {
    all: RangeMap<u32, Mark>,
    /// The tasks that may be leased, so that finding one never walks over held ones.
    ready: RangeSet<u32>,
    counts: MarkCounts,
}

impl Marks {
    pub fn new(tasks: u32, runs: impl IntoIterator<Item = (Range<u32>, Mark)>) -> Self {
        if tasks == 1 {
            return Self::Single(runs.into_iter().next().map(|(_, mark)| mark));
        }
        let mut ranges = Box::<Ranges>::default();
        runs.into_iter().for_each(|(tasks, mark)| ranges.insert(tasks, mark));
        Self::Ranges(ranges)
    }

    pub fn counts(&self) -> MarkCounts {
        let mut counts = MarkCounts::default();
        match self {
            Self::Single(Some(mark)) => counts.count(&(0..1), mark, u32::wrapping_add),
            Self::Single(None) => {}
            Self::Ranges(ranges) => counts = ranges.counts,
        }
        counts
    }

    pub fn get(&self, task: u32) -> Option<&Mark> {
        self.run_at(task).map(|(_, mark)| mark)
    }

    /// The run of equal marks that holds `task`.
    pub fn run_at(&self, task: u32) -> Option<(Range<u32>, &Mark)> {
        match self {
            Self::Single(mark) => mark.as_ref().filter(|_| task == 0).map(|mark| (0..1, mark)),
            Self::Ranges(ranges) => {
                ranges.all.get_key_value(&task).map(|(tasks, mark)| (tasks.clone(), mark))
            }
        }
    }

    /// The first run at or after `task`, cut to begin no earlier.
    pub fn run_from(&self, task: u32) -> Option<(Range<u32>, &Mark)> {
        let Self::Ranges(ranges) = self else { return self.run_at(task) };
        let (tasks, mark) = ranges.all.overlapping(task..u32::MAX).next()?;
        Some((tasks.start.max(task)..tasks.end, mark))
    }

    pub fn runs(&self) -> impl Iterator<Item = (Range<u32>, &Mark)> {
        std::iter::successors(self.run_from(0), |(tasks, _)| self.run_from(tasks.end))
    }

    /// The lowest run of ready tasks that share a mark.
    pub fn first_ready(&self) -> Option<(Range<u32>, &Mark)> {
        match self {
            Self::Single(_) => self.run_at(0).filter(|(_, mark)| mark.is_ready()),
            Self::Ranges(ranges) => self.run_at(ranges.ready.first()?.start),
        }
    }

    /// The marks of `tasks`, cut to that range.
    pub fn within(&self, tasks: &Range<u32>) -> Runs {
        match self {
            Self::Single(Some(mark)) if tasks.contains(&0) => {
                std::iter::once((0..1, mark.clone())).collect()
            }
            Self::Single(_) => Runs::new(),
            Self::Ranges(ranges) => ranges.within(tasks),
        }
    }

    /// Gives `tasks` a new mark, or none, and records the ranges that this makes or unmakes.
    pub fn set(&mut self, job: JobId, tasks: Range<u32>, new: Option<Mark>, log: &mut Vec<Change>) {
        let ranges = match self {
            Self::Ranges(ranges) => ranges,
            Self::Single(only) => {
                log.push(match new.clone() {
                    Some(mark) => Change::Marked { job, tasks, mark },
                    None => Change::Unmarked { job, end: 1 },
                });
                *only = new;
                return;
            }
        };
        // Neighbours count too, because equal ones merge.
        let around = tasks.start.saturating_sub(1)..tasks.end + 1;
        let touching = |all: &RangeMap<u32, Mark>| -> Vec<_> {
            all.overlapping(&around).map(|(range, mark)| (range.clone(), mark.clone())).collect()
        };
        let before = touching(&ranges.all);
        ranges.remove(&tasks);
        if let Some(mark) = new {
            ranges.insert(tasks, mark);
        }
        let after = touching(&ranges.all);

        for (old, _) in &before {
            if !after.iter().any(|(new, _)| new.end == old.end) {
                log.push(Change::Unmarked { job, end: old.end });
            }
        }
        for (tasks, mark) in after.into_iter().filter(|new| !before.contains(new)) {
            log.push(Change::Marked { job, tasks, mark });
        }
    }
}

impl Ranges {
    fn within(&self, tasks: &Range<u32>) -> Runs {
        let cut = |range: &Range<u32>| range.start.max(tasks.start)..range.end.min(tasks.end);
        let found = self.all.overlapping(tasks).map(|(range, mark)| (cut(range), mark.clone()));
        found.filter(|(range, _)| !range.is_empty()).collect()
    }

    fn remove(&mut self, tasks: &Range<u32>) {
        for (range, mark) in self.within(tasks) {
            self.counts.count(&range, &mark, u32::wrapping_sub);
        }
        self.all.remove(tasks.clone());
        self.ready.remove(tasks.clone());
    }

    fn insert(&mut self, tasks: Range<u32>, mark: Mark) {
        if mark.is_ready() {
            self.ready.insert(tasks.clone());
        }
        self.counts.count(&tasks, &mark, u32::wrapping_add);
        self.all.insert(tasks, mark);
    }
}
