//! The operating-system wall around a task.
//!
//! [`Sandbox::start`] forks an *init* into new namespaces and a new cgroup. The init builds the
//! [`View`] of the file system and forks the payload, which gives up every privilege and takes on
//! Landlock and seccomp before it runs. When the payload ends, or the supervisor goes away, the init
//! kills whatever is left. Until then it can start further processes beside a native payload.
//!
//! Nothing is executed between the fork and the payload, so the caller must have a single thread.

mod cgroup;
mod channel;
mod confine;
mod error;
mod family;
mod identity;
mod inherited;
mod init;
mod landlock;
pub mod line;
pub mod machine;
mod meter;
mod plan;
mod probe;
mod sandbox;
mod seccomp;
#[allow(unsafe_code, reason = "system calls that no safe wrapper covers")]
mod sys;
mod terminal;
mod view;

pub use self::landlock::narrow;
pub use cgroup::{CgroupVersion, Cgroups, Refusals};
pub use channel::Channel;
pub use error::SandboxError;
pub use family::Target;
pub use identity::Identity;
pub use inherited::Inherited;
pub use meter::Usage;
pub use plan::{Exec, Payload, Plan, Pool, Process, Resources, Stdio};
pub use probe::Protections;
pub use sandbox::{Exit, Finished, Sandbox};
pub use terminal::{Terminal, WindowSize};
pub use view::{Access, View};
