//! How programs and files travel to a node, and outputs back.
//!
//! Every call names a lease, and is served only while the node is one of that lease's machines. A
//! call that breaks is simply made again.

use serde::{Deserialize, Serialize};
use wasq_bundle::{Change, Entry, Limits};
use wasq_core::LeaseId;
use wasq_task::{ContentHash, OsText};

use crate::Stream;

/// The most bytes of a file in one message.
pub const PIECE_BYTES: usize = 256 << 10;
/// The most files, folders and links that travel with a lease, or come back from a task.
pub const MAX_ENTRIES: usize = 100_000;
/// How many fetches a node may have open at once, and how many deliveries.
pub const CALLS_AT_ONCE: usize = 4;

/// From a node, in a fetch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Want {
    /// The lease's captured program. That is all of the call.
    Program(LeaseId),
    /// The lease's entries, and then its layout.
    Listing(LeaseId),
    /// Follows the layout: the content of the entries with these numbers, in this order.
    Files(Vec<u32>),
}

/// From the controller, in a fetch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shipment {
    /// The next part of the listing.
    Entries(Vec<Entry>),
    /// Ends the listing.
    Layout(Layout),
    /// The next piece of a file.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Ends a file, as it is now. It may have changed since the listing, or gone.
    End(Option<ContentHash>),
    /// Ends the call, and trying again would not help.
    Failed(Failure),
}

/// How a lease's files are to stand on its stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The job gets an empty working folder, and nothing in it comes back.
    pub hide_work_dir: bool,
    /// The files and folders whose changes come back.
    pub returned: Vec<OsText>,
    /// How much may come back from a task.
    pub limits: Limits,
    /// The files that stdin reads, by the path that was given and by the one that they are listed at.
    pub inputs: Vec<(OsText, OsText)>,
}

/// From a node, in a delivery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parcel {
    /// Opens the call.
    From {
        /// The attempt.
        lease: LeaseId,
        /// The number of the task.
        task: u32,
    },
    /// What the task has printed. Only the first machine of a lease sends any.
    Log {
        /// Which of its files takes it. The controller knows the path.
        stream: Stream,
        /// How much came before, in this attempt.
        offset: u64,
        /// The file keeps what it held before this attempt.
        append: bool,
        /// None at all only makes the file.
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// What the task has done to a file. The content of a regular one follows.
    Change(Change),
    /// The next piece of that content.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Ends the call.
    End,
}

/// The answer to a delivery.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivered {
    /// The first thing that could not be written. All else was.
    pub failure: Option<Failure>,
    /// For the first machine: what the owner should know of all the task's deliveries so far.
    pub notes: Vec<String>,
}

/// Why files cannot travel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// The lease is over, or was never this node's.
    Stale,
    /// A disk is full, or the outputs are past the job's limit.
    NoRoom(String),
    /// Something else about the job's files, such as their rights or their size.
    Files(String),
    /// It is wasq's fault or the node's, not the job's.
    Broken(String),
}
