//! Gradescope's `results.json`, which the student reads.

use serde_json::{Value, json};

use super::view::{self, Seen};
use crate::results::rounded;
use crate::{Finding, Marked, Results, Status};

pub fn report(results: &Results, marked: &Marked) -> Value {
    // Gradescope reads anything but "text" as markup.
    let mut report = json!({ "output_format": "text", "test_output_format": "text", "test_name_format": "text" });
    let Some(score) = marked.score() else {
        // Without a score Gradescope says that the autograder failed, rather than give a zero.
        report["output"] = view::NO_MARK.into();
        return report;
    };
    let cause = match &marked.status {
        Status::Refused(cause) => Some(format!("Your submission was not accepted: {cause}")),
        Status::BuildFailed(cause) => Some(format!("Your submission did not build: {cause}")),
        Status::Graded | Status::Error(_) => None,
    };
    let log = Some(view::abridged(&marked.build_log)).filter(|log| !log.is_empty());
    let lines: Vec<_> = cause.into_iter().chain(marked.student.notes.clone()).chain(log).collect();
    report["output"] = view::plain(&lines.join("\n")).into();
    report["score"] = score.into();
    report["tests"] = view::seen(results, marked).iter().map(test).collect();
    report
}

/// A hidden test is listed too, since Gradescope's own hiding would also hide the total.
fn test(seen: &Seen<'_>) -> Value {
    let (name, points, out_of, passed, output) = match *seen {
        Seen::Visible(test, attempt) => {
            let group = test.group.as_ref().map(|group| format!("{group}: ")).unwrap_or_default();
            let passed = attempt.finding == Finding::Passed;
            (group + &test.name, attempt.points, test.points, passed, view::account(test, attempt))
        }
        Seen::Hidden { number, points, out_of, passed } => {
            (format!("Hidden test {number}"), points, out_of, passed, String::new())
        }
    };
    json!({
        "name": view::plain(&name),
        "score": rounded(points),
        "max_score": rounded(out_of),
        "status": if passed { "passed" } else { "failed" },
        "output": output,
        "visibility": "visible",
    })
}
