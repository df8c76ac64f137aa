//! The queue and its history, kept durably in sled.
//!
//! A commit is all or nothing, and has reached the disk when it returns. After a failed commit
//! nobody knows what the disk holds, so the store must be opened again before it is trusted.

mod key;
mod open;
mod payload;
mod sled_store;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

use wasq_content::ContentError;
use wasq_core::{Change, Job, JobId, Progress, Records, TaskResult};

pub use payload::PackedPayload;
pub use sled_store::SledStore;

/// The version of the records that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Every value is shorter than this. sled keeps a page of over about 128 KiB in a file of its own,
/// which it never syncs, and a page holds about 17 values.
const MAX_VALUE_BYTES: usize = 2048;

/// Why the store could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// sled failed.
    #[error("the database failed: {0}")]
    Database(#[from] sled::Error),
    /// A later version of wasq wrote the database.
    #[error(
        "{} was written by a newer wasq: its format is {found}, and this one reads up to \
         {FORMAT_VERSION}",
        path.display()
    )]
    NewerFormat {
        /// The database.
        path: PathBuf,
        /// Its format.
        found: u32,
    },
    /// A record is unreadable, or one that must exist does not.
    #[error("the database is damaged: record {key} {problem}")]
    Damaged {
        /// Which record.
        key: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A record is too large to be durable, which is a fault in wasq.
    #[error("record {key} takes {bytes} bytes, and the limit is {MAX_VALUE_BYTES}")]
    Oversized {
        /// Which record.
        key: String,
        /// Its size.
        bytes: usize,
    },
    /// The content store failed.
    #[error(transparent)]
    Content(#[from] ContentError),
}

/// What one commit writes.
#[derive(Debug, Default)]
pub struct Batch {
    /// The core's changes, in order.
    pub changes: Vec<Change>,
    /// What the jobs accepted among those changes run.
    pub payloads: Vec<(JobId, PackedPayload)>,
}

/// What the controller needs of its database.
pub trait Store: Send {
    /// Writes a batch durably. An empty one costs nothing.
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError>;

    /// All that is needed to restore the scheduler. Ended jobs are not read.
    fn records(&self) -> Result<Records, StoreError>;

    /// Up to `most` jobs, ended or not, in order of id. The first is the one whose run of ids
    /// holds `from`, or else the next.
    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError>;

    /// The summary of a job that exists.
    fn progress(&self, job: JobId) -> Result<Progress, StoreError>;

    /// What a job that exists runs.
    fn payload(&self, job: JobId) -> Result<PackedPayload, StoreError>;

    /// The result of a task that has ended.
    fn result(&self, job: JobId, task: u32) -> Result<TaskResult, StoreError>;
}
