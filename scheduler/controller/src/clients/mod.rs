//! The client socket. Every request is untrusted, and every connection is a task of its own, so a
//! client that stalls or sends nonsense holds up nobody else.

mod attendance;
mod cache;
mod directory;
mod following;
mod logs;
mod members;
mod platform;
mod quota;
mod relayed;
mod requests;
mod site;
mod submit;
mod tightening;
mod web;
mod wire;

use std::sync::Arc;

use nix::unistd::Gid;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use wasq_protocol::{Answer, Greeting, Mode, Refusal, Reply};
use wasq_task::{Account, Home};

use self::attendance::{ConnectionId, Ties};
use self::directory::Directory;
pub use self::logs::{as_account, open_plain};
pub use self::platform::is_own_binary;
use self::quota::{Quotas, Seat};
use self::requests::Client;
pub use self::site::host_name;
pub use self::tightening::must_hide_work_dir;
pub use self::web::{Exchange, Portal, ServeWeb, Session, Web};
use self::wire::Wire;
use crate::engine::EngineHandle;
use crate::nodes::{ACCEPT_RETRY, Gate, Relayed, Via};
use crate::peer::{self, Caller};
use crate::pilots::Pilots;
use crate::site::Sites;
use crate::{Config, Storage};

/// What all connections share.
pub struct Clients {
    home: Home,
    mode: Mode,
    sites: Arc<Sites>,
    engine: EngineHandle,
    gate: Arc<Gate>,
    pilots: Arc<Pilots>,
    quotas: Arc<Quotas>,
    pub storage: Arc<Storage>,
    directory: Directory,
    ties: Ties,
    web: Web,
    shutdowns: UnboundedSender<Farewell>,
}

/// A client that has asked for a shutdown, and is answered when all is over.
pub struct Farewell(Wire);

impl Farewell {
    pub async fn send(mut self) {
        // It may not have waited.
        let _ = self.0.send(&Answer::Ok(Reply::Done)).await;
    }
}

impl Clients {
    pub fn new(
        config: &Config,
        sites: Arc<Sites>,
        engine: EngineHandle,
        gate: Arc<Gate>,
        pilots: Arc<Pilots>,
        shutdowns: UnboundedSender<Farewell>,
        open_files: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            home: config.home.clone(),
            mode: config.mode,
            sites,
            engine,
            gate,
            pilots,
            quotas: Quotas::new(open_files),
            storage: Storage::new(&config.home.state),
            directory: Directory::default(),
            ties: Ties::default(),
            web: Web::new(config, open_files),
            shutdowns,
        })
    }

    async fn admit(
        &self,
        stream: &UnixStream,
        relay: Option<(Via, u32)>,
    ) -> Result<(Caller, Seat), Refusal> {
        if let Some((via, uid)) = relay {
            let account = self.vouched_for(via, uid).await?;
            return Ok((Caller { account, is_administrator: false }, self.quotas.seat(uid)?));
        }
        self.admit_account(peer::identify(stream)?).await
    }

    async fn admit_account(&self, account: Account) -> Result<(Caller, Seat), Refusal> {
        let is_ours = account.uid == rustix::process::geteuid().as_raw();
        if self.mode == Mode::Personal && !is_ours {
            return Err(Refusal::OtherAccount);
        }
        let seat = self.quotas.seat(account.uid)?;
        let is_administrator = match self.sites.current().site.admin_group.map(Gid::from_raw) {
            Some(group) if !is_ours => {
                self.directory.person(account, &seat).await?.group_ids.contains(&group)
            }
            _ => is_ours,
        };
        Ok((Caller { account, is_administrator }, seat))
    }
}

/// Serves clients for as long as the controller runs.
pub async fn serve(
    listener: UnixListener,
    mut relayed: UnboundedReceiver<Relayed>,
    shared: Arc<Clients>,
) {
    for id in (0..).map(ConnectionId) {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted.map(|(stream, _)| (stream, None)),
            Some(Relayed { stream, via, uid }) = relayed.recv() => Ok((stream, Some((via, uid)))),
        };
        match accepted {
            Ok((stream, relay)) => {
                drop(tokio::spawn(connection(stream, relay, id, shared.clone())))
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a client");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn connection(
    stream: UnixStream,
    relay: Option<(Via, u32)>,
    connection: ConnectionId,
    shared: Arc<Clients>,
) {
    let admitted = shared.admit(&stream, relay).await;
    let refusal = admitted.as_ref().err().cloned();
    let greeting = Greeting::new((&shared.home.state).into(), refusal);
    let mut wire = Wire::new(stream);
    if let (Ok(()), Ok((caller, seat))) = (wire.send(&greeting).await, admitted) {
        let client = Client { shared, connection, caller, via: relay.map(|(via, _)| via), seat };
        if let Err(cause) = client.serve(wire).await {
            tracing::debug!(%cause, uid = caller.account.uid, "a client's connection ended");
        }
        client.part().await;
    }
}
