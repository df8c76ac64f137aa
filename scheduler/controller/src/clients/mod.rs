//! The client socket. Every request is untrusted, and every connection is a task of its own, so a
//! client that stalls or sends nonsense holds up nobody else.

mod logs;
mod quota;
mod requests;
mod submit;
mod wire;

use std::sync::Arc;

use nix::unistd::Gid;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::UnboundedSender;
use wasq_protocol::{Answer, Greeting, Mode, PROTOCOL_VERSION, Refusal, Reply, VERSION};
use wasq_task::{Home, OsText};

use self::quota::{Quotas, Seat};
use self::requests::Session;
use self::wire::Wire;
use crate::Config;
use crate::engine::EngineHandle;
use crate::nodes::ACCEPT_RETRY;
use crate::peer::{self, Caller};
use crate::site::Site;

/// What all connections share.
pub struct Clients {
    home: Home,
    mode: Mode,
    admin_group: Option<Gid>,
    site_file: Option<OsText>,
    engine: EngineHandle,
    quotas: Arc<Quotas>,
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
        site: Site,
        engine: EngineHandle,
        shutdowns: UnboundedSender<Farewell>,
        open_files: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            home: config.home.clone(),
            mode: config.mode,
            admin_group: site.admin_group,
            site_file: site.path.map(OsText::from),
            engine,
            quotas: Quotas::new(open_files),
            shutdowns,
        })
    }

    async fn admit(&self, stream: &UnixStream) -> Result<(Caller, Seat), Refusal> {
        let account = peer::identify(stream)?;
        let is_ours = account.uid == rustix::process::geteuid().as_raw();
        if self.mode == Mode::Personal && !is_ours {
            return Err(Refusal::OtherAccount);
        }
        let seat = self.quotas.seat(account.uid)?;
        let is_administrator = match self.admin_group {
            Some(group) if !is_ours => {
                seat.blocking(move || Ok(peer::groups_of(account.uid).contains(&group))).await?
            }
            _ => is_ours,
        };
        Ok((Caller { account, is_administrator }, seat))
    }
}

/// Serves clients for as long as the controller runs.
pub async fn serve(listener: UnixListener, shared: Arc<Clients>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(connection(stream, shared.clone()))),
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a client");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn connection(stream: UnixStream, shared: Arc<Clients>) {
    let admitted = shared.admit(&stream).await;
    let refusal = admitted.as_ref().err().cloned();
    let greeting = Greeting { protocol: PROTOCOL_VERSION, version: VERSION.into(), refusal };
    let mut wire = Wire::new(stream);
    if let (Ok(()), Ok((caller, seat))) = (wire.send(&greeting).await, admitted)
        && let Err(cause) = Session::new(shared, caller, seat, wire).serve().await
    {
        tracing::debug!(%cause, uid = caller.account.uid, "a client's connection ended");
    }
}
