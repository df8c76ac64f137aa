//! `grades.csv`: a row for each student.

use std::io;

use wasq_task::printable;

use super::view;
use crate::{Results, show_points};

const COLUMNS: [&str; 7] = ["student", "score", "max_score", "status", "id", "late", "notes"];

pub fn csv(results: &Results) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let tests = results.tests.iter().map(|test| inert(&format!("test: {}", test.name)));
    writer.write_record(COLUMNS.map(String::from).into_iter().chain(tests))?;
    for marked in &results.students {
        let score = marked.score();
        let fixed: [String; COLUMNS.len()] = [
            inert(&marked.student.name),
            score.map(show_points).unwrap_or_default(),
            show_points(results.max_score()),
            view::status(marked).0.into(),
            inert(&marked.student.platform.id().unwrap_or_default()),
            if marked.student.late { "late" } else { "" }.into(),
            inert(&view::remarks(results, marked).join(". ")),
        ];
        let points = (0..results.tests.len()).map(|at| match marked.attempts.get(at) {
            Some(attempt) if !attempt.is_our_fault() => show_points(attempt.points),
            _ => score.map(show_points).unwrap_or_default(),
        });
        writer.write_record(fixed.into_iter().chain(points))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Text that no spreadsheet takes for a formula, even one that starts a new cell at each `;`.
fn inert(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    printable(text).split(';').map(defuse).collect::<Vec<_>>().join(";")
}
