//! The teacher's page: how the class did, which tests it failed, and who needs a look.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::page::{bar, counted, frame, tone};
use super::view::{self, fraction, plain};
use crate::{Finding, Marked, Results, Status, show_points};

const ESCAPED_IN_LINKS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn page(results: &Results) -> String {
    let mut scores: Vec<_> = results.students.iter().filter_map(Marked::score).collect();
    scores.sort_by(f64::total_cmp);
    let unmarked = results.students.len() - scores.len();
    let timed = results.tests.iter().filter(|test| test.depends_on_load).count();
    let body = html! {
        header { div { p.quiet { "Class overview" } h1 { (plain(&results.lab)) } } }
        (figures(results, &scores))
        @if unmarked > 0 {
            div.notice.stop { p {
                "Grading went wrong for " (counted(unmarked, "student"))
                ", with no mark given. The causes are in the list of students."
            } }
        }
        @if timed > 0 || !results.notes.is_empty() {
            div.notice {
                @if timed > 0 {
                    p {
                        "The time limit of " (counted(timed, "test"))
                        " depends on the machine's load, so grading again may give other marks."
                    }
                }
                @for note in &results.notes { p { (plain(note)) } }
            }
        }
        h2 { "Marks" }
        (histogram(&scores, results.max_score()))
        h2 { "Tests, most often failed first" }
        (tests(results))
        h2 { "Students" }
        (students(results))
    };
    frame(results, "Class overview", &body)
}

/// `scores` are sorted.
fn figures(results: &Results, scores: &[f64]) -> Markup {
    let out_of = results.max_score();
    let average = |scores: &[f64]| match scores.len() {
        0 => "–".into(),
        count => {
            fraction((100.0 * scores.iter().sum::<f64>() / count as f64).round() / 100.0, out_of)
        }
    };
    let middle = scores.get(scores.len().saturating_sub(1) / 2..=scores.len() / 2).unwrap_or(&[]);
    let count = |fits: fn(&Status) -> bool| {
        results.students.iter().filter(|marked| fits(&marked.status)).count().to_string()
    };
    let figures = [
        ("Students", results.students.len().to_string()),
        ("Mean", average(scores)),
        ("Median", average(middle)),
        ("Full marks", scores.iter().filter(|&&score| score >= out_of).count().to_string()),
        ("Did not build", count(|status| matches!(status, Status::BuildFailed(_)))),
        ("Not accepted", count(|status| matches!(status, Status::Refused(_)))),
    ];
    html! { dl.figures { @for (name, value) in figures { div { dt.quiet { (name) } dd { (value) } } } } }
}

/// The lowest mark of each bar, and how many reach it but not the next. Full marks have their own.
pub(super) fn bins(scores: &[f64], out_of: f64) -> Vec<(f64, usize)> {
    let steps = (-2..9).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10f64.powi(power)));
    let mut steps = steps.filter(|step| out_of / step <= 12.0);
    // Whole marks are the usual ones, and need no bars between them.
    let whole = scores.iter().all(|score| score.fract() == 0.0);
    let step = steps.find(|&step| step >= 1.0 || !whole).unwrap_or(out_of);
    let edges = (0..12).map(|at| crate::results::rounded(f64::from(at) * step));
    let mut bins: Vec<_> =
        edges.filter(|&edge| edge < out_of).chain([out_of]).map(|edge| (edge, 0)).collect();
    for score in scores {
        let at = bins.iter().rposition(|(edge, _)| edge <= score).unwrap_or(0);
        bins[at].1 += 1;
    }
    bins
}

fn histogram(scores: &[f64], out_of: f64) -> Markup {
    let bins = bins(scores, out_of);
    let tallest = bins.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    html! {
        ol.histogram {
            @for (edge, count) in &bins {
                li {
                    div.column {
                        @if *count > 0 {
                            (count)
                            span style=(format!("height:{:.2}rem", 8.5 * *count as f64 / tallest as f64)) {}
                        }
                    }
                    (show_points(*edge))
                }
            }
        }
        p.quiet { "Each bar counts the students from its mark up to, but not including, the next." }
    }
}

fn tests(results: &Results) -> Markup {
    let ran = results.students.iter().filter(|marked| !marked.attempts.is_empty()).count();
    let mut rows: Vec<_> =
        results.tests.iter().map(|test| (test, BTreeMap::new(), 0usize)).collect();
    for marked in &results.students {
        for ((_, findings, failed), attempt) in rows.iter_mut().zip(&marked.attempts) {
            if attempt.finding != Finding::Passed && !attempt.is_our_fault() {
                *findings.entry(attempt.finding).or_insert(0usize) += 1;
                *failed += 1;
            }
        }
    }
    rows.sort_by_key(|(_, _, failed)| Reverse(*failed));
    let causes = |findings: &BTreeMap<Finding, usize>| {
        let mut causes: Vec<_> = findings.iter().collect();
        causes.sort_by_key(|(_, count)| Reverse(**count));
        let causes =
            causes.iter().map(|(finding, count)| format!("{} ({count})", view::words(**finding)));
        causes.collect::<Vec<_>>().join(", ")
    };
    html! {
        div.scrolls { table.list {
            thead { tr { th { "Test" } th.points { "Worth" } th colspan="2" { "Failed by" } th { "How" } } }
            tbody {
                @for (test, findings, failed) in &rows {
                    tr {
                        th scope="row" {
                            @if let Some(group) = &test.group { span.quiet { (plain(group)) ": " } }
                            (plain(&test.name))
                            @if test.hidden { " " span.tag { "hidden" } }
                            @if test.depends_on_load { " " span.tag { "timed" } }
                        }
                        td.points { (show_points(test.points)) }
                        td.narrow { (bar(*failed as f64, ran as f64, "bad")) }
                        td.points.narrow { (failed) " of " (ran) }
                        td.quiet.remarks { (causes(findings)) }
                    }
                }
            }
        } }
    }
}

fn students(results: &Results) -> Markup {
    let out_of = results.max_score();
    html! {
        div.scrolls { table.list {
            thead { tr { th { "Student" } th.points { "Mark" } th { "Tests" } th { "Notes" } } }
            tbody {
                @for marked in &results.students {
                    @let file = utf8_percent_encode(&marked.student.key, ESCAPED_IN_LINKS);
                    tr {
                        th scope="row" {
                            a href=(format!("feedback/{file}.html")) { bdi { (plain(&marked.student.name)) } }
                            @if marked.student.late { " " span.tag { "late" } }
                        }
                        td.points { (marked.score().map_or("none".into(), |score| fraction(score, out_of))) }
                        td.marks { (signs(results, marked)) }
                        td.quiet.remarks { (plain(&view::remarks(results, marked).join(". "))) }
                    }
                }
            }
        } }
    }
}

fn signs(results: &Results, marked: &Marked) -> Markup {
    html! {
        @match marked.status {
            Status::Refused(_) => div.bad { "not accepted" },
            Status::BuildFailed(_) => div.bad { "did not build" },
            Status::Error(_) => div.bad { "error" },
            Status::Graded => {
                @for (test, attempt) in results.tests.iter().zip(&marked.attempts) {
                    @let (class, sign) = tone(attempt.finding);
                    @let title = format!("{}: {}\n{}", test.name, view::words(attempt.finding), attempt.message);
                    span.(class) title=(plain(&title)) { (sign) }
                }
            }
        }
    }
}
