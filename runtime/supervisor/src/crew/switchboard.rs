//! Asking the agent for a connection to another machine, as a supervisor and through one.

use std::fs::File;
use std::io::{self, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use wasq_sandbox::Channel;
use wasq_task::switchboard::{Connected, Dial, Purpose};
use wasq_task::{Home, Wire, codec, printable};

use crate::session::{Door, DoorError};
use crate::setting::Setting;
use crate::step::{Accepted, Request, Supervised};

/// Starts a connection, and never blocks. The answer comes on the stream that is returned.
pub(crate) fn dial(setting: &Setting, node: &str, purpose: Purpose) -> Result<UnixStream, String> {
    let part = setting.job.part.as_ref().ok_or("the job is on one machine")?;
    if part.addresses.iter().all(|(name, _)| name != node) {
        return Err(format!("{:.64} is not one of the job's nodes", printable(node)));
    }
    let dial = Dial { node: node.to_owned(), purpose };
    connect(&setting.host.home, &dial).map_err(|cause| format!("cannot reach {node}: {cause}"))
}

fn connect(home: &Home, dial: &Dial) -> io::Result<UnixStream> {
    // A socket's address holds about a hundred bytes, and an instance's folder may take more.
    let (folder, path) = (File::open(&home.run)?, home.switchboard());
    let name = path.file_name().unwrap_or_default().display();
    let address = SocketAddrUnix::new(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()))?;
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    net::connect(&socket, &address)?;
    let line = UnixStream::from(socket);
    codec::write_frame(&line, dial).map_err(io::Error::other)?;
    line.set_nonblocking(false).map(|()| line)
}

/// Waits for the agent's answer on a stream from [`dial`]. The error is a whole sentence.
pub(super) fn await_connection(line: UnixStream) -> Result<Wire, String> {
    match read_answer(&line) {
        Ok((Some(connected), socket)) => {
            connected.map(|keys| Wire { socket: socket.unwrap_or_else(|| line.into()), keys })
        }
        _ => Err("the node's agent closed the connection to another node".into()),
    }
}

fn read_answer(line: &UnixStream) -> io::Result<(Option<Connected>, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut first, mut attached) = ([0], RecvAncillaryBuffer::new(&mut space));
    let received = rustix::io::retry_on_intr(|| {
        let data = &mut [IoSliceMut::new(&mut first)];
        net::recvmsg(line, data, &mut attached, RecvFlags::CMSG_CLOEXEC)
    })?;
    let socket = attached.drain().find_map(|item| match item {
        RecvAncillaryMessage::ScmRights(mut rights) => rights.next(),
        _ => None,
    });
    let answer = codec::read_frame(first[..received.bytes].chain(line));
    Ok((answer.map_err(io::Error::other)?, socket))
}

fn ask(supervisor: &Channel, node: &str, world: Option<u64>) -> Result<UnixStream, DoorError> {
    let request = Request::Dial { node: node.to_owned(), world };
    supervisor.send(&request, &[]).or(Err(DoorError::JobEnded))?;
    let (accepted, mut line): (Accepted, _) = supervisor.receive()?.ok_or(DoorError::JobEnded)?;
    accepted.map_err(|reason| DoorError::Refused { reason })?;
    Ok(line.pop().ok_or(io::Error::from(io::ErrorKind::InvalidData))?.into())
}

fn connected(line: UnixStream) -> Result<Wire, DoorError> {
    await_connection(line).map_err(|reason| DoorError::Refused { reason })
}

fn wires<'a>(
    supervisor: &Channel,
    world: u64,
    others: impl Iterator<Item = &'a String>,
) -> Result<Vec<Wire>, DoorError> {
    // All are asked for before any is awaited, since the far ends go in orders of their own.
    let lines: Result<Vec<_>, _> = others.map(|node| ask(supervisor, node, Some(world))).collect();
    lines?.into_iter().map(connected).collect()
}

impl Door {
    /// An encrypted byte stream to a bridge at the task's door on another of its machines.
    pub fn call(&self, node: &str) -> Result<UnixStream, DoorError> {
        Ok(connected(ask(self.channel()?, node, None)?)?.socket.into())
    }

    /// A wire to each of `nodes` but this one. It waits until each has named the same `world`.
    pub fn wires(&self, world: u64, nodes: &[String]) -> Result<Vec<Wire>, DoorError> {
        let own = self.terms().part.as_ref().map(|part| &part.node);
        wires(self.channel()?, world, nodes.iter().filter(|&node| Some(node) != own))
    }
}

impl Supervised {
    /// As [`Door::wires`].
    pub fn wires(&self, world: u64, nodes: &[String]) -> Result<Vec<Wire>, DoorError> {
        let own = self.terms.part.as_ref().map(|part| &part.node);
        wires(&self.channel, world, nodes.iter().filter(|&node| Some(node) != own))
    }
}
