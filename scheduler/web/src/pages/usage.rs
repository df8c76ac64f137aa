//! What users and projects have used, their fair-share, and the cache's hit rate.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use wasq_core::{Holder, Usage};
use wasq_task::units::Time;

use super::layout::{self, Page, Tab};
use super::paging::{Address, Paging};
use super::parts::{heading, meter, percent};
use crate::{Snapshot, Viewer};

const ROWS: usize = 100;

#[derive(Deserialize)]
pub(super) struct Wanted {
    page: Option<usize>,
}

pub(super) async fn page(viewer: Viewer, Query(Wanted { page }): Query<Wanted>) -> Page {
    let snapshot = viewer.snapshot().await?;
    let content = snapshot.shared(&format!("usage {page:?}"), || {
        let mut rows: Vec<_> = snapshot.usage.iter().collect();
        rows.sort_by(|a, b| {
            a.holder.cmp(&b.holder).then(b.recent_core_seconds.total_cmp(&a.recent_core_seconds))
        });
        let paging = Paging::new(page, ROWS, rows.len());
        html! {
            (heading("Usage", &snapshot))
            div.bar { (paging.links(&Address::of("usage"), "rows")) }
            @if rows.is_empty() { p.card { "Nothing has been used yet." } }
            @for alike in rows[paging.range()].chunk_by(|a, b| a.holder == b.holder) {
                (holders(&snapshot, alike))
            }
            div.columns { (queues(&snapshot)) (cache(&snapshot)) }
        }
    });
    layout::live(&viewer, Tab::Usage, "Usage", &content)
}

fn holders(snapshot: &Snapshot, rows: &[&Usage]) -> Markup {
    let are_users = rows[0].holder == Holder::User;
    let peers = snapshot.usage.iter().filter(|row| row.holder == rows[0].holder);
    let most = peers.map(|row| row.recent_core_seconds).fold(0.0, f64::max);
    let hours = |seconds: f64| format!("{:.2}", seconds / 3600.0);
    let jobs = |row: &Usage| {
        Address::of("jobs")
            .with(if are_users { "user" } else { "q" }, &row.name)
            .with("state", "all")
    };
    html! {
        section.card.scroll {
            h2 { @if are_users { "Users" } @else { "Projects" } }
            table {
                thead {
                    tr {
                        th { "Name" } th.number.minor { "Running" } th.number { "Cores" }
                        th.number.minor { "Ended" } th.number.minor { "Core-hours" }
                        th.number { "Of late" } th.minor {}
                        @if are_users { th.number { "Fair-share" } th.minor {} }
                        th.number.minor { "Cache hits" }
                    }
                }
                tbody {
                    @for row in rows {
                        tr id={ "usage-" (are_users) "-" (row.name) } {
                            th.name scope="row" { a href=(jobs(row).href()) { (row.name) } }
                            td.number.minor { (row.running_tasks) }
                            td.number { (row.running_cores) }
                            td.number.minor { (row.ended_tasks) }
                            td.number.minor { (hours(row.core_seconds)) }
                            td.number { (hours(row.recent_core_seconds)) }
                            td.wide.minor { (meter(row.recent_core_seconds, most)) }
                            @if are_users {
                                td.number { (format!("{:.2}", row.fair_share)) }
                                td.wide.minor { (meter(row.fair_share, 1.0)) }
                            }
                            td.number.minor { (hit_rate(row.cache_hits, row.cache_misses).unwrap_or("–".into())) }
                        }
                    }
                }
            }
            @if are_users {
                p.soft {
                    "“Of late” is core-hours in which use loses half its weight every "
                    (Time(snapshot.policy.priority.half_life))
                    ". Fair-share is 1 with no such use and 0.5 with just one's share. "
                    @if snapshot.policy.priority.fair_share > 0.0 {
                        "The higher it is, the sooner one's jobs start."
                    } @else {
                        "This site does not order its queue by it."
                    }
                }
            }
        }
    }
}

fn hit_rate(hits: u64, misses: u64) -> Option<String> {
    (hits + misses > 0).then(|| percent(hits as f64 / (hits + misses) as f64))
}

fn cache(snapshot: &Snapshot) -> Markup {
    let (hits, misses) = snapshot.cache();
    html! {
        section.card #cache {
            h2 { "Cache" }
            @if let Some(rate) = hit_rate(hits, misses) {
                ul.figures {
                    li { b { (rate) } " hit rate" }
                    li { b { (hits) } " from the cache" }
                    li { b { (misses) } " had to run" }
                }
                (meter(hits as f64, (hits + misses) as f64))
            } @else {
                p { "No queued job has used the cache yet." }
            }
            p.soft { "A job with " code { "--reproducible" } " or " code { "--cache" } " runs only if its result is not known." }
        }
    }
}

fn queues(snapshot: &Snapshot) -> Markup {
    html! {
        section.card.scroll {
            h2 { "Queues" }
            table {
                thead { tr { th { "Name" } th.number { "Running" } th.number { "Cores" } th.number { "Waiting" } } }
                tbody {
                    @for (name, counts) in &snapshot.queues {
                        tr {
                            th scope="row" { a href=(Address::of("jobs").with("queue", name).href()) { (name) } }
                            td.number { (counts.running) }
                            td.number { (counts.cores) }
                            td.number { (counts.pending + counts.held) }
                        }
                    }
                }
            }
        }
    }
}
