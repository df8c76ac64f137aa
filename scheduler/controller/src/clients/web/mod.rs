//! The controller's side of the dashboard: whether it is on, its tokens, and its way in.

mod portal;
mod session;
mod tokens;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use wasq_protocol::web::{TokenKind, TokenTerms, WebAddress, WebRefusal, WebRequest};
use wasq_protocol::{Answer, MAX_TOKEN_LIFE, Refusal, Reply};
use wasq_site::Site;
use wasq_task::units::Time;
use wasq_task::{Home, printable};
use wasq_trust::private_file;

pub use self::portal::Portal;
pub use self::session::{Exchange, Session};
use self::tokens::{Record, Tokens};
use super::requests::Client;
use super::{Clients, host_name};
use crate::Config;

const MAX_NAME_BYTES: usize = 64;

/// Starts to serve HTTP on a thread of its own.
pub type ServeWeb = fn(TcpListener, Portal) -> io::Result<()>;

pub struct Web {
    serve: ServeWeb,
    open_files: u64,
    socket: OnceLock<SocketAddr>,
    opening: Mutex<()>,
    tokens: Tokens,
}

impl Web {
    pub fn new(config: &Config, open_files: u64) -> Self {
        let (serve, tokens) = (config.serve_web, Tokens::new(&config.home));
        Self { serve, open_files, socket: OnceLock::new(), opening: Mutex::new(()), tokens }
    }

    /// Takes the port that was asked for, or else that of a controller that was not told to stop.
    pub fn listener(config: &Config) -> Result<Option<TcpListener>, Refusal> {
        if let Some(address) = config.web {
            return Ok(Some(TcpListener::bind(address).map_err(cannot_open(address))?));
        }
        let last = private_file::read::<SocketAddr>(&memo(&config.home));
        Ok(last.and_then(|last| last.map(TcpListener::bind).transpose()).unwrap_or_else(|cause| {
            tracing::warn!(%cause, "cannot serve the dashboard again");
            None
        }))
    }

    /// After this, the next controller serves only if it is asked to.
    pub fn forget(home: &Home) {
        if let Err(cause) = private_file::remove(&memo(home)) {
            tracing::warn!(%cause, "cannot forget the dashboard's address");
        }
    }

    pub fn address(&self, site: &Site) -> Option<WebAddress> {
        let socket = *self.socket.get()?;
        let url = site.web.url.clone().unwrap_or_else(|| match socket.ip().is_unspecified() {
            true => format!("http://{}:{}", host_name(), socket.port()),
            false => format!("http://{socket}"),
        });
        Some(WebAddress { socket, url })
    }
}

fn memo(home: &Home) -> PathBuf {
    home.keys().join("web-address")
}

fn cannot_open(address: SocketAddr) -> impl Fn(io::Error) -> WebRefusal {
    move |cause| WebRefusal::CannotOpen { address, cause: cause.to_string() }
}

impl Clients {
    pub fn serve_web(self: &Arc<Self>, listener: TcpListener) -> io::Result<()> {
        let socket = listener.local_addr()?;
        self.web.tokens.load()?;
        private_file::write(&memo(&self.home), &socket)?;
        (self.web.serve)(listener, Portal(self.clone()))?;
        self.web.socket.get_or_init(|| socket);
        tracing::info!(%socket, "serving the dashboard");
        Ok(())
    }

    fn open_web(self: &Arc<Self>, address: SocketAddr) -> Result<(), WebRefusal> {
        let _one_at_a_time = wasq_task::lock(&self.web.opening);
        let will_do = |open: SocketAddr| {
            open == address || (address.port() == 0 && open.ip() == address.ip())
        };
        match self.web.socket.get() {
            Some(&open) if will_do(open) => Ok(()),
            Some(&open) => Err(WebRefusal::AlreadyOpen(open)),
            None => (TcpListener::bind(address).and_then(|listener| self.serve_web(listener)))
                .map_err(cannot_open(address)),
        }
    }
}

impl Client {
    pub async fn web(&self, request: WebRequest) -> Answer {
        if self.via.is_some() {
            return Err(WebRefusal::NotLocal.into());
        }
        let (shared, caller) = (self.shared.clone(), self.caller);
        let is_own = move |record: &Record| record.account.uid == caller.account.uid;
        let is_seen = move |record: &Record| is_own(record) || caller.is_administrator;
        let tokens = match request {
            WebRequest::Open(address) => {
                self.must_administer("start the dashboard")?;
                self.seat.blocking(move || Ok(shared.open_web(address)?)).await?;
                return Ok(Reply::Done);
            }
            WebRequest::Issue(terms) => return self.issue(terms).await.map(Reply::Token),
            WebRequest::List => self.seat.blocking(move || shared.web.tokens.list(is_seen)).await?,
            WebRequest::RevokeAll => {
                self.seat.blocking(move || shared.web.tokens.revoke(is_own)).await?
            }
            WebRequest::Revoke(ids) => {
                let revoke = move || {
                    let known = shared.web.tokens.list(is_seen)?;
                    match ids.iter().find(|&id| known.iter().all(|token| token.id != *id)) {
                        Some(id) => {
                            Err(WebRefusal::NoSuchToken(printable(&format!("{id:.12}"))).into())
                        }
                        None => (shared.web.tokens)
                            .revoke(|record| is_seen(record) && ids.contains(&record.token.id)),
                    }
                };
                self.seat.blocking(revoke).await?
            }
        };
        Ok(Reply::WebTokens(tokens))
    }

    async fn issue(&self, mut terms: TokenTerms) -> Result<String, Refusal> {
        let address = self.shared.web.address(&self.shared.sites.current().site);
        let address = address.ok_or(WebRefusal::Off)?;
        terms.name = terms.name.as_deref().map(printable);
        if terms.valid_for > MAX_TOKEN_LIFE {
            let cause = format!("a token lasts at most {}", Time(MAX_TOKEN_LIFE));
            return Err(Refusal::BadRequest { cause });
        }
        if terms.name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            let cause = format!("a token's name is at most {MAX_NAME_BYTES} bytes long");
            return Err(Refusal::BadRequest { cause });
        }
        let (shared, account) = (self.shared.clone(), self.caller.account);
        let user = self.person().await?.name.to_string();
        let issue = move || shared.web.tokens.issue(account, user, terms);
        let (secret, token) = self.seat.blocking(issue).await?;
        tracing::info!(uid = account.uid, id = token.id, "issued a web token");
        Ok(match token.kind {
            TokenKind::Link => format!("{}/login?token={secret}", address.url),
            TokenKind::Browser | TokenKind::Api => secret,
        })
    }
}
