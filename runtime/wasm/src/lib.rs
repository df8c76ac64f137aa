//! Checks, compiles and runs WASI programs under limits.
//!
//! The three steps suit three processes: [`check`] at submission, [`Engine::compile`] in a confined
//! compiler, and [`Program::run`] in a confined runner. Only `compile` and `run` start threads, so
//! a caller may fork or confine itself after any other call.
//!
//! [`check`] and [`Engine::new`] install wasmtime's handlers for SIGSEGV, SIGBUS, SIGILL and
//! SIGFPE, once in a process and its forks. A runner must leave those in place and ignore SIGPIPE.

mod backtrace;
mod check;
mod code;
mod deadline;
mod engine;
mod exact;
mod fuel;
mod guest;
mod invocation;
mod job;
mod memory;
mod module;
mod mpi;
mod needs;
mod null_guard;
mod p1;
mod p2;
mod prepare;
mod program;
mod recorder;
mod task;
mod text;
mod threads;
mod verdict;
mod wasi;

use wasq_task::lock;

pub use check::{CheckError, MAX_PROGRAM_BYTES, check};
pub use code::TrustedCode;
pub use engine::{Engine, EngineError, Exactness, STACK_BYTES, Settings};
pub use exact::{Exact, Modelled};
pub use invocation::{Ending, Folder, Invocation, Place};
pub use mpi::imports_mpi;
pub use needs::{MAX_RANKS, RunnerNeeds};
pub use program::Program;
pub use recorder::{RECORDER_BYTES, Recording, Spoiled};
pub use text::{TextError, from_text};
pub use verdict::output_lost;
pub use wasi::ENTRY_BYTES;
pub use wasq_mpi::Spread;

/// Names all that decides what a reproducible run computes. The last number is raised with each change
/// to the model of time, to what a guest is shown, or to how its module is prepared.
pub const VERSION: &str =
    concat!("wasq ", env!("CARGO_PKG_VERSION"), ", wasmtime 48.0.11, model 1");
