//! Copies bytes between this process's streams and the pipes or terminal of a job's processes.
//!
//! Each direction has a thread, so that a reader who is slow holds up neither keys nor signals.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::sys::signal::{SigSet, Signal};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::stdio::stdin;

const CHUNK_BYTES: usize = 64 << 10;
/// A longer line goes out in pieces.
const MAX_LINE_BYTES: usize = 256 << 10;
/// The most that a pipe can have held when its task ended. More comes from a process left behind.
const MAX_LEFT_BYTES: usize = 1 << 20;
/// How far one reader of stdin can get ahead of another.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// Nothing tells a command in the background that it has been brought forward.
const BACKGROUND_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// One stream of one process.
pub struct Output {
    source: OwnedFd,
    sink: Arc<OwnedFd>,
    /// If there is one, the bytes go out in whole lines, and each starts with it.
    label: Option<String>,
    unfinished: Vec<u8>,
}

/// Dropping it stops the copying.
pub struct Relay {
    stop: Arc<OwnedFd>,
    collector: Option<JoinHandle<io::Result<()>>>,
}

impl Relay {
    /// Each of `readers` gets a copy of stdin. They and the outputs' sources must not block.
    pub fn start(readers: Vec<OwnedFd>, outputs: Vec<Output>) -> io::Result<Self> {
        let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?);
        let mut relay = Self { stop: Arc::clone(&stop), collector: None };
        if !readers.is_empty() {
            let stop = Arc::clone(&stop);
            // It is never waited for: another reader of stdin can leave it stuck in a read.
            std::thread::Builder::new().spawn(move || feed(readers, stop.as_fd()))?;
        }
        if !outputs.is_empty() {
            let collect = move || collect(outputs, stop.as_fd());
            relay.collector = Some(std::thread::Builder::new().spawn(collect)?);
        }
        Ok(relay)
    }

    /// Passes on the output that is left. Fails if some could not be written to a sink that is open.
    pub fn finish(mut self) -> io::Result<()> {
        let collector = self.collector.take();
        drop(self);
        collector.and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // It cannot fail: the count is far from full.
        let _ = rustix::io::write(&*self.stop, &1u64.to_ne_bytes());
    }
}

/// Stdin is read as fast as the fastest reader takes it, so ranks that never read hold up no other.
fn feed(readers: Vec<OwnedFd>, stop: BorrowedFd) {
    // In the background, a read of the terminal now fails and does not stop the command.
    let _ = SigSet::from(Signal::SIGTTIN).thread_block();
    // What the slowest has yet to take, and how much of that each has taken.
    let mut backlog = VecDeque::new();
    let mut readers: Vec<(OwnedFd, usize)> = readers.into_iter().map(|fd| (fd, 0)).collect();
    let (mut chunk, mut is_open) = (vec![0; CHUNK_BYTES], true);
    while !readers.is_empty() {
        let is_wanted = readers.iter().any(|(_, taken)| *taken == backlog.len());
        let source = (is_open && is_wanted && backlog.len() < MAX_BACKLOG_BYTES).then(stdin);
        let behind = readers.iter().filter(|(_, taken)| *taken < backlog.len());
        let sinks = behind.map(|(fd, _)| PollFd::new(fd, PollFlags::OUT));
        let sources =
            [stop].into_iter().chain(source).map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let mut watched: Vec<_> = sources.chain(sinks).collect();
        if retry_on_intr(|| poll(&mut watched, None)).is_err() || !watched[0].revents().is_empty() {
            return;
        }
        if source.is_some() && !watched[1].revents().is_empty() {
            match rustix::io::read(stdin(), &mut chunk) {
                Ok(count @ 1..) => backlog.extend(&chunk[..count]),
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(Errno::IO) if rustix::termios::isatty(stdin()) => {
                    let _ = poll(&mut watched[..1], Some(&BACKGROUND_PAUSE));
                }
                Ok(0) | Err(_) => is_open = false,
            }
        }
        readers.retain_mut(|(fd, taken)| {
            let (front, back) = backlog.as_slices();
            let next =
                if *taken < front.len() { &front[*taken..] } else { &back[*taken - front.len()..] };
            match rustix::io::write(&*fd, next) {
                Ok(count) => *taken += count,
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(_) => return false,
            }
            is_open || *taken < backlog.len()
        });
        let done = readers.iter().map(|(_, taken)| *taken).min().unwrap_or(0);
        backlog.drain(..done);
        readers.iter_mut().for_each(|(_, taken)| *taken -= done);
    }
}

fn collect(mut outputs: Vec<Output>, stop: BorrowedFd) -> io::Result<()> {
    let (mut chunk, mut written) = (vec![0; CHUNK_BYTES], Ok(()));
    while !outputs.is_empty() {
        let sources = outputs.iter().map(|output| output.source.as_fd()).chain([stop]);
        let mut watched: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        retry_on_intr(|| poll(&mut watched, None))?;
        let mut ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let is_last_round = ready.pop() == Some(true);
        let mut ready = ready.into_iter();
        outputs.retain_mut(|output| {
            let is_open = match ready.next() {
                _ if is_last_round => output.drain(&mut chunk).map(|()| false),
                Some(true) => output.pass(&mut chunk).map(|count| count.is_some()),
                _ => Ok(true),
            };
            // The source is then closed, so its writer learns of it too.
            is_open.unwrap_or_else(|error| {
                if !matches!(error, Errno::PIPE | Errno::IO) {
                    written = Err(error.into());
                }
                false
            })
        });
    }
    written
}

impl Output {
    pub fn new(source: OwnedFd, sink: Arc<OwnedFd>, label: Option<String>) -> Self {
        Self { source, sink, label, unfinished: Vec::new() }
    }

    /// Passes on what can be read now, and says how much that was. `None` once the source has closed.
    fn pass(&mut self, chunk: &mut [u8]) -> Result<Option<usize>, Errno> {
        let count = match retry_on_intr(|| rustix::io::read(&self.source, &mut *chunk)) {
            Ok(count @ 1..) => count,
            Err(Errno::AGAIN) => return Ok(Some(0)),
            Ok(0) | Err(_) => return self.send_held(self.unfinished.len()).map(|()| None),
        };
        if self.label.is_none() {
            return send(self.sink.as_fd(), &chunk[..count]).map(|()| Some(count));
        }
        self.unfinished.extend(&chunk[..count]);
        let held = self.unfinished.len();
        let finished = match memchr::memrchr(b'\n', &chunk[..count]) {
            Some(last) => held - count + last + 1,
            None if held >= MAX_LINE_BYTES => held,
            None => 0,
        };
        self.send_held(finished).map(|()| Some(count))
    }

    fn drain(&mut self, chunk: &mut [u8]) -> Result<(), Errno> {
        let mut passed = 0;
        while passed < MAX_LEFT_BYTES
            && let Some(count @ 1..) = self.pass(chunk)?
        {
            passed += count;
        }
        self.send_held(self.unfinished.len())
    }

    fn send_held(&mut self, length: usize) -> Result<(), Errno> {
        let label = self.label.as_deref().unwrap_or_default().as_bytes();
        let mut labelled = Vec::with_capacity(length);
        for line in self.unfinished[..length].split_inclusive(|&byte| byte == b'\n') {
            labelled.extend_from_slice(label);
            labelled.extend_from_slice(line);
        }
        // The next label must start a line.
        if !label.is_empty() && labelled.last().is_some_and(|&last| last != b'\n') {
            labelled.push(b'\n');
        }
        self.unfinished.drain(..length);
        send(self.sink.as_fd(), &labelled)
    }
}

/// Also to a sink that somebody has made non-blocking.
fn send(sink: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Err(Errno::INTR | Errno::AGAIN) => {
                retry_on_intr(|| poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None))?;
            }
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
