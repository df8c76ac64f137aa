//! Who is let in: the register of tokens and members, and the connection that each agent has now.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use wasq_core::{AgentId, NodeState};
use wasq_protocol::node::Rebuff;
use wasq_protocol::{MemberRefusal, MemberView, Members, Mode, Refusal};
use wasq_task::Home;
use wasq_trust::{Member, Register, Terms, Token, TokenId};

use super::admission::Refusals;
use super::landmarks::Surveyor;
use super::port::Port;
use super::tunnels::Awaited;
use super::visitor::{Pass, Visitor};
use super::{Listen, address};
use crate::engine::{Command, EngineHandle, Views};
use crate::error::storage;
use crate::site::Sites;

/// How long a shutdown waits for other machines.
const LAST_REPORTS: Duration = Duration::from_secs(30);
const LAST_REPORTS_POLL: Duration = Duration::from_millis(20);

pub struct Gate {
    pub(super) home: Home,
    pub(super) engine: EngineHandle,
    pub(super) mode: Mode,
    pub(super) sites: Arc<Sites>,
    address: OnceLock<SocketAddr>,
    ports: UnboundedSender<Port>,
    /// Opened at its first use, so that an instance of one machine has none.
    register: Arc<tokio::sync::Mutex<Option<Register>>>,
    /// Changed only under the register's lock, so that nobody slips in past a revocation.
    pub(super) present: Present,
    pub(super) surveyor: Surveyor,
    pub(super) refusals: Refusals,
    pub(super) awaited: Awaited,
}

#[derive(Clone, Default)]
pub(super) struct Present(Arc<Mutex<HashMap<AgentId, Arc<Visitor>>>>);

impl Present {
    fn all(&self) -> MutexGuard<'_, HashMap<AgentId, Arc<Visitor>>> {
        wasq_task::lock(&self.0)
    }

    /// An agent has one connection, so its last one is cut.
    pub fn let_in(&self, visitor: &Arc<Visitor>, pass: Pass) {
        let last = self.all().insert(pass.agent, visitor.clone());
        last.iter().filter(|last| !Arc::ptr_eq(last, visitor)).for_each(|last| last.cord.cut());
        visitor.let_in(pass);
    }

    fn cut_off(&self, agent: AgentId) {
        self.all().remove(&agent).iter().for_each(|visitor| visitor.cord.cut());
    }

    pub fn of(&self, agent: AgentId) -> Option<Arc<Visitor>> {
        self.all().get(&agent).filter(|visitor| !visitor.cord.is_cut()).cloned()
    }

    fn host_of(&self, agent: AgentId) -> Option<IpAddr> {
        Some(self.of(agent)?.remote?.host)
    }
}

impl Gate {
    /// Also gives where the port arrives once it is open.
    pub fn new(
        home: Home,
        mode: Mode,
        engine: EngineHandle,
        sites: Arc<Sites>,
    ) -> (Arc<Self>, UnboundedReceiver<Port>) {
        let (ports, opened) = mpsc::unbounded_channel();
        let (address, register, present, surveyor, refusals, awaited) = Default::default();
        let gate = Self {
            home,
            engine,
            mode,
            sites,
            address,
            ports,
            register,
            present,
            surveyor,
            refusals,
            awaited,
        };
        (Arc::new(gate), opened)
    }

    /// Where the controller listens for nodes.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address.get().copied()
    }

    /// Does what the controller was started with.
    pub async fn start(&self, choice: Listen) -> Result<(), Refusal> {
        let address = match choice {
            Listen::At(address) => Some(address),
            Listen::AsBefore if self.sites.current().site.is_virtual() => None,
            Listen::AsBefore => Listen::remembered(&self.home).map_err(storage)?,
            Listen::Nowhere => return address::forget(&self.home).map_err(storage),
        };
        match address {
            Some(address) => self.listen(address).await,
            None => Ok(()),
        }
    }

    pub async fn listen(&self, address: SocketAddr) -> Result<(), Refusal> {
        let cannot = |cause: String| MemberRefusal::CannotListen { address, cause };
        if self.sites.current().site.is_virtual() {
            return Err(cannot(Rebuff::VirtualSite.to_string()).into());
        }
        let credentials = self.with_register(|all| Ok(all.credentials().clone())).await?;
        match self.address() {
            Some(at) if at.ip() == address.ip() && [0, at.port()].contains(&address.port()) => {
                return Ok(());
            }
            Some(other) => return Err(MemberRefusal::AlreadyListening(other).into()),
            None => {}
        }
        let opened = address::open(&self.home, address);
        let opened = opened.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = opened.map_err(|cause| cannot(cause.to_string()))?;
        tracing::info!(%address, "listening for nodes");
        let _ = (self.address.set(address), self.ports.send((listener, credentials)));
        // It comes back at once, and is told to open a port of its own.
        self.present.cut_off(AgentId::LOCAL);
        Ok(())
    }

    /// Gives the nodes that are connected some time to report on the tasks that they were told to
    /// stop. What is left is heard when they next join.
    pub async fn await_last_reports(&self) {
        let any_running = |views: &Views<'_>| {
            let mut nodes = views.scheduler.nodes();
            Ok(nodes.any(|node| node.state == NodeState::Up && !node.tasks.is_empty()))
        };
        let deadline = Instant::now() + LAST_REPORTS;
        while self.address().is_some()
            && Instant::now() < deadline
            && self.engine.ask(any_running).await == Ok(true)
        {
            tokio::time::sleep(LAST_REPORTS_POLL).await;
        }
    }

    /// A token with a `name` admits a node under that name alone.
    pub async fn issue_token(
        &self,
        nodes: u32,
        valid_for: Duration,
        name: Option<String>,
    ) -> Result<Token, Refusal> {
        let expires_at = SystemTime::now() + valid_for;
        self.issue(Terms { nodes, expires_at, name, keeps_apart: false }).await
    }

    pub async fn issue(&self, terms: Terms) -> Result<Token, Refusal> {
        self.address().ok_or(MemberRefusal::NotListening)?;
        self.with_register(|register| register.issue(terms)).await
    }

    /// With `None`, all that are still good.
    pub async fn withdraw_token(&self, token: Option<TokenId>) -> Result<(), Refusal> {
        self.with_register(move |register| {
            let open = || register.open_tokens(SystemTime::now()).map(|(id, _)| id).collect();
            let tokens = token.map_or_else(open, |one| vec![one]);
            tokens.into_iter().try_for_each(|token| register.withdraw(token))
        })
        .await
    }

    pub async fn members(&self) -> Result<Members, Refusal> {
        let present = self.present.clone();
        self.with_register(move |register| {
            let nodes = register.members().map(|(certificate, member)| MemberView {
                name: member.name.clone(),
                certificate,
                token: member.token,
                joined_at: member.joined_at.into(),
                revoked: member.revoked,
                connected: present.host_of(AgentId(member.number)),
            });
            let tokens = register.open_tokens(SystemTime::now());
            let mut tokens: Vec<_> =
                tokens.map(|(_, terms)| (terms.nodes, terms.expires_at.into())).collect();
            tokens.sort_by_key(|&(_, expires_at)| expires_at);
            Ok(Members { nodes: nodes.collect(), tokens })
        })
        .await
    }

    /// Ends a node's certificate, its token, its connection and its leases. An unknown name is no
    /// error.
    pub async fn revoke(&self, name: String) -> Result<(), Refusal> {
        self.remove(name, Register::revoke, "was revoked").await
    }

    /// Like that, but leaves its token as it is, and no trace of the node.
    pub async fn forget(&self, name: String) -> Result<(), Refusal> {
        self.remove(name, Register::forget, "was removed").await
    }

    async fn remove(
        &self,
        name: String,
        change: fn(&mut Register, &str) -> io::Result<Option<Member>>,
        cause: &str,
    ) -> Result<(), Refusal> {
        let present = self.present.clone();
        let remove = move |register: &mut Register| {
            let member = change(register, &name)?;
            Ok(member.inspect(|member| present.cut_off(AgentId(member.number))))
        };
        let Some(member) = self.with_register(remove).await? else { return Ok(()) };
        tracing::info!(node = member.name, "a node {cause}");
        self.retire(AgentId(member.number), cause).await
    }

    pub(super) async fn retire(&self, agent: AgentId, cause: &str) -> Result<(), Refusal> {
        self.engine.request(|reply| Command::Retire { agent, cause: cause.into(), reply }).await
    }

    pub(super) async fn with_register<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Register) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (mut register, folder) = (self.register.clone().lock_owned().await, self.home.keys());
        let work = move || match &mut *register {
            Some(register) => work(register),
            None => work(register.insert(Register::open(&folder)?)),
        };
        let done = tokio::task::spawn_blocking(work).await.or(Err(Refusal::ShuttingDown))?;
        done.map_err(|cause| storage(format_args!("{}: {cause}", self.home.keys().display())))
    }
}
