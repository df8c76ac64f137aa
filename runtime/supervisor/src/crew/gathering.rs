//! Writes what the followers of a wasm task print into the lead's stdout and stderr, in whole lines.
//!
//! A slow reader holds up the followers, but never the supervisor.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::net::RecvFlags;
use rustix::pipe::PIPE_BUF;
use wasq_task::{Outcome, Verdict};

use crate::Stop;
use crate::waiting::{Interest, wait};

const READ_BYTES: usize = 64 << 10;
/// A longer line goes out in pieces, as it does between the ranks of one machine.
const MAX_LINE_BYTES: usize = 256 << 10;
/// How long the last lines may take to come. A machine that is lost sends none.
const LAST_LINES: Duration = Duration::from_secs(8);
const LAST_LINES_AFTER_LOSS: Duration = Duration::from_millis(200);

/// By default there is nothing to gather.
#[derive(Default)]
pub(crate) struct Gathering {
    sinks: Vec<Sink>,
    sources: Vec<Source>,
    failure: Option<Stop>,
}

struct Sink {
    /// `None` discards.
    file: Option<OwnedFd>,
    /// It takes any amount in one piece, without blocking.
    is_plain: bool,
    unsent: Vec<u8>,
}

struct Source {
    /// `None` once it has ended.
    socket: Option<OwnedFd>,
    sink: usize,
    unfinished: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Ready {
    Sink(usize),
    Source(usize),
}

impl Gathering {
    /// Each source names its place in `sinks`.
    pub(super) fn new(
        sinks: [Option<BorrowedFd>; 2],
        sources: impl Iterator<Item = (OwnedFd, usize)>,
    ) -> io::Result<Self> {
        let source = |(socket, sink)| Source { socket: Some(socket), sink, unfinished: Vec::new() };
        let sinks = sinks.into_iter().map(Sink::new).collect::<io::Result<_>>()?;
        Ok(Self { sinks, sources: sources.map(source).collect(), failure: None })
    }

    /// When one of these is ready, [`Self::advance`] has something to do.
    pub(crate) fn interests<T>(&self, name: impl Fn() -> T) -> Vec<Interest<'_, T>> {
        self.awaited(|_| name())
    }

    pub(crate) fn is_done(&self) -> bool {
        self.interests(|| ()).is_empty()
    }

    fn awaited<T>(&self, name: impl Fn(Ready) -> T) -> Vec<Interest<'_, T>> {
        let is_free = |sink: usize| self.sinks[sink].unsent.is_empty();
        let sinks = self.sinks.iter().enumerate().filter(|&(at, _)| !is_free(at));
        let sinks = sinks.filter_map(|(at, sink)| {
            Some(Interest::writable(sink.file.as_ref()?.as_fd(), name(Ready::Sink(at))))
        });
        let sources = self.sources.iter().enumerate().filter(|(_, source)| is_free(source.sink));
        let sources = sources.filter_map(|(at, source)| {
            Some(Interest::readable(source.socket.as_ref()?.as_fd(), name(Ready::Source(at))))
        });
        sinks.chain(sources).collect()
    }

    /// Moves all that is ready one step on.
    pub(crate) fn advance(&mut self) -> Result<(), Stop> {
        for ready in wait(&self.awaited(|ready| ready), Instant::now()).unwrap_or_default() {
            match ready {
                Ready::Sink(at) => {
                    self.sinks[at].send()?;
                    if self.sinks[at].file.is_none() {
                        // Its reader has gone, which those who write to it must find out.
                        let sources = self.sources.iter_mut().filter(|source| source.sink == at);
                        sources.for_each(|source| source.socket = None);
                    }
                }
                Ready::Source(at) => {
                    let source = &mut self.sources[at];
                    source.receive(&mut self.sinks[source.sink]);
                }
            }
        }
        Ok(())
    }

    /// The same for a task that has ended, which a failure can no longer stop.
    pub(crate) fn advance_or_note(&mut self) {
        if let Err(failure) = self.advance() {
            self.failure.get_or_insert(failure);
        }
    }

    /// Takes what is still on its way. A task whose output is lost has not completed.
    pub(crate) fn finish(&mut self, outcome: Outcome) -> Outcome {
        let is_lost = outcome.verdict == Verdict::NodeLost;
        let deadline = Instant::now() + if is_lost { LAST_LINES_AFTER_LOSS } else { LAST_LINES };
        while !self.is_done() {
            if Instant::now() >= deadline || wait(&self.interests(|| ()), deadline).is_err() {
                let message = "the last of its other nodes' output could not be written in time";
                self.failure.get_or_insert(Stop::new(Verdict::Error, message));
                break;
            }
            self.advance_or_note();
        }
        match self.failure.take() {
            Some(failure) if outcome.verdict == Verdict::Completed => {
                Outcome { exit_code: None, ..failure.explain(outcome) }
            }
            _ => outcome,
        }
    }
}

impl Source {
    fn receive(&mut self, sink: &mut Sink) {
        let Some(socket) = &self.socket else { return };
        let held = self.unfinished.len();
        self.unfinished.reserve(READ_BYTES);
        let room = rustix::buffer::spare_capacity(&mut self.unfinished);
        match rustix::net::recv(socket, room, RecvFlags::DONTWAIT) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(_) | Err(_) => self.socket = None,
        }
        let whole = match through_last_line(&self.unfinished[held..]) {
            Some(length) if self.socket.is_some() => held + length,
            _ if self.socket.is_none() || self.unfinished.len() >= MAX_LINE_BYTES => {
                self.unfinished.len()
            }
            _ => 0,
        };
        let lines = self.unfinished.drain(..whole);
        if sink.file.is_some() {
            sink.unsent.extend(lines);
        }
    }
}

impl Sink {
    fn new(file: Option<BorrowedFd>) -> io::Result<Self> {
        let status = file.map(rustix::fs::fstat).transpose()?;
        Ok(Self {
            file: file.map(|file| file.try_clone_to_owned()).transpose()?,
            is_plain: status.is_some_and(|file| FileType::from_raw_mode(file.st_mode).is_file()),
            unsent: Vec::new(),
        })
    }

    fn send(&mut self) -> Result<(), Stop> {
        let Some(file) = &self.file else { return Ok(()) };
        let mut piece = self.unsent.as_slice();
        if !self.is_plain && piece.len() > PIPE_BUF {
            piece = &piece[..through_last_line(&piece[..PIPE_BUF]).unwrap_or(PIPE_BUF)];
        }
        match rustix::io::write(file, piece) {
            Ok(sent) => drop(self.unsent.drain(..sent)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(errno) => {
                (self.file, self.unsent) = (None, Vec::new());
                return Stop::unwritable_output(errno).map_or(Ok(()), Err);
            }
        }
        Ok(())
    }
}

fn through_last_line(bytes: &[u8]) -> Option<usize> {
    bytes.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use super::*;

    fn gather<const N: usize>(sink: BorrowedFd) -> (Gathering, [UnixStream; N]) {
        let (near, far): (Vec<_>, Vec<_>) = (0..N).map(|_| UnixStream::pair().unwrap()).unzip();
        let sources = near.into_iter().map(|socket| (socket.into(), 0));
        (Gathering::new([Some(sink), None], sources).unwrap(), far.try_into().unwrap())
    }

    #[test]
    fn a_line_that_comes_in_pieces_is_not_broken_by_another_s() {
        let (mut reader, writer) = io::pipe().unwrap();
        let (mut gathering, mut followers) = gather::<2>(writer.as_fd());
        for (follower, piece) in [(0, "a\nb"), (1, "c"), (1, "d\n"), (0, "e\nf")] {
            followers[follower].write_all(piece.as_bytes()).unwrap();
            (0..2).for_each(|_| gathering.advance().unwrap());
        }
        drop(followers);
        assert_eq!(gathering.finish(Outcome::exited(0)), Outcome::exited(0));
        drop((gathering, writer));
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "a\ncd\nbe\nf");
    }

    #[test]
    fn output_that_finds_the_disk_full_is_not_lost_in_silence() {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let (mut gathering, [mut follower]) = gather::<1>(full.as_fd());
        follower.write_all(b"last words\n").unwrap();
        drop(follower);
        assert_eq!(gathering.finish(Outcome::exited(0)).verdict, Verdict::OutOfDisk);
    }
}
