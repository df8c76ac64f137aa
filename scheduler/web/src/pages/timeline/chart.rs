//! Draws ranks over time, with their messages and how much of its time each one waited.

use std::ops::Range;

use maud::{Markup, html};
use wasq_task::units::Size;
use wasq_timeline::{Activity, Arrow, Chart, Lane, Slice, Summary};

use crate::pages::drawing::{self, SAMPLE, Scale, Shape, WIDTH, fits, unit};
use crate::pages::parts::percent;

/// The longest calls are drawn one by one, up to this many. The rest fill the columns that they are
/// in from below, as far as they fill their time.
const MOST_SLICES: usize = 2500;
const MOST_ARROWS: usize = 300;
const COLUMN: f64 = 5.0;
const PLACES: Range<f64> = 175.0..WIDTH - 25.0;
const SHARE_LEFT: f64 = 80.0;
const SHARE_WIDTH: f64 = 40.0;
const WAITING: &str = "url(#waiting)";

struct Plot {
    scale: Scale,
    row: f64,
    /// A narrower slice is not drawn by itself.
    least_width: f64,
}

/// `href` gives the address of another window.
pub(super) fn draw(
    chart: &Chart,
    shown: Range<usize>,
    window: Range<f64>,
    href: impl Fn(Range<f64>) -> String,
) -> Markup {
    let (lanes, step) = (&chart.lanes[shown.clone()], round_step(window.end - window.start));
    let row = (360.0 / lanes.len() as f64).clamp(14.0, 44.0).round();
    let mut plot = Plot { scale: Scale { times: window, places: PLACES }, row, least_width: 0.0 };
    let slices = lanes.iter().flat_map(|lane| plot.calls(lane));
    let mut widths: Vec<f64> = slices.map(|(_, xs)| xs.end - xs.start).collect();
    if widths.len() > MOST_SLICES {
        let (_, &mut widest_left_out, _) =
            widths.select_nth_unstable_by(MOST_SLICES, |a, b| b.total_cmp(a));
        plot.least_width = widest_left_out.next_up().max(COLUMN);
    }
    let (arrows, left_out) = plot.arrows(&chart.arrows, &shown);
    let content = html! {
        @for (index, lane) in (0..).zip(lanes) { (plot.lane(lane, f64::from(index) * row)) }
        @for arrow in arrows { (plot.arrow(arrow, shown.start)) }
    };
    let ticks: Vec<_> =
        plot.scale.ticks(step).map(|at| (plot.scale.x(at), reading(at, step))).collect();
    let on_axis = html! {
        @for at in plot.scale.ticks(step) {
            a href=(href((at - step / 2.0).max(0.0)..at + step / 2.0)) {
                title { "Zoom in at " (reading(at, step)) }
                rect x=(unit(plot.scale.x(at) - 30.0)) width="60" height="22" fill="transparent" {}
            }
        }
        text x=(SHARE_LEFT) y="15" { "waited" }
    };
    let line = |class| html! { path class=(class) d="M0 9L18 1" {} };
    html! {
        svg.patterns {
            (drawing::stripes("waiting"))
            marker #head viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto" {
                path d="M0 0L6 3L0 6z" {}
            }
        }
        (drawing::legend(&[
            (html! { path.computing d=(SAMPLE) {} }, "computing"),
            (html! { path fill=(WAITING) d=(SAMPLE) {} }, "waiting for another rank (✕ in vain)"),
            (html! { path.mpi d=(SAMPLE) {} }, "other MPI calls"),
            (line("arrow"), "message"),
            (line("arrow collective"), "within a collective"),
        ]))
        (drawing::frame("What each rank did", &ticks, &on_axis, row * lanes.len() as f64, &content))
        @if left_out > 0 {
            p.soft { (left_out) " messages are too dense to draw. Click a time on the axis to zoom in there." }
        }
    }
}

impl Plot {
    /// What a lane has in the window beside computing, and where.
    fn calls<'a>(&self, lane: &'a Lane) -> impl Iterator<Item = (&'a Slice, Range<f64>)> {
        let times = &self.scale.times;
        let shown = lane.slices.iter().filter(|slice| {
            slice.activity != Activity::Computing
                && slice.end >= times.start
                && slice.start <= times.end
        });
        shown.map(|slice| (slice, self.scale.x(slice.start)..self.scale.x(slice.end)))
    }

    fn lane(&self, lane: &Lane, top: f64) -> Markup {
        let (y, height, baseline) =
            (unit(top + 0.15 * self.row), unit(0.7 * self.row), top + self.row / 2.0 + 4.0);
        let ends = lane.slices.first().zip(lane.slices.last());
        let [left, right] = ends
            .map_or([0.0; 2], |(first, last)| [first.start, last.end])
            .map(|at| self.scale.x(at));
        let (wide, narrow): (Vec<_>, Vec<_>) =
            self.calls(lane).partition(|(_, xs)| xs.end - xs.start >= self.least_width);
        let profile = |counts: fn(Activity) -> bool| {
            let mut covered = vec![0.0; self.scale.columns(PLACES, COLUMN).count()];
            for (_, xs) in narrow.iter().filter(|(slice, _)| counts(slice.activity)) {
                self.scale
                    .columns(xs.clone(), COLUMN)
                    .for_each(|(column, part)| covered[column] += part);
            }
            let mut shape = Shape::default();
            shape.profile(&covered, (PLACES.start, COLUMN), y + height, height);
            shape
        };
        let share = lane.summary.waiting_share();
        let stuck = lane
            .slices
            .last()
            .filter(|last| last.never_returned && last.start <= self.scale.times.end);
        html! {
            text x="6" y=(baseline) { (name(&lane.summary)) }
            rect.computing x=(unit(left)) y=(y) width=(unit(right - left)) height=(height) {}
            path.mpi d=(profile(|it| it != Activity::Unrecorded)) {}
            path fill=(WAITING) d=(profile(|it| it == Activity::Waiting)) {}
            @for (slice, xs) in wide {
                @let (x, width) = (unit(xs.start), unit(xs.end - xs.start).max(0.6));
                @let (class, fill) = match slice.activity {
                    Activity::Waiting => (None, Some(WAITING)),
                    Activity::Unrecorded => (Some("unrecorded"), None),
                    _ => (Some("mpi"), None),
                };
                rect.(class.unwrap_or("wait")).apart[width > 2.0 * COLUMN] fill=[fill] x=(x) y=(y) width=(width) height=(height) {
                    title { (slice.name) ", " (time(slice.end - slice.start)) @if slice.never_returned { ", never returned" } }
                }
                @if fits(&slice.name, width) && class != Some("mpi") {
                    text.inside.haloed x=(unit(x + 3.0)) y=(baseline) { (slice.name) }
                }
            }
            @if let Some(slice) = stuck {
                text.bad x=(unit(right + 3.0)) y=(baseline) { title { (slice.name) " never returned" } "✕" }
            }
            rect.stripes x=(SHARE_LEFT) y=(y) width=(SHARE_WIDTH) height=(height) {}
            rect fill=(WAITING) x=(SHARE_LEFT) y=(y) width=(unit(share * SHARE_WIDTH)) height=(height) {}
            text.share x=(SHARE_LEFT + SHARE_WIDTH + 4.0) y=(baseline) { (percent(share)) }
        }
    }

    /// Those to draw: all, or only the program's own, or none. Also how many that leaves out.
    fn arrows<'a>(&self, all: &'a [Arrow], lanes: &Range<usize>) -> (Vec<&'a Arrow>, usize) {
        let times = &self.scale.times;
        let is_shown = |arrow: &&Arrow| {
            [arrow.from.0, arrow.to.0].iter().all(|lane| lanes.contains(lane))
                && arrow.from.1 <= times.end
                && arrow.to.1 >= times.start
        };
        let mut arrows: Vec<_> = all.iter().filter(is_shown).collect();
        let count = arrows.len();
        arrows.retain(|arrow| count <= MOST_ARROWS || !arrow.is_collective);
        if arrows.len() > MOST_ARROWS {
            arrows.clear();
        }
        let left_out = count - arrows.len();
        (arrows, left_out)
    }

    /// One that leaves the window is cut off there.
    fn arrow(&self, arrow: &Arrow, first_lane: usize) -> Markup {
        let [from, to] =
            [arrow.from.0, arrow.to.0].map(|lane| ((lane - first_lane) as f64 + 0.5) * self.row);
        let (times, flight) =
            (&self.scale.times, (arrow.to.1 - arrow.from.1).max(f64::MIN_POSITIVE));
        let point = |at: f64| {
            let at = at.clamp(times.start, times.end);
            (self.scale.x(at), from + (to - from) * ((at - arrow.from.1) / flight).clamp(0.0, 1.0))
        };
        let mut shape = Shape::default();
        shape.line(point(arrow.from.1), point(arrow.to.1));
        html! {
            path.arrow.collective[arrow.is_collective] d=(shape) marker-end="url(#head)" {
                title { (Size(arrow.bytes)) }
            }
        }
    }
}

pub(super) fn name(summary: &Summary) -> String {
    match summary.thread {
        0 => format!("rank {}", summary.rank),
        thread => format!("{} thread {thread}", summary.rank),
    }
}

/// 1, 2 or 5 times a power of ten, which divides `length` into ten parts at most.
fn round_step(length: f64) -> f64 {
    let power = 10_f64.powf((length / 10.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|it| it * power)
        .into_iter()
        .find(|step| length / step <= 10.0)
        .unwrap_or(10.0 * power)
}

/// Microseconds, to three digits.
pub(super) fn time(micros: f64) -> String {
    let micros = micros.clamp(0.0, 1e15);
    reading(micros, micros / 100.0)
}

/// Microseconds in a handy unit, with the digits that tell apart times that differ by `step`.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is clamped")]
fn reading(micros: f64, step: f64) -> String {
    let (size, name) = match micros {
        0.0 => return "0".into(),
        ..1e3 => (1.0, "µs"),
        ..1e6 => (1e3, "ms"),
        _ => (1e6, "s"),
    };
    let decimals = (-(step / size).log10() - 0.001).ceil().clamp(0.0, 9.0) as usize;
    format!("{:.decimals$} {name}", micros / size)
}
