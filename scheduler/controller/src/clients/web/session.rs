//! A viewer's requests. They go over a socket pair to the very code that serves the client socket, so
//! a token cannot give more than its account has there.

use std::io;
use std::sync::Arc;

use tokio::net::UnixStream;
use wasq_core::Job;
use wasq_protocol::web::WebRefusal;
use wasq_protocol::{Answer, Refusal, Request};
use wasq_task::{Account, codec};

use super::tokens::Record;
use crate::clients::attendance::ConnectionId;
use crate::clients::quota::Seat;
use crate::clients::requests::Client;
use crate::clients::wire::Wire;
use crate::clients::{Clients, as_account};
use crate::error::storage;
use crate::peer::Caller;

/// No job is attended through the web, so none is ever tied to this.
const UNTIED: ConnectionId = ConnectionId(u64::MAX);

/// One account, or the public, for the length of one HTTP request.
pub struct Session {
    client: Arc<Client>,
    record: Option<Arc<Record>>,
}

/// A connection to the controller. Dropping it ends what was asked.
pub struct Exchange<'a> {
    session: &'a Session,
    wire: Wire,
}

impl Session {
    pub(super) fn new(
        shared: Arc<Clients>,
        caller: Caller,
        seat: Seat,
        record: Option<Arc<Record>>,
    ) -> Self {
        Self {
            client: Client { shared, connection: UNTIED, caller, via: None, seat }.into(),
            record,
        }
    }

    /// Whom the token stands for. `None` is the public.
    pub fn account(&self) -> Option<Account> {
        self.record.as_ref().map(|_| self.client.caller.account)
    }

    /// That account's name.
    pub fn user(&self) -> Option<&str> {
        self.record.as_ref().map(|record| &*record.token.user)
    }

    /// Whether it is an administrator.
    pub fn is_administrator(&self) -> bool {
        self.client.caller.is_administrator
    }

    /// Whether it may see what `job` runs and prints.
    pub fn controls(&self, job: &Job) -> bool {
        self.client.caller.controls(job)
    }

    /// The account, if the token may submit and change things.
    pub fn writer(&self) -> Result<Account, Refusal> {
        let record = self.record.as_ref().ok_or(WebRefusal::TokenNeeded)?;
        if record.token.read_only {
            Err(WebRefusal::ReadOnly.into())
        } else {
            Ok(self.client.caller.account)
        }
    }

    /// Revokes its token.
    pub async fn sign_out(&self) -> Result<(), Refusal> {
        let own = self.record.clone().ok_or(WebRefusal::TokenNeeded)?;
        let shared = self.client.shared.clone();
        let revoke = move || shared.web.tokens.revoke(|record| record.token == own.token);
        self.client.seat.blocking(revoke).await.map(drop)
    }

    /// Opens a connection.
    pub fn connect(&self) -> Result<Exchange<'_>, Refusal> {
        let (near, far) = UnixStream::pair().map_err(storage)?;
        let client = self.client.clone();
        tokio::spawn(async move { client.serve(Wire::new(far)).await });
        Ok(Exchange { session: self, wire: Wire::new(near) })
    }

    /// Does work that may block, in the account's turn and with the controller's own rights.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        self.client.seat.blocking(move || Ok(work())).await
    }

    /// Works on files with the account's rights.
    pub async fn as_itself<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<io::Result<T>, Refusal> {
        let account = self.account().ok_or(WebRefusal::TokenNeeded)?;
        self.blocking(move || as_account(account, work)).await
    }

    /// Reads what a job has written, as its log is read: for its owner or an administrator, and with
    /// the owner's rights.
    pub async fn as_owner_of<T: Send + 'static>(
        &self,
        job: &Job,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<io::Result<T>, Refusal> {
        if !self.controls(job) {
            return Err(Refusal::NotOwner { id: job.id });
        }
        let owner = job.owner;
        self.blocking(move || as_account(owner, work)).await
    }

    /// A token buys no further token, and nothing that runs the site.
    fn allows(&self, request: &Request) -> Result<(), Refusal> {
        match request {
            Request::List(_) | Request::Show(_) | Request::Watch(..) | Request::Events(_) => Ok(()),
            Request::ReadLog { .. } | Request::ReadLogTail { .. } => {
                self.account().map(drop).ok_or(WebRefusal::TokenNeeded.into())
            }
            Request::Submit(_) | Request::Upload { .. } | Request::Control(..) => {
                self.writer().map(drop)
            }
            _ => Err(WebRefusal::NotLocal.into()),
        }
    }
}

impl Exchange<'_> {
    /// Sends a request, and gives its first answer.
    pub async fn ask(&mut self, request: &Request) -> Answer {
        self.session.allows(request)?;
        self.wire.send(request).await.map_err(storage)?;
        self.next().await
    }

    /// The next answer to a listing or a watch.
    pub async fn next(&mut self) -> Answer {
        let length = self.wire.next_length().await.map_err(storage)?;
        let body = self.wire.body(length.ok_or(Refusal::ShuttingDown)?).await.map_err(storage)?;
        codec::decode::<Answer>(&body).map_err(storage)?
    }
}
