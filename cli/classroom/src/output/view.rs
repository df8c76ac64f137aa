//! What the reports share: the words for results, and what a student may see of them.

use std::collections::BTreeSet;

use wasq_task::{Verdict, printable};

use super::diff_text;
use crate::{Attempt, Finding, Marked, Results, Status, Test, show_points};

/// One test of one submission, as its student may see it.
pub enum Seen<'a> {
    Visible(&'a Test, &'a Attempt),
    /// Holds nothing of the test or the run but points, so no report can give more away.
    Hidden {
        number: usize,
        points: f64,
        out_of: f64,
        passed: bool,
    },
}

/// A student's tests, in the lab's order.
pub fn seen<'a>(results: &'a Results, marked: &'a Marked) -> Vec<Seen<'a>> {
    let mut number = 0;
    let see = |(test, attempt): (&'a Test, &'a Attempt)| {
        if !test.hidden {
            return Seen::Visible(test, attempt);
        }
        number += 1;
        let passed = attempt.finding == Finding::Passed;
        Seen::Hidden { number, points: attempt.points, out_of: test.points, passed }
    };
    results.tests.iter().zip(&marked.attempts).map(see).collect()
}

/// What a student is told when there is no mark. The cause may be about a hidden test.
pub const NO_MARK: &str = "Grading went wrong, through no fault of yours. There is no mark yet.";

pub const LOAD_WARNING: &str = "The time limit depends on how busy the grading machine is.";

pub fn words(finding: Finding) -> String {
    match finding {
        Finding::Partial => "points lost".into(),
        Finding::Ended(Verdict::Trapped) => "crashed".into(),
        Finding::Ended(Verdict::Failed) => "bad exit".into(),
        Finding::Ended(Verdict::OutOfDisk) => "too much output".into(),
        Finding::Ended(Verdict::MpiError) => "MPI error".into(),
        other => other.to_string().replace('_', " "),
    }
}

/// The status as `grades.csv` spells it, and its cause for the teacher.
pub fn status(marked: &Marked) -> (&'static str, &str) {
    match (&marked.status, marked.error()) {
        (_, Some(cause)) => ("error", cause),
        (Status::Refused(cause), _) => ("refused", cause),
        (Status::BuildFailed(cause), _) => ("build_failed", cause),
        _ => ("graded", ""),
    }
}

/// What a teacher should know of a submission, beyond its points.
pub fn remarks(results: &Results, marked: &Marked) -> Vec<String> {
    let timed_out = results.tests.iter().zip(&marked.attempts).any(|(test, attempt)| {
        test.depends_on_load && attempt.finding == Finding::Ended(Verdict::Timeout)
    });
    let load = timed_out.then_some("ran past a time limit that depends on the machine's load");
    let cause = Some(status(marked).1).filter(|cause| !cause.is_empty());
    let notes = marked.student.notes.iter().map(String::as_str);
    let theirs = marked.attempts.iter().filter(|attempt| !attempt.is_our_fault());
    let endings: BTreeSet<_> = theirs
        .map(|attempt| attempt.finding)
        .filter(|finding| matches!(finding, Finding::Ended(_)))
        .collect();
    let endings = crate::listed(endings.into_iter().map(words), usize::MAX);
    let endings = Some(&*endings).filter(|endings| !endings.is_empty());
    cause.into_iter().chain(endings).chain(load).chain(notes).map(printable).collect()
}

pub fn fraction(points: f64, out_of: f64) -> String {
    format!("{} / {}", show_points(points), show_points(out_of))
}

/// The expected output, if the test failed for printing something else.
pub fn unmet<'a>(test: &'a Test, attempt: &Attempt) -> Option<&'a str> {
    let is_wrong = attempt.finding == Finding::WrongAnswer;
    test.expected.as_deref().filter(|expected| is_wrong && *expected != attempt.stdout)
}

/// What went wrong in a test, as plain text.
pub fn account(test: &Test, attempt: &Attempt) -> String {
    let mut parts = vec![attempt.message.clone()];
    if attempt.finding != Finding::Passed {
        parts.extend(unmet(test, attempt).map(|expected| diff_text(expected, &attempt.stdout)));
        parts.push(abridged(&attempt.stderr));
        parts.extend(test.depends_on_load.then(|| LOAD_WARNING.into()));
    }
    parts.retain(|part| !part.is_empty());
    plain(&parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n"))
}

/// The start and the end of a long text, as much as a person will read.
pub fn abridged(text: &str) -> String {
    const LINES: usize = 50;
    const BYTES: usize = 6000;
    let head = text.split_inclusive('\n').take(LINES).map(str::len).sum::<usize>().min(BYTES);
    let tail = text.split_inclusive('\n').rev().take(LINES).map(str::len).sum::<usize>().min(BYTES);
    let (head, tail) = (text.floor_char_boundary(head), text.ceil_char_boundary(text.len() - tail));
    if head >= tail {
        return text.into();
    }
    format!("{}\n[...]\n{}", text[..head].trim_end_matches('\n'), &text[tail..])
}

/// Lines of text with their control characters spelled out, and nothing that XML forbids.
pub fn plain(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    let lines: Vec<_> = text.lines().map(line).collect();
    lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
