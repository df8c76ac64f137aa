//! A job's MPI timeline, from the file that `--trace` wrote. Its owner may have changed that since.

mod chart;

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use axum::extract::Path;
use axum::response::IntoResponse;
use maud::{Markup, html};
use serde::Deserialize;
use tokio::sync::Semaphore;
use wasq_core::JobState;
use wasq_protocol::JobView;
use wasq_task::units::Size;
use wasq_timeline::{Chart, Lane, MAX_FILE_BYTES};

use super::job::selector;
use super::paging::{Address, Paging, button};
use super::parts::percent;
use crate::{Problem, Viewer};

const LANES_A_PAGE: usize = 64;
/// In microseconds.
const SHORTEST_WINDOW: f64 = 0.1;

/// A trace takes many times the memory and the time of any other page.
static READERS: Semaphore = Semaphore::const_new(2);

/// Which part to draw, in microseconds.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Zoom {
    from: Option<f64>,
    to: Option<f64>,
    page: Option<usize>,
}

pub(super) async fn file(
    viewer: Viewer,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    let view = viewer.job(selector(&id)?).await?;
    let (file, length) = open(&viewer, &view).await?;
    let saved = format!("attachment; filename=\"trace-{}.json\"", view.job.id);
    Ok(crate::api::attachment(file, length, saved))
}

fn path(view: &JobView) -> Option<&std::path::Path> {
    Some(view.private.as_ref()?.payload.launch.trace.as_ref()?.as_path())
}

async fn open(viewer: &Viewer, view: &JobView) -> Result<(File, u64), Problem> {
    let absent = || Problem::not_found("the job has no trace that you may see");
    viewer.job_file(view, path(view).ok_or_else(absent)?, MAX_FILE_BYTES).await
}

/// Nothing, for a job without a trace.
pub(super) async fn section(viewer: &Viewer, view: &JobView, zoom: Zoom) -> Markup {
    html! {
        @if path(view).is_some() {
            section.card #timeline {
                h2 { "MPI timeline" }
                @match view.status.state {
                    JobState::Ended => @match drawn(viewer, view, zoom).await {
                        Ok(timeline) => (timeline),
                        Err(cause) => p { "The trace cannot be drawn: " (cause) "." },
                    },
                    _ => p.soft { "It is drawn when the job has ended." },
                }
            }
        }
    }
}

async fn drawn(viewer: &Viewer, view: &JobView, zoom: Zoom) -> Result<Markup, String> {
    if view.status.started_at.is_none() {
        return Err("the job never started".into());
    }
    let turn = READERS.acquire().await;
    let unread = |problem: Problem| format!("no MPI step has left one: {}", problem.message);
    let ((file, length), id) = (open(viewer, view).await.map_err(unread)?, view.job.id.0);
    let draw = move || {
        let (_turn, mut bytes) = (turn, Vec::new());
        file.take(length).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.is_empty() {
            return Err("the job was stopped before it could write one".into());
        }
        match Chart::read(&bytes).map_err(|error| error.to_string())? {
            chart if chart.job == Some(id) => Ok(content(&chart, &format!("jobs/{id}"), zoom)),
            _ => Err("the file holds that of another run".into()),
        }
    };
    tokio::task::spawn_blocking(draw).await.map_err(|error| error.to_string())?
}

fn content(chart: &Chart, path: &str, zoom: Zoom) -> Markup {
    let within = |time: Option<f64>| time.filter(|time| (0.0..=chart.duration).contains(time));
    let from = within(zoom.from).unwrap_or(0.0);
    let window = from..within(zoom.to).unwrap_or(chart.duration).max(from + SHORTEST_WINDOW);
    let paging = Paging::new(zoom.page, LANES_A_PAGE, chart.lanes.len());
    let address = Address::of(path).with("page", paging.number());
    let at = |window: Range<f64>| {
        address
            .with("from", format!("{:.3}", window.start))
            .with("to", format!("{:.3}", window.end))
    };
    let shares = || chart.lanes.iter().map(|lane| lane.summary.waiting_share());
    let mean = shares().sum::<f64>() / chart.lanes.len().max(1) as f64;
    html! {
        div.bar {
            ul.figures {
                li { b { (chart::time(chart.duration)) } @if chart.is_modelled { " of modelled time" } @else { " in all" } }
                li { b { (percent(mean)) } " waiting on average" }
                li { b { (percent(shares().fold(0.0, f64::max))) } " at most" }
            }
            (controls(&window, chart.duration, |window| at(window).href()))
            (paging.links(&at(window.clone()), "ranks"))
        }
        (chart::draw(chart, paging.range(), window.clone(), |window| at(window).href()))
        p { a href={ (path) "/trace.json" } { "Save the trace" } ", to open it in Perfetto." }
        details { summary { "Totals by rank" } div.scroll { (totals(&chart.lanes[paging.range()])) } }
    }
}

fn controls(window: &Range<f64>, duration: f64, href: impl Fn(Range<f64>) -> String) -> Markup {
    let (length, middle) = (window.end - window.start, window.start.midpoint(window.end));
    let around = |leads_somewhere: bool, middle: f64, length: f64| {
        let start = (middle - length / 2.0).min(duration - length).max(0.0);
        leads_somewhere.then(|| href(start..(start + length).min(duration)))
    };
    let (has_earlier, has_later) = (window.start > 0.0, window.end < duration - 0.001);
    html! {
        nav.row aria-label="Time" {
            (button(around(has_earlier, middle - length / 2.0, length), "Earlier"))
            (button(around(has_later, middle + length / 2.0, length), "Later"))
            (button(around(length > 4.0 * SHORTEST_WINDOW, middle, length / 4.0), "Zoom in"))
            (button(around(has_earlier || has_later, middle, length * 4.0), "Zoom out"))
            (button(around(has_earlier || has_later, middle, duration), "All"))
        }
    }
}

fn totals(lanes: &[Lane]) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "Rank" } th { "Node" } th.number { "Computing" } th.number { "Waiting" }
                    th.number { "Other MPI" } th.number { "Messages sent" } th.number { "Bytes sent" }
                }
            }
            tbody {
                @for Lane { summary, .. } in lanes {
                    tr {
                        th scope="row" { (chart::name(summary)) }
                        td { (summary.node) }
                        @for micros in [summary.computing_us, summary.waiting_us, summary.mpi_us] {
                            td.number { (chart::time(micros)) }
                        }
                        td.number { (summary.sent_messages) }
                        td.number { (Size(summary.sent_bytes)) }
                    }
                }
            }
        }
    }
}
