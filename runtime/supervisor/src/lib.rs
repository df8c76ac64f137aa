//! Starts a task in its sandbox, holds it to its limits and says how it ended.
//!
//! A supervisor is a process with one thread, outside the sandbox: `wasq run` itself, or a child of
//! the node agent. It forks the sandbox, the compiler and the wasm runner, opens the job's paths with
//! the job's own rights, and trusts nothing that comes back across the wall.

mod brief;
mod caching;
mod control;
mod course;
mod crew;
mod dialects;
mod ending;
mod error;
mod ledger;
mod native;
mod serve;
pub mod session;
mod setting;
pub mod step;
mod stopwatch;
mod supervisor;
mod task_files;
mod waiting;
mod wasm;

pub use caching::Nearest;
pub use control::{Control, Interruption, Signals, Stop};
pub use dialects::Dialects;
pub use ending::Ending;
pub use error::TaskError;
pub use serve::{ServeError, serve};
pub use setting::{COMMAND_NAMES, Host};
pub use supervisor::{Streams, Supervisor};
