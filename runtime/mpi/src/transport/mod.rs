//! Carries packets between ranks. Those for another machine go to the fabric.
//!
//! Sending never waits for a rank, and the packets from one rank to another arrive in order. A small message
//! travels with its envelope. A large one stays where it is, as an [`Offer`], until its receiver
//! copies it and answers with [`Body::Taken`].

mod envelope;
mod inbox;
mod model;
mod offer;
mod ring;

pub(crate) use self::envelope::{Channel, Context, Envelope, Terms};
pub(crate) use self::inbox::{Inbox, Reader};
pub(crate) use self::model::Network;
pub(crate) use self::offer::{Content, Offer};
use std::sync::Arc;

use crate::error::Result;
use crate::memory::Source;
use crate::world::Job;

/// The most bytes that travel with their envelope. Open MPI's limit on one node is about the same.
pub(crate) const EAGER_BYTES: usize = 4096;
/// What fits beside the envelope in one cache line.
const INLINE_BYTES: usize = 23;

pub(crate) struct Packet {
    pub envelope: Envelope,
    pub body: Body,
}

pub(crate) enum Body {
    Inline([u8; INLINE_BYTES]),
    /// The bytes are in the receiver's ring, up to this position, until it reads the next packet.
    InRing(u32),
    Held(Box<[u8]>),
    Offer(Arc<Offer>),
    /// The offer with this token has been dealt with.
    Taken(i32),
    /// The data that was pulled from another machine under this token has come, or has failed to.
    Landed {
        token: i32,
        is_whole: bool,
    },
}

impl Packet {
    /// Makes it the receiver's. `false` if its sender has cancelled it.
    #[inline]
    pub fn claim(&self) -> bool {
        !matches!(&self.body, Body::Offer(offer) if !offer.claim())
    }

    /// The host memory that it takes while it waits in a queue.
    pub fn weight(&self) -> usize {
        let held = match &self.body {
            Body::Held(bytes) => bytes.len(),
            Body::Offer(offer) => offer.held_bytes(),
            _ => 0,
        };
        2 * size_of::<Self>() + held
    }
}

impl Job {
    /// Whether `to` has room for more messages that it has not asked for.
    #[inline]
    pub fn accepts_eager(&self, to: u16) -> bool {
        !self.rank(to).inbox.is_congested()
    }

    /// Sends at most [`EAGER_BYTES`].
    #[inline(always)]
    pub fn send_eager(&self, to: u16, envelope: Envelope, data: Source<'_>) -> Result<()> {
        if let Some(link) = self.link_to(to) {
            return link.send_eager(self, to, envelope, data);
        }
        let rank = self.rank(to);
        rank.inbox.push_data(envelope, data)?;
        rank.bell.ring();
        if let Some(network) = &self.network {
            network.sent(envelope.sender, to, data.len());
        }
        Ok(())
    }

    /// Sends an offer, or the answer to one, to a rank of this machine.
    pub fn send_packet(&self, from: u16, to: u16, packet: Packet) -> Result<()> {
        let rank = self.rank(to);
        rank.inbox.push(packet)?;
        rank.bell.ring();
        if let Some(network) = &self.network {
            network.sent(from, to, 0);
        }
        Ok(())
    }
}
