//! Tests drawn from recorded runs of Slurm 22.05, on the real scheduling core.

mod campus;
mod fuzzed;
mod jobs;
mod listings;
mod properties;
mod scripts;
mod steps;
mod values;

use std::ffi::OsString;

use wasq_core::Timestamp;
use wasq_task::Environment;

use super::values::time::{Lean, parse_moment};
use super::{Asked, Error, Tool};
use crate::common::Notices;

/// The local time of the recordings.
fn now() -> Timestamp {
    parse_moment("2026-12-25T10:34:15", Timestamp(0), Lean::Past).unwrap()
}

fn words(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
}

fn env(pairs: &[(&str, &str)]) -> Environment {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn try_asked(tool: Tool, line: &str) -> Result<Asked, Error> {
    Asked::parse(tool, &words(line), &Environment::new(), now(), &mut Notices::default())
}

fn asked(line: &str) -> Asked {
    try_asked(Tool::Sbatch, line).unwrap()
}
