//! Where an output differs from the expected one, with the invisible differences made visible.

use std::fmt::Write;

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};
use wasq_task::printable;

/// How many lines are compared from the first difference on. A deadline would vary between runs.
const WINDOW: usize = 300;
const CONTEXT: usize = 2;
/// How many characters are shown of each part of a line.
const PART: usize = 100;

/// A line, in three parts: the middle one is what differs.
pub struct Line {
    pub number: usize,
    pub parts: [String; 3],
}

pub enum Row {
    Same(Line, Line),
    Changed {
        expected: Option<Line>,
        actual: Option<Line>,
    },
    /// Lines are left out here.
    Gap,
}

/// The two texts side by side, in at most about `most` rows.
pub fn rows(expected: &str, actual: &str, most: usize) -> Vec<Row> {
    let old: Vec<_> = expected.split_inclusive('\n').collect();
    let new: Vec<_> = actual.split_inclusive('\n').collect();
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let start = same.saturating_sub(CONTEXT);
    let window = |lines: &[&str]| start..lines.len().min(start + WINDOW);
    let operations = capture_diff_slices(Algorithm::Myers, &old[window(&old)], &new[window(&new)]);

    let mut rows = Vec::new();
    let mut next = (0, 0);
    for operation in group_diff_ops(operations, CONTEXT).iter().flatten() {
        let (tag, left, right) = operation.as_tag_tuple();
        if (left.start + start, right.start + start) != next {
            rows.push(Row::Gap);
        }
        for step in 0..left.len().max(right.len()) {
            let left = left.clone().nth(step).map(|at| (at + start, old[at + start]));
            let right = right.clone().nth(step).map(|at| (at + start, new[at + start]));
            let line = |this: Option<(usize, &str)>, other: Option<(usize, &str)>| {
                this.map(|(at, text)| Line::new(at, text, other.map_or("", |(_, text)| text)))
            };
            rows.push(match (tag, line(left, right), line(right, left)) {
                (DiffTag::Equal, Some(expected), Some(actual)) => Row::Same(expected, actual),
                (_, expected, actual) => Row::Changed { expected, actual },
            });
        }
        next = (left.end + start, right.end + start);
    }
    if rows.len() > most || next != (old.len(), new.len()) {
        rows.truncate(most);
        rows.push(Row::Gap);
    }
    rows
}

impl Line {
    fn new(index: usize, text: &str, other: &str) -> Self {
        let (text, other) = (spelled(text), spelled(other));
        let same = |pair: &(&char, &char)| pair.0 == pair.1;
        let before = text.iter().zip(&other).take_while(same).count();
        let (rest, other) = (&text[before..], &other[before..]);
        let after = rest.iter().rev().zip(other.iter().rev()).take_while(same).count();
        let (middle, end) = rest.split_at(rest.len() - after);
        let head = |part: &[char]| {
            let more = (part.len() > PART).then_some(&'…');
            part.iter().take(PART).chain(more).collect::<String>()
        };
        let start = match before.checked_sub(PART) {
            Some(skipped @ 1..) if !rest.is_empty() || !other.is_empty() => {
                ['…'].iter().chain(&text[skipped..before]).collect()
            }
            _ => head(&text[..before]),
        };
        Self { number: index + 1, parts: [start, head(middle), head(end)] }
    }
}

/// A line as it is shown: spaces at its end are dots, and a missing line end is said.
fn spelled(line: &str) -> Vec<char> {
    let (text, end) = line.strip_suffix('\n').map_or((line, " (no newline)"), |text| (text, ""));
    let solid = text.trim_end_matches(' ');
    let dots = "·".repeat(text.len() - solid.len());
    let end = if line.is_empty() { "" } else { end };
    format!("{}{dots}{end}", printable(solid)).chars().collect()
}

/// A short diff for a terminal or a plain-text report.
pub fn diff_text(expected: &str, actual: &str) -> String {
    let mut text = String::from("- expected\n+ printed\n");
    let mut put = |sign: char, line: &Line| {
        let _ = writeln!(text, "{sign} {:>4} | {}", line.number, line.parts.concat());
    };
    let rows = rows(expected, actual, 20);
    let mut ends_in_gap = false;
    for row in &rows {
        ends_in_gap = matches!(row, Row::Gap);
        match row {
            Row::Same(_, line) => put(' ', line),
            Row::Changed { expected, actual } => {
                expected.iter().for_each(|line| put('-', line));
                actual.iter().for_each(|line| put('+', line));
            }
            // The line numbers show a gap between two rows.
            Row::Gap => {}
        }
    }
    text + if ends_in_gap { "   ...\n" } else { "" }
}
