//! One job, its output, and what its owner can do to it.

use axum::extract::{Path, Query};
use axum::response::Redirect;
use maud::{Markup, html};
use wasq_core::{Control, JobState, Selector, TaskCounts, Timestamp};
use wasq_protocol::{JobView, Part, Stream, words};
use wasq_task::units::{Size, Time};

use super::layout::{self, Page, Tab};
use super::parts::{badge, facts, mark, meter, percent, when};
use super::{queue, timeline};
use crate::{Problem, Viewer};

const TAIL_BYTES: u32 = 16 << 10;
const LOG_BYTES: u32 = 256 << 10;
const TASK_ROWS: usize = 50;
const EVENT_ROWS: usize = 100;
/// The heading has these already.
const IN_HEADING: [&str; 6] = ["job", "name", "state", "reason", "verdict", "tasks"];

pub(super) fn selector(id: &str) -> Result<Selector, Problem> {
    id.parse().map_err(|error| Problem::bad_request(format!("{error}")))
}

pub(super) async fn page(
    viewer: Viewer,
    Path(id): Path<String>,
    Query(zoom): Query<timeline::Zoom>,
) -> Page {
    let view = viewer.job(selector(&id)?).await?;
    let (selector, now) = (view.selector(), viewer.snapshot().await?.now);
    let events = viewer.events(selector).await?;
    let is_array = view.job.array.is_some() && view.part == Part::Whole;
    let tasks = if is_array { viewer.tasks(view.job.id, TASK_ROWS).await? } else { Vec::new() };
    let mut request = words::standing(&view);
    request.retain(|(label, _)| !IN_HEADING.contains(label));
    request.extend(view.private.iter().flat_map(|private| words::request(&view, private)));
    let main = html! {
        main data-live[view.status.state != JobState::Ended] {
            div.bar {
                div.row { h1 { "Job " (selector) ": " (view.job.name) } (badge(&view.status)) }
                @if viewer.may_change(&view.job) { (actions(&view)) }
            }
            section.card #standing { (standing(&view, now)) }
            @if let Some(counts) = &view.status.tasks { (progress(counts, &tasks, now)) }
            (timeline::section(&viewer, &view, zoom).await)
            div.columns {
                section.card { h2 { "Request" } (facts(request)) }
                div {
                    @if !is_array && view.status.started_at.is_some() { (use_of_limits(&view)) }
                    section.card #events {
                        h2 { "Events" }
                        (facts(events[events.len().saturating_sub(EVENT_ROWS)..].iter().map(|event| (when(event.at, now), Some(&event.what)))))
                    }
                }
            }
            @if !viewer.sees_inside(&view.job) {
                p.card #private { "Only its owner and administrators see its command and its output." }
            } @else if !is_array && view.status.started_at.is_some() {
                (output(&viewer, &view).await)
            }
        }
    };
    layout::page(&viewer, Tab::Queue, &format!("Job {selector}: {}", view.job.name), &main)
}

fn actions(view: &JobView) -> Markup {
    let (selector, state) = (view.selector(), view.status.state);
    let has = |wanted, count: fn(&TaskCounts) -> u32| {
        state == wanted || view.status.tasks.as_ref().is_some_and(|tasks| count(tasks) > 0)
    };
    let form = |action: &str, button: Markup| {
        html! { form id=(action) method="post" action={ "jobs/" (selector) "/" (action) } { (button) } }
    };
    html! {
        div.row {
            @if has(JobState::Pending, |tasks| tasks.pending) { (form("hold", html! { button { "Hold" } })) }
            @if has(JobState::Held, |tasks| tasks.held) { (form("release", html! { button { "Release" } })) }
            @if state != JobState::Ended {
                details.confirm {
                    summary.button { "Cancel…" }
                    (form("cancel", html! { button.danger { "Yes, cancel job " (selector) } }))
                }
            }
        }
    }
}

pub(super) async fn act(
    viewer: Viewer,
    Path((id, action)): Path<(String, String)>,
) -> Result<Redirect, Problem> {
    let control = match action.as_str() {
        "cancel" => Control::Cancel,
        "hold" => Control::Hold,
        "release" => Control::Release,
        _ => return Err(Problem::bad_request("a job can be cancelled, held or released")),
    };
    let selector = selector(&id)?;
    viewer.control(selector, control).await?;
    Ok(Redirect::to(&format!("{}jobs/{selector}", viewer.base())))
}

fn standing(JobView { job, part, status, .. }: &JobView, now: Timestamp) -> Markup {
    let verdict = status.outcome.as_ref().map(|outcome| {
        html! {
            b class=(mark(outcome.verdict).0) { (outcome.verdict) }
            @if !outcome.message.is_empty() { ": " (outcome.message) }
            @if outcome.cached { " (from the cache)" }
        }
    });
    let estimate = status.estimate.as_ref().map(|estimate| {
        html! {
            (when(estimate.start, now)) @if estimate.reserved { " at the latest" }
            @if !estimate.nodes.is_empty() { ", on " (words::nodes(&estimate.nodes)) }
            @if let Some(after) = estimate.after { ", after job " a href={ "jobs/" (after) } { (after) } }
        }
    });
    facts([
        ("verdict", verdict),
        ("reason", status.waiting.as_ref().map(|reason| html! { (reason) })),
        ("expected start", estimate),
        ("nodes", (!status.nodes.is_empty()).then(|| html! { (words::nodes(&status.nodes)) })),
        ("submitted", Some(when(job.submitted_at, now))),
        (
            "task of",
            (*part != Part::Whole)
                .then(|| html! { a href={ "jobs/" (job.id) } { "array " (job.id) } }),
        ),
    ])
}

fn progress(counts: &TaskCounts, tasks: &[JobView], now: Timestamp) -> Markup {
    let ended = counts.verdicts.iter().map(|(&verdict, &count)| (mark(verdict).0, count));
    let stretches = ended.chain([("busy", counts.running + counts.suspended)]);
    let stretches = stretches.scan(0, |reached, (tone, count)| {
        Some((tone, std::mem::replace(reached, *reached + count), count))
    });
    let part = |count: u32| format!("{:.2}%", 100.0 * f64::from(count) / f64::from(counts.total));
    html! {
        section.card.scroll #tasks {
            h2 { (counts.ended) " of " (words::count(counts.total, "task")) " have ended" }
            svg.progress aria-hidden="true" {
                @for (tone, start, count) in stretches {
                    rect class=(tone) x=(part(start)) width=(part(count)) height="100%" {}
                }
            }
            p { (words::task_counts(counts)) }
            (queue::table(tasks, now))
            @if tasks.len() >= TASK_ROWS {
                p.soft { "These are the first " (TASK_ROWS) " rows. " code { "wasq jobs --tasks " (tasks[0].job.id) } " lists all." }
            }
        }
    }
}

fn use_of_limits(view: &JobView) -> Markup {
    let row = |what: &str, (used, limit): (String, String), (part, whole): (f64, f64)| {
        html! {
            tr {
                th scope="row" { (what) }
                td.number { (used) span.soft { " of " (limit) } }
                td.wide { (meter(part, whole)) }
                td.number { (percent(part / whole.max(f64::MIN_POSITIVE))) }
            }
        }
    };
    let time = |what, used, limit| {
        let shown = (words::elapsed(used).to_string(), words::elapsed(limit).to_string());
        row(what, shown, (used.as_secs_f64(), limit.as_secs_f64()))
    };
    // Another account's outcome has no figures.
    let outcome = view.status.outcome.as_ref().filter(|outcome| outcome.wall_seconds > 0.0);
    let elapsed = outcome.map_or(view.status.elapsed, |it| words::seconds(it.wall_seconds).0);
    html! {
        section.card.scroll #use {
            h2 { "Use against limits" }
            table {
                (time(if outcome.is_some() { "time" } else { "time since its start" }, elapsed, view.walltime()))
                @if let Some(outcome) = outcome {
                    @let Time(cpu) = words::seconds(outcome.cpu_seconds);
                    (time("processor", cpu, cpu.max(elapsed * view.cores())))
                    @let (peak, most) = (outcome.peak_memory_bytes, view.memory_bytes());
                    (row("memory", (Size(peak).to_string(), Size(most).to_string()), (peak as f64, most as f64)))
                    @if let Some((used, most)) = outcome.fuel_used.zip(view.job.limits.fuel) {
                        (row("fuel", (used.to_string(), most.to_string()), (used as f64, most as f64)))
                    }
                }
            }
            @if view.status.state != JobState::Ended { p.soft { "Memory and processor time are known once it ends." } }
        }
    }
}

async fn output(viewer: &Viewer, view: &JobView) -> Markup {
    let is_apart = view.private.as_ref().is_some_and(|private| {
        private.error_file.is_some() && private.error_file != private.output_file
    });
    let streams = [(Stream::Output, "Output", ""), (Stream::Errors, "Errors", "?stream=errors")];
    html! {
        @for &(stream, title, query) in &streams[..1 + usize::from(is_apart)] {
            section.card id=(title.to_lowercase()) {
                div.bar { h2 { (title) } a href={ "jobs/" (view.selector()) "/log" (query) } { "As text" } }
                @match tail(viewer, view.selector(), stream, TAIL_BYTES).await {
                    Ok(text) if text.is_empty() => p.soft { "Nothing has been written." },
                    // A parser drops the first line break of a `pre`.
                    Ok(text) => pre.log tabindex="0" role="group" aria-label=(title) { "\n" (text) },
                    Err(problem) => p.soft { (problem.message) },
                }
            }
        }
    }
}

#[derive(serde::Deserialize)]
pub(super) struct Which {
    stream: Option<String>,
}

pub(super) async fn log(
    viewer: Viewer,
    Path(id): Path<String>,
    Query(which): Query<Which>,
) -> Result<String, Problem> {
    let stream =
        if which.stream.as_deref() == Some("errors") { Stream::Errors } else { Stream::Output };
    tail(&viewer, selector(&id)?, stream, LOG_BYTES).await
}

async fn tail(
    viewer: &Viewer,
    job: Selector,
    stream: Stream,
    bytes: u32,
) -> Result<String, Problem> {
    let tail = viewer.log_tail(job, stream, bytes).await?;
    let text = String::from_utf8_lossy(&tail.bytes);
    Ok(match tail.offset {
        0 => text.into_owned(),
        skipped => format!("[the first {} are left out]\n{text}", Size(skipped)),
    })
}
