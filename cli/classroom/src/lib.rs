//! Reads a class's submissions, and writes its marks and feedback.
//!
//! [`Class`] turns a folder, or a zip from Moodle or Canvas, into each student's files. Whoever
//! grades them fills in [`Results`], which writes every report, and a [`Sheet`] puts the marks into
//! the teacher's own export. Nothing here runs a program or reads a clock.

mod intake;
mod output;
mod results;
#[cfg(test)]
mod samples;
mod sheet;
mod student;

pub use intake::{Class, Files, IntakeError, Refusal, Submission, Wanted};
pub use output::{WriteError, diff_text};
pub use results::{Attempt, Finding, Marked, Results, Status, Test, excerpt, show_points};
pub use sheet::{Filled, Sheet, SheetError};
pub use student::{Platform, Student};

/// The first few of `items`, for a message.
fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| wasq_task::printable(item.as_ref()));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
