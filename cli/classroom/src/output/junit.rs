//! `junit.xml`, for the teacher: a suite for each student, and a case for each test.

use maud::{Markup, PreEscaped, html};

use super::view::{self, plain};
use crate::{Finding, Marked, Results, Status, Test, show_points};

/// Why a case did not pass.
struct Problem {
    /// JUnit calls it an error, not a failure, when the test says nothing about the code.
    is_error: bool,
    kind: String,
    message: String,
    details: String,
}

pub fn xml(results: &Results) -> String {
    let problems_of = |marked| (0..results.tests.len()).map(move |at| problem(results, marked, at));
    let suites: Vec<Vec<_>> =
        results.students.iter().map(|marked| problems_of(marked).collect()).collect();
    let count = |suites: &[Vec<Option<Problem>>], is_error| {
        suites.iter().flatten().flatten().filter(|problem| problem.is_error == is_error).count()
    };
    // Every element gets an end tag, which makes this markup XML.
    let markup = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name=(plain(&results.lab)) tests=(suites.len() * results.tests.len())
            failures=(count(&suites, false)) errors=(count(&suites, true)) {
            "\n"
            @for (marked, suite) in results.students.iter().zip(suites.chunks(1)) {
                testsuite name=(plain(&marked.student.name)) tests=(results.tests.len())
                    failures=(count(suite, false)) errors=(count(suite, true)) {
                    "\n"
                    properties {
                        @if let Some(score) = marked.score() {
                            property name="score" value=(show_points(score)) {}
                        }
                        property name="max_score" value=(show_points(results.max_score())) {}
                    }
                    "\n"
                    @for (test, problem) in results.tests.iter().zip(&suite[0]) {
                        (case(marked, test, problem.as_ref())) "\n"
                    }
                }
                "\n"
            }
        }
        "\n"
    };
    markup.into_string()
}

fn problem(results: &Results, marked: &Marked, at: usize) -> Option<Problem> {
    let Some(attempt) = marked.attempts.get(at) else {
        let (kind, cause) = view::status(marked);
        // Once is enough for a log.
        let details = if at == 0 { view::abridged(&marked.build_log) } else { String::new() };
        let is_error = matches!(marked.status, Status::Error(_));
        return Some(Problem { is_error, kind: kind.into(), message: cause.into(), details });
    };
    (attempt.finding != Finding::Passed).then(|| Problem {
        is_error: attempt.is_our_fault(),
        kind: attempt.finding.to_string(),
        message: attempt.message.clone(),
        details: view::account(&results.tests[at], attempt),
    })
}

fn case(marked: &Marked, test: &Test, problem: Option<&Problem>) -> Markup {
    html! {
        testcase classname=(plain(&marked.student.name)) name=(plain(&test.name)) {
            @if let Some(Problem { is_error, kind, message, details }) = problem {
                @if *is_error {
                    error type=(kind) message=(plain(message)) { (plain(details)) }
                } @else {
                    failure type=(kind) message=(plain(message)) { (plain(details)) }
                }
            }
        }
    }
}
