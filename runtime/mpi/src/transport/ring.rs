//! A bounded queue of packets from many senders to one reader, without locks.
//!
//! A sender reserves a slot, and room for its bytes, with one compare-and-swap, fills them, and then
//! publishes the slot by writing its number. A slot is one cache line and the reader never writes
//! to it, so a small message costs a single transfer between cores.

#![expect(unsafe_code, reason = "a slot is handed from thread to thread by its number alone")]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Body, Envelope, Packet};
use crate::memory::{Scratch, Source, Target};
use crate::sync::Padded;

const SLOTS: u32 = 256;
const DATA_BYTES: u32 = 64 << 10;
const LINE_BYTES: u32 = 64;
/// Set in the tail while no slot may be reserved. Positions in the data are whole lines.
const SHUT: u64 = 1;

/// How many slots and bytes have passed. Both wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    slots: u32,
    bytes: u32,
}

impl Position {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "the word holds two numbers")]
    fn from_word(word: u64) -> Self {
        Self { slots: (word >> 32) as u32, bytes: (word & !SHUT) as u32 }
    }

    #[inline]
    fn word(self) -> u64 {
        u64::from(self.slots) << 32 | u64::from(self.bytes)
    }

    /// After one more packet, whose `bytes` must not straddle the end of the data.
    #[inline]
    fn after(self, bytes: u32) -> Self {
        let left = DATA_BYTES - self.bytes % DATA_BYTES;
        let skipped = if bytes > left { left } else { 0 };
        Self { slots: self.slots.wrapping_add(1), bytes: self.bytes.wrapping_add(skipped + bytes) }
    }

    #[inline]
    fn fits_ahead_of(self, head: Self) -> bool {
        self.slots.wrapping_sub(head.slots) <= SLOTS
            && self.bytes.wrapping_sub(head.bytes) <= DATA_BYTES
    }
}

#[repr(align(64))]
struct Slot {
    /// How many slots had been reserved with this one, once it is filled.
    number: AtomicU32,
    packet: UnsafeCell<MaybeUninit<Packet>>,
}

const _: () = assert!(size_of::<Slot>() == LINE_BYTES as usize);

// SAFETY: the packet belongs to the sender that reserved it until `number` is written, and then to
// the reader until it moves the head on.
unsafe impl Sync for Slot {}

#[derive(Default)]
struct Senders {
    tail: AtomicU64,
    /// A past value of the head, which keeps senders off the reader's cache line.
    known_head: AtomicU64,
}

pub(super) struct Ring {
    slots: Box<[Slot]>,
    data: Scratch,
    /// Where in `data` the first whole cache line starts.
    data_start: usize,
    senders: Padded<Senders>,
    /// What may be overwritten.
    head: Padded<AtomicU64>,
    /// What has been read. Only the holder of the [`Cursor`] changes it.
    read: Padded<AtomicU64>,
}

/// The right to read the ring that it was made with.
pub(super) struct Cursor(());

impl Ring {
    pub const BYTES: usize = (SLOTS * LINE_BYTES + DATA_BYTES) as usize;

    pub fn new() -> (Self, Cursor) {
        let slot = |_| Slot { number: AtomicU32::new(0), packet: MaybeUninit::uninit().into() };
        let data = Scratch::new((DATA_BYTES + LINE_BYTES) as usize, None);
        let ring = Self {
            slots: (0..SLOTS).map(slot).collect(),
            data_start: data.bytes().padding_to(LINE_BYTES as usize),
            data,
            senders: Padded::default(),
            head: Padded::default(),
            read: Padded::default(),
        };
        (ring, Cursor(()))
    }

    /// Reserves a slot and `bytes` of data for a packet, and lets `fill` write its body in place. The
    /// body starts as [`Body::InRing`]. `false` if the ring is full or shut.
    #[inline(always)]
    pub fn push(
        &self,
        envelope: Envelope,
        bytes: u32,
        fill: impl FnOnce(&mut Body, Target<'_>),
    ) -> bool {
        let Some(end) = self.reserve(bytes.next_multiple_of(LINE_BYTES)) else { return false };
        let slot = &self.slots[(end.slots % SLOTS) as usize];
        let empty = Packet { envelope, body: Body::InRing(end.bytes) };
        // SAFETY: the slot is ours alone, because the reader had left it when we reserved it.
        let packet = unsafe { (*slot.packet.get()).write(empty) };
        fill(&mut packet.body, self.data_before(end.bytes, bytes));
        slot.number.store(end.slots, Release);
        true
    }

    #[inline(always)]
    fn reserve(&self, bytes: u32) -> Option<Position> {
        let Senders { tail, known_head } = &*self.senders;
        let mut word = tail.load(Relaxed);
        while word & SHUT == 0 {
            let end = Position::from_word(word).after(bytes);
            if !end.fits_ahead_of(Position::from_word(known_head.load(Acquire))) {
                let head = self.head.load(Acquire);
                known_head.store(head, Release);
                if !end.fits_ahead_of(Position::from_word(head)) {
                    return None;
                }
            }
            match tail.compare_exchange_weak(word, end.word(), AcqRel, Relaxed) {
                Ok(_) => return Some(end),
                Err(newer) => word = newer,
            }
        }
        None
    }

    /// Takes the next packet, and gives up the data of the one before.
    #[inline]
    pub fn pop(&self, _: &mut Cursor) -> Option<Packet> {
        self.take()
    }

    #[inline]
    fn take(&self) -> Option<Packet> {
        let (slot, read) = (self.next_slot()?, Position::from_word(self.read.load(Relaxed)));
        let number = read.slots.wrapping_add(1);
        // SAFETY: its number says that the slot is filled, and the one reader passes it once.
        let packet = unsafe { (*slot.packet.get()).assume_init_read() };
        let bytes = if let Body::InRing(end) = packet.body { end } else { read.bytes };
        self.read.store(Position { slots: number, bytes }.word(), Relaxed);
        self.head.store(Position { slots: number, bytes: read.bytes }.word(), Release);
        Some(packet)
    }

    /// The packet that [`pop`](Self::pop) would take.
    #[inline]
    pub fn peek<'a>(&'a self, _: &'a Cursor) -> Option<&'a Packet> {
        // SAFETY: the slot is filled, and cannot be popped while the cursor is borrowed.
        self.next_slot().map(|slot| unsafe { (*slot.packet.get()).assume_init_ref() })
    }

    #[inline]
    fn next_slot(&self) -> Option<&Slot> {
        let number = Position::from_word(self.read.load(Relaxed)).slots.wrapping_add(1);
        Some(&self.slots[(number % SLOTS) as usize])
            .filter(|slot| slot.number.load(Acquire) == number)
    }

    /// Whether [`pop`](Self::pop) would give a packet.
    #[inline]
    pub fn has_packet(&self) -> bool {
        self.next_slot().is_some()
    }

    /// The `bytes` of a packet whose body is [`Body::InRing`].
    #[inline]
    pub fn data(&self, end: u32, bytes: u32) -> Source<'_> {
        self.data_before(end, bytes).source()
    }

    #[inline]
    fn data_before(&self, end: u32, bytes: u32) -> Target<'_> {
        let start = end.wrapping_sub(bytes.next_multiple_of(LINE_BYTES)) % DATA_BYTES;
        self.data.bytes().part(self.data_start + start as usize, bytes as usize)
    }

    /// Whether every slot that was reserved has been read.
    pub fn is_drained(&self) -> bool {
        self.senders.tail.load(Acquire) & !SHUT == self.read.load(Relaxed)
    }

    pub fn shut(&self) {
        self.senders.tail.fetch_or(SHUT, AcqRel);
    }

    pub fn open(&self) {
        self.senders.tail.fetch_and(!SHUT, AcqRel);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        while self.take().is_some() {}
    }
}
