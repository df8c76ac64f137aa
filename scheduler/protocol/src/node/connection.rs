//! An agent's end: dialling the controller, being let in, and holding the stream.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};
use wasq_task::codec::MAX_FRAME_BYTES;
use wasq_task::{ContentHash, printable};
use wasq_trust::Credentials;

use super::{Admission, Cord, FromAgent, Knock, NodesClient, Pulse, Rebuff, ToAgent, with_port};

/// The most calls that one connection may have open.
pub const MAX_CALLS: u32 = 512;
/// How much of one call may be on its way, unread.
pub const CALL_WINDOW_BYTES: u32 = 1 << 20;
/// The same for all calls. It has room for each, so those that are not read hold up no other.
pub const CONNECTION_WINDOW_BYTES: u32 = MAX_CALLS * CALL_WINDOW_BYTES;
/// HTTP/2's usual 16 KiB would cost a system call and two TLS records for each sixteenth of a piece.
pub const HTTP_FRAME_BYTES: u32 = 256 << 10;

/// TCP repeats its first packet ever more seldom, so a new attempt finds a mended network sooner.
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// How long the controller may take over each further step.
const STEP_PATIENCE: Duration = Duration::from_secs(30);

/// Why an agent did not get a stream.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// The network, or whatever answered, failed. It may pass.
    #[error("{0}")]
    Unreachable(#[from] io::Error),
    /// What answered has another certificate. It has been told nothing.
    #[error("what answers there is not the controller that issued the token")]
    OtherController,
    /// The controller said no.
    #[error(transparent)]
    Rebuffed(#[from] Rebuff),
}

impl From<Status> for DialError {
    fn from(status: Status) -> Self {
        io::Error::other(printable(status.message())).into()
    }
}

/// One connection to a controller. It is never made anew, and dropping it ends all its calls.
#[derive(Debug)]
pub struct Connection {
    client: NodesClient<Channel>,
    cord: Cord,
    controller_host: Option<IpAddr>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.cord.cut();
    }
}

impl Connection {
    /// Connects to `address`, as `HOST` or `HOST:PORT`, where the certificate `controller` must
    /// answer.
    pub async fn open(
        address: &str,
        credentials: &Credentials,
        controller: ContentHash,
    ) -> Result<Self, DialError> {
        let stream = connect(address).await?;
        stream.set_nodelay(true)?;
        let (cord, host) = (Cord::default(), stream.peer_addr()?.ip());
        match within(STEP_PATIENCE, credentials.connect(cord.tie(stream), controller)).await? {
            Ok(stream) => Self::over(stream, cord, Some(host)).await,
            Err(error) if wasq_trust::is_other_certificate(&error) => {
                Err(DialError::OtherController)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Connects to a controller on this machine that the same account runs.
    pub async fn local(socket: &Path) -> Result<Self, DialError> {
        let stream = crate::socket::connect(socket)?;
        if crate::socket::peer_uid(&stream)? != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("another account listens on the node socket").into());
        }
        stream.set_nonblocking(true)?;
        let cord = Cord::default();
        Self::over(cord.tie(UnixStream::from_std(stream)?), cord, None).await
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        cord: Cord,
        controller_host: Option<IpAddr>,
    ) -> Result<Self, DialError> {
        let mut stream = Some(TokioIo::new(stream));
        let once = move |_| {
            std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        };
        // The address only fills in the requests' headers.
        let endpoint = Endpoint::from_static("http://localhost")
            .max_frame_size(HTTP_FRAME_BYTES)
            .initial_stream_window_size(CALL_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        let channel = endpoint.connect_with_connector(tower::service_fn(once));
        let channel = within(STEP_PATIENCE, channel).await?.map_err(io::Error::other)?;
        let client = NodesClient::new(channel).max_decoding_message_size(MAX_FRAME_BYTES);
        Ok(Self { client, cord, controller_host })
    }

    /// Asks to be let in. No other call is served before that.
    pub async fn knock(&mut self, knock: Knock) -> Result<Admission, DialError> {
        Ok(within(STEP_PATIENCE, self.client.join(knock)).await??.into_inner()?)
    }

    /// Opens the stream, on which the agent then sends its hello.
    pub async fn attach(mut self, admission: &Admission) -> Result<Link, DialError> {
        let (outbound, queued) = mpsc::unbounded_channel();
        let attach = self.client.attach(UnboundedReceiverStream::new(queued));
        let inbound = within(STEP_PATIENCE, attach).await??.into_inner();
        let pulse = Pulse::new(self.cord.clone(), admission.heartbeat);
        Ok(Link { connection: self, outbound, inbound, pulse, end: String::new() })
    }
}

/// Tries each of the host's addresses in turn.
async fn connect(address: &str) -> io::Result<TcpStream> {
    let mut last = Err(io::Error::other("the name has no address"));
    for one in within(STEP_PATIENCE, tokio::net::lookup_host(with_port(address))).await?? {
        last = within(CONNECT_PATIENCE, TcpStream::connect(one)).await.flatten();
        if last.is_ok() {
            break;
        }
    }
    last
}

async fn within<T>(patience: Duration, step: impl Future<Output = T>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "nothing answers there");
    tokio::time::timeout(patience, step).await.map_err(silent)
}

/// An agent's stream to the controller.
#[derive(Debug)]
pub struct Link {
    connection: Connection,
    outbound: UnboundedSender<FromAgent>,
    inbound: Streaming<ToAgent>,
    pulse: Pulse,
    end: String,
}

impl Link {
    /// A message that is lost with the stream is made up for on the next one.
    pub fn send(&self, message: FromAgent) {
        let _ = self.outbound.send(message);
    }

    /// The next message, or `None` once the stream has ended. Heartbeats are sent and watched only
    /// while this waits. Safe to cancel.
    pub async fn receive(&mut self) -> Option<ToAgent> {
        self.end = loop {
            tokio::select! {
                message = self.inbound.message() => match message {
                    Ok(Some(ToAgent::Heartbeat)) => {}
                    Ok(Some(message)) => return Some(message),
                    // What the transport says of its own failure would help nobody.
                    Err(status) if std::error::Error::source(&status).is_none() => {
                        break printable(status.message());
                    }
                    Ok(None) | Err(_) => break "the connection was closed".into(),
                },
                is_alive = self.pulse.beat() => match is_alive {
                    true => self.send(FromAgent::Heartbeat),
                    false => break "its heartbeats have stopped".into(),
                },
            }
        };
        None
    }

    /// Why the stream has ended.
    pub fn why_ended(&self) -> &str {
        &self.end
    }

    /// For other calls on the same connection.
    pub fn client(&self) -> NodesClient<Channel> {
        self.connection.client.clone()
    }

    /// The address at which the controller was reached, unless that was a Unix socket.
    pub fn controller_host(&self) -> Option<IpAddr> {
        self.connection.controller_host
    }
}
