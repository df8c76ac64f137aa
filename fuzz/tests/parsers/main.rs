//! The libraries' parsers under the fuzzer.
//!
//! A parser that needs a crate's own fixtures is fuzzed there: the dialects, `mpirun` and the MPI
//! host functions. Receipts, the web server and the wires between machines are in `tests/`.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

mod bundles;
mod grading;
mod programs;
mod reports;
mod requests;
mod values;

use std::fs;
use std::path::{Path, PathBuf};

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples")
}

/// An example without its comments, on which changes would be wasted.
fn example(path: &str) -> String {
    let text = fs::read_to_string(examples().join(path)).unwrap();
    text.split_inclusive('\n').filter(|line| !line.starts_with('#') && *line != "\n").collect()
}
