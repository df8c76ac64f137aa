//! The frames on the client socket.
//!
//! The controller sends a [`Greeting`]. After that the client sends one [`Request`] at a time, and
//! gets one [`Answer`] to each, except to [`Request::List`] and [`Request::Watch`].

use serde::{Deserialize, Serialize};
use wasq_core::{Control, JobSpec, JobState, NodeStatus, Selector, Usage};
use wasq_task::{ContentHash, OsText};

use crate::pilot::{PilotRequest, PoolView};
use crate::{
    Accepted, Info, JobView, LogChunk, MemberRequest, Members, PackedRows, Query, QueueStatus,
    Refusal, SiteView, Stream,
};

/// Raised whenever a client or an agent of one version would misread a controller of another.
pub const PROTOCOL_VERSION: u32 = 3;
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
    /// The controller's state folder, on its own machine.
    #[serde(default)]
    pub state: OsText,
}

impl Greeting {
    /// That of this version of wasq.
    pub fn new(state: OsText, refusal: Option<Refusal>) -> Self {
        Self { protocol: PROTOCOL_VERSION, version: crate::VERSION.into(), refusal, state }
    }
}

/// From a client to the controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Queues a job. One that is attended is cancelled if this connection closes before it starts.
    Submit(Box<JobSpec>),
    /// Says what would become of a job, and queues nothing.
    Trial(Box<JobSpec>),
    /// The next piece of a program to capture.
    Upload {
        /// The piece.
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        /// No more follow.
        last: bool,
    },
    /// Answered with [`Reply::Rows`] for as long as there are any, and then with [`Reply::Done`].
    List(Box<Query>),
    /// All about one job or task.
    Show(Selector),
    /// Answered with [`Reply::Job`] now and as things change, until the job has come that far.
    Watch(Selector, Until),
    /// Changes a job or task.
    Control(Selector, Control),
    /// A piece of a task's output.
    ReadLog {
        /// The job or task.
        selector: Selector,
        /// Which of its outputs.
        stream: Stream,
        /// Where in the file to start.
        offset: u64,
    },
    /// The end of a task's output.
    ReadLogTail {
        /// The job or task.
        selector: Selector,
        /// Which of its outputs.
        stream: Stream,
        /// How much of it, at most.
        bytes: u32,
    },
    /// What has happened to a job or task.
    Events(Selector),
    /// About the dashboard and its tokens.
    Web(crate::web::WebRequest),
    /// About the cache of queued jobs.
    Cache(crate::CacheRequest),
    /// The controller and its nodes.
    Info,
    /// What commands need to know of the site.
    Site,
    /// The nodes.
    Nodes,
    /// The queues.
    Queues,
    /// What users and projects have used.
    Usage,
    /// About pools of pilots.
    Pilot(PilotRequest),
    /// Lets no new job start on these nodes.
    Drain {
        /// Their names.
        nodes: Vec<String>,
        /// Why.
        reason: String,
    },
    /// Undoes that.
    Undrain(Vec<String>),
    /// Reads the site file again, or from now on the one at this absolute path.
    Reload(Option<OsText>),
    /// Leaves a copy of all records in the state folder, for a backup.
    Export,
    /// Answered with [`Reply::Tunnel`] if the task runs and its first node is another machine than
    /// the caller's, and else with [`Reply::Done`].
    Reach(Selector),
    /// About the machines that may join.
    Member(MemberRequest),
    /// Stops running tasks, the agent and the controller.
    Shutdown,
}

/// How long a job is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    /// Until it no longer waits to start.
    Started,
    /// Until it has ended.
    Ended,
}

impl Until {
    /// Whether `view` is the last of the watch.
    pub fn is_reached_by(self, view: &JobView) -> bool {
        match self {
            Self::Started => !matches!(view.status.state, JobState::Pending | JobState::Held),
            Self::Ended => view.status.state == JobState::Ended,
        }
    }
}

/// What a request gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// It is done, and durable.
    Done,
    /// The job is accepted and durable, or would be.
    Accepted(Box<Accepted>),
    /// The upload is stored under this hash.
    Stored(ContentHash),
    /// Part of a listing.
    Rows(PackedRows),
    /// A job or task.
    Job(Box<JobView>),
    /// About the cache.
    Cache(crate::CacheReply),
    /// Output.
    Log(LogChunk),
    /// The end of some output.
    LogTail(crate::LogTail),
    /// What has happened to a job, oldest first.
    Events(Vec<wasq_core::JobEvent>),
    /// Tokens for the dashboard and the API.
    WebTokens(Vec<crate::web::WebToken>),
    /// The controller and its nodes.
    Info(Info),
    /// The site.
    Site(Box<SiteView>),
    /// The nodes.
    Nodes(Vec<NodeStatus>),
    /// The pools of pilots.
    Pools(Vec<PoolView>),
    /// The queues.
    Queues(Vec<QueueStatus>),
    /// What users and projects have used.
    Usage(Vec<Usage>),
    /// From here on, the connection carries bytes to and from a bridge at the task's door.
    Tunnel,
    /// A new token, or a link that holds one.
    Token(String),
    /// Who has joined, and who still could.
    Members(Members),
}

/// From the controller to a client.
pub type Answer = Result<Reply, Refusal>;
