//! A stream socket that never blocks, and copies straight to and from a guest's memory.

#![expect(unsafe_code, reason = "a guest's bytes cannot be lent as Rust slices")]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use super::Fault;
use crate::memory::{Source, Target};

pub(super) struct Socket(OwnedFd);

impl Socket {
    pub fn new(socket: OwnedFd) -> Self {
        // This fails on a Unix socket, and in a runner that may not set options: its agent has.
        let _ = rustix::net::sockopt::set_tcp_nodelay(&socket, true);
        Self(socket)
    }

    /// Sends some of `parts`, and says how much. With `more`, the kernel waits for the next call
    /// before it sends a packet that is not full.
    pub fn send(&self, parts: [Source<'_>; 2], more: bool) -> Result<usize, Fault> {
        let mut vectors = parts.map(|part| libc::iovec {
            iov_base: part.as_ptr().cast_mut().cast(),
            iov_len: part.len(),
        });
        // SAFETY: all zeros is a header with no address and no data.
        let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
        (header.msg_iov, header.msg_iovlen) = (vectors.as_mut_ptr(), 2);
        let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL | if more { libc::MSG_MORE } else { 0 };
        // SAFETY: each part is valid for its length, and the kernel only reads it.
        count(unsafe { libc::sendmsg(self.0.as_raw_fd(), &raw const header, flags) })
    }

    /// Fills some of `room`, which is not empty, and says how much.
    pub fn receive(&self, room: Target<'_>) -> Result<usize, Fault> {
        let (socket, start) = (self.0.as_raw_fd(), room.source().as_ptr().cast_mut());
        // SAFETY: a target may be written for its length.
        match unsafe { libc::recv(socket, start.cast(), room.len(), libc::MSG_DONTWAIT) } {
            0 => Err(Fault::Closed),
            result => count(result),
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Zero for a call that would have had to wait.
fn count(result: isize) -> Result<usize, Fault> {
    usize::try_from(result).or_else(|_| {
        let error = io::Error::last_os_error();
        match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => Ok(0),
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Err(Fault::Closed),
            _ => Err(error.into()),
        }
    })
}
