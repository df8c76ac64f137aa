//! A message that stays with its sender until the receiver copies it, once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;

pub(crate) enum Content {
    /// In the sender's memory, or on the host. It is contiguous.
    Here(Buffer),
    /// It came from another machine with the offer.
    Carried(Box<[u8]>),
    /// It must be pulled from another machine.
    Away,
}

pub(crate) struct Offer {
    pub content: Content,
    /// What the sender knows it by.
    pub token: i32,
    claimed: AtomicBool,
}

impl Offer {
    pub fn new(content: Content, token: i32) -> Self {
        Self { content, token, claimed: AtomicBool::new(false) }
    }

    /// A receiver claims it to take it, and the sender to cancel it. Only the first succeeds.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, SeqCst)
    }

    pub fn is_claimed(&self) -> bool {
        self.claimed.load(SeqCst)
    }

    /// The host memory that it brings along.
    pub fn held_bytes(&self) -> usize {
        if let Content::Carried(bytes) = &self.content { bytes.len() } else { 0 }
    }

    /// Copies as much as is here and fits into a buffer of the calling rank.
    pub fn copy_to(&self, call: &Call<'_>, sender: u16, buffer: &Buffer) -> Result<()> {
        let data = match &self.content {
            Content::Here(data) => data,
            Content::Carried(bytes) => return buffer.unpack(call.memory, bytes[..].into()),
            Content::Away => return Ok(()),
        };
        if let Some(network) = &call.job.network {
            network.copied(sender, data.bytes());
        }
        if data.is_on_host() {
            return buffer.unpack(call.memory, data.packed(call.memory)?.source());
        }
        let memory = call.job.memory_of(sender)?;
        buffer.unpack(call.memory, data.packed(&memory)?.source())
    }
}
