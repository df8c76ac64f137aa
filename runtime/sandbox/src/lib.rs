//! The operating-system wall around a task.
//!
//! [`Sandbox::start`] forks an *init* into new namespaces and a new cgroup. The init builds the
//! [`View`] of the file system and forks the payload, which gives up every privilege and takes on
//! Landlock and seccomp before it runs. When the payload ends, or the supervisor goes away, the init
//! kills whatever is left.
//!
//! Nothing is executed between the fork and the payload, so the caller must have a single thread.

mod cgroup;
mod channel;
mod confine;
mod error;
mod identity;
mod init;
mod landlock;
pub mod machine;
mod meter;
mod plan;
mod probe;
mod sandbox;
mod seccomp;
#[allow(unsafe_code, reason = "system calls that no safe wrapper covers")]
mod sys;
mod view;

pub use cgroup::{CgroupVersion, Cgroups, Refusals};
pub use channel::Channel;
pub use error::SandboxError;
pub use identity::Identity;
pub use meter::Usage;
pub use plan::{Exec, Payload, Plan, Resources};
pub use probe::Protections;
pub use sandbox::{Exit, Finished, Sandbox};
pub use view::{Access, View};
