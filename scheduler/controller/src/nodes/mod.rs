//! The controller's end of the node protocol.
//!
//! One service answers on the node socket, for the local agent, and on the TLS port, for all others.
//! A connection is a stranger's until its first call has let it in as one agent.

mod address;
mod admission;
mod gate;
mod landmarks;
mod port;
mod stream;
mod tunnels;
mod visitor;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::{ReceiverStream, UnixListenerStream};
use tokio_stream::{Stream, StreamExt};
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};
use wasq_core::AgentId;
use wasq_protocol::node::shipping::{Delivered, Parcel, Want};
use wasq_protocol::node::{
    CALL_WINDOW_BYTES, CONNECTION_WINDOW_BYTES, FromAgent, HTTP_FRAME_BYTES, JoinAnswer, Knock,
    MAX_CALLS, Nodes, NodesServer, TUNNEL_PIECES_AHEAD, ToAgent, Tunnelled,
};
use wasq_task::codec::MAX_FRAME_BYTES;

pub use self::address::Listen;
pub use self::gate::Gate;
pub use self::port::serve as serve_port;
use self::tunnels::Tunnel;
pub use self::tunnels::{Relayed, Via};
use self::visitor::{Visit, Visitor};
use crate::peer;
use crate::shipping::{Shipments, Shipping};

/// The pause after a failed accept, which mostly means that no descriptor is free.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct NodeService {
    pub gate: Arc<Gate>,
    /// Where clients that call through a node are served.
    pub relayed: mpsc::UnboundedSender<Relayed>,
    pub shipping: Shipping,
}

impl NodeService {
    /// The agent whose connection a call came on.
    fn agent_of<T>(&self, request: &Request<T>) -> Result<AgentId, Status> {
        Visitor::of(request)?.pass().map(|pass| pass.agent)
    }

    async fn serve<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        self,
        visits: impl Stream<Item = Visit<S>>,
    ) {
        let service = NodesServer::new(self).max_decoding_message_size(MAX_FRAME_BYTES);
        let service = InterceptedService::new(service, Visitor::screen);
        let server = tonic::transport::Server::builder()
            .max_concurrent_streams(MAX_CALLS)
            .max_frame_size(HTTP_FRAME_BYTES)
            .initial_stream_window_size(CALL_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        let visits = visits.map(Ok::<_, io::Error>);
        if let Err(cause) = server.serve_with_incoming(service, visits).await {
            tracing::error!(%cause, "nodes are served no more");
        }
    }
}

/// Serves the local agent for as long as the controller runs.
pub async fn serve_socket(listener: UnixListener, service: NodeService) {
    let visits = UnixListenerStream::new(listener)
        .then(|accepted| async {
            if accepted.is_err() {
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
            accepted
        })
        .filter_map(|accepted| accepted.ok().filter(is_our_agent).map(Visit::local));
    service.serve(visits).await;
}

/// The `strict` jobs of a personal instance have the agent's user id, so that alone is not enough.
fn is_our_agent(stream: &UnixStream) -> bool {
    peer::identify(stream).is_ok_and(|account| account.uid == rustix::process::geteuid().as_raw())
}

#[tonic::async_trait]
impl Nodes for NodeService {
    type AttachStream = ReceiverStream<Result<ToAgent, Status>>;
    type FetchStream = Shipments;

    async fn fetch(
        &self,
        request: Request<Streaming<Want>>,
    ) -> Result<Response<Shipments>, Status> {
        self.shipping.fetch(self.agent_of(&request)?, request.into_inner()).map(Response::new)
    }

    async fn deliver(
        &self,
        request: Request<Streaming<Parcel>>,
    ) -> Result<Response<Delivered>, Status> {
        let agent = self.agent_of(&request)?;
        self.shipping.deliver(agent, request.into_inner()).await.map(Response::new)
    }
    type TunnelStream = ReceiverStream<Result<Tunnelled, Status>>;

    async fn join(&self, request: Request<Knock>) -> Result<Response<JoinAnswer>, Status> {
        let visitor = Visitor::of(&request)?;
        self.gate.answer(visitor, request.into_inner()).await.map(Response::new)
    }

    async fn tunnel(
        &self,
        request: Request<Streaming<Tunnelled>>,
    ) -> Result<Response<Self::TunnelStream>, Status> {
        let (agent, visitor) = (self.agent_of(&request)?, Visitor::of(&request)?);
        let (outbound, pieces) = mpsc::channel(TUNNEL_PIECES_AHEAD);
        let (gate, tunnel) =
            (self.gate.clone(), Tunnel { inbound: request.into_inner(), outbound });
        tokio::spawn(tunnels::direct(gate, agent, visitor, tunnel, self.relayed.clone()));
        Ok(Response::new(ReceiverStream::new(pieces)))
    }

    async fn attach(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (agent, visitor) = (self.agent_of(&request)?, Visitor::of(&request)?);
        if !visitor.attach() {
            return Err(Status::failed_precondition("a connection has one stream"));
        }
        let (sender, outbound) = mpsc::channel(stream::SENT_AHEAD);
        let (gate, inbound) = (self.gate.clone(), request.into_inner());
        tokio::spawn(stream::relay(gate, agent, visitor, inbound, sender));
        Ok(Response::new(ReceiverStream::new(outbound)))
    }
}
