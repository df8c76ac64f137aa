//! The ways in which the controller says no.

use serde::{Deserialize, Serialize};
use wasq_core::{JobId, Rejection, Selector, SpecError};
use wasq_task::units::Size;
use wasq_task::{ContentHash, OsText};

use crate::{MAX_CONTENT_BYTES, MemberRefusal};

/// Why the controller did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Refusal {
    /// The queue will not take or change the job.
    #[error(transparent)]
    Queue(#[from] Rejection),
    /// The job is not valid.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// A request about the machines that may join is wrong.
    #[error(transparent)]
    Member(#[from] MemberRefusal),
    /// A request about the dashboard, or made through it, is wrong.
    #[error(transparent)]
    Web(#[from] crate::web::WebRefusal),
    /// The program must be uploaded first.
    #[error("the controller does not have the job's program")]
    ContentMissing {
        /// The program's hash.
        hash: ContentHash,
    },
    /// The program is over [`MAX_CONTENT_BYTES`].
    #[error("the program is over the limit of {}", Size(MAX_CONTENT_BYTES))]
    ContentTooLarge,
    /// The caller neither owns the job nor is an administrator.
    #[error("job {id} belongs to another account")]
    NotOwner {
        /// The job.
        id: JobId,
    },
    /// Only an administrator may do this.
    #[error("only an administrator may {action}")]
    NotAdministrator {
        /// What was tried, such as `drain nodes`.
        action: String,
    },
    /// A mail program could take it for an option, a file or a command.
    #[error("'{address}' is not a mail address")]
    BadMailAddress {
        /// What was given.
        address: String,
    },
    /// The site file cannot be used, and the old policy stays in force.
    #[error("{cause}")]
    BadSite {
        /// The file, the line and what is wrong there.
        cause: String,
    },
    /// A pool of pilots cannot be made or changed as asked.
    #[error("{cause}")]
    Pilot {
        /// Why not.
        cause: String,
    },
    /// The instance serves one account, and the caller is another.
    #[error("this is the personal instance of another account")]
    OtherAccount,
    /// The caller runs in a `strict` sandbox.
    #[error("the queue cannot be used from inside a strict job")]
    InsideStrictJob,
    /// The caller is on a node that may not speak for it.
    #[error("on a node, the queue can be used only while one of your jobs runs there in place")]
    NotRelayed,
    /// The task's first node is not connected, or does not answer. It may come back.
    #[error("the job's node cannot be reached just now")]
    NodeAway,
    /// The calling process has gone, or the controller cannot see it.
    #[error("the controller cannot tell which process is calling: {cause}")]
    UnknownCaller {
        /// What went wrong.
        cause: String,
    },
    /// The account, or all accounts together, have too many connections open.
    #[error("the limit of {limit} open connections to the controller is reached")]
    TooManyConnections {
        /// The limit that was reached.
        limit: usize,
    },
    /// The request could not be read.
    #[error("the controller could not read the request: {cause}")]
    BadRequest {
        /// What was wrong with it.
        cause: String,
    },
    /// The job's output goes to `/dev/null`.
    #[error("job {selector} keeps no output")]
    NoOutput {
        /// What was given.
        selector: Selector,
    },
    /// The array has one output file for each task, so one must be named.
    #[error("job {id} is an array with an output file for each task")]
    TaskNeeded {
        /// The array.
        id: JobId,
        /// Its lowest index.
        first_index: u32,
    },
    /// The output file is missing, is no regular file, or is closed to the job's owner.
    #[error("cannot read {path}: {cause}")]
    LogUnreadable {
        /// The file.
        path: OsText,
        /// Why not.
        cause: String,
    },
    /// The controller could not read or write its state.
    #[error("the controller's storage failed: {cause}")]
    Storage {
        /// What went wrong.
        cause: String,
    },
    /// The disk of the state folder has too little room.
    #[error("the controller's disk is full; it needs {} free", wasq_task::units::Size(*needed_bytes))]
    DiskFull {
        /// What must be free for a new job.
        needed_bytes: u64,
    },
    /// The controller is stopping.
    #[error("the controller is shutting down")]
    ShuttingDown,
    /// The account has as much in the state folder as the site allows.
    #[error("your jobs and their programs would take more than the {} that the controller keeps for one account", Size(*limit_bytes))]
    StorageLimit {
        /// The limit.
        limit_bytes: u64,
    },
    /// The controller holds as many answers for the account as it will.
    #[error("{count} of your commands are not reading the controller's answers")]
    AnswersUnread {
        /// How many.
        count: usize,
    },
}
