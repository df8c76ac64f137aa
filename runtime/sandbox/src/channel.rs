//! Messages, with descriptors attached, across the wall.
//!
//! Packets rather than a stream: the far end is not trusted, and half a message must never leave
//! the supervisor waiting for the rest. A message that is too long for a packet goes in an attached
//! file in memory.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::MemfdFlags;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasq_task::codec;

const MAX_PACKET_BYTES: usize = 64 << 10;
/// Twice what Linux lets a program's arguments and variables take by default.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The packet of a message that is in a file. MessagePack never uses this byte.
const IN_A_FILE: [u8; 1] = [0xc1];
const MAX_DESCRIPTORS: usize = 8;

/// One end of a packet socket.
#[derive(Debug)]
pub struct Channel(OwnedFd);

impl Channel {
    /// Two connected ends.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(near), Self(far)))
    }

    /// As [`Self::pair`], but the first end never blocks, whatever is done with the second.
    pub fn pair_with_stranger() -> io::Result<(Self, Self)> {
        let (near, far) = Self::pair()?;
        rustix::io::ioctl_fionbio(&near, true)?;
        Ok((near, far))
    }

    /// Another handle on the same end.
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// A socket for a [`View`](crate::View) to listen on.
    pub fn listener() -> io::Result<OwnedFd> {
        socket(SocketFlags::NONBLOCK)
    }

    /// Takes a waiting connection. Neither this nor the channel it returns ever blocks.
    pub fn accept(listener: impl AsFd) -> io::Result<Self> {
        Ok(Self(net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?))
    }

    /// Connects to a listener.
    pub fn connect(path: &Path) -> io::Result<Self> {
        let socket = socket(SocketFlags::empty())?;
        net::connect(&socket, &SocketAddrUnix::new(path)?)?;
        Ok(Self(socket))
    }

    /// Sends a message with copies of `descriptors`.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.send_with(message, descriptors, SendFlags::NOSIGNAL)
    }

    /// As [`Self::send`], but fails if the far end is too far behind with its reading.
    pub fn send_now(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.send_with(message, descriptors, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)
    }

    fn send_with(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd],
        flags: SendFlags,
    ) -> io::Result<()> {
        let bytes = codec::encode(message);
        if bytes.len() <= MAX_PACKET_BYTES {
            return self.send_packet(&bytes, descriptors, flags);
        }
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Errno::MSGSIZE.into());
        }
        let mut file = File::from(rustix::fs::memfd_create("wasq", MemfdFlags::CLOEXEC)?);
        file.write_all(&bytes)?;
        self.send_packet(&IN_A_FILE, &[descriptors, &[file.as_fd()]].concat(), flags)
    }

    fn send_packet(
        &self,
        bytes: &[u8],
        descriptors: &[BorrowedFd],
        flags: SendFlags,
    ) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        let fits =
            descriptors.is_empty() || attached.push(SendAncillaryMessage::ScmRights(descriptors));
        if !fits {
            return Err(Errno::MSGSIZE.into());
        }
        let data = [IoSlice::new(bytes)];
        retry_on_intr(|| net::sendmsg(&self.0, &data, &mut attached, flags))?;
        Ok(())
    }

    /// Receives a message and its descriptors. `None` means that the far end has closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        // Most messages are tiny; asking the size first spares clearing a buffer for the largest.
        let peek = RecvFlags::PEEK | RecvFlags::TRUNC;
        let length = match retry_on_intr(|| net::recv(&self.0, &mut [0u8; 0], peek)) {
            // A reset is reported once, ahead of the messages that were sent before the close.
            Err(Errno::CONNRESET) => return self.receive(),
            other => other?.1,
        };
        if length == 0 {
            return Ok(None);
        }
        let mut bytes = vec![0; length.min(MAX_PACKET_BYTES)];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let data = &mut [IoSliceMut::new(&mut bytes)];
        net::recvmsg(&self.0, data, &mut attached, RecvFlags::CMSG_CLOEXEC)?;
        let mut descriptors = Vec::new();
        for item in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = item {
                descriptors.extend(rights);
            }
        }
        if bytes == IN_A_FILE {
            bytes = read_spilled(descriptors.pop().ok_or(Errno::BADMSG)?.into())?;
        }
        let message = codec::decode(&bytes).map_err(io::Error::other)?;
        Ok(Some((message, descriptors)))
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn read_spilled(file: File) -> io::Result<Vec<u8>> {
    // Only a file in memory has seals to ask for. Any other could keep the reader waiting.
    rustix::fs::fcntl_get_seals(&file)?;
    let length = usize::try_from(file.metadata()?.len()).ok();
    let mut bytes = vec![0; length.filter(|&all| all <= MAX_MESSAGE_BYTES).ok_or(Errno::MSGSIZE)?];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

fn socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    let flags = flags | SocketFlags::CLOEXEC;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}
