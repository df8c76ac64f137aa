//! What a task is, what it may use and how it ended.
//!
//! These are plain values. The runners, the scheduler and the command line all speak them, and the
//! store keeps them, so a field that is added later needs `#[serde(default)]`.

mod allotment;
pub mod codec;
mod conduct;
mod hash;
mod home;
mod launch;
mod limits;
mod lock;
mod outcome;
pub mod record;
mod repeat;
pub mod supervision;
pub mod switchboard;
mod text;
pub mod units;
mod wire;

pub use allotment::{Allotment, ArrayPlace, Identity, Placement, Properties, Topology};
pub use conduct::{Conduct, Dialect, Recipients, Signal, Surroundings, Warning};
pub use hash::ContentHash;
pub use home::Home;
pub use launch::{Account, Environment, Grant, Launch, Profile, Program, Ranks};
pub use limits::Limits;
pub use lock::lock;
pub use outcome::{Outcome, Verdict};
pub use repeat::Repeat;
pub use text::{OsText, printable};
pub use wire::{Wire, WireKeys};
