//! The state of a job's tasks, as ranges.
//!
//! A task has a mark from its submission until it ends. Each range of equal marks is a record of its
//! own, so a change costs the same however fragmented the rest of the array is.

use std::ops::Range;
use std::sync::Arc;

use rangemap::{RangeMap, RangeSet};
use serde::{Deserialize, Serialize};

use crate::{Actions, Change, JobId};

/// The state of a task that has not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// A lease holds it, so it may have started.
    pub leased: bool,
    /// It gets no new lease until it is released.
    pub held: bool,
    /// An earlier attempt may have written output.
    pub rerun: bool,
    /// Who cancelled it while a lease held it. It ends as soon as its node answers.
    pub cancelled_by: Option<Arc<str>>,
}

impl Mark {
    pub(crate) fn is_ready(&self) -> bool {
        !self.leased && !self.held
    }
}

#[derive(Debug, Default)]
pub(crate) struct Marks {
    all: RangeMap<u32, Mark>,
    /// The tasks that may be leased, so that finding one never walks over held ones.
    ready: RangeSet<u32>,
    ready_tasks: u32,
    held_tasks: u32,
}

impl Marks {
    pub fn restore(ranges: Vec<(Range<u32>, Mark)>) -> Self {
        let mut marks = Self::default();
        for (tasks, mark) in ranges {
            marks.insert(tasks, mark);
        }
        marks
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn ready_tasks(&self) -> u32 {
        self.ready_tasks
    }

    pub fn held_tasks(&self) -> u32 {
        self.held_tasks
    }

    pub fn get(&self, task: u32) -> Option<&Mark> {
        self.all.get(&task)
    }

    /// The lowest run of ready tasks that share a mark.
    pub fn first_ready(&self) -> Option<(Range<u32>, Mark)> {
        let (tasks, mark) = self.all.get_key_value(&self.ready.first()?.start)?;
        Some((tasks.clone(), mark.clone()))
    }

    /// The marks of `tasks`, cut to that range.
    pub fn within(&self, tasks: &Range<u32>) -> Vec<(Range<u32>, Mark)> {
        let cut = |range: &Range<u32>| range.start.max(tasks.start)..range.end.min(tasks.end);
        let found = self.all.overlapping(tasks).map(|(range, mark)| (cut(range), mark.clone()));
        found.filter(|(range, _)| !range.is_empty()).collect()
    }

    /// Gives `tasks` a new mark, or none, and records the ranges that this makes or unmakes.
    pub fn set(
        &mut self,
        job: JobId,
        tasks: Range<u32>,
        mark: Option<Mark>,
        actions: &mut Actions,
    ) {
        // Neighbours count too, because equal ones merge.
        let around = tasks.start.saturating_sub(1)..tasks.end + 1;
        let ranges = |all: &RangeMap<u32, Mark>| -> Vec<_> {
            all.overlapping(&around).map(|(range, mark)| (range.clone(), mark.clone())).collect()
        };
        let before = ranges(&self.all);
        self.remove(&tasks);
        if let Some(mark) = mark {
            self.insert(tasks, mark);
        }
        let after = ranges(&self.all);

        for (old, _) in &before {
            if !after.iter().any(|(new, _)| new.end == old.end) {
                actions.changes.push(Change::Unmarked { job, end: old.end });
            }
        }
        for (tasks, mark) in after.into_iter().filter(|new| !before.contains(new)) {
            actions.changes.push(Change::Marked { job, tasks, mark });
        }
        actions.touched.insert(job);
    }

    fn remove(&mut self, tasks: &Range<u32>) {
        for (range, mark) in self.within(tasks) {
            self.ready_tasks -= u32::from(mark.is_ready()) * (range.end - range.start);
            self.held_tasks -= u32::from(mark.held) * (range.end - range.start);
        }
        self.all.remove(tasks.clone());
        self.ready.remove(tasks.clone());
    }

    fn insert(&mut self, tasks: Range<u32>, mark: Mark) {
        if mark.is_ready() {
            self.ready.insert(tasks.clone());
            self.ready_tasks += tasks.end - tasks.start;
        }
        self.held_tasks += u32::from(mark.held) * (tasks.end - tasks.start);
        self.all.insert(tasks, mark);
    }
}
