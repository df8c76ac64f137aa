//! Messages between ranks of two machines.
//!
//! They behave as within one: a small one is sent at once, and the sender of a larger one waits for
//! its receive. Up to [`MAX_DATA_BYTES`] the data goes with the offer, which saves a round trip. More
//! stays with its sender until it is pulled, and then goes from memory to memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::frame::{End, Frame, MAX_DATA_BYTES};
use super::link::Heard;
use super::outlet::Stream;
use super::{Answer, Fault, Link, Question};
use crate::datatype::Buffer;
use crate::diagnosis::Cause;
use crate::error::{Error, Result};
use crate::memory::{Memory, Source, Target};
use crate::sync::lock;
use crate::transport::{Body, Content, EAGER_BYTES, Envelope, Offer, Packet};
use crate::world::Job;

/// A sender waits while packets of this weight are unread, so it soon hears of a receiver that is full.
const WINDOW: usize = 512 << 10;
const PACKET_WEIGHT: usize = 128;

const UNASKED: Fault = Fault::Nonsense("data that nobody asked for");

#[derive(Default)]
pub(super) struct Transfers {
    /// This machine's offers that may be pulled.
    offered: HashMap<End, (Envelope, Buffer)>,
    /// The other's, until they are received or cancelled.
    unmatched: HashMap<End, Arc<Offer>>,
    landings: HashMap<End, Passage>,
}

/// The contiguous buffer of a rank here, which data leaves or enters. Meanwhile the rank is not stuck.
pub(super) struct Passage {
    end: End,
    envelope: Envelope,
    buffer: Buffer,
    bytes: usize,
    pub done: usize,
}

impl Passage {
    fn begin(job: &Job, end: End, envelope: Envelope, buffer: Buffer, bytes: u32) -> Self {
        job.rank(end.0).transfers.fetch_add(1, SeqCst);
        Self { end, envelope, bytes: buffer.bytes().min(bytes as usize), buffer, done: 0 }
    }

    pub fn left(&self) -> usize {
        self.bytes - self.done
    }

    /// `None` if the rank has exited, and its memory is gone.
    pub fn with_rest<T>(&self, job: &Job, work: impl FnOnce(Target<'_>) -> T) -> Option<T> {
        let memory = &job.rank(self.end.0).memory;
        let _lease = if self.buffer.is_on_host() { None } else { Some(memory.lease()?) };
        Some(work(self.buffer.packed(memory).ok()?.part(self.done, self.left())))
    }

    pub fn end_as_sender(self, job: &Job) {
        let body = Body::Taken(self.end.1);
        self.end_with(job, body);
    }

    fn end_with(self, job: &Job, body: Body) {
        let (rank, envelope) = (self.end.0, self.envelope);
        check_room(job, &envelope, job.send_packet(rank, rank, Packet { envelope, body }));
        job.rank(rank).transfers.fetch_sub(1, SeqCst);
    }
}

/// A packet cannot be dropped, so the job ends if there was no room for it.
fn check_room(job: &Job, envelope: &Envelope, pushed: Result<()>) {
    if let Err(Error::Mistake(mut mistake)) = pushed {
        mistake.culprit = Some(envelope.party());
        // The caller may hold the sending end of a wire, so the courier tells the other machines.
        job.stop_quietly(Cause::Mistake(mistake));
    }
}

impl Link {
    #[inline(never)]
    pub fn send_eager(
        &self,
        job: &Job,
        to: u16,
        envelope: Envelope,
        data: Source<'_>,
    ) -> Result<()> {
        self.send_packet(job, Frame::Eager { to, envelope }, data)
    }

    /// The sender gets [`Body::Taken`] when it may change `data`, which is contiguous.
    pub fn offer(
        &self,
        job: &Job,
        memory: &Memory,
        to: u16,
        envelope: Envelope,
        data: Buffer,
        token: i32,
    ) -> Result<()> {
        let frame = Frame::Offer { to, envelope, token };
        if data.bytes() <= MAX_DATA_BYTES && (data.bytes() == 0 || job.accepts_eager(to)) {
            return self.send_packet(job, frame, data.packed(memory)?.source());
        }
        lock(&self.transfers).offered.insert((envelope.sender, token), (envelope, data));
        self.send_packet(job, frame, [][..].into())
    }

    fn send_packet(&self, job: &Job, frame: Frame, data: Source<'_>) -> Result<()> {
        let has_room = || (self.unread.load(SeqCst) < WINDOW).then_some(());
        has_room().map_or_else(|| job.joined().wait_until(job, has_room), Ok)?;
        self.unread.fetch_add(PACKET_WEIGHT + data.len(), SeqCst);
        self.write(job, |outlet| {
            outlet.habit.note_send(Instant::now);
            outlet.push_through(&self.socket, frame, data);
        });
        Ok(())
    }

    /// Takes back an offer, unless a receive has matched it. Says whether it did.
    pub fn withdraw(&self, job: &Job, offer: End) -> Result<bool> {
        let withdrawn = job.joined().ask(job, self, Question::Withdraw(offer))?.number()? != 0;
        if withdrawn {
            lock(&self.transfers).offered.remove(&offer);
        }
        Ok(withdrawn)
    }

    pub(super) fn serve_withdrawal(&self, offer: End) -> Answer {
        let offer = lock(&self.transfers).unmatched.remove(&offer);
        Answer::Number(offer.is_some_and(|offer| offer.claim()).into())
    }

    /// Lets go the sender of an offer that came with its data.
    pub fn taken(&self, job: &Job, offer: End) {
        lock(&self.transfers).unmatched.remove(&offer);
        self.send_with_reply(job, Frame::Taken { offer });
    }

    /// Fetches as much of an offer as fits in a contiguous buffer. Its rank then gets [`Body::Landed`].
    pub fn pull(&self, job: &Job, envelope: Envelope, token: i32, landing: End, buffer: Buffer) {
        let (offer, bytes) = ((envelope.sender, token), envelope.bytes.min(buffer.wire_bytes()));
        let mut transfers = lock(&self.transfers);
        transfers.unmatched.remove(&offer);
        transfers.landings.insert(landing, Passage::begin(job, landing, envelope, buffer, bytes));
        drop(transfers);
        self.send(job, Frame::Pull { offer, landing, bytes }, [][..].into());
    }

    /// An offer if it has a `token`.
    #[inline]
    pub(super) fn take_packet(
        &self,
        job: &Job,
        heard: &mut Heard,
        to: u16,
        envelope: Envelope,
        token: Option<i32>,
        data: &[u8],
    ) -> Result<(), Fault> {
        let is_whole = data.len() == envelope.bytes as usize;
        let fits = match token {
            Some(_) => is_whole || data.is_empty(),
            None => is_whole && data.len() <= EAGER_BYTES,
        };
        if !fits || !job.joined().is_here(to) || !self.has_rank(envelope.sender) {
            return Err(Fault::Nonsense("a message that does not fit its envelope"));
        }
        let pushed = match token {
            None => job.send_eager(to, envelope, data.into()),
            Some(token) => {
                let content = if is_whole { Content::Carried(data.into()) } else { Content::Away };
                let offer = Arc::new(Offer::new(content, token));
                let unmatched = Arc::clone(&offer);
                lock(&self.transfers).unmatched.insert((envelope.sender, token), unmatched);
                job.send_packet(envelope.sender, to, Packet { envelope, body: Body::Offer(offer) })
            }
        };
        check_room(job, &envelope, pushed);
        self.tell_congestion(job, heard, to);
        heard.weight += PACKET_WEIGHT + data.len();
        if heard.weight >= WINDOW / 2 {
            let weight = std::mem::take(&mut heard.weight).try_into().unwrap_or(u32::MAX);
            self.send(job, Frame::Read { weight }, [][..].into());
        }
        Ok(())
    }

    /// Says so if a rank here has filled up, or has room again.
    #[inline]
    pub(super) fn tell_congestion(&self, job: &Job, heard: &mut Heard, rank: u16) {
        let (is_congested, told) = (!job.accepts_eager(rank), &mut heard.congested);
        if if is_congested { told.insert(rank) } else { told.remove(&rank) } {
            self.send(job, Frame::Congestion { rank, is_congested }, [][..].into());
        }
    }

    pub(super) fn take_taken(&self, job: &Job, (rank, token): End) -> Result<(), Fault> {
        if !job.joined().is_here(rank) {
            return Err(UNASKED);
        }
        let envelope = Envelope::blank(rank);
        let pushed = job.send_packet(rank, rank, Packet { envelope, body: Body::Taken(token) });
        check_room(job, &envelope, pushed);
        Ok(())
    }

    pub(super) fn take_pull(
        &self,
        job: &Job,
        offer: End,
        landing: End,
        bytes: u32,
    ) -> Result<(), Fault> {
        let offered = lock(&self.transfers).offered.remove(&offer);
        let (envelope, buffer) =
            offered.ok_or(Fault::Nonsense("a call for data that nobody offered"))?;
        let passage = Passage::begin(job, offer, envelope, buffer, bytes);
        self.write(job, |outlet| {
            outlet.streams.push_back(Stream { passage, landing, is_whole: true })
        });
        Ok(())
    }

    /// Lets `fill` write up to the next `bytes` of a landing. `None` if its rank's memory is gone.
    pub(super) fn land(
        &self,
        job: &Job,
        landing: End,
        bytes: usize,
        fill: impl FnOnce(Target<'_>) -> Result<usize, Fault>,
    ) -> Result<Option<usize>, Fault> {
        let landings = &mut lock(&self.transfers).landings;
        let passage =
            landings.get_mut(&landing).filter(|one| bytes <= one.left()).ok_or(UNASKED)?;
        let count = passage.with_rest(job, |rest| fill(rest.part(0, bytes))).transpose()?;
        passage.done += count.unwrap_or(0);
        Ok(count)
    }

    pub(super) fn land_copy(&self, job: &Job, landing: End, data: &[u8]) -> Result<(), Fault> {
        let copy = |room: Target<'_>| {
            room.copy_from(data.into());
            Ok(data.len())
        };
        self.land(job, landing, data.len(), copy).map(drop)
    }

    pub(super) fn take_landed(&self, job: &Job, landing: End, is_whole: bool) -> Result<(), Fault> {
        let passage = lock(&self.transfers).landings.remove(&landing).ok_or(UNASKED)?;
        let body = Body::Landed { token: landing.1, is_whole: is_whole && passage.left() == 0 };
        passage.end_with(job, body);
        Ok(())
    }
}
