//! A task's walltime, which stands still while the task is suspended.

use std::time::{Duration, Instant};

use wasq_task::Limits;

pub(crate) struct Stopwatch {
    pub walltime: Duration,
    started: Instant,
    suspended_since: Option<Instant>,
    suspended_before: Duration,
}

impl Stopwatch {
    pub(crate) fn start(walltime: Duration) -> Self {
        let started = Instant::now();
        Self { walltime, started, suspended_since: None, suspended_before: Duration::ZERO }
    }

    /// Goes back to zero.
    pub(crate) fn restart(&mut self) {
        self.started = Instant::now();
        self.suspended_since = self.suspended_since.and(Some(self.started));
        self.suspended_before = Duration::ZERO;
    }

    pub(crate) fn suspend(&mut self) {
        self.suspended_since.get_or_insert_with(Instant::now);
    }

    pub(crate) fn resume(&mut self) {
        self.suspended_before = self.suspended();
        self.suspended_since = None;
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.suspended_since.is_some()
    }

    /// All its suspensions so far.
    pub(crate) fn suspended(&self) -> Duration {
        self.suspended_before + self.suspended_since.map_or(Duration::ZERO, |at| at.elapsed())
    }

    pub(crate) fn elapsed(&self) -> Duration {
        let until = self.suspended_since.unwrap_or_else(Instant::now);
        (until - self.started).saturating_sub(self.suspended_before)
    }

    /// When it will show `elapsed`. While it is suspended, that is as good as never.
    pub(crate) fn when(&self, elapsed: Duration) -> Instant {
        let elapsed = if self.is_suspended() { Limits::MAX_WALLTIME } else { elapsed };
        self.started + self.suspended_before + elapsed.min(Limits::MAX_WALLTIME)
    }
}
