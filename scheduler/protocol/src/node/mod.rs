//! What a node agent and the controller say to each other.
//!
//! The agent dials, and holds one gRPC stream in both directions. It opens with a [`Hello`] and then
//! reports on every lease that it knows, so nothing depends on what an earlier stream delivered.

mod codec;

use std::path::Path;
use std::sync::Arc;

use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tonic::transport::{Channel, Endpoint};
use wasq_core::{Cancellation, Job, Lease, LeaseId, LeaseReport, NodeOffer, Payload};
use wasq_task::codec::MAX_FRAME_BYTES;

pub use generated::nodes_client::NodesClient;
pub use generated::nodes_server::{Nodes, NodesServer};

#[allow(missing_docs, clippy::all, clippy::restriction, reason = "tonic generates this")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wasq.Nodes.rs"));
}

/// The first message of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The agent's [`PROTOCOL_VERSION`](crate::PROTOCOL_VERSION).
    pub protocol: u32,
    /// What the node has.
    pub offer: NodeOffer,
    /// The leases that it has been given and not told to forget.
    pub leases: Vec<LeaseId>,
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
}

/// A lease, with all that is needed to run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The cores and tasks.
    pub lease: Lease,
    /// Whose they are.
    pub job: Arc<Job>,
    /// What they run.
    pub payload: Payload,
    /// Output files are for their owner alone, because other accounts share the instance.
    pub private_output: bool,
}

/// From the controller to an agent. Each follows the commit that calls for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToAgent {
    /// Answers the hello.
    Welcome {
        /// What the node is called, which the site file may decide.
        name: String,
    },
    /// Run a lease.
    Start(Box<Assignment>),
    /// Hand back the tasks of a lease that have not started.
    Recall {
        /// Which lease.
        lease: LeaseId,
        /// Tasks to stop as well.
        cancel: Vec<Cancellation>,
    },
    /// Drop all trace of a lease, and stop it if it still runs.
    Forget(LeaseId),
    /// Stop all tasks, report them, and exit.
    Shutdown,
}

/// Connects to a controller on this machine that the same account runs.
pub async fn dial(socket: &Path) -> Result<NodesClient<Channel>, tonic::transport::Error> {
    let socket = socket.to_owned();
    let connect = move |_| std::future::ready(connect_as_same_user(&socket).map(TokioIo::new));
    // The address only fills in the request's headers.
    let endpoint = Endpoint::from_static("http://localhost");
    let channel = endpoint.connect_with_connector(tower::service_fn(connect)).await?;
    Ok(NodesClient::new(channel).max_decoding_message_size(MAX_FRAME_BYTES))
}

fn connect_as_same_user(socket: &Path) -> std::io::Result<tokio::net::UnixStream> {
    let stream = crate::socket::connect(socket)?;
    if crate::socket::peer_uid(&stream)? != rustix::process::geteuid().as_raw() {
        return Err(std::io::Error::other("another account listens on the node socket"));
    }
    stream.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(stream)
}
