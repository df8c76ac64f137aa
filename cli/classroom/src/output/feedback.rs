//! The page that one student gets.

use maud::{Markup, html};

use super::diff::{self, Line, Row};
use super::page::{bar, counted, frame, tone};
use super::view::{self, Seen, abridged, fraction, plain};
use crate::{Attempt, Finding, Marked, Results, Status, Test};

/// How many failed tests start unfolded. The rest often fail for the same reason.
const UNFOLDED: usize = 3;

pub fn page(results: &Results, marked: &Marked) -> String {
    let out_of = results.max_score();
    let body = html! {
        header {
            div {
                p.quiet { (plain(&results.lab)) }
                h1 { bdi { (plain(marked.student.bare_name())) } }
            }
            @if let Some(score) = marked.score() { p.score { (fraction(score, out_of)) } }
        }
        @if let Some(score) = marked.score() {
            (bar(score, out_of, "good"))
            (submission(marked))
            (tests(&view::seen(results, marked)))
        } @else {
            div.notice.stop { p { (view::NO_MARK) } }
        }
    };
    frame(results, marked.student.bare_name(), &body)
}

fn submission(marked: &Marked) -> Markup {
    let log = plain(&abridged(&marked.build_log));
    let passed =
        marked.attempts.iter().filter(|attempt| attempt.finding == Finding::Passed).count();
    html! {
        @match &marked.status {
            Status::Refused(cause) => div.notice.stop {
                p { strong { "Your submission was not accepted" } } p { (plain(cause)) }
            },
            Status::BuildFailed(cause) => div.notice.stop {
                p { strong { "Your submission did not build" } } p { (plain(cause)) }
            },
            _ => p { (passed) " of " (counted(marked.attempts.len(), "test")) " passed." },
        }
        @if marked.student.late || !marked.student.notes.is_empty() {
            div.notice {
                @if marked.student.late { p { "Handed in late. This mark includes no penalty for that." } }
                @for note in &marked.student.notes { p { (plain(note)) } }
            }
        }
        @if !log.is_empty() {
            details.test open[marked.status != Status::Graded] {
                summary { span.name { "What the compiler said" } }
                div { pre { (log) } }
            }
        }
    }
}

fn tests(seen: &[Seen<'_>]) -> Markup {
    let mut groups: Vec<(Option<&str>, Vec<Markup>)> = Vec::new();
    let mut hidden = Vec::new();
    let mut failed = 0;
    for seen in seen {
        match *seen {
            Seen::Visible(test, attempt) => {
                let is_failure = attempt.finding != Finding::Passed;
                failed += usize::from(is_failure);
                let markup = visible(test, attempt, is_failure && failed <= UNFOLDED);
                match groups.iter_mut().find(|(group, _)| *group == test.group.as_deref()) {
                    Some((_, members)) => members.push(markup),
                    None => groups.push((test.group.as_deref(), vec![markup])),
                }
            }
            Seen::Hidden { number, points, out_of, passed } => {
                let lost = if points > 0.0 { Finding::Partial } else { Finding::WrongAnswer };
                let (finding, said) =
                    if passed { (Finding::Passed, "passed") } else { (lost, "not passed") };
                let name = format!("Hidden test {number}");
                hidden.push(
                    html! { div.test { p { (heading(&name, finding, said, points, out_of)) } } },
                );
            }
        }
    }
    groups.extend((!hidden.is_empty()).then_some((Some("Hidden tests"), hidden)));
    html! {
        @for (group, members) in &groups {
            h2 { (plain(group.unwrap_or("Tests"))) }
            @for member in members { (member) }
        }
    }
}

fn heading(name: &str, finding: Finding, said: &str, points: f64, out_of: f64) -> Markup {
    let (class, sign) = tone(finding);
    html! {
        span.sign.(class) aria-hidden="true" { (sign) }
        span.name { (plain(name)) }
        span.(class) { (said) }
        span.points { (fraction(points, out_of)) }
    }
}

fn visible(test: &Test, attempt: &Attempt, unfolded: bool) -> Markup {
    let said = view::words(attempt.finding);
    let ended_badly = matches!(attempt.finding, Finding::Ended(_));
    // A crash or deadlock report has the message as its own first line.
    let is_repeated = ended_badly && abridged(&attempt.stderr).contains(&attempt.message);
    let facts = [
        (test.ranks > 1).then(|| format!("{} ranks", test.ranks)),
        attempt.fuel.map(|fuel| format!("{} fuel used", thousands(fuel))),
        (!test.comparison.is_empty()).then(|| format!("output compared {}", test.comparison)),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let arguments = shlex::try_join(test.arguments.iter().map(String::as_str)).unwrap_or_default();
    html! {
        details.test open[unfolded] {
            summary { (heading(&test.name, attempt.finding, &said, attempt.points, test.points)) }
            div {
                @if !attempt.message.is_empty() && !is_repeated { p { (plain(&attempt.message)) } }
                @if !facts.is_empty() { p.quiet { (plain(&facts)) } }
                @if test.depends_on_load { p.quiet { (view::LOAD_WARNING) } }
                @if ended_badly { (block("What went wrong", &attempt.stderr)) }
                (block("Arguments", &arguments))
                (block("Input", &test.stdin))
                @if let Some(expected) = view::unmet(test, attempt) {
                    (side_by_side(expected, &attempt.stdout))
                } @else {
                    @if ended_badly { (block("Expected output", test.expected.as_deref().unwrap_or(""))) }
                    (block("Your output", &attempt.stdout))
                }
                @if !ended_badly { (block("Your error output", &attempt.stderr)) }
            }
        }
    }
}

fn block(title: &str, text: &str) -> Markup {
    // A browser drops the first newline of a `pre`, which must not be the text's own.
    html! { @if !text.is_empty() { h3 { (title) } pre.wrapped { "\n" (plain(&abridged(text))) } } }
}

fn side_by_side(expected: &str, actual: &str) -> Markup {
    // Where a line has no counterpart, its colour says enough.
    let cells = |line: Option<&Line>, class: &str, has_counterpart: bool| {
        html! {
            @if let Some(Line { number, parts: [start, middle, end] }) = line {
                td.number.(class) { (number) }
                td.(class) {
                    (start)
                    @if has_counterpart && !middle.is_empty() { mark { (middle) } } @else { (middle) }
                    (end)
                }
            } @else {
                td {} td {}
            }
        }
    };
    html! {
        table.diff {
            colgroup { col.number; col; col.number; col; }
            thead { tr {
                th colspan="2" { "Expected output" }
                th colspan="2" { "Your output" @if actual.is_empty() { " (nothing)" } }
            } }
            tbody {
                @for row in diff::rows(expected, actual, 40) {
                    tr {
                        @match &row {
                            Row::Same(left, right) => {
                                (cells(Some(left), "same", false)) (cells(Some(right), "same", false))
                            }
                            Row::Changed { expected, actual } => {
                                (cells(expected.as_ref(), "expected", actual.is_some()))
                                (cells(actual.as_ref(), "actual", expected.is_some()))
                            }
                            Row::Gap => td.gap colspan="4" { "⋯" },
                        }
                    }
                }
            }
        }
    }
}

fn thousands(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        rest => format!("{},{:03}", thousands(rest), number % 1000),
    }
}
