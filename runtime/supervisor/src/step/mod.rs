//! Steps: wasm programs that a job's script starts.
//!
//! Sandboxes do not nest, and compiled code may come only from the supervisor. So `wasq run` in a
//! job sends its module over the step socket, gets the code and what is left of the job's limits,
//! and runs it where it stands: inside the job's own sandbox, as a child of the script.

mod client;
mod lender;
mod server;
mod wish;

use serde::{Deserialize, Serialize};
use wasq_sandbox::WindowSize;
use wasq_task::supervision::Part;
use wasq_task::{Dialect, Grant, Home, Identity, Limits, OsText, Placement, Profile, Ranks};

pub use client::{Machines, ModuleFile, Step, StepError, Supervised};
pub(crate) use server::{Event, Steps};
pub(crate) use wish::Wish;

/// Where a job finds its supervisor.
pub(crate) const SOCKET: &str = "/dev/wasq/step.sock";

/// From a step, or through the door. A supervisor accepts nothing else from either.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Asks for [`Terms`].
    Describe,
    /// A file is attached, in which the module begins at `start`. [`Accepted`] brings the code.
    Compile { name: OsText, start: u64, fuel: bool },
    /// The step is over. The answer, `()`, comes once this is on record.
    Ended { fuel_used: u64 },
    /// Asks for a step's number.
    NextStep,
    /// Asks how long the task has been suspended in all.
    Suspended,
    /// [`Accepted`] brings the line to the process.
    Spawn(Wish),
    /// Starts an attended task's own program, as `Spawn` would another.
    Attend { terminal: Option<WindowSize> },
    /// [`Accepted`] brings a stream on which the agent connects a call, or else a wire of `world`.
    Dial { node: String, world: Option<u64> },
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
    /// Its names and nodes. `None` outside the queue.
    pub placement: Option<Placement>,
    /// Which task of the job this is.
    pub identity: Identity,
    /// The commands that the job was submitted with.
    pub dialect: Dialect,
    /// How many ranks go on each node unless a step says otherwise. Never empty.
    pub slots: Vec<(String, u32)>,
    /// The kernel's numbers of the processors that the job can run on. Never empty.
    pub cpus: Vec<usize>,
    /// Set if its nodes are several machines. Memory, processes and processors are then this one's.
    pub part: Option<Part>,
    /// Where the job's MPI steps put their timeline, unless they name a file of their own.
    pub trace: Option<OsText>,
    folders: Vec<Grant>,
    home: Option<[OsText; 2]>,
}

impl Terms {
    /// The instance that runs the job, if the job may use its queue.
    pub fn home(&self) -> Option<Home> {
        let [state, run] = self.home.as_ref()?.each_ref().map(|path| path.as_path().to_owned());
        Some(Home { state, run })
    }
}

/// What was asked for is attached, or else the reason is given.
pub(crate) type Accepted = Result<(), String>;
