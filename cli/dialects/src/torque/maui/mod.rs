//! Maui's `showq`, `showstart` and `checkjob`.

mod job;
mod showq;

use std::time::Duration;

use wasq_core::{JobState, Timestamp, WaitReason};
use wasq_protocol::JobView;

pub use job::{CHECKJOB, SHOWSTART, checkjob, parse_jobs, showstart};
pub use showq::Showq;

use super::listing::facts;
use crate::common::clock;

/// `00:59:42`, `5:20:52` or `1:05:20:52`.
fn span(time: Duration) -> String {
    let [hours, minutes, seconds] = clock::parts(time);
    let rest = format!("{minutes:02}:{seconds:02}");
    match (hours / 24, hours % 24) {
        (0, 0) => format!("00:{rest}"),
        (0, hours) => format!("{hours}:{rest}"),
        (days, hours) => format!("{days}:{hours:02}:{rest}"),
    }
}

fn date(moment: Timestamp) -> String {
    clock::format(moment, "%a %b %e %H:%M:%S")
}

fn remaining(view: &JobView) -> Duration {
    facts::walltime(view).saturating_sub(view.status.elapsed)
}

fn state(view: &JobView) -> &'static str {
    match (view.status.state, &view.status.waiting) {
        (JobState::Running, _) => "Running",
        (JobState::Suspended, _) => "Suspended",
        (JobState::Ended, _) => "Completed",
        (JobState::Held, _) => "Hold",
        (_, Some(WaitReason::Dependency { .. } | WaitReason::DependencyFailed { .. })) => "Hold",
        (_, Some(WaitReason::Impossible { .. })) => "Deferred",
        (JobState::Pending, _) => "Idle",
    }
}

fn priority(view: &JobView) -> f64 {
    view.status.priority.map_or(0.0, |priority| priority.total)
}

fn plural(count: usize, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}
