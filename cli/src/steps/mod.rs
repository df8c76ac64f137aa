//! Steps: the tasks that `srun`, `mpirun`, `pbsdsh` and `oarsh` start on a running job's nodes.
//!
//! Every process is started by the job's supervisor, in the job's sandbox. The command that asks for
//! them, which may be inside the job or outside, gives them their streams and passes signals on.

pub mod handover;
mod impatience;
mod native_mpi;
pub mod open_mpi;
mod plan;
mod programs;
mod relay;
mod screen;
mod session;
mod starts;
pub mod system_launcher;
mod wiring;
mod worlds;

use wasq_supervisor::session::Door;

pub use impatience::impatiently;
pub use plan::{Cut, Input, Labels, NativeMpi, StepEnd, StepPlan, StepTask};
pub use programs::{Kind, Programs, cleaned, imports_mpi, locate, source_in_job};
pub use screen::is_at_terminal;
pub use session::{Session, catch_signals, pause};
pub use wiring::{Stream, Wiring};

use crate::failure::Failure;

/// The binary, as every job finds it.
const WASQ: &str = "/dev/wasq/bin/wasq";

/// Runs the tasks of `plan`, and returns once all have ended and their output is written.
pub fn launch(door: &Door, plan: StepPlan) -> Result<StepEnd, Failure> {
    Programs::find(&plan)?.launch(door, &plan)
}
