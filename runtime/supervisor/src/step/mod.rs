//! Steps: wasm programs that a job's script starts.
//!
//! Sandboxes do not nest, and compiled code may come only from the supervisor. So `wasq run` in a
//! job sends its module over the step socket, gets the code and what is left of the job's limits,
//! and runs it where it stands: inside the job's own sandbox, as a child of the script.

mod client;
mod server;

use serde::{Deserialize, Serialize};
use wasq_task::{Grant, Limits, OsText, Profile, Ranks};

pub use client::{ModuleFile, Step, StepError, Supervised};
pub(crate) use server::{Event, Steps};

/// Where a job finds its supervisor.
pub(crate) const SOCKET: &str = "/dev/wasq/step.sock";

/// From a step. A supervisor accepts nothing else from inside a job.
#[derive(Serialize, Deserialize)]
enum Request {
    /// Asks for [`Terms`].
    Describe,
    /// A file is attached, in which the module begins at `start`. The answer is [`Compiled`].
    Compile { name: OsText, start: u64, fuel: bool },
    /// The step is over. The answer, `()`, comes once this is on record.
    Ended { fuel_used: u64 },
}

/// What a step starts under.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// The job's profile.
    pub profile: Profile,
    /// The job's limits, less the fuel that its steps have used.
    pub limits: Limits,
    /// How the job's cores are divided.
    pub ranks: Ranks,
    cpus: u32,
    folders: Vec<Grant>,
}

/// The code is attached.
type Compiled = Result<(), String>;
