//! Torque with Maui, and PBS Pro where the site asks for it.

mod borrowed;
pub mod change;
mod id;
mod inside;
pub mod listing;
pub mod maui;
pub mod pbsdsh;
pub mod pbsnodes;
pub mod qstat;
pub mod qsub;
mod refusal;
mod resources;
mod server;
#[cfg(test)]
mod tests;
mod units;
mod usage;

pub use borrowed::{Borrowed, as_sbatch_options};
pub use id::parse_id;
pub use inside::{farewell, surroundings};
pub use qsub::parse_script;
pub use refusal::{Code, ServerError};
pub use resources::{Layout, Plan, ResourceError, ResourceList};
pub use server::Server;
pub use usage::{Asked, Usage};

/// The labels that a job is given for its listings, and for `qalter`.
mod label {
    /// What `-l` said, less the walltime.
    pub const RESOURCES: &str = "resource_list";
    /// `-A`, where `-P` has named the project.
    pub const ACCOUNT: &str = "account";
    /// `-j`.
    pub const JOIN: &str = "join_path";
    /// `-k`.
    pub const KEEP: &str = "keep_files";
    /// How many `before` dependencies are still to be laid on it.
    pub const AWAITS: &str = "depend_on";
}

/// A user's text for a message: in quotes, short, and with no control characters.
fn quoted(text: &str) -> String {
    format!("'{}'", wasq_task::printable(&text[..text.floor_char_boundary(100)]))
}
