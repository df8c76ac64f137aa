//! MPI as host functions, for ranks that are threads of one process on each machine.
//!
//! A runner embeds it in five steps:
//!
//! 1. [`add_to_linker`] defines the functions that a module imports from [`abi::MODULE`].
//! 2. [`World::new`] makes a job, with the runner's services behind a [`Host`].
//! 3. Each store of each rank keeps a [`Thread`] in its data, which [`MpiView`] finds.
//! 4. The runner reports each rank that has [`exited`](World::exited). When a call fails with
//!    [`Stopped`] it interrupts the ranks that compute, and when it ends the job for a reason of its
//!    own it calls [`stop`](World::stop).
//! 5. Once no thread runs, [`conclude`](World::conclude) gives MPI's verdict and warnings.
//!
//! On several machines each runner makes a [`World::spread`], runs its own ranks, and halts them when
//! the world [`is_halted`](World::is_halted). It waits for [`all_have_ended`](World::all_have_ended) and
//! calls [`part`](World::part) before it concludes.
//!
//! Inside, `link` turns a guest's call into a `Call`, which checks every argument. `collective` lays
//! collectives out as sends and receives, `exchange` matches those, and `transport` carries them,
//! or `fabric` between machines. `diagnosis` finds deadlocks and writes reports. Whatever a guest makes
//! the host hold is counted against the job's memory limit, and no argument can make the host panic.

#![expect(
    clippy::too_many_arguments,
    reason = "MPI's functions have the parameters that C gives them"
)]

pub mod abi;
mod call;
mod charge;
mod collective;
mod comm;
mod datatype;
mod diagnosis;
mod environment;
mod error;
mod exchange;
mod fabric;
mod file;
mod host;
mod link;
mod memory;
mod object;
mod op;
mod state;
mod sync;
mod table;
mod topology;
mod tracing;
mod transport;
mod window;
mod world;

pub use diagnosis::{Conclusion, Failure};
pub use error::Stopped;
pub use fabric::Spread;
pub use host::{File, FileError, Host, MpiView, OpenMode, Pace};
pub use link::{add_to_linker, import_names, import_type};
pub use world::{MAX_RANKS, Options, Thread, World};
