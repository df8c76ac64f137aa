//! Finds pi as the area under 4 / (1 + x^2) from 0 to 1. The ranks share out the trapezoids.
//!
//!     wasq run -n 4 examples/mpi/pi.rs

use wasq_guest::mpi::{self, Op};

const TRAPEZOIDS: u32 = 1_000_000;
const WIDTH: f64 = 1.0 / TRAPEZOIDS as f64;

fn height(edge: u32) -> f64 {
    let x = f64::from(edge) * WIDTH;
    4.0 / (1.0 + x * x)
}

fn main() {
    let mpi = mpi::init();
    let world = mpi.world();
    let own = (0..TRAPEZOIDS).skip(world.rank()).step_by(world.size());
    let area: f64 = own.map(|i| WIDTH * (height(i) + height(i + 1)) / 2.0).sum();
    if let Some(pi) = world.reduce(0, &area, Op::Sum) {
        println!("pi is about {pi:.10}");
    }
}
