//! Every time that a guest can read, and the deadline that it must meet.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use super::Stop;
use super::halt::Halt;
use crate::deadline::Deadline;
use crate::exact::{ActorId, CALENDAR_START, Turns};

pub(crate) struct Clock {
    started: Instant,
    cpu_at_start: Duration,
    deadline: Deadline,
    /// `None` for a thread that is alone, which nobody could halt.
    pub(super) halt: Option<Halt>,
    /// The process has other ranks, whose processor time is not this one's.
    has_peers: bool,
    /// Set in a reproducible run, where it gives the times that the guest reads.
    pub turns: Option<Arc<Turns>>,
}

/// A thread that is about to [`park`](Clock::park).
pub(crate) enum Parked {
    Really(Thread),
    InTurns(Arc<Turns>, ActorId),
}

impl Parked {
    pub fn unpark(&self) {
        match self {
            Self::Really(thread) => thread.unpark(),
            Self::InTurns(turns, actor) => turns.wake(*actor),
        }
    }
}

impl Clock {
    pub const RESOLUTION: Duration = Duration::from_nanos(1);

    pub fn start(deadline: Deadline, turns: Option<Arc<Turns>>) -> Self {
        let cpu_at_start = read(ClockId::ProcessCPUTime);
        Self {
            started: Instant::now(),
            cpu_at_start,
            deadline,
            halt: None,
            has_peers: false,
            turns,
        }
    }

    /// The same clock for one of `ranks` ranks, which can be halted. Its threads must be new.
    pub(super) fn for_rank(&self, ranks: u32) -> Self {
        Self { halt: Some(Halt::default()), has_peers: ranks > 1, ..self.extended(Duration::ZERO) }
    }

    /// The same clock with a later deadline, and nothing else to stop it.
    pub(super) fn extended(&self, by: Duration) -> Self {
        Self {
            deadline: self.deadline.extended(by),
            halt: None,
            turns: self.turns.clone(),
            ..*self
        }
    }

    /// Ends the time of this rank's threads now.
    pub fn halt(&self) {
        self.halt.iter().for_each(Halt::raise);
    }

    /// The monotonic clock, which is zero when the task starts.
    pub fn elapsed(&self) -> Duration {
        self.turns.as_ref().map_or_else(|| self.really_elapsed(), |turns| turns.shown(turns.now()))
    }

    pub fn really_elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn parked(&self) -> Parked {
        match &self.turns {
            Some(turns) => Parked::InTurns(Arc::clone(turns), ActorId::current()),
            None => Parked::Really(thread::current()),
        }
    }

    /// Sleeps until the thread is unparked, `patience` has passed on the guest's clock, or the time
    /// that is `left` is up. It may return earlier.
    pub fn park(&self, left: Duration, patience: Duration) {
        let Some(turns) = &self.turns else { return thread::park_timeout(left.min(patience)) };
        let is_timed = patience < Duration::from_nanos(1 << 62);
        if turns.wait(is_timed.then(|| turns.now() + turns.modelled(patience))).is_err() {
            self.halt();
        }
    }

    /// The time since 1970.
    pub fn calendar(&self) -> Duration {
        match self.turns {
            Some(_) => CALENDAR_START + self.elapsed(),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    /// Processor time of all ranks since the task started.
    pub fn task_cpu(&self) -> Duration {
        read(ClockId::ProcessCPUTime).saturating_sub(self.cpu_at_start)
    }

    /// Processor time of this rank. Where there are several, only the calling thread is counted.
    pub fn rank_cpu(&self) -> Duration {
        match &self.turns {
            Some(turns) => turns.shown(turns.work().1),
            None if self.has_peers => self.thread_cpu(),
            None => self.task_cpu(),
        }
    }

    /// Processor time of the calling thread. One that is alone may have run other tasks before.
    pub fn thread_cpu(&self) -> Duration {
        match &self.turns {
            Some(turns) => turns.shown(turns.work().0),
            None if self.halt.is_some() => read(ClockId::ThreadCPUTime),
            None => self.task_cpu(),
        }
    }

    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// The time until the deadline. The epoch cannot interrupt a host call, so a long one asks here.
    pub fn left(&self) -> Result<Duration, Stop> {
        // In this order, a halt for the deadline is always seen as a timeout.
        let is_halted = self.halt.as_ref().is_some_and(Halt::is_raised);
        let left = self.deadline.left().ok_or(Stop::Timeout)?;
        if is_halted { Err(Stop::Halted) } else { Ok(left) }
    }

    /// A time as WASI counts it.
    pub fn nanos(time: Duration) -> u64 {
        time.as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

fn read(id: ClockId) -> Duration {
    clock_gettime(id).try_into().unwrap_or_default()
}
