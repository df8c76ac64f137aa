//! The frames on the client socket.
//!
//! The controller sends a [`Greeting`]. After that the client sends one [`Request`] at a time, and
//! gets one [`Answer`] to each, except to [`Request::Watch`].

use serde::{Deserialize, Serialize};
use wasq_core::{JobId, JobSpec, Selector};
use wasq_task::ContentHash;

use crate::{Info, JobDetail, JobView, LogChunk, Page, Refusal};

/// Raised whenever a client or an agent of one version would misread a controller of another.
pub const PROTOCOL_VERSION: u32 = 1;
/// The largest request. It has room for the largest valid [`JobSpec`].
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The largest module or script that can be captured.
pub const MAX_CONTENT_BYTES: u64 = 256 << 20;

/// The first frame. Its first two fields are the same in every version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    /// The controller's [`PROTOCOL_VERSION`].
    pub protocol: u32,
    /// The controller's version of wasq.
    pub version: String,
    /// Why this caller will not be served.
    pub refusal: Option<Refusal>,
}

/// From a client to the controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Queues a job.
    Submit(Box<JobSpec>),
    /// The next piece of a program to capture.
    Upload {
        /// The piece.
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        /// No more follow.
        last: bool,
    },
    /// A page of jobs, in order of id.
    List {
        /// Ended ones too.
        all: bool,
        /// The lowest id to list.
        from: JobId,
    },
    /// All about one job or task.
    Show(Selector),
    /// A page of a job's tasks.
    Tasks {
        /// The job.
        id: JobId,
        /// The number of the first task to list, from 0.
        from: u32,
    },
    /// Answered with [`Reply::Job`] now and as things change. The last one has ended.
    Watch(Selector),
    /// Ends a job or task.
    Cancel(Selector),
    /// Keeps a job or task from starting.
    Hold(Selector),
    /// Undoes a hold.
    Release(Selector),
    /// A piece of a task's output.
    ReadLog {
        /// The job or task.
        selector: Selector,
        /// Where in the file to start.
        offset: u64,
    },
    /// The controller and its nodes.
    Info,
    /// Stops running tasks, the agent and the controller.
    Shutdown,
}

/// What a request gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// It is done, and durable.
    Done,
    /// The job is accepted, and durable.
    Submitted(JobId),
    /// The upload is stored under this hash.
    Stored(ContentHash),
    /// Jobs.
    Jobs(Page<JobId>),
    /// Tasks.
    Tasks(Page<u32>),
    /// A job or task that is being watched.
    Job(Box<JobView>),
    /// All about a job or task.
    Detail(Box<JobDetail>),
    /// Output.
    Log(LogChunk),
    /// The controller and its nodes.
    Info(Info),
}

/// From the controller to a client.
pub type Answer = Result<Reply, Refusal>;
