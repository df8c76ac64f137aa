//! The supervisor's one way to block.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use wasq_sandbox::{Channel, Sandbox};

use crate::Stop;
use crate::course::{Course, Duty, Source};
use crate::ledger::Ledger;
use crate::stopwatch::Stopwatch;

/// How often a task's use is measured, where only that holds it to a limit.
pub(crate) const SAMPLE_EVERY: Duration = Duration::from_millis(20);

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

#[derive(Clone, Copy)]
enum Event {
    Answer,
    Interrupted(Source),
}

/// Waits until the task's stopwatch shows `patience`, which may depend on its walltime.
pub(crate) fn await_answer(
    channel: &Channel,
    sandbox: &mut Sandbox,
    course: &mut Course,
    patience: impl Fn(&Stopwatch) -> Duration,
    mut ledger: Option<&mut Ledger>,
) -> io::Result<Awaited> {
    loop {
        let deadline = course.stopwatch.when(patience(&course.stopwatch));
        let next_sample = ledger.is_some().then(|| Instant::now() + SAMPLE_EVERY);
        let mut interests = vec![Interest::readable(channel.as_fd(), Event::Answer)];
        interests.extend(course.interests(Event::Interrupted));
        let stop = match wait(&interests, next_sample.unwrap_or(deadline).min(deadline))?.first() {
            Some(Event::Answer) => return Ok(Awaited::Answer),
            _ if Instant::now() >= deadline => return Ok(Awaited::Late),
            Some(&Event::Interrupted(source)) => {
                course.hear(source, Some(sandbox)).and_then(Duty::without_handlers)
            }
            None => ledger.as_mut().and_then(|all| all.enter(sandbox.own_code_memory_bytes())),
        };
        if let Some(stop) = stop {
            return Ok(Awaited::Stopped(stop));
        }
    }
}
