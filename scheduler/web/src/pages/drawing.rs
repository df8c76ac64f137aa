//! What the two charts of time have in common.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, Render, html};

/// Of a whole chart, in its own units, which are about pixels.
pub(super) const WIDTH: f64 = 1200.0;
/// About that of a digit or a letter.
pub(super) const LETTER: f64 = 6.6;
const AXIS_HEIGHT: f64 = 22.0;

/// Rounds a coordinate to what can be seen, which keeps a page short.
pub(super) fn unit(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Maps a window of time onto a stretch of the chart.
pub(super) struct Scale {
    pub times: Range<f64>,
    pub places: Range<f64>,
}

impl Scale {
    pub fn x(&self, time: f64) -> f64 {
        let part = (time - self.times.start) / (self.times.end - self.times.start);
        self.places.start + part.clamp(0.0, 1.0) * (self.places.end - self.places.start)
    }

    /// The multiples of `step` in the window.
    pub fn ticks(&self, step: f64) -> impl Iterator<Item = f64> {
        let first = (self.times.start / step).ceil();
        (0..100).map(move |n| (first + f64::from(n)) * step).take_while(|it| *it <= self.times.end)
    }

    /// The `width`-wide columns that a stretch touches, each with how much of it is covered.
    pub fn columns(&self, xs: Range<f64>, width: f64) -> impl Iterator<Item = (usize, f64)> {
        let [left, right] = [xs.start, xs.end].map(|x| (x - self.places.start) / width);
        cells(left..right)
    }
}

/// The cells of size 1 that a stretch touches, each with how much of it is covered.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is in the chart")]
pub(super) fn cells(Range { start, end }: Range<f64>) -> impl Iterator<Item = (usize, f64)> {
    let covered = move |cell: usize| end.min(cell as f64 + 1.0) - start.max(cell as f64);
    (start as usize..end.ceil() as usize).map(move |cell| (cell, covered(cell)))
}

/// The data of an SVG path.
#[derive(Default)]
pub(super) struct Shape(String);

impl Shape {
    pub fn rectangle(&mut self, x: f64, y: f64, width: f64, height: f64) {
        let [x, y, width, height] = [x, y, width, height].map(unit);
        // Writing to a string cannot fail.
        let _ = write!(self.0, "M{x} {y}h{width}v{height}h-{width}z");
    }

    pub fn line(&mut self, from: (f64, f64), to: (f64, f64)) {
        let [x, y, to_x, to_y] = [from.0, from.1, to.0, to.1].map(unit);
        let _ = write!(self.0, "M{x} {y}L{to_x} {to_y}");
    }

    /// Bars that stand on `floor`, one for each column, each as high as the part of it that is covered.
    pub fn profile(&mut self, covered: &[f64], (left, width): (f64, f64), floor: f64, full: f64) {
        // In tenths, but what is there at all stays visible.
        let level = |&part: &f64| (part.min(1.0) * 10.0).round().max(f64::from(part > 0.0)) / 10.0;
        let mut x = left;
        for run in covered.chunk_by(|a, b| level(a) == level(b)) {
            let (height, length) = (level(&run[0]) * full, run.len() as f64 * width);
            if height > 0.0 {
                self.rectangle(x, floor - height, length, height);
            }
            x += length;
        }
    }
}

impl Render for Shape {
    fn render_to(&self, buffer: &mut String) {
        self.0.render_to(buffer);
    }
}

/// A chart under an axis that stays in view. `ticks` are places with their labels.
pub(super) fn frame(
    label: &str,
    ticks: &[(f64, String)],
    on_axis: &Markup,
    height: f64,
    content: &Markup,
) -> Markup {
    let mut rules = Shape::default();
    ticks.iter().for_each(|&(x, _)| rules.line((x, 0.0), (x, height)));
    html! {
        div.frame tabindex="0" role="group" aria-label=(label) {
            svg.axis viewBox={ "0 0 " (WIDTH) " " (AXIS_HEIGHT) } {
                @for (x, words) in ticks {
                    text x=(unit(*x)) y="15" text-anchor="middle" { (words) }
                }
                (on_axis)
            }
            svg viewBox={ "0 0 " (WIDTH) " " (unit(height)) } { path.rule d=(rules) {} (content) }
        }
    }
}

/// Defines the fill `url(#id)`: stripes over the colour of the class with that name.
pub(super) fn stripes(id: &str) -> Markup {
    html! {
        pattern id=(id) width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
            rect class=(id) width="5" height="5" {}
            path d="M2 0v5" {}
        }
    }
}

/// Each entry is a drawing in a box of 18 by 10, and what it means.
pub(super) fn legend(entries: &[(Markup, &str)]) -> Markup {
    html! {
        ul.legend {
            @for (sample, meaning) in entries {
                li { svg viewBox="0 0 18 10" aria-hidden="true" { (sample) } (meaning) }
            }
        }
    }
}

/// A path that fills such a box.
pub(super) const SAMPLE: &str = "M1 1h16v8h-16z";

pub(super) fn fits(words: &str, width: f64) -> bool {
    words.chars().count() as f64 * LETTER + 4.0 <= width
}
