//! Stands between a caller's own streams and a `strict` job, in the caller's process.
//!
//! With the real descriptors the job could read its caller's terminal, or change a file's mode or
//! what it held before. So it gets pipes, and a thread copies each.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

use crate::supervisor::are_one_file;

const COPY_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Pumps {
    /// They run until this is closed.
    switch: PipeWriter,
    outward: Vec<JoinHandle<()>>,
}

impl Pumps {
    /// Also returns the job's streams.
    pub(super) fn start([stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<(Self, [OwnedFd; 3])> {
        let (stopped, switch) = io::pipe()?;
        let start = |from: OwnedFd, to: OwnedFd, drains| {
            let stopped = stopped.try_clone()?;
            // An error on either side ends the copy, and the other side sees its pipe close.
            thread::Builder::new()
                .spawn(move || drop(pump(from.as_fd(), to.as_fd(), &stopped, drains)))
        };
        let (its_stdin, feed) = io::pipe()?;
        start(stdin, feed.into(), false)?;
        let mut outward = Vec::new();
        let mut relay = |sink| {
            let (source, far_end) = io::pipe()?;
            outward.push(start(source.into(), sink, true)?);
            Ok::<_, io::Error>(OwnedFd::from(far_end))
        };
        // One pipe keeps the lines of both in order.
        let is_shared = are_one_file(Some(stdout.as_fd()), Some(stderr.as_fd()));
        let its_stdout = relay(stdout)?;
        let its_stderr = if is_shared { its_stdout.try_clone()? } else { relay(stderr)? };
        Ok((Self { switch, outward }, [its_stdin.into(), its_stdout, its_stderr]))
    }

    /// Returns once what the process has printed is out. What it left running is not waited for.
    pub(super) fn finish(self) {
        drop(self.switch);
        self.outward.into_iter().for_each(|thread| drop(thread.join()));
    }
}

fn pump(from: BorrowedFd, to: BorrowedFd, stopped: &PipeReader, drains: bool) -> io::Result<()> {
    let mut buffer = vec![0; COPY_BYTES];
    loop {
        let mut events = [PollFd::new(stopped, PollFlags::IN), PollFd::new(&from, PollFlags::IN)];
        retry_on_intr(|| poll(&mut events, None))?;
        if !events[0].revents().is_empty() {
            break;
        }
        match retry_on_intr(|| rustix::io::read(from, &mut buffer[..])) {
            Ok(0) => return Ok(()),
            Err(Errno::AGAIN) => {}
            read => write_all(to, &buffer[..read?])?,
        }
    }
    if drains {
        let waiting = rustix::io::ioctl_fionread(from)?;
        buffer.resize(waiting.try_into().unwrap_or(COPY_BYTES), 0);
        let read = rustix::io::read(from, &mut buffer[..])?;
        write_all(to, &buffer[..read])?;
    }
    Ok(())
}

/// Also for a descriptor that someone has made non-blocking.
fn write_all(to: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_on_intr(|| rustix::io::write(to, bytes)) {
            Err(Errno::AGAIN) => {
                retry_on_intr(|| poll(&mut [PollFd::new(&to, PollFlags::OUT)], None))?;
            }
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
