//! The nodes as a grid of cores, and one node by itself.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use wasq_core::{JobId, NodeState, NodeStatus};
use wasq_protocol::words;
use wasq_task::units::Size;

use super::drawing::Shape;
use super::layout::{self, Page, Tab};
use super::paging::{Address, Paging};
use super::parts::{chip, colour, facts, heading, when};
use crate::{Problem, Snapshot, Viewer};

/// A page has about this many cores, within these numbers of nodes.
const CORES_A_PAGE: usize = 4096;
const NODES_A_PAGE: (usize, usize) = (4, 240);
/// Up to this many nodes are drawn large.
const FEW_NODES: usize = 24;
const CHIPS_A_NODE: usize = 8;
const VALUES_A_PROPERTY: usize = 6;
const CELL: u32 = 10;

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default, rename = "where")]
    filter: String,
    page: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn all(viewer: Viewer, Query(wanted): Query<Wanted>) -> Page {
    let snapshot = viewer.snapshot().await?;
    let Wanted { filter, page } = &wanted;
    let content = snapshot.shared(&format!("nodes {page:?} {filter}"), || {
        html! {
            (heading("Nodes", &snapshot))
            @match matching(&snapshot, filter) {
                Ok(nodes) => (grid(&snapshot, &nodes, &wanted)),
                Err(problem) => {
                    div.bar { (filter_form("./", filter, &html! {})) }
                    p.alert role="alert" { (problem.message) }
                }
            }
            (properties(&snapshot.nodes))
        }
    });
    layout::live(&viewer, Tab::Nodes, "Nodes", &content)
}

/// The nodes that satisfy a filter, in the order of their names.
pub(super) fn matching<'a>(
    snapshot: &'a Snapshot,
    filter: &str,
) -> Result<Vec<&'a NodeStatus>, Problem> {
    let mut nodes = snapshot.nodes_where(filter.trim())?;
    nodes.sort_by_key(|node| words::by_stem_and_number(&node.name));
    Ok(nodes)
}

/// `hidden` holds the page's other parameters.
pub(super) fn filter_form(action: &str, filter: &str, hidden: &Markup) -> Markup {
    html! {
        form.row role="search" action=(action) {
            label for="where" { "Nodes where" }
            input #where name="where" value=(filter) placeholder="cores >= 8" spellcheck="false"
                autocapitalize="none";
            (hidden)
            button { "Filter" }
        }
    }
}

pub(super) fn address(node: &NodeStatus) -> String {
    Address::of("node").with("name", &node.name).href()
}

pub(super) fn is_off(node: &NodeStatus) -> bool {
    node.state == NodeState::Down || node.drained.is_some()
}

fn grid(snapshot: &Snapshot, nodes: &[&NodeStatus], wanted: &Wanted) -> Markup {
    let cores: usize = nodes.iter().map(|node| node.cores as usize).sum();
    let size = (CORES_A_PAGE * nodes.len() / cores.max(1)).clamp(NODES_A_PAGE.0, NODES_A_PAGE.1);
    let paging = Paging::new(wanted.page, size, nodes.len());
    html! {
        div.bar {
            (filter_form("./", &wanted.filter, &html! {}))
            span.soft {
                @if !wanted.filter.is_empty() { (nodes.len()) " of " (snapshot.nodes.len()) " nodes match. " }
                "A square is a core, in the colour of its job. An empty one is free."
            }
            (paging.links(&Address::of("./").with("where", &wanted.filter), "nodes"))
        }
        ul.nodes.few[nodes.len() <= FEW_NODES] {
            @for node in &nodes[paging.range()] { (card(snapshot, node)) }
        }
    }
}

fn card(snapshot: &Snapshot, node: &NodeStatus) -> Markup {
    let columns = match node.cores {
        ..=32 => 8,
        33..=128 => 16,
        _ => 32,
    };
    let squares = |cores: &mut dyn Iterator<Item = u32>| {
        let mut shape = Shape::default();
        for core in cores {
            let [x, y] = [core % columns, core / columns].map(|place| f64::from(place * CELL + 1));
            shape.rectangle(x, y, f64::from(CELL - 2), f64::from(CELL - 2));
        }
        shape
    };
    // In the order of their first cores, so that the numbers read as the squares do.
    let mut jobs = BTreeMap::<JobId, BTreeSet<u32>>::new();
    for task in &node.tasks {
        jobs.entry(task.selector.id).or_default().extend(task.cores.iter());
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_by_key(|(_, cores)| cores.first().copied());
    let taken: BTreeSet<u32> = jobs.iter().flat_map(|(_, cores)| cores).copied().collect();
    let described = |&(id, ref cores): &(JobId, BTreeSet<u32>)| {
        let label = snapshot.label(id).map(|job| format!(" ({}, {})", job.name, job.user));
        format!("job {id}{}: {}", label.unwrap_or_default(), words::count(cores.len(), "core"))
    };
    html! {
        li.node.off[is_off(node)] id={ "node-" (node.name) } {
            div {
                a href=(address(node)) { (node.name) }
                @if is_off(node) {
                    b.bad { (words::node_state(node)) }
                } @else {
                    span.soft { (node.used_cores) "/" (node.cores) }
                }
            }
            svg viewBox={ "0 0 " (columns * CELL) " " (node.cores.div_ceil(columns) * CELL) } {
                path.free d=(squares(&mut (0..node.cores).filter(|core| !taken.contains(core)))) {}
                @for job in &jobs {
                    path class=(colour(job.0)) d=(squares(&mut job.1.iter().copied())) {
                        title { (described(job)) }
                    }
                }
            }
            p {
                @for (id, _) in jobs.iter().take(CHIPS_A_NODE) { (chip((*id).into())) }
                @if jobs.len() > CHIPS_A_NODE { a href=(address(node)) { "+" (jobs.len() - CHIPS_A_NODE) } }
            }
        }
    }
}

fn properties(nodes: &[NodeStatus]) -> Markup {
    let mut known = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (name, value) in nodes.iter().flat_map(|node| node.properties.iter()) {
        known.entry(name).or_default().insert(value);
    }
    let some =
        |values: BTreeSet<&str>| words::list(values.into_iter().map(Into::into), VALUES_A_PROPERTY);
    html! {
        details.card {
            summary { "Properties to filter by" }
            p { "A filter is what " code { "oarsub -p" } " takes, such as " code { "cores >= 8 AND host LIKE 'n0%'" } "." }
            (facts(known.into_iter().map(|(name, values)| (name, Some(some(values))))))
        }
    }
}

pub(super) async fn one(viewer: Viewer, Query(Named { name }): Query<Named>) -> Page {
    let snapshot = viewer.snapshot().await?;
    let node = snapshot
        .nodes
        .iter()
        .find(|node| node.name == name)
        .ok_or_else(|| Problem::not_found(format!("there is no node {name}")))?;
    let drained = node.drained.as_ref().map(|drain| {
        html! { "by " (drain.by) " at " (when(drain.since, snapshot.now)) ": " (drain.reason) }
    });
    let standing = [
        ("state", Some(html! { (words::node_state(node)) })),
        ("drained", drained),
        ("cores", Some(html! { (node.used_cores) " of " (node.cores) " in use" })),
        (
            "memory",
            Some(
                html! { (Size(node.used_memory_bytes)) " of " (Size(node.memory_bytes)) " in use" },
            ),
        ),
        ("devices", (!node.devices.is_empty()).then(|| html! { (words::devices(node)) })),
        ("queues", Some(html! { (node.queues.join(", ")) })),
    ];
    let content = html! {
        div.bar { h1 { "Node " (node.name) } }
        div.columns {
            section.card { h2 { "Now" } ul.nodes.few { (card(&snapshot, node)) } (facts(standing)) }
            section.card {
                h2 { "Properties" }
                (facts(node.properties.iter().map(|(name, value)| (name, Some(value)))))
            }
        }
        @if !node.tasks.is_empty() { section.card.scroll { h2 { "Jobs" } (tasks(&snapshot, node)) } }
    };
    layout::live(&viewer, Tab::Nodes, &node.name, &content)
}

fn tasks(snapshot: &Snapshot, node: &NodeStatus) -> Markup {
    let in_words = |cores: std::ops::Range<u32>| match cores.len() {
        1 => cores.start.to_string(),
        _ => format!("{}–{}", cores.start, cores.end - 1),
    };
    html! {
        table {
            thead { tr { th { "Job" } th { "Name" } th { "User" } th { "On cores" } } }
            tbody {
                @for task in &node.tasks {
                    @let label = snapshot.label(task.selector.id);
                    tr id={ "job-" (task.selector) } {
                        th scope="row" { (chip(task.selector)) }
                        td.name { (label.map_or("", |job| &job.name)) }
                        td { (label.map_or("", |job| &job.user)) }
                        td { (task.cores.ranges().map(in_words).collect::<Vec<_>>().join(", ")) }
                    }
                }
            }
        }
    }
}
