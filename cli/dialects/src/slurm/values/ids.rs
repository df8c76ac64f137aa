//! Job ids and array indices.

use std::ops::Range;

use wasq_core::{ArraySpec, JobId, Selector};

use super::digits;
use crate::common::Invalid;

/// The most tasks that one list may name one by one.
const MAX_NAMED: usize = 100_000;
/// Up to this many, indices that lie apart are spelled out, because few programs read `1-9:2`.
const MAX_SPELLED_OUT: u32 = 1000;

/// A job or task, and perhaps one of its steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The job or task.
    pub selector: Selector,
    /// What follows the dot.
    pub step: Option<String>,
}

/// Reads `--array`, which may have brackets, a comma at the end, or `%0` for no throttle.
pub fn parse_array(text: &str) -> Result<ArraySpec, Invalid> {
    let bare = text.trim().replace(['[', ']'], "");
    let (list, throttle) = bare.split_once('%').unwrap_or((&bare, "0"));
    let list = list.trim_end_matches(',');
    Ok(if throttle == "0" { list.parse()? } else { format!("{list}%{throttle}").parse()? })
}

/// Reads a list such as `12,13_4,14_[1-3,7],15.batch`. The error is the item at fault.
pub fn parse_targets(list: &str) -> Result<Vec<Target>, &str> {
    let mut in_brackets = false;
    let items = list.split(|character: char| {
        in_brackets = character == '[' || in_brackets && character != ']';
        character.is_whitespace() || character == ',' && !in_brackets
    });
    let mut targets = Vec::new();
    for item in items.filter(|item| !item.is_empty()) {
        add_target(item, &mut targets).ok_or(item)?;
    }
    Ok(targets)
}

fn add_target(item: &str, targets: &mut Vec<Target>) -> Option<()> {
    let (job, step) = item.split_once('.').map_or((item, None), |(job, step)| (job, Some(step)));
    let (id, indices) = job.split_once('_').unwrap_or((job, "*"));
    let id = JobId(digits(id)?);
    let target = |index| Target { selector: Selector { id, index }, step: step.map(String::from) };
    if indices == "*" {
        targets.push(target(None));
        return Some(());
    }
    let array = parse_array(indices).ok()?;
    if targets.len() + array.tasks() as usize > MAX_NAMED {
        return None;
    }
    targets.extend((0..array.tasks()).map(|task| target(Some(array.index_of(task)))));
    Some(())
}

/// The indices of some of an array's tasks, with its throttle: `3,5,8-10%2`.
pub fn indices_text(array: &ArraySpec, tasks: &[Range<u32>]) -> String {
    let count: u32 = tasks.iter().map(|run| run.end - run.start).sum();
    let indices = tasks.iter().cloned().flatten().map(|task| array.index_of(task));
    let text = if count <= MAX_SPELLED_OUT { runs_text(indices) } else { array.text_of(tasks) };
    array.throttle().map_or(text.clone(), |most| format!("{text}%{most}"))
}

/// Rising numbers, with neighbours joined: `0-2,5`.
pub fn runs_text(numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers: Vec<u32> = numbers.into_iter().collect();
    let runs =
        numbers.chunk_by(|low, high| low.checked_add(1) == Some(*high)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    runs.collect::<Vec<_>>().join(",")
}

/// A count for each node, with repeats joined: `2(x3),1`.
pub fn counts_text(counts: impl IntoIterator<Item = u32>) -> String {
    let counts: Vec<u32> = counts.into_iter().collect();
    let runs = counts.chunk_by(u32::eq).map(|run| match run.len() {
        1 => run[0].to_string(),
        repeats => format!("{}(x{repeats})", run[0]),
    });
    runs.collect::<Vec<_>>().join(",")
}
