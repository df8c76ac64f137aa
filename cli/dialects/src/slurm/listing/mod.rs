//! The listings: values go in, and text comes out.

mod format;
mod job_fields;
pub(super) mod job_row;
pub(super) mod node_facts;
mod ruled;
pub mod sacct;
mod sacct_fields;
pub mod sinfo;
mod sinfo_fields;
pub mod sprio;
pub mod squeue;
pub mod sshare;
pub(super) mod states;

pub use job_row::{Context, JobRow};

use wasq_core::Timestamp;

use crate::common::clock;

/// The line that long listings start with.
fn date_line(now: Timestamp) -> String {
    clock::format(now, "%a %b %d %H:%M:%S %Y\n")
}
