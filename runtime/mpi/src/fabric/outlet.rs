//! The sending end of a wire: frames that wait for room in the socket, and data that was pulled.
//!
//! Frames keep their order. Pulled data goes in chunks between them, so it holds up nothing for long.

use std::collections::VecDeque;
use std::mem;

use super::Fault;
use super::frame::{End, Field, Frame, LENGTH_BYTES, MAX_DATA_BYTES};
use super::habit::Habit;
use super::sealing::{Sealing, TAG_BYTES};
use super::socket::Socket;
use super::transfer::Passage;
use crate::memory::{Source, Target};
use crate::transport::EAGER_BYTES;
use crate::world::Job;

/// A chunk that goes from its sender's memory straight to the socket.
const DIRECT_CHUNK_BYTES: usize = 1 << 20;
/// One flush stops after this much, so that its caller gets to read too.
const MAX_FLUSH_BYTES: usize = 2 << 20;
/// Only a machine that asks and never reads the answers makes this much wait.
const MAX_WAITING_BYTES: usize = 48 << 20;
const KEPT_BYTES: usize = 2 * MAX_DATA_BYTES + 4096;

/// The data of an offer, on its way.
pub(super) struct Stream {
    pub passage: Passage,
    pub landing: End,
    pub is_whole: bool,
}

pub(super) struct Outlet {
    sealing: Option<Sealing>,
    /// These go out in turn: `ready` from `written` on, `direct` bytes of the first stream, `later`.
    ready: Vec<u8>,
    written: usize,
    direct: usize,
    later: Vec<u8>,
    pub streams: VecDeque<Stream>,
    pub habit: Habit,
}

impl Outlet {
    pub fn new(key: Option<[u8; 32]>) -> Self {
        let (ready, later, streams, habit) = Default::default();
        Self { sealing: key.map(Sealing::new), ready, written: 0, direct: 0, later, streams, habit }
    }

    #[inline]
    pub fn push(&mut self, frame: Frame, data: Source<'_>) {
        let bytes = if self.direct > 0 { &mut self.later } else { &mut self.ready };
        let tag = if self.sealing.is_some() { TAG_BYTES } else { 0 };
        let start = begin(bytes, frame, data.len() + tag);
        append(bytes, data);
        if let Some(sealing) = &mut self.sealing {
            sealing.seal(bytes, start);
        }
    }

    /// As [`push`](Self::push), but copies only as much of long data as the socket does not take now.
    #[inline]
    pub fn push_through(&mut self, socket: &Socket, frame: Frame, data: Source<'_>) {
        if data.len() <= EAGER_BYTES || self.sealing.is_some() || !self.streams.is_empty() {
            return self.push(frame, data);
        }
        begin(&mut self.ready, frame, data.len());
        let ready = &self.ready[self.written..];
        // A wire that has failed fails again when it is flushed.
        let count = socket.send([ready.into(), data], false).unwrap_or(0);
        let of_data = count.saturating_sub(ready.len());
        self.written += count - of_data;
        append(&mut self.ready, data.part(of_data, data.len() - of_data));
    }

    /// Writes what the socket takes, and says whether that was all.
    pub fn flush(&mut self, job: &Job, socket: &Socket) -> Result<bool, Fault> {
        let mut total = 0;
        loop {
            if self.direct == 0 && self.written == self.ready.len() {
                self.ready.clear();
                self.written = 0;
                if self.streams.is_empty() {
                    self.ready.shrink_to(KEPT_BYTES);
                    return Ok(true);
                }
                self.take_chunk(job);
            }
            let count = if total < MAX_FLUSH_BYTES { self.write(job, socket)? } else { 0 };
            if count == 0 {
                return self.make_room().map(|()| false);
            }
            total += count;
        }
    }

    fn write(&mut self, job: &Job, socket: &Socket) -> Result<usize, Fault> {
        let ready = &self.ready[self.written..];
        let Some(stream) = self.streams.front_mut().filter(|_| self.direct > 0) else {
            let count = socket.send([ready.into(), [][..].into()], false)?;
            self.written += count;
            return Ok(count);
        };
        let send = |rest: Target<'_>| {
            socket.send([ready.into(), rest.part(0, self.direct).source()], true)
        };
        let Some(count) = stream.passage.with_rest(job, send).transpose()? else {
            // The frame has begun, and must end.
            stream.is_whole = false;
            self.ready.resize(self.ready.len() + self.direct, 0);
            self.pass(job, self.direct);
            return self.write(job, socket);
        };
        let of_ready = count.min(ready.len());
        self.written += of_ready;
        self.pass(job, count - of_ready);
        Ok(count)
    }

    /// Counts `bytes` of a direct chunk as gone.
    fn pass(&mut self, job: &Job, bytes: usize) {
        self.streams[0].passage.done += bytes;
        self.direct -= bytes;
        if self.direct == 0 {
            self.ready.extend(mem::take(&mut self.later));
            self.end_stream(job);
        }
    }

    fn take_chunk(&mut self, job: &Job) {
        if self.end_stream(job) {
            return;
        }
        let Some(mut stream) = self.streams.pop_front() else { return };
        let frame = Frame::Data { landing: stream.landing };
        if self.sealing.is_none() {
            self.direct = stream.passage.left().min(DIRECT_CHUNK_BYTES);
            begin(&mut self.ready, frame, self.direct);
            return self.streams.push_front(stream);
        }
        let bytes = stream.passage.left().min(MAX_DATA_BYTES);
        let copy = |rest: Target<'_>| self.push(frame, rest.part(0, bytes).source());
        stream.is_whole = stream.passage.with_rest(job, copy).is_some();
        stream.passage.done += bytes;
        self.streams.push_front(stream);
        self.end_stream(job);
    }

    /// Lets the first stream's sender go, if nothing more is to be read from it.
    fn end_stream(&mut self, job: &Job) -> bool {
        let is_over = |stream: &mut Stream| stream.passage.left() == 0 || !stream.is_whole;
        let Some(Stream { passage, landing, is_whole }) = self.streams.pop_front_if(is_over) else {
            return false;
        };
        passage.end_as_sender(job);
        self.push(Frame::Landed { landing, is_whole }, [][..].into());
        true
    }

    /// Drops what waits, for a socket that will never take it.
    pub fn discard(&mut self) {
        (self.ready, self.written, self.direct, self.later, self.streams) = Default::default();
    }

    fn make_room(&mut self) -> Result<(), Fault> {
        if self.written > self.ready.len() / 2 {
            self.ready.drain(..mem::take(&mut self.written));
        }
        if self.ready.len() - self.written + self.later.len() > MAX_WAITING_BYTES {
            return Err(Fault::Silent);
        }
        Ok(())
    }
}

#[inline]
fn append(bytes: &mut Vec<u8>, data: Source<'_>) {
    let end = bytes.len();
    bytes.resize(end + data.len(), 0);
    Target::from(&mut bytes[end..]).copy_from(data);
}

/// Adds all of a frame but its last `rest` bytes, and says where its kind is.
#[inline]
fn begin(bytes: &mut Vec<u8>, frame: Frame, rest: usize) -> usize {
    bytes.extend_from_slice(&[0; LENGTH_BYTES]);
    let start = bytes.len();
    frame.put(bytes);
    let length = u32::try_from(bytes.len() - start + rest).expect("a frame is short");
    bytes[start - LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
    start
}
