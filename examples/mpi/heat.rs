//! Heat spreads through a square plate whose edges are kept at zero. Each rank holds a band of rows,
//! with one more row above and below it, the halo, which it gets from its neighbours at every step.
//!
//!     wasq run -n 4 examples/mpi/heat.rs

use std::f64::consts::PI;

use wasq_guest::mpi::{self, Op};

const N: usize = 63;
const STEPS: usize = 500;
const RATE: f64 = 0.2;

/// A row of the plate, with the cold edge at both ends.
type Row = [f64; N + 2];

/// The plate starts at 100 degrees in the middle, falling away to the edges.
fn start(row: usize) -> Row {
    let wave = |index: usize| (index as f64 * PI / (N + 1) as f64).sin();
    std::array::from_fn(|column| if column > N { 0.0 } else { 100.0 * wave(row) * wave(column) })
}

fn main() {
    let mpi = mpi::init();
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    if size > N {
        eprintln!("the plate has rows for {N} ranks at most");
        world.abort(2);
    }
    let (above, below) = (rank.checked_sub(1), Some(rank + 1).filter(|&next| next < size));
    let mut band: Vec<Row> = (N * rank / size + 1..=N * (rank + 1) / size).map(start).collect();
    let (mut top, mut bottom) = ([0.0; N + 2], [0.0; N + 2]);

    for _ in 0..STEPS {
        world.scope(|scope| {
            scope.receive_into(above, 0, &mut top);
            scope.receive_into(below, 0, &mut bottom);
            scope.send(above, 0, &band[0]);
            scope.send(below, 0, &band[band.len() - 1]);
        });
        let old = [&[top], band.as_slice(), &[bottom]].concat();
        for (row, near) in band.iter_mut().zip(old.windows(3)) {
            for j in 1..=N {
                let around = near[0][j] + near[2][j] + near[1][j - 1] + near[1][j + 1];
                row[j] += RATE * (around - 4.0 * row[j]);
            }
        }
    }

    let own_hottest = band.iter().flatten().copied().fold(0.0, f64::max);
    if let Some(hottest) = world.reduce(0, &own_hottest, Op::Max) {
        println!("after {STEPS} steps the hottest point is at {hottest:.6} degrees");
    }
}
