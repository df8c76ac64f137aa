//! Connects a job to its other machines, as [`wasq_task::switchboard`] describes.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use wasq_task::switchboard::{Connected, Dial, Purpose};
use wasq_task::{WireKeys, codec};

use super::message::{self, Errand};
use super::port::{self, Peer};
use super::relay::{pour, relay};
use super::seat::{Seat, Shift};
use super::{Crews, lock};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const ENDED: &str = "the job has ended";

pub(super) fn open(crews: &Crews) -> io::Result<()> {
    let path = crews.config().home.switchboard();
    // An earlier agent's. If it stays, binding says why.
    let _ = std::fs::remove_file(&path);
    let listener = wasq_protocol::socket::bind(&path)?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    tokio::spawn(serve(crews.clone(), UnixListener::from_std(listener)?));
    Ok(())
}

async fn serve(crews: Crews, listener: UnixListener) {
    loop {
        match listener.accept().await {
            Ok((line, _)) => drop(seat_of(&crews, &line).map(|it| tokio::spawn(operate(it, line)))),
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
    }
}

/// The lease whose supervisor made this connection. A job of the agent's own account can make one too.
fn seat_of(crews: &Crews, line: &UnixStream) -> Option<Arc<Seat>> {
    let caller = line.peer_cred().ok()?.pid()?.cast_unsigned();
    lock(&crews.0.register).seats.values().find(|seat| seat.supervisor == caller).cloned()
}

enum Connection {
    Sealed(Box<Peer>),
    Bare(TcpStream, Option<WireKeys>),
}

async fn operate(seat: Arc<Seat>, mut line: UnixStream) {
    let Ok(dial) = message::read::<Dial>(&mut line).await else { return };
    let Some(shift) = seat.shift() else { return answer(&line, &Err(ENDED.into()), None) };
    let Ok(_line) = seat.lines.try_acquire() else {
        let reason = "the job has too many connections to its other nodes";
        return answer(&line, &Err(reason.into()), None);
    };
    let connection = tokio::select! {
        connection = shift.during(connect(&seat, &shift, &dial)) => connection,
        () = message::hang_up(&mut line) => return,
    };
    match connection.unwrap_or_else(|| Err(ENDED.into())) {
        Err(reason) => answer(&line, &Err(reason), None),
        Ok(Connection::Sealed(peer)) => {
            answer(&line, &Ok(None), None);
            match (dial.purpose, seat.crew.own) {
                (Purpose::Call, _) => shift.lingering(relay(line, peer.stream)).await,
                // A follower's part may end long before the lead's reader has taken its output.
                (_, 0) => seat.lingering(pour(peer.stream, line)).await,
                _ => seat.lingering(pour(line, peer.stream)).await,
            }
        }
        // Native code can disconnect a TCP socket, and connect it anywhere in the host's network.
        Ok(Connection::Bare(socket, keys))
            if shift.is_offline && dial.purpose != Purpose::Ranks =>
        {
            answer(&line, &Ok(keys), None);
            shift.lingering(relay(line, socket)).await;
        }
        Ok(Connection::Bare(socket, keys)) => {
            // Left in the agent's poll, it would wake the agent for as long as the job holds it.
            if let Ok(socket) = socket.into_std() {
                answer(&line, &Ok(keys), Some(socket.as_fd()));
            }
        }
    }
}

async fn connect(seat: &Seat, shift: &Shift, dial: &Dial) -> Result<Connection, String> {
    let (Dial { node, purpose }, crew) = (dial, &seat.crew);
    let member = crew.members.iter().position(|member| member.node == *node);
    let member = member.filter(|&member| member != crew.own);
    let member = member.ok_or_else(|| format!("{node} is not another of the job's nodes"))?;
    let lost = |cause| format!("the connection to {node} was lost: {cause}");
    // Of two that meet, the later in the crew dials.
    let peer = if *purpose == Purpose::Call || member < crew.own {
        port::dial(seat, member, Errand::Connect(shift.door.task_id, *purpose)).await?
    } else {
        let taken = || format!("another step is waiting for {node} under the same number");
        let mut peer = shift.claim(member, *purpose).await.ok_or_else(taken)?;
        peer.admit().await.map(|()| peer).map_err(lost)?
    };
    if !matches!(purpose, Purpose::Ranks | Purpose::Step(_)) {
        return Ok(Connection::Sealed(Box::new(peer)));
    }
    let (socket, keys) = peer.strip().await.map_err(lost)?;
    Ok(Connection::Bare(socket, crew.encrypts_mpi.then_some(keys)))
}

/// Nothing has been sent on the line before, so it has room. A failure shows at its far end.
fn answer(line: &UnixStream, connected: &Connected, socket: Option<BorrowedFd>) {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if socket.is_some() {
        attached.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
    }
    let mut frame = Vec::new();
    if codec::write_frame(&mut frame, connected).is_ok() {
        let data = [IoSlice::new(&frame)];
        let _ = rustix::net::sendmsg(line, &data, &mut attached, SendFlags::NOSIGNAL);
    }
}
