//! Multiplies two matrices. Rank 0 gives every rank all of B and some rows of A, and collects the
//! same rows of the product. The number of ranks need not divide the number of rows.
//!
//!     wasq run -n 4 examples/mpi/matrix.rs

use std::array::from_fn;

const N: usize = 120;

type Row = [f64; N];

fn matrix(entry: impl Fn(f64, f64) -> f64) -> Vec<Row> {
    (0..N).map(|i| from_fn(|j| entry(i as f64, j as f64))).collect()
}

fn main() {
    let mpi = wasq_guest::mpi::init();
    let world = mpi.world();
    let (a, mut b) = match world.rank() {
        0 => (matrix(|i, j| i + j), matrix(|i, j| i - 2.0 * j)),
        _ => (Vec::new(), Vec::new()),
    };
    let first_row = |rank| a.len() * rank / world.size();
    let bands: Vec<&[Row]> =
        (0..world.size()).map(|rank| &a[first_row(rank)..first_row(rank + 1)]).collect();

    world.broadcast_vec(0, &mut b);
    let own: Vec<Row> = world.scatter_varying(0, &bands);
    let times_b = |row: &Row| from_fn(|j| row.iter().zip(&b).map(|(a, b)| a * b[j]).sum());
    let own_product: Vec<Row> = own.iter().map(times_b).collect();

    if let Some(bands) = world.gather_varying(0, &own_product) {
        let trace: f64 = bands.iter().flatten().enumerate().map(|(i, row)| row[i]).sum();
        println!("the product of two {N} x {N} matrices has trace {trace:.0}");
    }
}
