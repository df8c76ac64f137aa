//! A folder as a list of hashed files, to lay out elsewhere.
//!
//! A [`Scanner`] makes a [`Manifest`]. A [`Stage`] lays one out, and later lists each [`Change`]
//! that a job has made to it. An [`Applier`] makes such changes to the original files.
//!
//! Paths are absolute. No symbolic link is ever followed, and all is done with the caller's rights.
//! Devices, sockets and FIFOs are left out, and hard links become copies.

mod apply;
mod error;
mod ignoring;
mod manifest;
mod removal;
mod scan;
mod stage;
mod stamp;
#[cfg(test)]
mod tests;
mod tree;
mod trimming;
mod walk;

pub use apply::{Applied, Applier};
pub use error::BundleError;
pub use ignoring::IGNORE_FILE;
pub use manifest::{Change, Entry, FileFacts, Kind, Limits, Manifest};
pub use removal::remove_tree;
pub use scan::{Hashes, Scanner};
pub use stage::Stage;
pub use tree::{Tree, is_plain};
pub use trimming::{Trim, tree_bytes};
