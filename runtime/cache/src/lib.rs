//! Keeps reproducible runs, finds one that stands for a new run, and makes receipts.
//!
//! A run is a function of its [`Terms`] and of the facts in its record. The terms give the key. Among
//! the entries under that key, one whose facts all hold is a hit, and doing its effects again is the
//! same as running. A receipt is an entry that also holds the module and the bytes that were read.
//!
//! A native run has no facts. Its terms hold a hash of all its inputs, and its entry a [`Snapshot`].

mod apply;
mod check;
mod compare;
mod drafts;
mod entry;
mod kin;
mod roots;
mod snapshot;
mod stage;
mod stdin;
mod store;
mod terms;

pub use apply::{ApplyError, apply};
pub use check::{Checker, Mismatch};
pub use compare::{Comparison, compare};
pub use drafts::Draft;
pub use entry::{Entry, EntryError, MAGIC, Summary};
pub use kin::Earlier;
pub use roots::Roots;
pub use snapshot::{Snapshot, differences, restore_files};
pub use stage::{StageError, stage};
pub use stdin::ReadAhead;
pub use store::{Cache, Holdings, Upkeep};
pub use terms::{Folder, Terms};
