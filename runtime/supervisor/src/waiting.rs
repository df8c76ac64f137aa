//! The supervisor's one way to block.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use wasq_sandbox::Sandbox;

use crate::control::attend;
use crate::{Control, Stop};

/// A descriptor to wait on, and the caller's name for its being ready.
pub(crate) struct Interest<'a, T> {
    fd: BorrowedFd<'a>,
    event: PollFlags,
    name: T,
}

impl<'a, T> Interest<'a, T> {
    pub(crate) fn readable(fd: BorrowedFd<'a>, name: T) -> Self {
        Self { fd, event: PollFlags::IN, name }
    }

    pub(crate) fn writable(fd: BorrowedFd<'a>, name: T) -> Self {
        Self { fd, event: PollFlags::OUT, name }
    }
}

/// The names of what is ready or closed, in the order given. Empty once `deadline` has passed.
pub(crate) fn wait<T: Copy>(interests: &[Interest<T>], deadline: Instant) -> io::Result<Vec<T>> {
    let mut events: Vec<PollFd> =
        interests.iter().map(|each| PollFd::from_borrowed_fd(each.fd, each.event)).collect();
    rustix::io::retry_on_intr(|| {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        poll(&mut events, left.ok().as_ref())
    })?;
    let ready = events.iter().zip(interests).filter(|(event, _)| !event.revents().is_empty());
    Ok(ready.map(|(_, interest)| interest.name).collect())
}

/// What ended a wait for an answer from our own code in a sandbox.
pub(crate) enum Awaited {
    /// The channel has a message, or has closed.
    Answer,
    Stopped(Stop),
    Late,
}

pub(crate) fn await_answer(
    channel: impl AsFd,
    sandbox: &Sandbox,
    control: &mut dyn Control,
    deadline: Instant,
) -> io::Result<Awaited> {
    loop {
        let interests =
            [Interest::readable(channel.as_fd(), true), Interest::readable(control.as_fd(), false)];
        match wait(&interests, deadline)?.first() {
            Some(true) => return Ok(Awaited::Answer),
            Some(false) => {
                if let Some(stop) = attend(control, sandbox) {
                    return Ok(Awaited::Stopped(stop));
                }
            }
            None => return Ok(Awaited::Late),
        }
    }
}
