//! Small things that several pages show.

use std::sync::LazyLock;

use jiff::Zoned;
use jiff::tz::TimeZone;
use maud::{Markup, Render, html};
use wasq_core::{JobId, JobState, NodeState, Selector, Status, Timestamp};
use wasq_protocol::json::moment;
use wasq_task::Verdict;

use crate::Snapshot;

/// The stylesheet has this many. It is prime, so that ids at even steps get them all.
const COLOURS: u64 = 11;

pub(super) fn colour(job: JobId) -> String {
    format!("c{}", job.0 % COLOURS)
}

/// A job's number in its colour, which leads to its page.
pub(super) fn chip(job: Selector) -> Markup {
    html! { a class={ "chip " (colour(job.id)) } href={ "jobs/" (job) } { (job) } }
}

pub(super) fn badge(status: &Status) -> Markup {
    let (tone, sign) = match (status.state, &status.outcome) {
        (JobState::Ended, Some(outcome)) => mark(outcome.verdict),
        (JobState::Running, _) => ("busy", "▸"),
        (JobState::Held | JobState::Suspended, _) => ("warn", "‖"),
        (JobState::Pending | JobState::Ended, _) => ("soft", "○"),
    };
    html! {
        span class={ "badge " (tone) } {
            span aria-hidden="true" { (sign) " " }
            @match &status.outcome {
                Some(outcome) if status.state == JobState::Ended => (outcome.verdict),
                _ if status.stopping => "stopping",
                _ => (status.state),
            }
        }
    }
}

/// A verdict's class in the stylesheet, and its sign.
pub(super) fn mark(verdict: Verdict) -> (&'static str, &'static str) {
    match verdict {
        Verdict::Completed => ("good", "✓"),
        Verdict::Cancelled | Verdict::Preempted => ("warn", "✕"),
        _ => ("bad", "✕"),
    }
}

/// On the controller's calendar, as the commands show it.
pub(super) fn local(time: Timestamp) -> Zoned {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    moment(time).to_zoned(ZONE.clone())
}

/// With its day, unless that is today.
pub(super) fn when(time: Timestamp, now: Timestamp) -> Markup {
    let shown = local(time);
    let layout = if shown.date() == local(now).date() { "%T" } else { "%b %-d, %R" };
    html! {
        time datetime=(shown.strftime("%FT%T%:z")) title=(shown.strftime("%F %T %Z")) {
            (shown.strftime(layout))
        }
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A bar beside a number that says the same.
pub(super) fn meter(part: f64, whole: f64) -> Markup {
    let share = if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 };
    html! { meter aria-hidden="true" value=(format!("{share:.3}")) {} }
}

pub(super) fn facts<V: Render>(rows: impl IntoIterator<Item = (impl Render, Option<V>)>) -> Markup {
    html! {
        dl.facts {
            @for (label, value) in rows {
                @if let Some(value) = value { dt { (label) } dd { (value) } }
            }
        }
    }
}

/// A page's title, beside the figures of the whole cluster.
pub(super) fn heading(title: &str, snapshot: &Snapshot) -> Markup {
    let up = || snapshot.nodes.iter().filter(|node| node.state == NodeState::Up);
    let (used, cores) = up().fold((0, 0), |(used, all), node| {
        (used + u64::from(node.used_cores), all + u64::from(node.cores))
    });
    let counts = &snapshot.counts;
    html! {
        div.bar {
            h1 { (title) }
            ul.figures {
                li { b { (up().count()) } " of " (snapshot.nodes.len()) " nodes up" }
                li { b { (used) } " of " (cores) " cores in use" }
                li { b { (counts.running) } " running" }
                li { b { (counts.pending + counts.held) } " waiting" }
            }
        }
    }
}
