//! An agent's stream: between it and the engine, with heartbeats, and with bounds on what a node
//! can make the controller hold.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, Sender, UnboundedReceiver};
use tonic::{Status, Streaming};
use wasq_core::{AgentId, NodeOffer};
use wasq_protocol::PROTOCOL_VERSION;
use wasq_protocol::node::{FromAgent, Hello, Machine, Pulse, ToAgent, local_credentials_file};
use wasq_task::printable;
use wasq_trust::{Credentials, private_file};

use super::Gate;
use super::visitor::Visitor;
use crate::engine::{AgentLink, Command, Contact};

/// How many orders wait for the transport. The rest wait in the engine's queue to this agent.
pub const SENT_AHEAD: usize = 16;
/// An agent with more orders than this unread is not listened to, and so falls silent.
const MOST_UNREAD: usize = 1 << 16;
/// How many of a remote agent's messages may wait for the engine.
const MOST_UNAPPLIED: u32 = 16;
/// How long a connection outlives its stream, for the last message to get there.
const LAST_WORD: Duration = Duration::from_secs(5);

type Order = Result<ToAgent, Status>;

pub async fn relay(
    gate: Arc<Gate>,
    agent: AgentId,
    visitor: Arc<Visitor>,
    inbound: Streaming<FromAgent>,
    outbound: Sender<Order>,
) {
    let (link, orders) = mpsc::unbounded_channel();
    let mut stream = Stream { gate, agent, visitor, link, is_greeted: false, unapplied: 0 };
    let ended = stream.carry(inbound, orders, &outbound).await;
    let Stream { gate, visitor, link, is_greeted, .. } = stream;
    if is_greeted {
        gate.engine.send(Command::AgentLeft { agent, link });
    }
    if let Err(status) = ended {
        tracing::warn!(agent = agent.0, cause = status.message(), "turned an agent away");
        let _ = outbound.try_send(Err(status));
        tokio::time::sleep(LAST_WORD).await;
    }
    visitor.cord.cut();
}

struct Stream {
    gate: Arc<Gate>,
    agent: AgentId,
    visitor: Arc<Visitor>,
    link: AgentLink,
    is_greeted: bool,
    unapplied: u32,
}

impl Stream {
    /// An error is what the agent is told.
    async fn carry(
        &mut self,
        mut inbound: Streaming<FromAgent>,
        mut orders: UnboundedReceiver<Order>,
        outbound: &Sender<Order>,
    ) -> Result<(), Status> {
        let heartbeat = self.visitor.pass().ok().and_then(|pass| pass.heartbeat);
        let (mut pulse, mut next) = (Pulse::new(self.visitor.cord.clone(), heartbeat), None);
        loop {
            let is_listened_to = orders.len() < MOST_UNREAD;
            tokio::select! {
                Some(order) = orders.recv(), if next.is_none() => next = Some(order?),
                room = outbound.reserve(), if next.is_some() => match room.ok().zip(next.take()) {
                    Some((room, order)) => room.send(Ok(order)),
                    None => return Ok(()),
                },
                message = inbound.message(), if is_listened_to => match message {
                    // What was read before a revocation must not reach the engine after it.
                    Ok(Some(message)) if self.visitor.remote.is_none() || self.visitor.pass().is_ok() => {
                        self.hear(message).await?;
                    }
                    _ => return Ok(()),
                },
                is_alive = pulse.beat() => {
                    if !is_alive {
                        tracing::warn!(agent = self.agent.0, "a node's heartbeats have stopped");
                        return Ok(());
                    }
                    // If there is no room, it has other things to hear.
                    let _ = outbound.try_send(Ok(ToAgent::Heartbeat));
                }
            }
        }
    }

    async fn hear(&mut self, message: FromAgent) -> Result<(), Status> {
        let (agent, link, engine) = (self.agent, self.link.clone(), &self.gate.engine);
        match (message, self.is_greeted) {
            (FromAgent::Heartbeat, _) => return Ok(()),
            (FromAgent::Hello(hello), false) => {
                let hello = Box::new(self.check(hello)?);
                let contact = hello.machine.traits.peer_port.and_then(|port| self.contact(port));
                engine.send(Command::AgentJoined { agent, link, hello, contact });
                self.is_greeted = true;
            }
            (FromAgent::Report(report), true) => {
                engine.send(Command::Report { agent, link, report });
            }
            (FromAgent::Leaving, true) => {
                engine.send(Command::AgentLeft { agent, link });
                self.await_engine().await;
                let _ = self.link.send(Ok(ToAgent::Dismissed));
            }
            _ => return Err(Status::invalid_argument("a stream has one hello, at its start")),
        }
        self.unapplied += u32::from(self.visitor.remote.is_some());
        if self.unapplied >= MOST_UNAPPLIED {
            self.await_engine().await;
        }
        Ok(())
    }

    /// Returns once all that was sent has been applied, and the orders that followed are out.
    async fn await_engine(&mut self) {
        let _ = self.gate.engine.ask(|_| Ok(())).await;
        self.unapplied = 0;
    }

    fn check(&self, mut hello: Hello) -> Result<Hello, Status> {
        if hello.protocol != PROTOCOL_VERSION {
            return Err(Status::failed_precondition(format!(
                "the agent speaks protocol {}, and the controller speaks {PROTOCOL_VERSION}",
                hello.protocol
            )));
        }
        let Machine { name, topology, memory_bytes, traits, .. } = &mut hello.machine;
        let counts = [topology.sockets, topology.cores_per_socket, topology.threads_per_core];
        let cores = counts.into_iter().fold(1, u32::saturating_mul);
        if !(1..=NodeOffer::MAX_CORES).contains(&cores) || *memory_bytes < u64::from(cores) {
            return Err(Status::invalid_argument(
                "the node offers no cores, too many, or no memory",
            ));
        }
        let pass = self.visitor.pass()?;
        traits.apart |= pass.is_kept_apart;
        self.visitor.set_shared(!traits.apart);
        *name = pass.name.clone().unwrap_or_else(|| printable(name));
        name.truncate(name.floor_char_boundary(NodeOffer::MAX_NAME_BYTES));
        Ok(hello)
    }

    /// A node names only its port. Its host is where it calls from, so it cannot point others at a
    /// third machine.
    fn contact(&self, port: u16) -> Option<Contact> {
        let (host, certificate) = match self.visitor.remote {
            Some(caller) => {
                (Some(caller.host).filter(|host| !host.is_loopback()), caller.certificate)
            }
            None => {
                let own = private_file::read(&local_credentials_file(&self.gate.home));
                (None, own.ok()?.as_ref().map(Credentials::fingerprint)?)
            }
        };
        let address = SocketAddr::new(host.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port);
        Some(Contact { address, certificate })
    }
}
