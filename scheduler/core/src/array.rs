//! The indices of an array, such as `1-100%4` or `1,3,10-20:2`.
//!
//! Tasks are numbered from 0 in rising order of index. The indices are kept as runs and never
//! listed, so a million cost the same as one. The stored form is the text, which means that a
//! value read from anywhere has passed the parser.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wasq_task::{ArrayPlace, printable};

use crate::JobId;

/// Why the indices of an array were not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArrayError {
    /// Not an index or a range.
    #[error("'{part}' is not an index or a range; expected something like 1-100%4 or 1,3,10-20:2")]
    Malformed {
        /// The text at fault.
        part: String,
    },
    /// A number past 32 bits.
    #[error("{number} is too large; the largest index is {}", u32::MAX)]
    NumberTooLarge {
        /// The text at fault.
        number: String,
    },
    /// A range that counts down.
    #[error("the range {first}-{last} runs backwards")]
    Backwards {
        /// Its first index.
        first: u32,
        /// Its last index.
        last: u32,
    },
    /// `:0`.
    #[error("the step after ':' must be at least 1")]
    ZeroStep,
    /// `%0`, or something other than a number after `%`.
    #[error("the number of tasks at once, after '%', must be a whole number of at least 1")]
    BadThrottle,
    /// Parts with steps overlap, and hold more than [`ArraySpec::MAX_INTERLEAVED`] indices.
    #[error("parts with steps overlap over more than {} indices", ArraySpec::MAX_INTERLEAVED)]
    Interleaved,
    /// More than [`ArraySpec::MAX_TASKS`].
    #[error("{tasks} tasks are over the limit of {} for one array", ArraySpec::MAX_TASKS)]
    TooManyTasks {
        /// How many were asked for.
        tasks: u64,
    },
    /// More than [`ArraySpec::MAX_PARTS`].
    #[error("the list has more than {} parts; use ranges", ArraySpec::MAX_PARTS)]
    TooManyParts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    first: u32,
    last: u32,
    step: u32,
    tasks_before: u32,
}

impl Run {
    fn parse(part: &str) -> Result<Self, ArrayError> {
        let number = |text: &str| {
            let text = text.trim();
            if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(ArrayError::Malformed { part: printable(part) });
            }
            text.parse::<u32>().map_err(|_| ArrayError::NumberTooLarge { number: text.into() })
        };
        let (first, rest) = part.split_once('-').unwrap_or((part, part));
        let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let (first, last, step) = (number(first)?, number(last)?, number(step)?);
        let span = last.checked_sub(first).ok_or(ArrayError::Backwards { first, last })?;
        let overshoot = span.checked_rem(step).ok_or(ArrayError::ZeroStep)?;
        let step = if span == overshoot { 1 } else { step };
        Ok(Self { first, last: last - overshoot, step, tasks_before: 0 })
    }

    fn steps(&self) -> u32 {
        (self.last - self.first) / self.step
    }

    /// Joins parts that overlap, so that each index is in one run.
    fn untangle(mut parts: Vec<Self>) -> Result<Vec<Self>, ArrayError> {
        parts.sort_by_key(|part| part.first);
        let (mut runs, mut rest, mut listed) = (Vec::new(), &parts[..], 0);
        while let Some(&first) = rest.first() {
            let (mut length, mut last) = (1, first.last);
            while let Some(part) = rest.get(length).filter(|part| part.first <= last) {
                (length, last) = (length + 1, last.max(part.last));
            }
            let (knot, after) = rest.split_at(length);
            rest = after;
            if length == 1 || knot.iter().all(|part| part.step == 1) {
                runs.push(Self { last, ..first });
                continue;
            }
            listed += knot.iter().map(|part| u64::from(part.steps()) + 1).sum::<u64>();
            if listed > ArraySpec::MAX_INTERLEAVED.into() {
                return Err(ArrayError::Interleaved);
            }
            let indices = |part: &Self| (part.first..=part.last).step_by(part.step as usize);
            let mut indices: Vec<u32> = knot.iter().flat_map(indices).collect();
            indices.sort_unstable();
            indices.dedup();
            runs.extend(Self::covering(&indices));
        }
        Ok(runs)
    }

    fn covering(rising_indices: &[u32]) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for &index in rising_indices {
            match runs.last_mut() {
                Some(run) if run.first == run.last || index - run.last == run.step => {
                    (run.step, run.last) = (index - run.last, index);
                }
                _ => runs.push(Self { first: index, last: index, step: 1, tasks_before: 0 }),
            }
        }
        runs
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.steps(), self.step) {
            (0, _) => write!(f, "{}", self.first),
            (_, 1) => write!(f, "{}-{}", self.first, self.last),
            (_, step) => write!(f, "{}-{}:{step}", self.first, self.last),
        }
    }
}

/// The indices of an array, and how many of its tasks may run at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ArraySpec {
    runs: Vec<Run>,
    tasks: u32,
    throttle: Option<u32>,
}

impl ArraySpec {
    /// The most tasks in one array.
    pub const MAX_TASKS: u32 = 10_000_000;
    /// The most comma-separated parts.
    pub const MAX_PARTS: usize = 10_000;
    /// The most indices in parts that have steps and overlap, which must be listed one by one.
    pub const MAX_INTERLEAVED: u32 = 100_000;

    /// How many tasks there are; at least one.
    pub fn tasks(&self) -> u32 {
        self.tasks
    }

    /// The most tasks that may run at once.
    pub fn throttle(&self) -> Option<u32> {
        self.throttle
    }

    /// The index of task number `task`, which must be below [`tasks`](Self::tasks).
    pub fn index_of(&self, task: u32) -> u32 {
        let run = &self.runs[self.runs.partition_point(|run| run.tasks_before <= task) - 1];
        run.first + (task - run.tasks_before) * run.step
    }

    /// The number of the task that has `index`.
    pub fn task_at(&self, index: u32) -> Option<u32> {
        let run = self.runs.get(self.runs.partition_point(|run| run.last < index))?;
        let offset = index.checked_sub(run.first)?;
        offset.is_multiple_of(run.step).then(|| run.tasks_before + offset / run.step)
    }

    /// The indices of these tasks, such as `3-9,12`.
    pub fn text_of(&self, tasks: &[Range<u32>]) -> String {
        let mut parts = Vec::new();
        for tasks in tasks {
            let mut task = tasks.start;
            while task < tasks.end.min(self.tasks) {
                let run = self.runs[self.runs.partition_point(|run| run.tasks_before <= task) - 1];
                let end = tasks.end.min(run.tasks_before + run.steps() + 1);
                let (first, last) = (self.index_of(task), self.index_of(end - 1));
                parts.push(Run { first, last, ..run }.to_string());
                task = end;
            }
        }
        parts.join(",")
    }

    /// The place of task number `task` in this array, whose id is `id`.
    pub fn place(&self, id: JobId, task: u32) -> ArrayPlace {
        let (first_index, last_index) = (self.index_of(0), self.index_of(self.tasks - 1));
        let step = if self.tasks > 1 { self.index_of(1) - first_index } else { 1 };
        let (index, tasks) = (self.index_of(task), self.tasks);
        ArrayPlace { id: id.0, index, tasks, first_index, last_index, step }
    }

    /// The same indices with another throttle. Zero is none.
    pub fn with_throttle(self, most: u32) -> Self {
        Self { throttle: Some(most).filter(|&most| most > 0), ..self }
    }

    /// How many tasks have a lower index than `index`.
    pub(crate) fn tasks_below(&self, index: u32) -> u32 {
        let run = self.runs.get(self.runs.partition_point(|run| run.last < index));
        let within = |run: &Run| index.saturating_sub(run.first).div_ceil(run.step);
        run.map_or(self.tasks, |run| run.tasks_before + within(run))
    }
}

impl FromStr for ArraySpec {
    type Err = ArrayError;

    fn from_str(text: &str) -> Result<Self, ArrayError> {
        let (list, throttle) = match text.split_once('%') {
            Some((list, most)) => {
                let most = most.trim().parse().ok().filter(|&most: &u32| most > 0);
                (list, Some(most.ok_or(ArrayError::BadThrottle)?))
            }
            None => (text, None),
        };
        if list.split(',').count() > Self::MAX_PARTS {
            return Err(ArrayError::TooManyParts);
        }
        let mut runs = Run::untangle(list.split(',').map(Run::parse).collect::<Result<_, _>>()?)?;
        // The stored text must parse again.
        if runs.len() > Self::MAX_PARTS {
            return Err(ArrayError::TooManyParts);
        }
        let asked: u64 = runs.iter().map(|run| u64::from(run.steps()) + 1).sum();
        if asked > Self::MAX_TASKS.into() {
            return Err(ArrayError::TooManyTasks { tasks: asked });
        }
        let mut tasks = 0;
        for run in &mut runs {
            run.tasks_before = tasks;
            tasks += run.steps() + 1;
        }
        Ok(Self { runs, tasks, throttle })
    }
}

impl fmt::Display for ArraySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            write!(f, "{}{run}", if run.tasks_before == 0 { "" } else { "," })?;
        }
        self.throttle.map_or(Ok(()), |most| write!(f, "%{most}"))
    }
}

impl TryFrom<String> for ArraySpec {
    type Error = ArrayError;

    fn try_from(text: String) -> Result<Self, ArrayError> {
        text.parse()
    }
}

impl From<ArraySpec> for String {
    fn from(array: ArraySpec) -> Self {
        array.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_are_numbered_in_rising_order_of_index() {
        let array: ArraySpec = "10-15:2, 3,0,20-21:5%4".parse().unwrap();
        let indices: Vec<_> = (0..array.tasks()).map(|task| array.index_of(task)).collect();
        assert_eq!(indices, [0, 3, 10, 12, 14, 20]);
        for index in 0..25 {
            let task = indices.iter().position(|&listed| listed == index);
            assert_eq!(array.task_at(index).map(|task| task as usize), task);
        }
        assert_eq!(array.to_string(), "0,3,10-14:2,20%4");
        assert_eq!(array.to_string().parse(), Ok(array));
    }

    #[test]
    fn parts_that_overlap_give_each_index_once() {
        let shown = |text: &str| text.parse::<ArraySpec>().unwrap().to_string();
        assert_eq!(shown("1-5,5,3-9000000"), "1-9000000");
        assert_eq!(shown("1-9:2,2-10:2"), "1-10");
        assert_eq!(shown("0-12:4,0-12:6,20"), "0-4:4,6-8:2,12,20");
    }

    #[test]
    fn some_of_the_tasks_are_shown_by_their_indices() {
        let array: ArraySpec = "1-5,10-30:10%2".parse().unwrap();
        assert_eq!(array.text_of(&[0..1, 3..8]), "1,4-5,10-30:10");
        assert_eq!([0, 1, 6, 11, 30, 31].map(|index| array.tasks_below(index)), [0, 0, 5, 6, 7, 8]);
    }

    #[test]
    fn each_mistake_is_named() {
        let error = |text: &str| text.parse::<ArraySpec>().unwrap_err();
        for text in ["", "a", "1-", "-1", "1:2", "1-2-3", "1–5", "1-5:"] {
            assert_eq!(error(text), ArrayError::Malformed { part: text.into() });
        }
        assert_eq!(error("5-1"), ArrayError::Backwards { first: 5, last: 1 });
        assert_eq!(error("1-5:0"), ArrayError::ZeroStep);
        assert_eq!(error("1-5%0"), ArrayError::BadThrottle);
        assert_eq!(error("0-999999:2,1-999999:3"), ArrayError::Interleaved);
        assert_eq!(error("0-4294967295"), ArrayError::TooManyTasks { tasks: 1 << 32 });
        assert!(matches!(error("4294967296"), ArrayError::NumberTooLarge { .. }));
        assert_eq!(error(&"1,".repeat(ArraySpec::MAX_PARTS)), ArrayError::TooManyParts);
    }
}
