//! How a job is connected to its other machines.
//!
//! Its supervisor connects to the agent's [switchboard](crate::Home::switchboard), which knows it
//! by its process id, and writes one [`Dial`] frame. The agent answers with one [`Connected`] frame.
//! If a socket is attached to that, it is the connection; if not, the rest of the stream is.

use serde::{Deserialize, Serialize};

use crate::WireKeys;

/// A connection that is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dial {
    /// The far machine.
    pub node: String,
    /// What is at the far end.
    pub purpose: Purpose,
}

/// What a connection between two parts of a task is for.
///
/// But for a call, both ends dial, and they are joined when both have named the same purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    /// A bridge to the task's door.
    Call,
    /// A wire between the ranks of a wasm task.
    Ranks,
    /// A wire between the ranks of the step that has chosen this number.
    Step(u64),
    /// A follower's stdout, on its way to the lead.
    Output,
    /// Its stderr.
    Errors,
}

/// The keys of a wire that has any, or the reason why there is no connection.
pub type Connected = Result<Option<WireKeys>, String>;
