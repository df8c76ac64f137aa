//! One connection to the node service, and who is at its far end.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::UnixStream;
use tokio::sync::Notify;
use tonic::transport::server::Connected;
use tonic::{Request, Status};
use wasq_core::AgentId;
use wasq_protocol::node::{Cord, Corded, TunnelRoom};
use wasq_task::ContentHash;

/// tonic sets aside the length that a message announces, so a few bytes can hold megabytes a call.
const STRANGERS_CALLS: u32 = 4;

/// The far end of a TLS connection.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub host: IpAddr,
    /// It has proved to have this certificate's key.
    pub certificate: ContentHash,
}

/// What a connection was let in as.
#[derive(Debug)]
pub struct Pass {
    pub agent: AgentId,
    /// The node's name. The local agent's is for the site to say.
    pub name: Option<String>,
    pub heartbeat: Option<Duration>,
    pub is_kept_apart: bool,
}

#[derive(Debug)]
pub struct Visitor {
    /// `None` on the node socket.
    pub remote: Option<Caller>,
    pub cord: Cord,
    pub doors: TunnelRoom,
    pub relays: TunnelRoom,
    pass: OnceLock<Pass>,
    calls_as_stranger: AtomicU32,
    is_shared: AtomicBool,
    has_attached: AtomicBool,
    settled: Notify,
}

impl Visitor {
    pub fn new(remote: Option<Caller>, cord: Cord) -> Arc<Self> {
        let (doors, relays, pass, is_shared, has_attached, settled) = Default::default();
        let calls_as_stranger = AtomicU32::new(0);
        Arc::new(Self {
            remote,
            cord,
            doors,
            relays,
            pass,
            calls_as_stranger,
            is_shared,
            has_attached,
            settled,
        })
    }

    pub fn of<T>(request: &Request<T>) -> Result<Arc<Self>, Status> {
        let visitor = request.extensions().get::<Arc<Self>>().cloned();
        visitor.ok_or_else(|| Status::internal("the call came on no connection"))
    }

    /// Looks at a call before any of its messages is read.
    pub fn screen(call: Request<()>) -> Result<Request<()>, Status> {
        let visitor = Self::of(&call)?;
        let count = || visitor.calls_as_stranger.fetch_add(1, Ordering::Relaxed);
        if visitor.pass.get().is_none() && count() >= STRANGERS_CALLS {
            return Err(Status::resource_exhausted("too many calls before it was let in"));
        }
        Ok(call)
    }

    /// A connection is let in once, and keeps those terms.
    pub fn let_in(&self, pass: Pass) {
        let _ = self.pass.set(pass);
        self.cord.allow(None);
    }

    /// An error unless it has been let in, and is not cut off.
    pub fn pass(&self) -> Result<&Pass, Status> {
        let pass = self.pass.get().filter(|_| !self.cord.is_cut());
        pass.ok_or_else(|| Status::unauthenticated("this connection has not been let in"))
    }

    /// Whether its hello has said that it has the controller's files and accounts.
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    pub fn set_shared(&self, is_shared: bool) {
        self.is_shared.store(is_shared, Ordering::Relaxed);
    }

    /// Notes that it opens its stream, and says whether that is its first.
    pub fn attach(&self) -> bool {
        self.settled.notify_one();
        !self.has_attached.swap(true, Ordering::Relaxed)
    }

    /// Returns once it has opened its stream, which heartbeats then watch over, or has gone.
    pub async fn settled(&self) {
        self.settled.notified().await;
    }
}

/// A stream whose calls tonic marks with their [`Visitor`].
pub struct Visit<S> {
    pub stream: S,
    pub visitor: Arc<Visitor>,
}

impl Visit<Corded<UnixStream>> {
    pub fn local(stream: UnixStream) -> Self {
        let cord = Cord::default();
        Self { stream: cord.tie(stream), visitor: Visitor::new(None, cord) }
    }
}

impl<S> Drop for Visit<S> {
    fn drop(&mut self) {
        self.visitor.settled.notify_one();
    }
}

impl<S> Connected for Visit<S> {
    type ConnectInfo = Arc<Visitor>;

    fn connect_info(&self) -> Arc<Visitor> {
        self.visitor.clone()
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Visit<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Visit<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
