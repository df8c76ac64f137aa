//! When a task's time is up. Its supervisor may move that, for a suspension or a new walltime.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wasq_task::Limits;

use crate::lock;

type Overtime = Box<dyn FnMut() -> Duration + Send>;

#[derive(Clone)]
pub(crate) struct Deadline {
    first: Instant,
    granted: Arc<Granted>,
}

struct Granted {
    nanos: AtomicU64,
    /// What was left when its time ran out on another machine.
    forfeited: AtomicU64,
    /// `None` once it has granted too little, so that time that is up stays up.
    ask: Mutex<Option<Overtime>>,
}

impl Deadline {
    /// `overtime` gives all that has been added to `walltime`. It is asked only when time seems up.
    pub fn after(walltime: Duration, overtime: Overtime) -> Self {
        let (nanos, forfeited) = Default::default();
        let granted = Granted { nanos, forfeited, ask: Mutex::new(Some(overtime)) };
        Self {
            first: Instant::now() + walltime.min(Limits::MAX_WALLTIME),
            granted: Arc::new(granted),
        }
    }

    /// One that is always `by` later than this.
    pub fn extended(&self, by: Duration) -> Self {
        Self { first: self.first + by, granted: Arc::clone(&self.granted) }
    }

    /// `None` once it has passed.
    pub fn left(&self) -> Option<Duration> {
        let now = Instant::now();
        let left = || self.as_known().checked_duration_since(now);
        left().or_else(|| {
            let mut ask = lock(&self.granted.ask);
            if left().is_none() {
                let overtime = ask.as_mut()?().as_nanos();
                self.granted.nanos.store(overtime.try_into().unwrap_or(u64::MAX), Relaxed);
                ask.take_if(|_| left().is_none());
            }
            left()
        })
    }

    /// Makes it now, for good.
    pub fn expire(&self) {
        let mut ask = lock(&self.granted.ask);
        *ask = None;
        let left = self.as_known().saturating_duration_since(Instant::now()).as_nanos();
        self.granted.forfeited.fetch_add(left.try_into().unwrap_or(u64::MAX), Relaxed);
    }

    /// How long ago it passed.
    pub fn overdue(&self) -> Duration {
        self.as_known().elapsed()
    }

    fn as_known(&self) -> Instant {
        self.first + Duration::from_nanos(self.granted.nanos.load(Relaxed))
            - Duration::from_nanos(self.granted.forfeited.load(Relaxed))
    }
}
