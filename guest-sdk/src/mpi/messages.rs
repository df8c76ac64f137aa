//! Blocking messages between two ranks.

use super::data::{source, target, zeroed};
use super::{Buffer, Communicator, Element, sys, to_int};

/// In a receive or a probe: a message with any tag will do.
pub const ANY_TAG: i32 = sys::ANY_TAG;

/// The other end of a message. A `usize` converts to a rank, and `None` to nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// That rank.
    Rank(usize),
    /// In a receive or a probe: whichever rank sends.
    Any,
    /// The call returns at once and moves nothing, which suits the edge of a grid.
    Nobody,
}

impl Peer {
    pub(super) fn number(self) -> i32 {
        match self {
            Self::Rank(rank) => to_int(rank),
            Self::Any => sys::ANY_SOURCE,
            Self::Nobody => sys::PROC_NULL,
        }
    }
}

impl From<usize> for Peer {
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<Option<usize>> for Peer {
    fn from(rank: Option<usize>) -> Self {
        rank.map_or(Self::Nobody, Self::Rank)
    }
}

/// What is known of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender. `None` after a receive from [`Peer::Nobody`].
    pub source: Option<usize>,
    /// The tag that it was sent with.
    pub tag: i32,
    /// Its length.
    pub bytes: usize,
}

impl Status {
    pub(super) fn new(raw: &sys::Status) -> Self {
        Self { source: usize::try_from(raw.source).ok(), tag: raw.tag, bytes: raw.bytes as usize }
    }

    /// How many whole elements the message holds.
    pub fn count<T: Element>(&self) -> usize {
        self.bytes.checked_div(size_of::<T>()).unwrap_or(0)
    }
}

impl Communicator<'_> {
    /// Sends `data`. This may wait until the other rank receives it.
    pub fn send<B: Buffer + ?Sized>(&self, to: impl Into<Peer>, tag: i32, data: &B) {
        let (data, count, datatype) = source(data.items());
        // SAFETY: the host reads the slice, and only until it returns.
        unsafe { sys::MPI_Send(data, count, datatype, to.into().number(), tag, self.handle) };
    }

    /// Sends `data`, and always waits until the other rank receives it.
    pub fn send_synchronous<B: Buffer + ?Sized>(&self, to: impl Into<Peer>, tag: i32, data: &B) {
        let (data, count, datatype) = source(data.items());
        // SAFETY: the host reads the slice, and only until it returns.
        unsafe { sys::MPI_Ssend(data, count, datatype, to.into().number(), tag, self.handle) };
    }

    /// Receives a message of any length.
    pub fn receive<T: Element>(&self, from: impl Into<Peer>, tag: i32) -> (Vec<T>, Status) {
        let found = self.probe(from, tag);
        let mut items = zeroed(found.count::<T>());
        let status = self.receive_into(found.source, found.tag, &mut items);
        (items, status)
    }

    /// Receives a message into the start of `room`. A longer message is an error.
    pub fn receive_into<B: Buffer + ?Sized>(
        &self,
        from: impl Into<Peer>,
        tag: i32,
        room: &mut B,
    ) -> Status {
        let (from, mut status) = (from.into().number(), sys::Status::default());
        let (room, count, datatype) = target(room.items_mut());
        // SAFETY: the host writes within the slice and the status, and only until it returns.
        unsafe { sys::MPI_Recv(room, count, datatype, from, tag, self.handle, &mut status) };
        Status::new(&status)
    }

    /// Sends and receives at once, so that ranks in a ring or a row cannot deadlock.
    pub fn send_receive<S: Buffer + ?Sized, R: Buffer + ?Sized>(
        &self,
        (to, data): (impl Into<Peer>, &S),
        (from, room): (impl Into<Peer>, &mut R),
        tag: i32,
    ) -> Status {
        let (to, from) = (to.into().number(), from.into().number());
        let (data, sent, sent_type) = source(data.items());
        let (room, count, datatype) = target(room.items_mut());
        let (comm, mut status) = (self.handle, sys::Status::default());
        let raw = &raw mut status;
        // SAFETY: the host stays within the two slices and the status, and only until it returns.
        unsafe {
            sys::MPI_Sendrecv(
                data, sent, sent_type, to, tag, room, count, datatype, from, tag, comm, raw,
            )
        };
        Status::new(&status)
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(&self, from: impl Into<Peer>, tag: i32) -> Status {
        let mut status = sys::Status::default();
        // SAFETY: it writes the status.
        unsafe { sys::MPI_Probe(from.into().number(), tag, self.handle, &mut status) };
        Status::new(&status)
    }

    /// As [`probe`](Self::probe), but does not wait.
    pub fn try_probe(&self, from: impl Into<Peer>, tag: i32) -> Option<Status> {
        let (mut found, mut status) = (0, sys::Status::default());
        // SAFETY: it writes the flag and the status.
        unsafe { sys::MPI_Iprobe(from.into().number(), tag, self.handle, &mut found, &mut status) };
        (found != 0).then(|| Status::new(&status))
    }
}
