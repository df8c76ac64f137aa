//! The only place where a guest sleeps or blocks, so that the deadline always ends the wait.

use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::halt::Halt;
use super::{Clock, File, Result};

/// Something to wait for.
#[derive(Clone)]
pub(crate) enum Event {
    /// The monotonic clock has reached this time.
    Time(Duration),
    /// The file can be read or written, as the flags say, without blocking.
    File(Arc<File>, PollFlags),
}

impl Event {
    pub const NOW: Self = Self::Time(Duration::ZERO);

    pub fn has_happened(&self, clock: &Clock) -> Result<bool> {
        match self {
            Self::Time(time) => Ok(clock.elapsed() >= *time),
            Self::File(file, flags) => file.is_ready(*flags),
        }
    }
}

impl Clock {
    /// Waits for any of `events`, and gives the indices of those that have happened.
    pub fn wait(&self, events: &[Event]) -> Result<Vec<usize>> {
        loop {
            let mut happened = Vec::new();
            let left = self.left()?;
            let mut patience = Duration::MAX;
            let mut watched = Vec::new();
            for (index, event) in events.iter().enumerate() {
                match event {
                    _ if event.has_happened(self)? => happened.push(index),
                    Event::Time(time) => {
                        patience = patience.min(time.saturating_sub(self.elapsed()))
                    }
                    Event::File(file, flags) => watched.extend(file.watch(*flags)),
                }
            }
            if !happened.is_empty() {
                return Ok(happened);
            }
            // In a reproducible run every file is ready, so only timers are left.
            match self.turns {
                Some(_) => self.park(left, patience),
                None => drop(self.block(watched, patience.min(left))?),
            }
        }
    }

    /// Waits until one descriptor is ready.
    pub(super) fn wait_for(&self, watched: PollFd<'_>) -> Result<()> {
        self.left()?;
        let mut watched = [watched];
        if self.halt.is_some() && any_ready(&mut watched, Duration::ZERO)? {
            return Ok(());
        }
        while !self.block(watched.to_vec(), self.left()?)? {}
        Ok(())
    }

    /// Whether one of `watched` is ready within `patience`. A halt ends the wait early.
    fn block(&self, watched: Vec<PollFd<'_>>, patience: Duration) -> Result<bool> {
        let bell = self.halt.as_ref().map(Halt::bell).transpose()?;
        let (count, mut watched) = (watched.len(), watched);
        watched.extend(bell.as_ref().map(|bell| PollFd::new(bell, PollFlags::IN)));
        any_ready(&mut watched, patience)?;
        Ok(watched[..count].iter().any(|one| !one.revents().is_empty()))
    }
}

pub(super) fn any_ready(watched: &mut [PollFd<'_>], patience: Duration) -> Result<bool> {
    let patience = Timespec::try_from(patience).map_err(|_| Errno::INVAL)?;
    match poll(watched, Some(&patience)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}
