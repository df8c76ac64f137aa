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

use crate::waiting::Interest;
use crate::{Stop, Streams};

const READ_BYTES: usize = 64 << 10;

/// Both streams of one task. By default there is nothing to carry.
#[derive(Default)]
pub(super) struct Output<'a> {
    relays: Vec<Relay<'a>>,
    limit: Option<u64>,
    printed: u64,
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
    ) -> io::Result<(Self, [OwnedFd; 2])> {
        let (first, stdout) = Relay::new(streams.stdout)?;
        let mut relays = vec![first];
        let file = |stream: Option<BorrowedFd>| {
            stream.and_then(|fd| rustix::fs::fstat(fd).ok()).map(|file| (file.st_dev, file.st_ino))
        };
        // Two streams to one file share a relay, which keeps their lines in order.
        let stderr = if file(streams.stdout) == file(streams.stderr) {
            stdout.try_clone()?
        } else {
            let (second, stderr) = Relay::new(streams.stderr)?;
            relays.push(second);
            stderr
        };
        Ok((Self { relays, limit, printed: 0 }, [stdout, stderr]))
    }

    /// The bytes taken from the job so far.
    pub(super) fn printed(&self) -> u64 {
        self.printed
    }

    /// What each relay waits for. `name` is given the number to pass to [`Self::advance`].
    pub(super) fn interests<T>(
        &self,
        name: fn(usize) -> T,
    ) -> impl Iterator<Item = Interest<'_, T>> {
        self.relays.iter().enumerate().filter_map(move |(number, relay)| match relay.sink {
            Some(sink) if !relay.unsent.is_empty() => Some(Interest::writable(sink, name(number))),
            _ => Some(Interest::readable(relay.source.as_ref()?.as_fd(), name(number))),
        })
    }

    /// Moves a relay that is ready one step on.
    pub(super) fn advance(&mut self, number: usize) -> Result<(), Stop> {
        let relay = &mut self.relays[number];
        if !relay.unsent.is_empty() {
            return relay.send();
        }
        relay.receive();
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
    fn new(sink: Option<BorrowedFd<'a>>) -> io::Result<(Self, OwnedFd)> {
        let (source, far_end) = match sink.filter(IsTerminal::is_terminal).map(terminal_like) {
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
