//! `oarsub`: from its command line, script and parameter file to a job, and what it prints.

mod answers;
mod command;
mod grammar;
mod job;
mod options;
mod parameters;
mod resources;
mod script;
mod shapes;
mod types;

pub use answers::{VALIDATING, admission_lines, id_lines, refusal};
pub use command::{Arguments, Reading, readings, shell_text};
pub(super) use job::checkpoint_signal;
pub use job::{Site, resubmission};
pub use options::Sub;
pub use parameters::parse_parameters;
pub use script::{line_with_nul, parse_script, review};
