//! The agent's ends of tunnels: from commands in jobs to the queue, and from the controller's
//! machine to a task's door.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use wasq_protocol::node::{TUNNEL_PIECES_AHEAD, TunnelRoom, Tunnelled, carry};
use wasq_protocol::{Greeting, Refusal, peer, socket};
use wasq_task::{Home, OsText, codec};

use crate::uplink::Uplink;

/// How long a tunnel waits for a controller that is away.
const PATIENCE: Duration = Duration::from_secs(15);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Opens a remote node's client socket, whose callers are passed on to the controller.
pub fn relay_queue(home: &Home, uplink: Uplink) -> io::Result<()> {
    let path = home.client_socket();
    wasq_trust::private_file::remove(&path)?;
    let listener = socket::bind(&path)?;
    let runs_others_jobs = rustix::process::geteuid().is_root();
    fs::set_permissions(
        &path,
        Permissions::from_mode(if runs_others_jobs { 0o666 } else { 0o600 }),
    )?;
    listener.set_nonblocking(true)?;
    let (listener, room) = (UnixListener::from_std(listener)?, TunnelRoom::default());
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(relay(stream, room.clone(), uplink.clone()))),
                Err(_) => sleep(ACCEPT_RETRY).await,
            }
        }
    });
    Ok(())
}

async fn relay(mut stream: UnixStream, room: TunnelRoom, uplink: Uplink) {
    let full = Refusal::TooManyConnections { limit: TunnelRoom::OF_ONE_ACCOUNT };
    let admitted = peer::identify(&stream)
        .and_then(|account| Ok((account.uid, room.take(account.uid).ok_or(full)?)));
    match admitted {
        Ok((uid, _place)) => open(&uplink, Tunnelled::Queue { uid }, stream).await,
        Err(refusal) => {
            let mut frame = Vec::new();
            if codec::write_frame(&mut frame, &Greeting::new(OsText::default(), Some(refusal)))
                .is_ok()
            {
                // The caller may have gone.
                let _ = stream.write_all(&frame).await;
            }
        }
    }
}

/// Leads the tunnel that the controller has asked for to `bridge`, or with none ends it at once.
pub fn to_door(uplink: Uplink, ticket: u64, bridge: io::Result<UnixStream>) {
    tokio::spawn(async move {
        match bridge {
            Ok(bridge) => open(&uplink, Tunnelled::Door { ticket }, bridge).await,
            Err(cause) => {
                tracing::debug!(%cause, "cannot reach a door");
                open(&uplink, Tunnelled::Door { ticket }, tokio::io::empty()).await;
            }
        }
    });
}

/// Whatever fails, `stream` is closed.
async fn open(uplink: &Uplink, purpose: Tunnelled, stream: impl AsyncRead + AsyncWrite) {
    let (outbound, queued) = mpsc::channel(TUNNEL_PIECES_AHEAD);
    let call = async {
        outbound.send(purpose).await.ok()?;
        uplink.client().await.tunnel(ReceiverStream::new(queued)).await.ok()
    };
    let Ok(Some(answer)) = timeout(PATIENCE, call).await else { return };
    let mut inbound = answer.into_inner();
    carry(stream, &mut inbound, outbound, std::convert::identity).await;
    // To drop the call before the controller has ended it could lose what is still on the way.
    while let Ok(Some(_)) = inbound.message().await {}
}
