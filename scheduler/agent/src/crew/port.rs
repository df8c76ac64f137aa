//! The peer port, and dialling another machine's.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_rustls::TlsStream;
use wasq_protocol::node::Member;
use wasq_task::switchboard::Purpose;
use wasq_task::units::Time;
use wasq_task::{ContentHash, WireKeys, printable};
use wasq_trust::Credentials;

use super::link::Link;
use super::message::{self, Admission, Errand, Hello};
use super::relay::relay;
use super::seat::Seat;
use super::{Crews, MUSTER, lock};
use crate::bridge;

/// How long a stranger has to show its certificate and say hello.
const INTRODUCTION: Duration = Duration::from_secs(10);
/// How many may be doing so: in all, and from one address.
const MAX_STRANGERS: usize = 256;
const MAX_STRANGERS_EACH: usize = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const KEY_LABEL: &[u8] = b"EXPORTER-wasq-wire";

/// An authenticated connection to another machine of a crew.
pub(super) struct Peer {
    pub stream: TlsStream<TcpStream>,
}

impl Peer {
    /// Answers the hello of one that has dialled.
    pub(super) async fn admit(&mut self) -> io::Result<()> {
        message::write(&mut self.stream, &Admission::Admitted).await
    }

    /// Leaves TLS, on both ends at once. It gives keys that only these two ends have.
    ///
    /// TLS reads ahead. So the dialler, which has read its admission, speaks first, with one bare
    /// byte that the other end waits for.
    pub(super) async fn strip(self) -> io::Result<(TcpStream, WireKeys)> {
        let halves = |secret: [u8; 64]| {
            [0, 32].map(|start| std::array::from_fn::<u8, 32, _>(|at| secret[start + at]))
        };
        match self.stream {
            TlsStream::Client(stream) => {
                let (mut socket, session) = stream.into_inner();
                let [sending, receiving] = halves(wasq_trust::export_keys(&session, KEY_LABEL));
                socket.write_u8(0).await.map(|()| (socket, WireKeys { sending, receiving }))
            }
            TlsStream::Server(stream) => {
                let (mut socket, session) = stream.into_inner();
                let [receiving, sending] = halves(wasq_trust::export_keys(&session, KEY_LABEL));
                socket.read_u8().await.map(|_| (socket, WireKeys { sending, receiving }))
            }
        }
    }
}

/// Returns once `member` has admitted the errand. The error is a whole sentence.
pub(super) async fn dial(seat: &Seat, member: usize, errand: Errand) -> Result<Peer, String> {
    let far = &seat.crew.members[member];
    let (deadline, mut pause) = (Instant::now() + MUSTER, FIRST_PAUSE);
    let mut cause = format!("no answer in {}", Time(MUSTER));
    while let Ok(greeted) = timeout_at(deadline, greet(seat, far, errand)).await {
        // An admission has no time limit, since a wire waits for its far end to want it.
        let answer = async {
            let mut peer = greeted?;
            Ok::<_, io::Error>((message::read(&mut peer.stream).await?, peer))
        };
        cause = match answer.await {
            Ok((Admission::Admitted, peer)) => return Ok(peer),
            Ok((Admission::Refused(why), _)) => {
                return Err(format!("{} refused: {:.200}", far.node, printable(&why)));
            }
            Ok((Admission::Unknown, _)) => "it does not know the job".into(),
            Err(error) => error.to_string(),
        };
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
        if Instant::now() >= deadline {
            break;
        }
    }
    Err(format!(
        "{} cannot reach {} at {}: {cause}",
        seat.node(seat.crew.own),
        far.node,
        far.address
    ))
}

async fn greet(seat: &Seat, far: &Member, errand: Errand) -> io::Result<Peer> {
    let socket = TcpStream::connect(far.address).await?;
    socket.set_nodelay(true)?;
    let mut stream = TlsStream::from(seat.credentials.connect(socket, far.certificate).await?);
    message::write(&mut stream, &Hello { lease: seat.lease, errand }).await?;
    Ok(Peer { stream })
}

pub(super) async fn serve(crews: Crews, listener: Arc<TcpListener>, credentials: Credentials) {
    let strangers = Strangers::default();
    loop {
        let Ok((socket, from)) = listener.accept().await else {
            // Most likely there is no descriptor to spare.
            sleep(LONGEST_PAUSE).await;
            continue;
        };
        // A member that is turned away dials again.
        let Some(stranger) = Stranger::enter(&strangers, from.ip()) else { continue };
        let (crews, credentials) = (crews.clone(), credentials.clone());
        tokio::spawn(async move {
            let introduced = timeout(INTRODUCTION, introduce(&crews, &credentials, socket)).await;
            drop(stranger);
            match introduced.unwrap_or_else(|late| Err(late.into())) {
                Ok(Some(visit)) => visit.receive(&crews).await,
                Ok(None) => {}
                Err(cause) => tracing::debug!(%from, %cause, "a peer did not introduce itself"),
            }
        });
    }
}

/// `None` for one that has been told that it is not let in.
async fn introduce(
    crews: &Crews,
    credentials: &Credentials,
    socket: TcpStream,
) -> io::Result<Option<Visit>> {
    socket.set_nodelay(true)?;
    let (stream, certificate) = credentials.accept(socket).await?;
    let mut peer = Peer { stream: stream.into() };
    let hello: Hello = message::read(&mut peer.stream).await?;
    match recognise(crews, hello, certificate) {
        Ok((seat, member)) => Ok(Some(Visit { seat, member, errand: hello.errand, peer })),
        Err(answer) => message::write(&mut peer.stream, &answer).await.map(|()| None),
    }
}

fn recognise(
    crews: &Crews,
    hello: Hello,
    certificate: ContentHash,
) -> Result<(Arc<Seat>, usize), Admission> {
    let register = lock(&crews.0.register);
    let Some(seat) = register.seats.get(&hello.lease) else {
        return Err(match register.past.contains(&hello.lease) {
            true => Admission::Refused("the job has ended there".into()),
            false => Admission::Unknown,
        });
    };
    let member = seat.crew.members.iter().position(|member| member.certificate == certificate);
    let member = member.filter(|&member| member != seat.crew.own);
    let stranger = || Admission::Refused("the caller is not one of the job's nodes".into());
    Ok((seat.clone(), member.ok_or_else(stranger)?))
}

/// A member of a crew that has said what it wants.
struct Visit {
    seat: Arc<Seat>,
    member: usize,
    errand: Errand,
    peer: Peer,
}

impl Visit {
    async fn receive(self, crews: &Crews) {
        let Self { seat, member, errand, mut peer } = self;
        let Ok(_line) = seat.lines.try_acquire() else {
            return refuse(peer, "the job has too many connections there").await;
        };
        let Errand::Connect(task_id, purpose) = errand else {
            return enlist(&seat, member, peer).await;
        };
        let Some(shift) = seat.shift().filter(|shift| shift.door.task_id == task_id) else {
            return refuse(peer, "the job has ended there").await;
        };
        if purpose != Purpose::Call {
            tokio::select! {
                Some(claim) = shift.during(shift.claimant(member, purpose)) => drop(claim.send(peer)),
                // The dialler leaves when its own part ends.
                () = message::hang_up(&mut peer.stream) => {}
            }
            return;
        }
        let (stream, mut bridge) = match bridge::start(crews.config(), shift.door) {
            Ok(started) => started,
            Err(cause) => return refuse(peer, &format!("cannot start a bridge: {cause}")).await,
        };
        let carry = async {
            if peer.admit().await.is_ok() {
                relay(stream, peer.stream).await;
            }
        };
        shift.lingering(carry).await;
        // It has closed its stream, or has had its time.
        let _ = bridge.kill().await;
    }
}

async fn enlist(seat: &Seat, member: usize, mut peer: Peer) {
    let has_come = || seat.links.borrow().contains_key(&member);
    if seat.crew.own != 0 || has_come() {
        return refuse(peer, "it does not wait for that follower").await;
    }
    if peer.admit().await.is_ok() && !has_come() {
        let link = Link::open(peer.stream, seat.crew.patience, member, seat.inbox.clone());
        seat.links.send_modify(|links| drop(links.insert(member, Some(link))));
    }
}

async fn refuse(mut peer: Peer, reason: &str) {
    // One that has gone needs no reason.
    let _ = message::write(&mut peer.stream, &Admission::Refused(reason.into())).await;
}

type Strangers = Arc<Mutex<HashMap<IpAddr, usize>>>;

/// One connection that has not been recognised yet.
struct Stranger(Strangers, IpAddr);

impl Stranger {
    fn enter(all: &Strangers, from: IpAddr) -> Option<Self> {
        let mut counts = lock(all);
        let has_room = counts.values().sum::<usize>() < MAX_STRANGERS
            && counts.get(&from).is_none_or(|&count| count < MAX_STRANGERS_EACH);
        has_room.then(|| {
            *counts.entry(from).or_default() += 1;
            Self(all.clone(), from)
        })
    }
}

impl Drop for Stranger {
    fn drop(&mut self) {
        let mut counts = lock(&self.0);
        counts.entry(self.1).and_modify(|count| *count -= 1);
        counts.retain(|_, count| *count > 0);
    }
}
