//! What a node agent and the controller say to each other.
//!
//! The agent dials, is let in by a [`Knock`], and holds one gRPC stream in both directions. It opens
//! that with a [`Hello`] and then reports on every lease that it knows, so nothing depends on what an
//! earlier stream delivered.

mod codec;
mod connection;
mod cord;
mod joining;
mod landmarks;
pub mod shipping;
mod tunnel;

use std::net::SocketAddr;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::{Cancellation, Job, JournalId, Lease, LeaseId, LeaseReport, Payload};
use wasq_task::{ContentHash, Environment, Home, OsText, Placement, Properties, Signal, Topology};

pub use connection::{
    CALL_WINDOW_BYTES, CONNECTION_WINDOW_BYTES, Connection, DialError, HTTP_FRAME_BYTES, Link,
    MAX_CALLS,
};
pub use cord::{Cord, Corded, Pulse};
pub use generated::nodes_client::NodesClient;
pub use generated::nodes_server::{Nodes, NodesServer};
pub use joining::{Admission, DEFAULT_PORT, JoinAnswer, Knock, Rebuff, with_port};
pub use landmarks::{Landmarks, Unshared};
pub use tunnel::{TUNNEL_PIECES_AHEAD, TunnelPlace, TunnelRoom, Tunnelled, carry};

#[allow(missing_docs, clippy::all, clippy::restriction, reason = "tonic generates this")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wasq.Nodes.rs"));
}

/// The first message of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The agent's [`PROTOCOL_VERSION`](crate::PROTOCOL_VERSION).
    pub protocol: u32,
    /// What it has found. The site decides which nodes that makes.
    pub machine: Machine,
    /// Names its record of what it has started.
    pub journal: JournalId,
    /// The leases that it has been given and not told to forget.
    pub leases: Vec<LeaseId>,
}

/// The machine that an agent runs on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Its host name, without the domain.
    pub name: String,
    /// The processors that the agent may use.
    pub topology: Topology,
    /// The memory that it may use.
    pub memory_bytes: u64,
    /// The device file of each of its GPUs, in the driver's order.
    pub gpu_files: Vec<OsText>,
    /// The device files that every user of one of those GPUs needs too.
    pub gpu_driver_files: Vec<OsText>,
    /// What sets it apart from other machines.
    pub traits: Traits,
}

/// What decides which jobs a machine can take, beside its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits {
    /// Its processor architecture, as `uname -m` names it.
    pub architecture: String,
    /// Its processor's features and its sandbox's abilities, and what its owner has added.
    pub properties: Properties,
    /// It cannot confine native programs.
    pub wasm_only: bool,
    /// It does not have the controller's files and accounts.
    pub apart: bool,
    /// The one account whose jobs it can run in place, if its agent is not root.
    pub only_for: Option<u32>,
    /// The port at which the other nodes of a job reach it.
    pub peer_port: Option<u16>,
    /// How much longer its agent will live.
    pub lifetime: Option<Duration>,
}

/// From an agent to the controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromAgent {
    /// Opens the stream.
    Hello(Hello),
    /// What has become of a lease.
    Report(LeaseReport),
    /// The agent is stopping. It will still report, and will start nothing.
    Leaving,
    /// A sign of life.
    Heartbeat,
}

/// A lease, with all that is needed to run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The cores and tasks.
    pub lease: Lease,
    /// Whose they are.
    pub job: Arc<Job>,
    /// What they run. Its `task_arguments` start with those of the lease's first task.
    pub payload: Payload,
    /// Their names and nodes.
    pub placement: Placement,
    /// What they get of the real machine.
    pub hardware: Hardware,
    /// Output files are for their owner alone, because other accounts share the instance.
    pub private_output: bool,
    /// Set if its nodes are several machines.
    pub crew: Option<Crew>,
}

/// The machines of a lease. The first leads: it is steered, and it reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crew {
    /// Each once, in the order of the placement.
    pub members: Vec<Member>,
    /// Which of them this is sent to.
    pub own: usize,
    /// The messages of MPI are encrypted too.
    pub encrypts_mpi: bool,
    /// How long a link between two of them may be silent before the other counts as lost.
    pub patience: Duration,
}

/// One machine of a lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The node that it is.
    pub node: String,
    /// Where its agent listens. An unspecified host is the controller's, by whatever address that
    /// is reached.
    pub address: SocketAddr,
    /// The hash of the certificate that it must show.
    pub certificate: ContentHash,
    /// It does not have the controller's files and accounts.
    pub apart: bool,
}

/// What a lease gets of its agent's machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    /// The machine's cores that it is pinned to. `None` shares them all.
    pub cores: Option<Vec<u32>>,
    /// The device files that it may open.
    pub devices: Vec<OsText>,
    /// The machine's other device files.
    pub withheld_devices: Vec<OsText>,
    /// The variables that name its devices.
    pub env: Environment,
    /// The most real memory that all jobs on virtual nodes may hold together.
    pub shared_memory_bytes: Option<u64>,
}

/// What becomes of a lease that has been started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Steering {
    /// Hand back the tasks that have not started, and stop these as well.
    Recall(Vec<Cancellation>),
    /// Stop the running task and its clock, and hand back the later ones.
    Suspend,
    /// Undo that.
    Resume,
    /// Signal the running task, if it is among these.
    Signal(Range<u32>, Signal),
    /// Give its tasks another walltime.
    Walltime(Duration),
}

/// From the controller to an agent. Each follows the commit that calls for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToAgent {
    /// Answers the hello.
    Welcome,
    /// Run a lease.
    Start(Box<Assignment>),
    /// Take part in a lease that another agent leads, for as long as that one says.
    Follow(Box<Assignment>),
    /// Change the course of a lease.
    Steer(LeaseId, Steering),
    /// Drop all trace of a lease, and stop it if it still runs.
    Forget(LeaseId),
    /// Stop all tasks and report them. The local agent then exits, and any other waits to rejoin.
    Shutdown,
    /// Open a tunnel to the door of a lease's running task.
    Reach {
        /// What to open it with.
        ticket: u64,
        /// The lease.
        lease: LeaseId,
    },
    /// Answers [`FromAgent::Leaving`]. No lease follows it.
    Dismissed,
    /// A sign of life.
    Heartbeat,
}

/// Where a remote node keeps its certificate. A folder that has this is no controller's.
pub fn membership_file(home: &Home) -> PathBuf {
    home.keys().join("membership")
}

/// Where the local agent keeps what it shows to other nodes, and the controller looks that up.
pub fn local_credentials_file(home: &Home) -> PathBuf {
    home.keys().join("local-node")
}
