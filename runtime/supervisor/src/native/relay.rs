//! Carries a native job's stdout and stderr to where they belong, and counts them.
//!
//! The job never holds the real file, so it can neither pass its limit nor change the file in any
//! other way. A slow reader holds up the job, but never the supervisor.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;
use rustix::pty::OpenptFlags;
use rustix::termios::{self, OptionalActions, OutputModes};
use wasq_task::record::Sink;

use super::Transcript;
use crate::waiting::Interest;
use crate::{Stop, Streams};

const READ_BYTES: usize = 64 << 10;
/// Stands for a transcript's stdin among the numbers of the relays.
const FEED: usize = usize::MAX;

/// Both streams of one task. By default there is nothing to carry.
#[derive(Default)]
pub(super) struct Output<'a> {
    relays: Vec<Relay<'a>>,
    limit: Option<u64>,
    printed: u64,
    transcript: Option<&'a mut Transcript>,
}

struct Relay<'a> {
    /// `None` once it has ended, or nobody is left to read it.
    source: Option<OwnedFd>,
    sink: Option<BorrowedFd<'a>>,
    /// The most that the sink takes without blocking, once it has room at all.
    write_bytes: usize,
    unsent: Vec<u8>,
}

impl<'a> Output<'a> {
    /// Also returns the job's stdout and stderr.
    pub(super) fn new(
        streams: Streams<'a>,
        limit: Option<u64>,
        transcript: Option<&'a mut Transcript>,
    ) -> io::Result<(Self, [OwnedFd; 2])> {
        // What is kept must be the same wherever it goes: to one file or two, or to a terminal.
        let adapts = transcript.is_none();
        let (first, stdout) = Relay::new(streams.stdout, adapts)?;
        let mut relays = vec![first];
        let file = |stream: Option<BorrowedFd>| {
            stream.and_then(|fd| rustix::fs::fstat(fd).ok()).map(|file| (file.st_dev, file.st_ino))
        };
        // Two streams to one file share a relay, which keeps their lines in order.
        let stderr = if adapts && file(streams.stdout) == file(streams.stderr) {
            stdout.try_clone()?
        } else {
            let (second, stderr) = Relay::new(streams.stderr, adapts)?;
            relays.push(second);
            stderr
        };
        Ok((Self { relays, limit, printed: 0, transcript }, [stdout, stderr]))
    }

    /// The bytes taken from the job so far.
    pub(super) fn printed(&self) -> u64 {
        self.printed
    }

    /// The task has met something from outside, so its run stands for no other.
    pub(super) fn spoil(&mut self, why: &str) {
        self.transcript.iter_mut().for_each(|transcript| transcript.spoil(why));
    }

    /// The task is dead, and has written this much to files.
    pub(super) fn close(&mut self, bytes_in_files: u64) {
        self.transcript.iter_mut().for_each(|transcript| transcript.close(bytes_in_files));
    }

    /// What each relay waits for. `name` is given the number to pass to [`Self::advance`].
    pub(super) fn interests<T>(
        &self,
        name: fn(usize) -> T,
    ) -> impl Iterator<Item = Interest<'_, T>> {
        let feed = self.transcript.as_ref().and_then(|transcript| transcript.interest(name(FEED)));
        let relays = self.relays.iter().enumerate().filter_map(move |(number, relay)| match relay
            .sink
        {
            Some(sink) if !relay.unsent.is_empty() => Some(Interest::writable(sink, name(number))),
            _ => Some(Interest::readable(relay.source.as_ref()?.as_fd(), name(number))),
        });
        relays.chain(feed)
    }

    /// Moves a relay that is ready one step on.
    pub(super) fn advance(&mut self, number: usize) -> Result<(), Stop> {
        let Some(relay) = self.relays.get_mut(number) else {
            self.transcript.iter_mut().for_each(|transcript| transcript.feed());
            return Ok(());
        };
        if !relay.unsent.is_empty() {
            let sent = relay.send();
            if relay.source.is_none() {
                self.spoil("nobody read all its output");
            }
            return sent;
        }
        relay.receive();
        if let Some(transcript) = &mut self.transcript {
            transcript.note_printed([Sink::Stdout, Sink::Stderr][number], &relay.unsent);
        }
        let room = self.limit.map(|limit| limit.saturating_sub(self.printed));
        let received = relay.unsent.len() as u64;
        self.printed += received;
        if relay.sink.is_none() {
            relay.unsent.clear();
        }
        match self.limit.zip(room) {
            Some((limit, room)) if received > room => {
                relay.unsent.truncate(usize::try_from(room).unwrap_or(usize::MAX));
                Err(Stop::out_of_disk(limit))
            }
            _ => Ok(()),
        }
    }
}

impl<'a> Relay<'a> {
    fn new(sink: Option<BorrowedFd<'a>>, adapts: bool) -> io::Result<(Self, OwnedFd)> {
        let (source, far_end) =
            match sink.filter(|it| adapts && it.is_terminal()).map(terminal_like) {
                Some(Ok(ends)) => ends,
                _ => io::pipe().map(|(source, far_end)| (source.into(), far_end.into()))?,
            };
        rustix::fs::fcntl_setfl(&source, OFlags::NONBLOCK)?;
        let status = sink.map(rustix::fs::fstat).transpose()?;
        let is_file = status.is_some_and(|file| FileType::from_raw_mode(file.st_mode).is_file());
        let write_bytes = if is_file { READ_BYTES } else { rustix::pipe::PIPE_BUF };
        Ok((Self { source: Some(source), sink, write_bytes, unsent: Vec::new() }, far_end))
    }

    fn receive(&mut self) {
        let Some(source) = &self.source else { return };
        self.unsent.reserve(READ_BYTES);
        match rustix::io::read(source, rustix::buffer::spare_capacity(&mut self.unsent)) {
            Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => {}
            // A terminal whose far end has closed gives an error where a pipe gives nothing.
            Ok(0) | Err(_) => self.source = None,
        }
    }

    fn send(&mut self) -> Result<(), Stop> {
        let Some(sink) = self.sink else { return Ok(()) };
        match rustix::io::write(sink, &self.unsent[..self.unsent.len().min(self.write_bytes)]) {
            Ok(sent) => drop(self.unsent.drain(..sent)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(errno) => {
                // With its pipe closed, the job gets SIGPIPE, as it would with no wasq between.
                self.source = None;
                self.unsent.clear();
                return Stop::unwritable_output(errno).map_or(Ok(()), Err);
            }
        }
        Ok(())
    }
}

/// A new terminal of the size of `real`, so that the job flushes its prompts as it would there.
fn terminal_like(real: BorrowedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let near = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&near)?;
    let far = rustix::pty::ioctl_tiocgptpeer(&near, flags)?;
    let mut modes = termios::tcgetattr(&far)?;
    // The real terminal turns line ends into what it needs; this one must not do it first.
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&far, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&far, termios::tcgetwinsize(real)?)?;
    Ok((near, far))
}
