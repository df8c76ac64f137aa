//! Notices that the wall clock has been set, by holding it against the one that walltimes run on.
//!
//! That one stands still while a laptop sleeps, and so do its jobs: to the queue, a sleep is a jump.

use std::time::{Duration, Instant};

use wasq_core::Timestamp;

use super::now;

/// A smaller jump harms nothing, and following one rewrites a record of every job in the queue.
const LEAST_JUMP: Duration = Duration::from_secs(10);

pub struct Clock {
    wall: Timestamp,
    /// Just before and just after `wall` was read. The thread may have been held up in between.
    around: [Instant; 2],
}

impl Clock {
    pub fn new() -> Self {
        let (before, wall) = (Instant::now(), now());
        Self { wall, around: [before, Instant::now()] }
    }

    /// The time, and what it would be if the clock had not jumped since the last reading.
    pub fn read(&mut self) -> (Timestamp, Option<Timestamp>) {
        let last = std::mem::replace(self, Self::new());
        let least = last.wall + self.around[0].duration_since(last.around[1]);
        let most = last.wall + self.around[1].duration_since(last.around[0]);
        let is_steady = (least - LEAST_JUMP..=most + LEAST_JUMP).contains(&self.wall);
        (self.wall, (!is_steady).then_some(least))
    }
}
