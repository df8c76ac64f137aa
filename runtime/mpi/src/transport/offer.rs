//! A message that stays with its sender until the receiver copies it, once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;

pub(crate) struct Offer {
    /// In the sender's memory, or on the host. It is contiguous.
    data: Buffer,
    /// What the sender knows it by.
    pub token: i32,
    claimed: AtomicBool,
}

impl Offer {
    pub fn new(data: Buffer, token: i32) -> Self {
        Self { data, token, claimed: AtomicBool::new(false) }
    }

    /// A receiver claims it to take it, and the sender to cancel it. Only the first succeeds.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, SeqCst)
    }

    pub fn is_claimed(&self) -> bool {
        self.claimed.load(SeqCst)
    }

    /// Copies as much as fits into a buffer of the calling rank.
    pub fn copy_to(&self, call: &Call<'_>, sender: u16, buffer: &Buffer) -> Result<()> {
        if let Some(network) = &call.job.network {
            network.copied(sender, self.data.bytes());
        }
        if self.data.is_on_host() {
            return buffer.unpack(call.memory, self.data.packed(call.memory)?.source());
        }
        let memory = call.peer_memory(sender)?;
        buffer.unpack(call.memory, self.data.packed(&memory)?.source())
    }
}
