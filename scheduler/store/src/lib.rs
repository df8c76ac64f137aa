//! The queue and its history, kept durably in sled.
//!
//! A commit is all or nothing, and has reached the disk when it returns. After a failed commit
//! nobody knows what the disk holds, so the store must be opened again before it is trusted.

mod compaction;
mod export;
mod forget;
mod key;
mod open;
mod payload;
mod pieces;
mod sled_store;
#[cfg(test)]
mod tests;
mod witness;

use std::io;
use std::path::PathBuf;

use wasq_content::ContentError;
use wasq_core::{Change, Dependencies, Job, JobId, Past, Progress, Records, TaskResult, Timestamp};
use wasq_task::codec::CodecError;

pub use payload::PackedPayload;
pub use sled_store::SledStore;

/// The version of the records that this build writes and reads.
pub const FORMAT_VERSION: u32 = 2;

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
    /// An earlier version of wasq wrote the database.
    #[error(
        "{} was written by an older wasq: its format is {found}, and this one reads only \
         {FORMAT_VERSION}; move that folder away to start with an empty queue",
        path.display()
    )]
    OlderFormat {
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
    /// Commits that were acknowledged are not in the database.
    #[error(
        "the database is damaged: its last {lost} changes are lost; to go on without them, delete {}",
        witness.display()
    )]
    Shortened {
        /// How many.
        lost: u64,
        /// The file that shows it.
        witness: PathBuf,
    },
    /// The records could not be exported, or imported.
    #[error("cannot copy the records: {0}")]
    Stream(#[from] CodecError),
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

    /// Deletes ended jobs, and some of the results of all that were deleted. While it says that more
    /// of those are left, it should be called again.
    fn forget(&mut self, jobs: &[JobId]) -> Result<bool, StoreError>;

    /// Does a little towards giving back the space of deleted records. While it says that there is more
    /// to do, it should be called again. Commits may come in between.
    fn compact(&mut self) -> Result<bool, StoreError>;

    /// Writes every record to `stream`, for [`SledStore::import`].
    fn export(&self, stream: &mut dyn io::Write) -> Result<(), StoreError>;

    /// All that is needed to restore the scheduler. Ended jobs are not read.
    fn records(&self) -> Result<Records, StoreError>;

    /// Up to `most` jobs, ended or not, in order of id. The first is the one whose run of ids
    /// holds `from`, or else the next.
    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError>;

    /// Up to `most` of the jobs that come before job `later`, the latest first.
    fn jobs_before(&self, later: JobId, most: usize) -> Result<Vec<Job>, StoreError>;

    /// The summary of a job that exists.
    fn progress(&self, job: JobId) -> Result<Progress, StoreError>;

    /// What a job that exists runs.
    fn payload(&self, job: JobId) -> Result<PackedPayload, StoreError>;

    /// The result of a task that has ended.
    fn result(&self, job: JobId, task: u32) -> Result<TaskResult, StoreError>;

    /// Up to `most` results of a job's tasks, in rising order. The first may begin before `from`.
    fn results(&self, job: JobId, from: u32, most: usize) -> Result<Vec<TaskResult>, StoreError>;

    /// The jobs whose last task ended at `since` or later, in order of id. No others are read.
    fn ended_since(&self, since: Timestamp) -> Result<Vec<JobId>, StoreError>;

    /// What has been committed of the jobs that `dependencies` name. Ids that no job has are left out.
    fn past(&self, dependencies: &Dependencies) -> Result<Vec<Past>, StoreError>;
}
