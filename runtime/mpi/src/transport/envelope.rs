//! What travels with a message: enough to match it, and to say what is wrong with it.

use serde::{Deserialize, Serialize};

use crate::datatype::Stamp;
use crate::diagnosis::{Party, Site};
use crate::link::FunctionId;

/// The kinds of traffic on a communicator, which never match each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    /// Point to point.
    User,
    /// The tag is the collective's number on its communicator.
    Collective,
    /// Some of a communicator's ranks make a new one, under a tag of the program's choice.
    Setup,
}

/// A channel of a communicator. Each rank numbers its communicators for itself and never reuses a
/// number, and a message carries its receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Context(pub u32);

impl Context {
    pub const MAX_COMMS: u32 = 1 << 30;

    #[inline]
    pub fn new(comm: u32, channel: Channel) -> Self {
        Self(comm << 2 | channel as u32)
    }

    #[inline]
    pub fn is(self, channel: Channel) -> bool {
        self.0 & 3 == channel as u32
    }

    pub fn comm(self) -> u32 {
        self.0 >> 2
    }
}

/// What all ranks of a collective must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub function: FunctionId,
    pub root: u16,
    /// See [`Op::code`](crate::op::Op::code).
    pub op: u8,
    /// The size of the data, where it is the same for all.
    pub bytes: u32,
}

impl Terms {
    #[inline]
    pub fn of(function: FunctionId) -> Self {
        Self { function, root: 0, op: 0, bytes: 0 }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub context: Context,
    /// The sender in `MPI_COMM_WORLD`.
    pub sender: u16,
    /// The sender in the communicator.
    pub source: u16,
    pub tag: i32,
    pub bytes: u32,
    pub stamp: Stamp,
    /// The four fields of [`Terms`], whose padding there is no room for.
    pub function: FunctionId,
    pub root: u16,
    pub op: u8,
    pub agreed_bytes: u32,
    pub site: Site,
}

impl Envelope {
    /// For a packet that is no message.
    pub fn blank(sender: u16) -> Self {
        let (context, stamp) = (Context(0), Stamp(0));
        let (function, site) = (FunctionId::FIRST, Site::UNKNOWN);
        let (source, tag, bytes, root, op, agreed_bytes) = Default::default();
        Self { context, sender, source, tag, bytes, stamp, function, root, op, agreed_bytes, site }
    }

    #[inline]
    pub fn terms(&self) -> Terms {
        Terms { function: self.function, root: self.root, op: self.op, bytes: self.agreed_bytes }
    }

    /// The call that sent it.
    pub fn party(&self) -> Party {
        Party { rank: self.sender, function: self.function, site: self.site }
    }
}
