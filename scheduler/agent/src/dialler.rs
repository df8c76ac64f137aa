//! Getting a stream to the controller, again and again, and what follows from being let in.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use wasq_protocol::node::{
    Admission, Connection, DialError, Knock, Landmarks, Link, Traits, local_credentials_file,
};
use wasq_task::Home;
use wasq_trust::Credentials;

use crate::uplink::Uplink;
use crate::{AgentError, Remote};

/// A restarted controller answers no client until its own agent is back, so this is kept short.
const REDIAL: Duration = Duration::from_millis(50);
/// The pause of a remote agent grows up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The pause after a controller that answered has turned the agent away.
const REDIAL_AFTER_REFUSAL: Duration = Duration::from_secs(2);
/// How long a file server may take.
const LOOK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Dialler {
    home: Home,
    remote: Option<Arc<Remote>>,
    uplink: Uplink,
    attempt: JoinSet<Result<Dialled, DialError>>,
    pause: Duration,
    /// Settled at the first admission, since a running job cannot change from one way to the other.
    shares_files: Option<bool>,
    /// Said once, however often it happens in a row.
    last_failure: String,
}

struct Dialled {
    link: Link,
    admission: Admission,
    shares_files: bool,
}

impl Dialler {
    pub fn new(home: Home, remote: Option<Remote>, uplink: Uplink) -> Self {
        let shares_files = remote.as_ref().map_or(Some(true), |remote| remote.shares_files);
        let (attempt, pause, last_failure) = Default::default();
        let remote = remote.map(Arc::new);
        Self { home, remote, uplink, attempt, pause, shares_files, last_failure }
    }

    /// Notes the end of a stream, which the controller had welcomed or not.
    pub fn lost(&mut self, was_welcomed: bool) {
        self.pause = if was_welcomed { REDIAL } else { REDIAL_AFTER_REFUSAL };
    }

    /// Tries until it has a stream, and fills in the `traits` that depend on the controller. An
    /// error is for good. Safe to cancel.
    pub async fn dial(&mut self, traits: &mut Traits) -> Result<Link, AgentError> {
        loop {
            if self.attempt.is_empty() {
                self.begin();
            }
            let Some(Ok(result)) = self.attempt.join_next().await else { continue };
            match (result, &self.remote) {
                (Ok(dialled), _) => return self.settle(dialled, traits),
                (Err(cause @ DialError::Rebuffed(_)), Some(remote)) => {
                    return Err(AgentError::CannotJoin { address: remote.address.clone(), cause });
                }
                (Err(cause @ DialError::Rebuffed(_)), None) => {
                    tracing::warn!(%cause, "the controller turns its agent away");
                    self.pause = REDIAL_AFTER_REFUSAL;
                }
                (Err(cause), Some(remote)) if self.last_failure != cause.to_string() => {
                    let address = &remote.address;
                    tracing::warn!(address, %cause, "cannot reach the controller; trying on");
                    self.last_failure = cause.to_string();
                }
                (Err(cause), _) => tracing::debug!(%cause, "cannot reach the controller"),
            }
        }
    }

    fn begin(&mut self) {
        let (socket, remote, known) =
            (self.home.node_socket(), self.remote.clone(), self.shares_files);
        let (pause, next) = match remote {
            // Nodes that lost their controller together do not all come back at one moment.
            Some(_) => (self.pause.mul_f64(0.5 + fastrand::f64() / 2.0), self.pause * 3 / 2),
            None => (self.pause, REDIAL),
        };
        self.pause = next.clamp(REDIAL, LONGEST_PAUSE);
        self.attempt.spawn(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let mut connection = match remote.as_deref() {
                Some(Remote { address, membership, .. }) => {
                    Connection::open(address, &membership.credentials, membership.controller)
                        .await?
                }
                None => Connection::local(&socket).await?,
            };
            let knock = Knock { wants_landmarks: known.is_none(), ..Knock::new("", None) };
            let mut admission = connection.knock(knock).await?;
            let shares_files = match known {
                Some(false) => false,
                _ if admission.is_kept_apart => {
                    tracing::info!(
                        "this node's token keeps it apart, so jobs have their files shipped"
                    );
                    false
                }
                Some(true) => true,
                None => finds(admission.landmarks.take()).await?,
            };
            Ok(Dialled { link: connection.attach(&admission).await?, admission, shares_files })
        });
    }

    fn settle(&mut self, dialled: Dialled, traits: &mut Traits) -> Result<Link, AgentError> {
        let Dialled { link, admission, shares_files } = dialled;
        (self.shares_files, self.last_failure) = (Some(shares_files), String::new());
        if let Some(host) = admission.peer_host.filter(|_| traits.peer_port.is_none()) {
            match self.open_peer_port(host) {
                Ok(port) => traits.peer_port = Some(port),
                Err(cause) if self.remote.is_some() => {
                    return Err(AgentError::System { doing: "listen for other nodes", cause });
                }
                Err(cause) => tracing::warn!(%cause, "cannot listen for other nodes"),
            }
        }
        let uid = rustix::process::geteuid();
        traits.apart = !shares_files;
        traits.only_for =
            (self.remote.is_some() && shares_files && !uid.is_root()).then_some(uid.as_raw());
        let listens_at = admission.peer_host.filter(|host| !host.is_unspecified());
        self.uplink.change(|state| {
            state.is_apart = !shares_files;
            state.controller_host = link.controller_host().or(listens_at);
        });
        Ok(link)
    }

    fn open_peer_port(&self, host: IpAddr) -> io::Result<u16> {
        let (port, credentials) = match &self.remote {
            Some(remote) => (remote.peer_port, remote.membership.credentials.clone()),
            None => (0, Credentials::kept_at(&local_credentials_file(&self.home))?),
        };
        let named = |cause| io::Error::other(format!("port {port}: {cause}"));
        let listener = std::net::TcpListener::bind((host, port)).map_err(named)?;
        listener.set_nonblocking(true)?;
        let (port, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
        self.uplink.change(|state| state.peer_port = Some((Arc::new(listener), credentials)));
        Ok(port)
    }
}

/// Whether jobs can run in place here. With no answer in time nothing is guessed.
async fn finds(landmarks: Option<Landmarks>) -> io::Result<bool> {
    let slow = || io::Error::other("a file server is too slow to tell whether files are shared");
    let landmarks = landmarks.ok_or_else(slow)?;
    let uid = rustix::process::geteuid();
    let verdict = match landmarks.only_account {
        Some(theirs) if theirs != uid.as_raw() && !uid.is_root() => {
            Err(format!("the controller serves only user {theirs}"))
        }
        _ => {
            let check = tokio::task::spawn_blocking(move || landmarks.check());
            let checked = timeout(LOOK_PATIENCE, check).await.map_err(|_| slow())??;
            checked.map_err(|cause| cause.to_string())
        }
    };
    match &verdict {
        Ok(()) => tracing::info!("this node has the controller's files, so jobs run in place"),
        Err(cause) => tracing::info!("{cause}, so jobs have their files shipped"),
    }
    Ok(verdict.is_ok())
}
