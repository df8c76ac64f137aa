//! Every rank says who it is. The lines come in any order.
//!
//!     wasq run -n 4 examples/mpi/hello.rs

fn main() {
    let mpi = wasq_guest::mpi::init();
    let world = mpi.world();
    println!("Hello from rank {} of {} on {}", world.rank(), world.size(), mpi.processor_name());
}
