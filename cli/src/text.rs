//! How values are shown to people.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use tabwriter::TabWriter;
use wasq_core::{TaskCounts, Timestamp, hostlist};
use wasq_dialects::common::clock;
pub use wasq_protocol::json::moment;
use wasq_task::units::Time;

/// Stdout, with tab-separated cells lined up in columns. It must be flushed.
pub fn table() -> TabWriter<impl Write> {
    TabWriter::new(io::BufWriter::new(io::stdout().lock())).minwidth(0)
}

pub fn local_time(time: Timestamp) -> String {
    clock::format(time, "%F %T")
}

/// A measured time, without digits that mean nothing.
pub fn elapsed(time: Duration) -> Time {
    Time(if time.as_secs() < 10 { time } else { Duration::from_secs(time.as_secs()) })
}

/// The same, from seconds.
pub fn seconds(seconds: f64) -> Time {
    elapsed(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Such as `1 core` or `4 cores`.
pub fn count(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The first `most` items with commas between them, or `-`.
pub fn list(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let left_out = items.len().saturating_sub(most);
    match (items.take(most).collect::<Vec<_>>().join(", "), left_out) {
        (shown, _) if shown.is_empty() => "-".into(),
        (shown, 0) => shown,
        (shown, _) => format!("{shown} and {left_out} more"),
    }
}

/// Such as `n[01-04],n09`, or `-`.
pub fn nodes<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Some(hostlist::compress(names)).filter(|list| !list.is_empty()).unwrap_or("-".into())
}

/// An array's tasks by state, leaving out the states that none is in.
pub fn task_counts(tasks: &TaskCounts) -> String {
    let ended = tasks.verdicts.iter().map(|(verdict, &count)| (count, verdict.to_string()));
    let live = [
        (tasks.running, "running"),
        (tasks.suspended, "suspended"),
        (tasks.pending, "pending"),
        (tasks.held, "held"),
    ];
    let counts = ended.chain(live.map(|(count, state)| (count, state.to_owned())));
    let counts = counts.filter(|&(count, _)| count > 0);
    counts.map(|(count, state)| format!("{count} {state}")).collect::<Vec<_>>().join(", ")
}
