//! The queue: a search, and a page of what it finds.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use wasq_core::JobState::{self, Ended, Held, Pending, Running, Suspended};
use wasq_core::Timestamp;
use wasq_protocol::{JobView, Part, words};
use wasq_task::units::Time;

use super::layout::{self, Page, Tab};
use super::paging::{Address, Paging};
use super::parts::{badge, chip, heading, when};
use crate::{Problem, Search, Snapshot, Viewer};

const ROWS: usize = 50;
/// Each choice of `state`, its label, and what it stands for.
const STATES: [(&str, &str, &[JobState]); 5] = [
    ("", "Running and waiting", &[]),
    ("running", "Running", &[Running, Suspended]),
    ("waiting", "Waiting", &[Pending, Held]),
    ("ended", "Ended", &[Ended]),
    ("all", "All", &[Running, Suspended, Pending, Held, Ended]),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    q: String,
    state: String,
    user: String,
    queue: String,
    page: Option<usize>,
}

pub(super) async fn page(viewer: Viewer, Query(wanted): Query<Wanted>) -> Page {
    let states = STATES.iter().find(|(name, ..)| *name == wanted.state);
    let (.., states) =
        states.ok_or_else(|| Problem::bad_request("`state` is running, waiting, ended or all"))?;
    let named = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let mut search = Search {
        text: wanted.q.clone(),
        user: named(&wanted.user),
        queue: named(&wanted.queue),
        states: states.to_vec(),
        offset: Paging::new(wanted.page, ROWS, u32::MAX as usize).range().start,
        limit: ROWS,
    };
    let mut found = viewer.jobs(&search).await?;
    let paging = Paging::new(wanted.page, ROWS, found.total);
    if paging.range().start != search.offset {
        search.offset = paging.range().start;
        found = viewer.jobs(&search).await?;
    }
    let snapshot = viewer.snapshot().await?;
    let Wanted { q, state, user, queue, .. } = &wanted;
    let address = Address::of("jobs")
        .with("q", q)
        .with("state", state)
        .with("user", user)
        .with("queue", queue);
    let content = html! {
        (heading("Queue", &snapshot))
        div.bar { (form(&viewer, &snapshot, &wanted)) (paging.links(&address, "jobs")) }
        section.card.scroll aria-label="Jobs" {
            @if found.rows.is_empty() {
                p { "No job is found." }
                @if state.is_empty() { a href=(address.with("state", "all").href()) { "Include those that have ended" } }
            } @else {
                (table(&found.rows, snapshot.now))
            }
        }
    };
    layout::live(&viewer, Tab::Queue, "Queue", &content)
}

fn form(viewer: &Viewer, snapshot: &Snapshot, wanted: &Wanted) -> Markup {
    let choice = |chosen: &str, value: &str, label: &str| {
        html! { option value=(value) selected[chosen == value] { (label) } }
    };
    let other = Some(&*wanted.user).filter(|&user| !user.is_empty() && Some(user) != viewer.user());
    html! {
        form.row role="search" action="jobs" {
            input #search type="search" name="q" value=(wanted.q) aria-label="Search"
                placeholder="Id, name, user or project";
            select name="state" aria-label="State" {
                @for (value, label, _) in STATES { (choice(&wanted.state, value, label)) }
            }
            select name="user" aria-label="User" {
                (choice(&wanted.user, "", "Everyone's"))
                @if let Some(user) = viewer.user() { (choice(&wanted.user, user, "Mine")) }
                @if let Some(user) = other { (choice(user, user, user)) }
            }
            select name="queue" aria-label="Queue" {
                (choice(&wanted.queue, "", "All queues"))
                @for (name, _) in &snapshot.queues { (choice(&wanted.queue, name, name)) }
            }
            button { "Search" }
        }
    }
}

pub(super) fn table(rows: &[JobView], now: Timestamp) -> Markup {
    html! {
        table.jobs {
            thead {
                tr {
                    th { "Job" } th { "Name" } th { "User" } th { "Queue" } th { "State" }
                    th.number { "Cores" } th.number { "Time" } th { "Start" } th { "Where, or why" }
                }
            }
            tbody { @for view in rows { (row(view, now)) } }
        }
    }
}

fn row(view @ JobView { job, status, part, .. }: &JobView, now: Timestamp) -> Markup {
    let (selector, walltime) = (view.selector(), Time(view.walltime()));
    html! {
        tr id={ "job-" (selector) } {
            th scope="row" {
                (chip(selector))
                @if let Part::Tasks(ranges) = part {
                    " " (words::count(ranges.iter().map(ExactSizeIterator::len).sum::<usize>(), "task"))
                }
            }
            td.name { (job.name) }
            td { (job.user) }
            td.minor { (job.queue) }
            td { (badge(status)) }
            td.number data-label="cores" { (view.cores()) }
            td.number data-label="time" {
                @match (&status.tasks, status.started_at) {
                    (Some(_), _) => span.soft { (walltime) " each" },
                    (None, Some(_)) => { (words::elapsed(status.elapsed)) span.soft { " of " (walltime) } },
                    (None, None) => span.soft { (walltime) },
                }
            }
            @match (status.started_at, &status.estimate) {
                (Some(start), _) => td data-label="start" { (when(start, now)) },
                (None, Some(estimate)) => td.unbroken data-label="start" {
                    (when(estimate.start, now))
                    span.soft { @if estimate.reserved { " promised" } @else { " expected" } }
                },
                (None, None) => td {},
            }
            td { (words::detail(status)) }
        }
    }
}
