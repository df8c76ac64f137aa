//! The controller and the agent as real processes, on real sled and real sockets.
//!
//! This executable plays all three daemons. Its supervisor runs no program: it notes each start and
//! does what the job's arguments say.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "this is a test")]

mod crashes;
mod instance;
mod listings;
mod nodes;
mod policy;
mod queue;
mod roles;
mod sockets;

use libtest_mimic::{Arguments, Trial};

/// Lists functions as tests, under their own names.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
}
use tests;

fn main() -> std::process::ExitCode {
    if roles::play() {
        return std::process::ExitCode::SUCCESS;
    }
    let trial = |&(name, test): &(&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = [
        queue::TESTS,
        listings::TESTS,
        policy::TESTS,
        crashes::TESTS,
        sockets::TESTS,
        nodes::TESTS,
    ]
    .concat();
    libtest_mimic::run(&Arguments::from_args(), trials.iter().map(trial).collect()).exit_code()
}
