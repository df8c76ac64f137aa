//! Messages and any number of one-way byte streams on one socket.
//!
//! A lane joins a source at one end to a sink at the other. Only [`WINDOW_BYTES`] of it are ever on
//! the way, so the socket is always read, and a sink that is full holds up no other lane and no message.
//! Nothing here blocks.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{SendFlags, Shutdown};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use wasq_task::codec::{self, MAX_FRAME_BYTES};

const WINDOW_BYTES: usize = 128 << 10;
const CHUNK_BYTES: usize = 64 << 10;
/// While more than this waits for the socket, no source is read.
const BACKLOG_BYTES: usize = 256 << 10;
/// The most that waits for the socket, or for all sinks together, before the far end is given up.
const MAX_HELD_BYTES: usize = 64 << 20;
/// The most that a pipe can have held when its process ended. More comes from one left behind.
const MAX_LEFT_BYTES: usize = 1 << 20;

/// A process, and which of its inputs or outputs this is.
pub(super) type Lane = (u32, usize);

#[derive(Serialize, Deserialize)]
enum Frame<M> {
    Message(M),
    Data(Lane, ByteBuf),
    /// The source has ended.
    End(Lane),
    /// The sink has taken so many bytes.
    Taken(Lane, usize),
    /// The sink has no reader left.
    Unwanted(Lane),
}

struct Source {
    fd: Arc<OwnedFd>,
    credit: usize,
    /// Once its process has ended, how much more is taken from it.
    left: Option<usize>,
}

struct Sink {
    fd: Arc<OwnedFd>,
    held: VecDeque<u8>,
    has_ended: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Readable,
    Writable,
    Source(Lane),
    Sink(Lane),
}

/// What the lanes wait for. It borrows nothing, so they can change during the wait.
pub(super) struct Watch(Vec<(Arc<OwnedFd>, PollFlags, Event)>);

impl Watch {
    /// Waits for these or for one of `others` to be readable, and says which were.
    pub(super) fn wait(&self, others: &[impl AsFd]) -> io::Result<(Vec<Event>, Vec<bool>)> {
        let own = self.0.iter().map(|(fd, flags, _)| PollFd::new(fd, *flags));
        let mut all: Vec<_> =
            own.chain(others.iter().map(|fd| PollFd::new(fd, PollFlags::IN))).collect();
        retry_on_intr(|| poll(&mut all, None))?;
        let mut ready = all.iter().map(|fd| !fd.revents().is_empty());
        let events = self.0.iter().filter(|_| ready.next() == Some(true)).map(|it| it.2).collect();
        Ok((events, ready.collect()))
    }
}

pub(super) struct Lanes {
    socket: Arc<OwnedFd>,
    is_open: bool,
    inbox: Vec<u8>,
    /// How much of the inbox has been dealt with.
    heard: usize,
    outbox: VecDeque<u8>,
    sources: BTreeMap<Lane, Source>,
    sinks: BTreeMap<Lane, Sink>,
}

impl Lanes {
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        let (inbox, heard, outbox, sources, sinks) = Default::default();
        let socket = never_blocking(socket.into())?;
        Ok(Self { socket, is_open: true, inbox, heard, outbox, sources, sinks })
    }

    /// Whether more can come from the far end.
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn count(&self) -> usize {
        self.sources.len() + self.sinks.len()
    }

    /// Gives up the far end. What has come for the sinks is still delivered.
    pub(super) fn close(&mut self) {
        let _ = rustix::net::shutdown(&self.socket, Shutdown::Both);
        (self.is_open, self.inbox, self.heard) = (false, Vec::new(), 0);
        self.outbox.clear();
        self.sources.clear();
        self.sinks.retain(|_, sink| {
            sink.has_ended = true;
            !sink.held.is_empty()
        });
    }

    /// If the socket has room, the message is on its way when this returns.
    pub(super) fn say(&mut self, message: &impl Serialize) -> io::Result<()> {
        codec::write_frame(&mut self.outbox, &Frame::Message(message)).map_err(io::Error::other)?;
        self.flush();
        Ok(())
    }

    /// Makes `fd` non-blocking, so nobody else should use it.
    pub(super) fn add_source(&mut self, lane: Lane, fd: OwnedFd) -> io::Result<()> {
        let source = Source { fd: never_blocking(fd)?, credit: WINDOW_BYTES, left: None };
        self.sources.insert(lane, source);
        Ok(())
    }

    /// As [`Self::add_source`].
    pub(super) fn add_sink(&mut self, lane: Lane, fd: OwnedFd) -> io::Result<()> {
        let sink = Sink { fd: never_blocking(fd)?, held: VecDeque::new(), has_ended: false };
        self.sinks.insert(lane, sink);
        Ok(())
    }

    /// Ends the sources of `process` once they are empty, even if they still have a writer.
    pub(super) fn drain_sources(&mut self, process: u32) {
        for (_, source) in self.sources.range_mut((process, 0)..=(process, usize::MAX)) {
            source.left.get_or_insert(MAX_LEFT_BYTES);
        }
    }

    pub(super) fn drop_sources(&mut self, process: u32) {
        self.sources.retain(|lane, _| lane.0 != process);
    }

    pub(super) fn drop_sinks(&mut self, process: u32) {
        self.sinks.retain(|lane, _| lane.0 != process);
    }

    pub(super) fn has_sinks(&self, process: u32) -> bool {
        self.sinks.range((process, 0)..=(process, usize::MAX)).next().is_some()
    }

    pub(super) fn watch(&self) -> Watch {
        let mut all = Vec::new();
        let mut add = |fd, flags, event| all.push((Arc::clone(fd), flags, event));
        if self.is_open {
            add(&self.socket, PollFlags::IN, Event::Readable);
        }
        if !self.outbox.is_empty() {
            add(&self.socket, PollFlags::OUT, Event::Writable);
        }
        let has_room = self.outbox.len() < BACKLOG_BYTES;
        for (&lane, source) in self.sources.iter().filter(|(_, it)| has_room && it.credit > 0) {
            match source.left {
                None => add(&source.fd, PollFlags::IN, Event::Source(lane)),
                // It must be read also when it is empty.
                Some(_) => add(&self.socket, PollFlags::OUT, Event::Source(lane)),
            }
        }
        for (&lane, sink) in self.sinks.iter().filter(|(_, sink)| !sink.held.is_empty()) {
            add(&sink.fd, PollFlags::OUT, Event::Sink(lane));
        }
        Watch(all)
    }

    /// Moves what is ready. [`Self::hear`] must then be called until it has nothing more.
    pub(super) fn advance(&mut self, events: &[Event]) {
        for &event in events {
            match event {
                Event::Readable => self.receive(),
                Event::Writable => {}
                Event::Source(lane) => self.read_source(lane),
                Event::Sink(lane) => self.write_sink(lane),
            }
        }
        self.flush();
    }

    /// The next message. Fails if the far end breaks the rules.
    pub(super) fn hear<M: DeserializeOwned>(&mut self) -> io::Result<Option<M>> {
        while let Some(frame) = self.next_frame()? {
            match frame {
                Frame::Message(message) => return Ok(Some(message)),
                Frame::Data(lane, bytes) => self.accept(lane, &bytes)?,
                Frame::End(lane) => {
                    self.sinks.entry(lane).and_modify(|sink| sink.has_ended = true);
                    self.write_sink(lane);
                }
                Frame::Taken(lane, bytes) => {
                    let add = |source: &mut Source| {
                        source.credit = source.credit.saturating_add(bytes).min(WINDOW_BYTES);
                    };
                    self.sources.entry(lane).and_modify(add);
                }
                Frame::Unwanted(lane) => drop(self.sources.remove(&lane)),
            }
        }
        self.inbox.drain(..std::mem::take(&mut self.heard));
        self.flush();
        let held: usize = self.sinks.values().map(|sink| sink.held.len()).sum();
        match held.max(self.outbox.len()) {
            ..=MAX_HELD_BYTES => Ok(None),
            _ => Err(misconduct("too much waits to be read")),
        }
    }

    fn next_frame<M: DeserializeOwned>(&mut self) -> io::Result<Option<Frame<M>>> {
        let Some((length, rest)) = self.inbox[self.heard..].split_first_chunk() else {
            return Ok(None);
        };
        let bytes = u32::from_be_bytes(*length) as usize;
        if bytes > MAX_FRAME_BYTES {
            return Err(misconduct("a message is too long"));
        }
        let Some(body) = rest.get(..bytes) else { return Ok(None) };
        self.heard += length.len() + bytes;
        codec::decode(body).map(Some).map_err(|_| misconduct("a message is malformed"))
    }

    fn accept(&mut self, lane: Lane, bytes: &[u8]) -> io::Result<()> {
        // The far end may not know yet that the sink has gone.
        let Some(sink) = self.sinks.get_mut(&lane) else { return Ok(()) };
        if sink.held.len() + bytes.len() > WINDOW_BYTES {
            return Err(misconduct("more was sent than was asked for"));
        }
        sink.held.extend(bytes);
        self.write_sink(lane);
        Ok(())
    }

    fn receive(&mut self) {
        self.inbox.reserve(CHUNK_BYTES);
        match rustix::io::read(&self.socket, rustix::buffer::spare_capacity(&mut self.inbox)) {
            Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.close(),
        }
    }

    fn read_source(&mut self, lane: Lane) {
        let Some(source) = self.sources.get_mut(&lane) else { return };
        let mut chunk = vec![0; source.credit.min(source.left.unwrap_or(CHUNK_BYTES))];
        match retry_on_intr(|| rustix::io::read(&source.fd, &mut chunk)) {
            Ok(count @ 1..) => {
                source.credit -= count;
                source.left = source.left.map(|left| left - count);
                chunk.truncate(count);
                self.queue(&Frame::Data(lane, chunk.into()));
            }
            Err(Errno::AGAIN) if source.left.is_none() => {}
            // A terminal whose far end has closed gives an error where a pipe gives nothing.
            Ok(0) | Err(_) => {
                self.sources.remove(&lane);
                self.queue(&Frame::End(lane));
            }
        }
    }

    fn write_sink(&mut self, lane: Lane) {
        let Some(sink) = self.sinks.get_mut(&lane) else { return };
        let next = sink.held.as_slices().0;
        let taken = match if next.is_empty() { Ok(0) } else { rustix::io::write(&sink.fd, next) } {
            Ok(count) => count,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(_) => {
                self.sinks.remove(&lane);
                return self.queue(&Frame::Unwanted(lane));
            }
        };
        sink.held.drain(..taken);
        if sink.has_ended && sink.held.is_empty() {
            self.sinks.remove(&lane);
        } else if taken > 0 {
            self.queue(&Frame::Taken(lane, taken));
        }
    }

    fn queue(&mut self, frame: &Frame<()>) {
        // It is far from the longest, and goes into memory.
        let _ = codec::write_frame(&mut self.outbox, frame);
    }

    fn flush(&mut self) {
        while !self.outbox.is_empty() {
            match rustix::net::send(&self.socket, self.outbox.as_slices().0, SendFlags::NOSIGNAL) {
                Ok(count) => drop(self.outbox.drain(..count)),
                Err(Errno::AGAIN | Errno::INTR) => return,
                // What the far end sent before it left is still to be read.
                Err(_) => self.outbox.clear(),
            }
        }
    }
}

fn never_blocking(fd: OwnedFd) -> io::Result<Arc<OwnedFd>> {
    rustix::io::ioctl_fionbio(&fd, true)?;
    Ok(Arc::new(fd))
}

pub(super) fn misconduct(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// What lanes with one sink, which nobody reads, make of `bytes`.
    fn verdict_on(bytes: Vec<u8>) -> io::Result<()> {
        let ((near, mut far), (_unread, sink)) = (UnixStream::pair()?, io::pipe()?);
        let mut lanes = Lanes::new(near)?;
        lanes.add_sink((0, 0), sink.into())?;
        std::thread::spawn(move || far.write_all(&bytes));
        while lanes.is_open() {
            lanes.advance(&lanes.watch().wait(&[] as &[OwnedFd])?.0);
            while lanes.hear::<u32>()?.is_some() {}
        }
        Ok(())
    }

    fn data(chunks: usize) -> Vec<u8> {
        let mut all = Vec::new();
        for _ in 0..chunks {
            let frame = Frame::<u32>::Data((0, 0), vec![0; CHUNK_BYTES].into());
            codec::write_frame(&mut all, &frame).unwrap();
        }
        all
    }

    #[test]
    fn a_far_end_that_breaks_the_rules_is_given_up() {
        verdict_on(data(WINDOW_BYTES / CHUNK_BYTES)).unwrap();
        for (bytes, cause) in [
            (data(32), "more was sent"),
            (vec![0xff; 4], "too long"),
            (vec![0, 0, 0, 1, 0xc1], "malformed"),
        ] {
            let error = verdict_on(bytes).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
