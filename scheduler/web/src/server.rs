//! Connections, and their limits.
//!
//! Every account on this machine can reach loopback, and all have the same address there. So when
//! the places run out, a connection that has shown no token gives way to the new one.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::{App, Problem, guard};

const MAX_CONNECTIONS: u64 = 1024;
/// A connection may take three descriptors, and most of the controller's are for its own clients.
const OPEN_FILES_EACH: u64 = 8;
/// One account may hold one in this many of the places.
const ACCOUNTS_SHARE: usize = 4;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// How long a connection may be idle, or take over a request's line and headers.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
/// It also ends those that never read their answer.
const LONGEST_LIFE: Duration = Duration::from_secs(3600);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

struct Place {
    /// The account that it last showed a token of.
    uid: Option<u32>,
    /// Dropping this ends the connection.
    _keep: oneshot::Sender<()>,
}

struct Places {
    most: usize,
    /// The oldest first.
    taken: Mutex<BTreeMap<u64, Place>>,
}

impl Places {
    fn taken(&self) -> MutexGuard<'_, BTreeMap<u64, Place>> {
        wasq_task::lock(&self.taken)
    }

    /// Gives what tells the connection that it has lost its place.
    fn take(&self, number: u64) -> Option<oneshot::Receiver<()>> {
        let mut taken = self.taken();
        if taken.len() >= self.most {
            let (&stranger, _) = taken.iter().find(|(_, place)| place.uid.is_none())?;
            taken.remove(&stranger);
        }
        let (_keep, lost) = oneshot::channel();
        taken.insert(number, Place { uid: None, _keep });
        Some(lost)
    }
}

/// What a request came over.
pub struct Connection {
    pub peer: IpAddr,
    pub local: IpAddr,
    number: u64,
    places: Arc<Places>,
}

impl Connection {
    /// Counts it as this account's, so that it gives way to no other.
    pub fn claim(&self, uid: u32) -> Result<(), Problem> {
        let (mut taken, limit) = (self.places.taken(), self.places.most / ACCOUNTS_SHARE);
        let is_own = |place: &Place| place.uid == Some(uid);
        if !taken.get(&self.number).is_some_and(is_own)
            && taken.values().filter(|place| is_own(place)).count() >= limit
        {
            let cause = format_args!("the limit of {limit} connections for one account is reached");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, cause));
        }
        taken.entry(self.number).and_modify(|place| place.uid = Some(uid));
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.places.taken().remove(&self.number);
    }
}

pub async fn accept(listener: TcpListener, router: Router, app: App) {
    let most = (app.portal.open_files() / OPEN_FILES_EACH).min(MAX_CONNECTIONS);
    let most = most.try_into().unwrap_or(usize::MAX);
    let places = Arc::new(Places { most, taken: Mutex::default() });
    for number in 0.. {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection to the dashboard");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let Ok(local) = stream.local_addr() else { continue };
        let Some(lost) = places.take(number) else { continue };
        let (peer, local) = (peer.ip().to_canonical(), local.ip().to_canonical());
        let connection = Connection { peer, local, number, places: places.clone() };
        let served = serve(stream, connection, router.clone(), app.clone());
        tokio::spawn(async {
            tokio::select! {
                _ = tokio::time::timeout(LONGEST_LIFE, served) => {}
                _ = lost => {}
            }
        });
    }
}

async fn serve(stream: TcpStream, connection: Connection, router: Router, app: App) {
    let _ = stream.set_nodelay(true);
    let answer = service_fn(|request: Request<Incoming>| {
        let response = guard::answer(&app, &router, &connection, request.map(Body::new));
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    if let Err(cause) = http.serve_connection(TokioIo::new(stream), answer).await {
        tracing::debug!(%cause, "a connection to the dashboard ended");
    }
}
