//! The controller's ends of tunnels.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{Sender, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tonic::{Status, Streaming};
use wasq_core::{AgentId, LeaseId};
use wasq_protocol::Refusal;
use wasq_protocol::node::{ToAgent, TunnelPlace, TunnelRoom, Tunnelled, carry};

use super::Gate;
use super::visitor::Visitor;
use crate::engine::Command;

/// How long an agent may take to open a tunnel, or to say what one is for.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Tunnel {
    pub inbound: Streaming<Tunnelled>,
    pub outbound: Sender<Result<Tunnelled, Status>>,
}

impl Tunnel {
    pub async fn carry(mut self, stream: impl AsyncRead + AsyncWrite) {
        carry(stream, &mut self.inbound, self.outbound, Ok).await;
    }
}

/// A client that calls through a node, with that node's word for who it is.
pub struct Relayed {
    pub stream: UnixStream,
    pub via: Via,
    pub uid: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Via {
    pub agent: AgentId,
    /// The node has the controller's accounts.
    pub is_shared: bool,
}

/// The tunnels to doors that have been asked for.
#[derive(Default)]
pub struct Awaited {
    next_ticket: AtomicU64,
    waiting: Mutex<HashMap<(AgentId, u64), oneshot::Sender<Tunnel>>>,
}

impl Awaited {
    fn waiting(&self) -> MutexGuard<'_, HashMap<(AgentId, u64), oneshot::Sender<Tunnel>>> {
        wasq_task::lock(&self.waiting)
    }
}

impl Gate {
    /// Has `agent` open a tunnel to the door of a lease of the account `uid`.
    pub async fn reach(
        &self,
        agent: AgentId,
        lease: LeaseId,
        uid: u32,
    ) -> Result<(Tunnel, TunnelPlace), Refusal> {
        let visitor = self.present.of(agent).ok_or(Refusal::NodeAway)?;
        let full = Refusal::TooManyConnections { limit: TunnelRoom::OF_ONE_ACCOUNT };
        let place = visitor.doors.take(uid).ok_or(full)?;
        let ticket = self.awaited.next_ticket.fetch_add(1, Ordering::Relaxed);
        let (sender, opened) = oneshot::channel();
        self.awaited.waiting().insert((agent, ticket), sender);
        self.engine.send(Command::Tell { agent, message: ToAgent::Reach { ticket, lease } });
        let opened = timeout(PATIENCE, opened).await;
        self.awaited.waiting().remove(&(agent, ticket));
        Ok((opened.ok().and_then(Result::ok).ok_or(Refusal::NodeAway)?, place))
    }
}

/// Takes a tunnel that `agent` has opened to where it belongs.
pub async fn direct(
    gate: Arc<Gate>,
    agent: AgentId,
    visitor: Arc<Visitor>,
    mut tunnel: Tunnel,
    clients: UnboundedSender<Relayed>,
) {
    match timeout(PATIENCE, tunnel.inbound.message()).await {
        Ok(Ok(Some(Tunnelled::Door { ticket }))) => {
            if let Some(waiter) = gate.awaited.waiting().remove(&(agent, ticket)) {
                drop(waiter.send(tunnel));
            }
        }
        Ok(Ok(Some(Tunnelled::Queue { uid }))) => {
            let via = Via { agent, is_shared: visitor.is_shared() };
            let (Some(_place), Ok((near, stream))) = (visitor.relays.take(uid), UnixStream::pair())
            else {
                return;
            };
            if clients.send(Relayed { stream, via, uid }).is_ok() {
                tunnel.carry(near).await;
            }
        }
        _ => {}
    }
}
