//! Slurm's commands: what their options ask for, what their jobs are told, and their listings.

mod command;
mod error;
mod files;
mod job;
mod listing;
pub mod scancel;
pub mod scontrol;
pub mod step;
mod surroundings;
#[cfg(test)]
mod tests;
mod values;

pub use command::{General, VERSION};
pub use error::Error;
pub use files::Files;
pub use job::{Asked, Kind, Setting, Source, Switches, Tool, parse_script, refusal_lines};
pub use listing::{Context, JobRow, sacct, sinfo, sprio, squeue, sshare};
pub use surroundings::{farewell, surroundings};
pub use values::time::moment_text;
