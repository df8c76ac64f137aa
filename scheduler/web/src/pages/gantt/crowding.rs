//! Keeps a chart small, however many jobs are in it.
//!
//! The largest jobs are drawn one by one. The rest only shade the columns that they are in.

use std::ops::Range;

use crate::pages::drawing::{Scale, Shape, cells};

const MOST_JOBS: usize = 1200;
const MOST_RECTANGLES: usize = 6000;
/// No job is drawn narrower. In a crowd, one that is so narrow is not drawn by itself.
pub(super) const LEAST_WIDTH: f64 = 2.0;
const COLUMN: f64 = 6.0;

/// Where a job is in the chart.
pub(super) struct Block<B> {
    pub bar: B,
    pub xs: Range<f64>,
    /// In rows from the top.
    pub ys: Vec<Range<f64>>,
}

impl<B> Block<B> {
    fn area(&self) -> f64 {
        (self.xs.end - self.xs.start) * self.ys.iter().map(|ys| ys.end - ys.start).sum::<f64>()
    }
}

/// Those to draw one by one, and the others.
pub(super) fn divide<B>(mut blocks: Vec<Block<B>>) -> (Vec<Block<B>>, Vec<Block<B>>) {
    let is_crowded = blocks.len() > MOST_JOBS;
    blocks.sort_by(|a, b| b.area().total_cmp(&a.area()));
    let (mut jobs, mut rectangles) = (0, 0);
    blocks.into_iter().partition(|block| {
        let is_drawn = (!is_crowded || block.xs.end - block.xs.start >= LEAST_WIDTH)
            && jobs < MOST_JOBS
            && rectangles + block.ys.len() <= MOST_RECTANGLES;
        if is_drawn {
            (jobs, rectangles) = (jobs + 1, rectangles + block.ys.len());
        }
        is_drawn
    })
}

/// Fills each of `rows` rows from below, as far as the blocks fill it.
pub(super) fn shade<B>(blocks: &[Block<B>], scale: &Scale, rows: usize, row_height: f64) -> Shape {
    let columns = scale.columns(scale.places.clone(), COLUMN).count();
    let mut covered = vec![vec![0.0; columns]; rows];
    for block in blocks {
        for (row, height) in block.ys.iter().flat_map(|ys| cells(ys.clone())) {
            for (column, width) in scale.columns(block.xs.clone(), COLUMN) {
                covered[row][column] += width * height;
            }
        }
    }
    let mut shape = Shape::default();
    for (row, covered) in (1..).zip(&covered) {
        let floor = f64::from(row) * row_height;
        shape.profile(covered, (scale.places.start, COLUMN), floor, row_height);
    }
    shape
}

#[cfg(test)]
mod tests {
    use maud::Render;

    use super::*;

    fn block(bar: u32, xs: Range<f64>, ys: Range<f64>, pieces: usize) -> Block<u32> {
        Block { bar, xs, ys: vec![ys; pieces] }
    }

    #[test]
    fn a_crowd_of_short_jobs_becomes_one_shade_beside_a_long_job() {
        let short = (0..48_000)
            .map(|n| block(1, f64::from(n) / 80.0..f64::from(n + 1) / 80.0, 1.0..1.5, 1));
        let (large, small) = divide(short.chain([block(2, 0.0..900.0, 0.0..1.0, 1)]).collect());
        assert_eq!(large.iter().map(|block| block.bar).collect::<Vec<_>>(), [2]);
        let scale = Scale { times: 0.0..1.0, places: 0.0..1200.0 };
        assert_eq!(shade(&small, &scale, 2, 12.0).render().0, "M0 18h600v6h-600z");
    }

    #[test]
    fn the_largest_jobs_are_drawn_up_to_both_bounds() {
        for (pieces, drawn) in [(1, MOST_JOBS), (100, MOST_RECTANGLES / 100)] {
            let all = (0..2000).map(|n| block(n, 0.0..f64::from(n), 0.0..1.0, pieces));
            let (large, small) = divide(all.collect());
            assert_eq!((large.len(), large[0].bar, small.len()), (drawn, 1999, 2000 - drawn));
        }
    }
}
