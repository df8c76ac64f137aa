//! Where a rank's packets arrive: a ring, and a list for when the ring is full.
//!
//! While the list holds anything the ring is shut, and the reader turns to the list only when it has
//! drained the ring. So each sender's packets stay in order.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};

use super::ring::{Cursor, Ring};
use super::{Body, Envelope, INLINE_BYTES, Packet};
use crate::charge::Charge;
use crate::error::Result;
use crate::memory::{Source, Target};
use crate::sync::{Padded, lock};
use crate::{Host, Options};

/// The most that waits unasked for one rank, in its inbox and again in its queues, where the job's
/// memory is plenty. Past it, a send waits for its receiver.
const MAX_BACKLOG_BYTES: u64 = 64 << 20;
/// All backlogs together may take about this fraction of the job's memory.
const BACKLOG_SHARE: u64 = 8;

pub(crate) struct Inbox {
    ring: Ring,
    overflow: Padded<Mutex<Overflow>>,
    overflowed: AtomicBool,
    overflow_is_full: AtomicBool,
    queues_are_full: AtomicBool,
    backlog_limit: usize,
}

struct Overflow {
    packets: VecDeque<Packet>,
    bytes: usize,
    charge: Charge,
}

/// The reading end of an inbox.
pub(crate) struct Reader {
    cursor: Cursor,
    /// Taken from the inbox all at once. These come before anything in the ring.
    overflow: Overflow,
}

impl Reader {
    /// Whether the next packet is one that found the ring full.
    #[inline]
    pub fn is_behind(&self) -> bool {
        !self.overflow.packets.is_empty()
    }
}

impl Overflow {
    fn new(host: &Arc<dyn Host>) -> Self {
        Self { packets: VecDeque::new(), bytes: 0, charge: Charge::none(host) }
    }
}

impl Inbox {
    /// What an empty one takes.
    pub const BYTES: usize = Ring::BYTES;

    pub fn new(options: &Options, host: &Arc<dyn Host>) -> (Self, Reader) {
        let (ring, cursor) = Ring::new();
        let share = options.memory_bytes / BACKLOG_SHARE / u64::from(options.ranks);
        let inbox = Self {
            ring,
            overflow: Padded(Mutex::new(Overflow::new(host))),
            overflowed: AtomicBool::new(false),
            overflow_is_full: AtomicBool::new(false),
            queues_are_full: AtomicBool::new(false),
            backlog_limit: share.min(MAX_BACKLOG_BYTES).try_into().unwrap_or(usize::MAX),
        };
        (inbox, Reader { cursor, overflow: Overflow::new(host) })
    }

    #[inline(always)]
    pub(super) fn push_data(&self, envelope: Envelope, data: Source<'_>) -> Result<()> {
        let pushed = if data.len() <= INLINE_BYTES {
            self.ring.push(envelope, 0, |body, _| {
                *body = Body::Inline([0; INLINE_BYTES]);
                if let Body::Inline(inline) = body {
                    Target::from(&mut inline[..]).copy_from(data);
                }
            })
        } else {
            self.ring.push(envelope, envelope.bytes, |_, room| room.copy_from(data))
        };
        if pushed {
            return Ok(());
        }
        self.push_overflow(Packet { envelope, body: Body::Held(data.to_vec().into()) })
    }

    pub(super) fn push(&self, mut packet: Packet) -> Result<()> {
        let pushed =
            self.ring.push(packet.envelope, 0, |body, _| mem::swap(body, &mut packet.body));
        if pushed { Ok(()) } else { self.push_overflow(packet) }
    }

    #[cold]
    fn push_overflow(&self, packet: Packet) -> Result<()> {
        let overflow = &mut *lock(&self.overflow);
        overflow.charge.follow(overflow.bytes + packet.weight())?;
        overflow.bytes += packet.weight();
        if overflow.packets.is_empty() {
            self.ring.shut();
            self.overflowed.store(true, SeqCst);
        }
        overflow.packets.push_back(packet);
        set(&self.overflow_is_full, overflow.bytes > self.backlog_limit);
        Ok(())
    }

    #[inline]
    pub fn pop(&self, reader: &mut Reader) -> Option<Packet> {
        if !reader.is_behind() {
            let packet = self.ring.pop(&mut reader.cursor);
            if packet.is_some() || !self.overflowed.load(Relaxed) {
                return packet;
            }
        }
        self.pop_overflow(&mut reader.overflow)
    }

    /// Shows the next packet to `take` if it is in the ring and holds its data. It stays unless
    /// `take` gives a value.
    #[inline(always)]
    pub fn pop_data_if<T>(
        &self,
        reader: &mut Reader,
        take: impl FnOnce(&Envelope, Source<'_>) -> Option<T>,
    ) -> Option<T> {
        let packet = self.ring.peek(&reader.cursor).filter(|_| !reader.is_behind())?;
        if !matches!(packet.body, Body::Inline(_) | Body::InRing(_)) {
            return None;
        }
        let value = take(&packet.envelope, self.data(packet))?;
        self.ring.pop(&mut reader.cursor);
        Some(value)
    }

    #[cold]
    fn pop_overflow(&self, taken: &mut Overflow) -> Option<Packet> {
        if taken.packets.is_empty() {
            let mut overflow = lock(&self.overflow);
            if !self.ring.is_drained() {
                return None;
            }
            taken.packets.shrink_to(0);
            mem::swap(taken, &mut overflow);
            self.overflowed.store(false, SeqCst);
            set(&self.overflow_is_full, false);
            self.ring.open();
        }
        let packet = taken.packets.pop_front()?;
        taken.bytes -= packet.weight();
        taken.charge.follow(taken.bytes).ok();
        Some(packet)
    }

    /// Whether a spinning reader should look.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.ring.has_packet() || self.overflowed.load(Relaxed)
    }

    /// Whether nothing is in it, even behind a slot that its sender has yet to fill.
    pub fn is_empty(&self) -> bool {
        self.ring.is_drained() && !self.overflowed.load(SeqCst)
    }

    /// The bytes that came with `packet`, which is the last that was read or is not in the ring.
    #[inline]
    pub fn data<'a>(&'a self, packet: &'a Packet) -> Source<'a> {
        let bytes = packet.envelope.bytes;
        match &packet.body {
            Body::Inline(inline) => Source::from(&inline[..]).part(0, bytes as usize),
            Body::InRing(end) => self.ring.data(*end, bytes),
            Body::Held(held) => held[..].into(),
            Body::Offer(_) | Body::Taken(_) | Body::Landed { .. } => [][..].into(),
        }
    }

    /// Makes the packet that was read last fit to be kept.
    pub fn keep(&self, mut packet: Packet) -> Packet {
        if let Body::InRing(_) = packet.body {
            packet.body = Body::Held(self.data(&packet).to_vec().into());
        }
        packet
    }

    /// The reader says how much it keeps that no receive has asked for.
    #[inline]
    pub fn report_backlog(&self, bytes: usize) {
        set(&self.queues_are_full, bytes > self.backlog_limit);
    }

    /// Another machine says so of its rank.
    pub fn set_congested(&self, is_congested: bool) {
        set(&self.queues_are_full, is_congested);
    }

    #[inline]
    pub(super) fn is_congested(&self) -> bool {
        self.overflow_is_full.load(Relaxed) || self.queues_are_full.load(Relaxed)
    }
}

/// Writes only a change, since every sender reads the flag.
#[inline]
fn set(flag: &AtomicBool, value: bool) {
    if flag.load(Relaxed) != value {
        flag.store(value, Relaxed);
    }
}
