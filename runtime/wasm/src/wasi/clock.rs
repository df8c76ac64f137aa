//! Every time that a guest can read, and the deadline that it must meet.

use std::time::{Duration, Instant, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use super::Stop;

pub(crate) struct Clock {
    started: Instant,
    cpu_at_start: Duration,
    deadline: Instant,
}

impl Clock {
    pub const RESOLUTION: Duration = Duration::from_nanos(1);

    pub fn start(deadline: Instant) -> Self {
        Self { started: Instant::now(), cpu_at_start: process_cpu(), deadline }
    }

    /// The monotonic clock, which is zero when the task starts.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The time since 1970.
    pub fn calendar(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// Processor time since the task started.
    pub fn cpu(&self) -> Duration {
        process_cpu().saturating_sub(self.cpu_at_start)
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time until the deadline. The epoch cannot interrupt a host call, so a long one asks here.
    pub fn left(&self) -> Result<Duration, Stop> {
        self.deadline.checked_duration_since(Instant::now()).ok_or(Stop::Timeout)
    }

    /// A time as WASI counts it.
    pub fn nanos(time: Duration) -> u64 {
        time.as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
