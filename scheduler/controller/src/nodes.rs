//! The controller's end of the node protocol.

use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{UnboundedReceiverStream, UnixListenerStream};
use tonic::{Request, Response, Status, Streaming};
use wasq_core::{AgentId, NodeOffer};
use wasq_protocol::PROTOCOL_VERSION;
use wasq_protocol::node::{FromAgent, Hello, Machine, Nodes, NodesServer, ToAgent};
use wasq_task::codec::MAX_FRAME_BYTES;
use wasq_task::printable;

use crate::engine::{AgentLink, Command, EngineHandle};
use crate::peer;

/// The pause after a failed accept, which mostly means that no descriptor is free.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(50);

struct LocalNodeService {
    engine: EngineHandle,
}

/// Serves the local agent for as long as the controller runs.
pub async fn serve(listener: UnixListener, engine: EngineHandle) {
    let service =
        NodesServer::new(LocalNodeService { engine }).max_decoding_message_size(MAX_FRAME_BYTES);
    let agents = UnixListenerStream::new(listener)
        .then(|accepted| async {
            if accepted.is_err() {
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
            accepted
        })
        .filter(|accepted| accepted.as_ref().is_ok_and(is_our_agent));
    let server = tonic::transport::Server::builder();
    if let Err(cause) = server.serve_with_incoming(service, agents).await {
        tracing::error!(%cause, "the node socket has failed");
    }
}

/// The `strict` jobs of a personal instance have the agent's user id, so that alone is not enough.
fn is_our_agent(stream: &UnixStream) -> bool {
    peer::identify(stream).is_ok_and(|account| account.uid == rustix::process::geteuid().as_raw())
}

#[tonic::async_trait]
impl Nodes for LocalNodeService {
    type AttachStream = UnboundedReceiverStream<Result<ToAgent, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (link, outbound) = mpsc::unbounded_channel();
        tokio::spawn(relay(request.into_inner(), link, self.engine.clone()));
        Ok(Response::new(UnboundedReceiverStream::new(outbound)))
    }
}

async fn relay(mut inbound: Streaming<FromAgent>, link: AgentLink, engine: EngineHandle) {
    let agent = AgentId::LOCAL;
    let hello = match check_hello(inbound.message().await) {
        Ok(hello) => Box::new(hello),
        Err(status) => {
            tracing::warn!(cause = status.message(), "turned an agent away");
            let _ = link.send(Err(status));
            return;
        }
    };
    engine.send(Command::AgentJoined { agent, link: link.clone(), hello, contact: None });
    while let Ok(Some(message)) = inbound.message().await {
        let link = link.clone();
        match message {
            FromAgent::Report(report) => engine.send(Command::Report { agent, link, report }),
            FromAgent::Leaving => engine.send(Command::AgentLeft { agent, link }),
            FromAgent::Hello(_) => break,
        }
    }
    engine.send(Command::AgentLeft { agent, link });
}

fn check_hello(first: Result<Option<FromAgent>, Status>) -> Result<Hello, Status> {
    let Some(FromAgent::Hello(mut hello)) = first? else {
        return Err(Status::invalid_argument("the stream did not open with a hello"));
    };
    if hello.protocol != PROTOCOL_VERSION {
        return Err(Status::failed_precondition(format!(
            "the agent speaks protocol {}, and the controller speaks {PROTOCOL_VERSION}",
            hello.protocol
        )));
    }
    let Machine { name, topology, memory_bytes, .. } = &mut hello.machine;
    let counts = [topology.sockets, topology.cores_per_socket, topology.threads_per_core];
    let cores = counts.into_iter().fold(1, u32::saturating_mul);
    if !(1..=NodeOffer::MAX_CORES).contains(&cores) || *memory_bytes < u64::from(cores) {
        return Err(Status::invalid_argument("the node offers no cores, too many, or no memory"));
    }
    *name = printable(name);
    name.truncate(name.floor_char_boundary(NodeOffer::MAX_NAME_BYTES));
    Ok(hello)
}
