//! Draws jobs over nodes and time. A node's row is divided among its cores.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use maud::{Markup, html};
use wasq_core::{NodeStatus, Timestamp};
use wasq_protocol::words;
use wasq_task::Verdict;

use super::Span;
use super::crowding::{Block, LEAST_WIDTH, divide, shade};
use crate::pages::drawing::{self, LETTER, SAMPLE, Scale, Shape, WIDTH, fits, unit};
use crate::pages::nodes::{address, is_off};
use crate::pages::parts::{colour, local, mark};
use crate::{Bar, BarKind, Gantt};

const NAME_LETTERS: usize = 24;
const TEXT_HEIGHT: f64 = 10.0;

struct Plot<'a> {
    nodes: &'a [&'a NodeStatus],
    scale: Scale,
    row: f64,
}

pub(super) fn draw(gantt: &Gantt, nodes: &[&NodeStatus], start: Timestamp, span: Span) -> Markup {
    let longest =
        nodes.iter().map(|node| node.name.len()).max().unwrap_or(0).clamp(3, NAME_LETTERS);
    let places = longest as f64 * LETTER + 14.0..WIDTH - 20.0;
    let scale = Scale { times: seconds(start)..seconds(start + span.length), places };
    let plot = Plot { nodes, scale, row: (480.0 / nodes.len() as f64).clamp(12.0, 160.0).round() };
    let (mut large, small) = divide(plot.blocks(gantt));
    large.sort_by_key(|Block { bar, .. }| (bar.start, bar.selector.id, bar.selector.index));
    let (now, height) = (seconds(gantt.snapshot.now), plot.row * nodes.len() as f64);
    let now = plot.scale.times.contains(&now).then(|| unit(plot.scale.x(now)));
    let content = html! {
        (plot.rows(gantt.snapshot.now))
        path.small d=(shade(&small, &plot.scale, nodes.len(), plot.row)) {}
        @for block in &large { (plot.job(block)) }
        @if let Some(x) = now { path.now d={ "M" (x) " 0v" (height) } {} }
    };
    let mut ticks = plot.ticks(start, span);
    ticks
        .iter_mut()
        .filter(|(x, _)| now.is_some_and(|now| (now - x).abs() < 36.0))
        .for_each(|tick| tick.1.clear());
    let on_axis =
        html! { @if let Some(x) = now { text.bad x=(x) y="15" text-anchor="middle" { "now" } } };
    let sample = |class| html! { g class={ (class) " c0" } { path d=(SAMPLE) {} } };
    html! {
        svg.patterns { (drawing::stripes("stripes")) }
        (drawing::legend(&[
            (sample("past"), "ended (✕ badly)"),
            (sample("running"), "running"),
            (sample("planned"), "planned"),
            (sample("planned promised"), "promised"),
            (html! { path.small d=(SAMPLE) {} }, "jobs too small to draw"),
            (html! { path fill="url(#stripes)" d=(SAMPLE) {} }, "down or drained"),
        ]))
        (drawing::frame("Jobs by node and time", &ticks, &on_axis, height, &content))
    }
}

fn seconds(time: Timestamp) -> f64 {
    time.since(Timestamp(0)).as_secs_f64()
}

impl Plot<'_> {
    fn blocks<'a>(&self, gantt: &'a Gantt) -> Vec<Block<&'a Bar>> {
        let rows: HashMap<&str, usize> =
            self.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        let block = |bar: &'a Bar| {
            let mut ys = Vec::new();
            for used in &bar.granted.nodes {
                let Some(&row) = rows.get(&*used.node) else { continue };
                let cores = f64::from(self.nodes[row].cores.max(1));
                let y = |core: u32| row as f64 + (f64::from(core) / cores).min(1.0);
                ys.extend(used.cores.ranges().map(|cores| y(cores.start)..y(cores.end)));
            }
            ys.sort_by(|a, b| a.start.total_cmp(&b.start));
            ys.dedup_by(|next, first| {
                (first.end >= next.start).then(|| first.end = next.end).is_some()
            });
            let xs = self.scale.x(seconds(bar.start))..self.scale.x(seconds(bar.end));
            (!ys.is_empty()).then_some(Block { bar, xs, ys })
        };
        gantt.bars.iter().filter_map(|bar| block(bar)).collect()
    }

    fn rows(&self, now: Timestamp) -> Markup {
        let (Range { start: left, end: right }, now) =
            (self.scale.places.clone(), self.scale.x(seconds(now)));
        let (mut rules, mut off) = (Shape::default(), Shape::default());
        for (row, node) in (0..).zip(self.nodes) {
            let y = f64::from(row) * self.row;
            rules.line((left, y), (right, y));
            if is_off(node) {
                off.rectangle(now, y, right - now, self.row);
            }
        }
        html! {
            path.rule d=(rules) {}
            path fill="url(#stripes)" d=(off) {}
            @for (row, node) in (0..).zip(self.nodes) {
                a href=(address(node)) tabindex="-1" {
                    text x="6" y=(unit((f64::from(row) + 0.5) * self.row + 4.0)) {
                        (format!("{:.NAME_LETTERS$}", node.name))
                    }
                }
            }
        }
    }

    fn job(&self, Block { bar, xs, ys }: &Block<&Bar>) -> Markup {
        let width = (xs.end - xs.start).max(LEAST_WIDTH);
        let mut shape = Shape::default();
        ys.iter().for_each(|ys| {
            shape.rectangle(xs.start, ys.start * self.row, width, (ys.end - ys.start) * self.row)
        });
        let (class, state, sign) = match bar.kind {
            BarKind::Past(Verdict::Completed) => ("past", Verdict::Completed.to_string(), ""),
            BarKind::Past(verdict) => ("past", verdict.to_string(), mark(verdict).1),
            BarKind::Running => ("running", "running".into(), ""),
            BarKind::Planned { reserved: false } => ("planned", "planned".into(), ""),
            BarKind::Planned { reserved: true } => ("planned promised", "promised".into(), ""),
        };
        let number = format!("{sign}{}", bar.selector);
        let labels = [format!("{number} {}", bar.job.name), number];
        let label = labels.iter().find(|label| fits(label, width));
        let pieces = ys.iter().filter(|ys| (ys.end - ys.start) * self.row >= TEXT_HEIGHT);
        let cores = bar.granted.nodes.iter().map(|used| used.cores.count()).sum::<u32>();
        html! {
            a class={ (class) " " (colour(bar.selector.id)) } href={ "jobs/" (bar.selector) } {
                title {
                    "job " (bar.selector) " (" (bar.job.name) ", " (bar.job.user) "): " (state) ", "
                    (words::count(cores, "core")) ", " (words::elapsed(bar.end.since(bar.start)))
                    " from " (local(bar.start).strftime("%R"))
                }
                path d=(shape) {}
                @for (ys, label) in pieces.filter_map(|ys| Some(ys).zip(label)) {
                    text.inside x=(unit(xs.start + 3.0)) y=(unit(ys.start.midpoint(ys.end) * self.row + 4.0)) { (label) }
                }
            }
        }
    }

    /// At round times of the local clock.
    fn ticks(&self, start: Timestamp, span: Span) -> Vec<(f64, String)> {
        let (offset, times) = (f64::from(local(start).offset().seconds()), &self.scale.times);
        let on_clock = Scale { times: times.start + offset..times.end + offset, places: 0.0..0.0 };
        let layout = if span.step < Duration::from_hours(24) { "%R" } else { "%a %b %-d" };
        let tick = |reading: f64| {
            let time =
                Timestamp(0) + Duration::try_from_secs_f64(reading - offset).unwrap_or_default();
            (self.scale.x(reading - offset), local(time).strftime(layout).to_string())
        };
        on_clock.ticks(span.step.as_secs_f64()).map(tick).collect()
    }
}
