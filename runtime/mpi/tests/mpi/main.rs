//! MPI driven call by call from Rust, through a guest that only passes each call on.
//!
//! This reaches what a C program under `wasq run` cannot: arguments of any kind, and the algorithms
//! for machines with more processors than the one that runs the tests.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

mod any_arguments;
mod arguments;
mod callbacks;
mod many_processors;
mod program;
mod prototypes;
mod puppet;
mod services;
