//! The Gantt page: which nodes and which stretch of time it shows.

mod chart;
mod crowding;

use std::time::Duration;

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use wasq_core::Timestamp;

use super::layout::{self, Page, Tab};
use super::nodes::{filter_form, matching};
use super::paging::{Address, Paging, button};
use super::parts::{heading, local, when};
use crate::{Problem, Snapshot, Viewer};

const NODES_A_PAGE: usize = 128;
/// The year 9000, well within the calendar.
const LATEST_SECONDS: u64 = 221_845_392_000;

#[derive(Clone, Copy)]
struct Span {
    name: &'static str,
    length: Duration,
    /// The time between two labels of the axis.
    step: Duration,
}

const SPANS: [Span; 7] = [
    Span::of_minutes("4m", 4, 1),
    Span::of_minutes("10m", 10, 1),
    Span::of_minutes("30m", 30, 2),
    Span::of_minutes("2h", 120, 10),
    Span::of_minutes("8h", 480, 30),
    Span::of_minutes("1d", 1440, 120),
    Span::of_minutes("7d", 10_080, 1440),
];
/// With nothing ahead, the past is of more interest.
const IDLE_SPAN: Span = SPANS[2];

impl Span {
    const fn of_minutes(name: &'static str, length: u64, step: u64) -> Self {
        Self { name, length: Duration::from_mins(length), step: Duration::from_mins(step) }
    }

    /// The shortest that shows the end of most of what runs or is planned.
    fn fitting(snapshot: &Snapshot) -> Self {
        let mut ends: Vec<_> =
            snapshot.running.iter().chain(&snapshot.planned).map(|bar| bar.end).collect();
        let most = ends.len() * 3 / 4;
        if ends.is_empty() {
            return IDLE_SPAN;
        }
        let end = *ends.select_nth_unstable(most).1;
        let fits = |span: &Self| span.length * 2 / 3 >= end.since(snapshot.now);
        SPANS.into_iter().find(fits).unwrap_or(SPANS[SPANS.len() - 1])
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    #[serde(rename = "where")]
    filter: String,
    span: String,
    /// Seconds since 1970. Without it the chart moves with the present.
    from: Option<u64>,
    page: Option<usize>,
}

pub(super) async fn page(viewer: Viewer, Query(wanted): Query<Wanted>) -> Page {
    let snapshot = viewer.snapshot().await?;
    let span = match SPANS.into_iter().find(|span| span.name == wanted.span) {
        Some(span) => span,
        None if wanted.span.is_empty() => Span::fitting(&snapshot),
        None => {
            let names = SPANS.map(|span| span.name).join(", ");
            return Err(Problem::bad_request(format!("`span` is one of {names}")));
        }
    };
    let from = wanted.from.map(|from| Timestamp::from_secs(from.min(LATEST_SECONDS)));
    let start = from.unwrap_or(snapshot.now - span.length / 3);
    let gantt = viewer.gantt(start..start + span.length).await?;
    let from = wanted.from.map(|from| from.to_string()).unwrap_or_default();
    let address = Address::of("gantt")
        .with("where", &wanted.filter)
        .with("span", &wanted.span)
        .with("from", &from);
    let hidden = html! {
        @for (name, value) in [("span", &wanted.span), ("from", &from)] {
            @if !value.is_empty() { input type="hidden" name=(name) value=(value); }
        }
    };
    let content = snapshot.shared(&format!("{} {:?}", address.href(), wanted.page), || {
        let found = matching(&snapshot, &wanted.filter);
        let nodes = found.as_deref().unwrap_or_default();
        let paging = Paging::new(wanted.page, NODES_A_PAGE, nodes.len());
        html! {
            (heading("Gantt chart", &snapshot))
            div.bar {
                (filter_form("gantt", &wanted.filter, &hidden))
                (controls(&address.with("page", paging.number()), span, start, from.is_empty()))
                (paging.links(&address, "nodes"))
            }
            @match &found {
                Err(problem) => p.alert role="alert" { (problem.message) },
                Ok(nodes) if nodes.is_empty() => p.card { "No node matches." },
                Ok(nodes) => (chart::draw(&gantt, &nodes[paging.range()], start, span)),
            }
            p.soft {
                "From " (local(start).strftime("%F %R %Z")) ". A job is drawn to the end of its time \
                 limit until it ends, so the plan moves forward when one ends early."
                @if let Some(since) = gantt.complete_since.filter(|&since| since > start) {
                    " Jobs that ended before " (when(since, snapshot.now)) " are left out."
                }
            }
        }
    });
    layout::live(&viewer, Tab::Gantt, "Gantt chart", &content)
}

fn controls(address: &Address, span: Span, start: Timestamp, is_present: bool) -> Markup {
    // Whole steps, so that a link stays the same from one update to the next.
    let moved = |start: Timestamp| {
        let (seconds, step) = (start.since(Timestamp(0)).as_secs(), span.step.as_secs());
        Some(address.with("span", span.name).with("from", seconds - seconds % step).href())
    };
    html! {
        nav.row aria-label="Time" {
            (button(moved(start - span.length / 2), "Earlier"))
            (button((!is_present).then(|| address.with("from", "").href()), "Now"))
            (button(moved(start + span.length / 2 + span.step), "Later"))
        }
        nav.row aria-label="Length of time" {
            @for Span { name, .. } in SPANS {
                a.button href=(address.with("span", name).href())
                    aria-current=[(name == span.name).then_some("true")] { (name) }
            }
        }
    }
}
