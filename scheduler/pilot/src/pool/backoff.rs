//! The two paces at which a pool may trouble its site.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;

const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const FIRST_POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(60);

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times)).min(longest)
}

/// The pause after failures in a row, which doubles with each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub failures: u32,
    pub cause: Option<String>,
    failed_at: Timestamp,
}

impl Backoff {
    /// Pilots that were on their way together mostly fail together, and that counts once.
    pub fn fail(&mut self, now: Timestamp, begun_at: Timestamp, cause: String) {
        self.failures = self.failures.saturating_add((begun_at >= self.failed_at).into()).max(1);
        (self.cause, self.failed_at) = (Some(cause), now);
    }

    /// `None` once the pause is over, or if the clock has been set back.
    pub fn retry_at(&self, now: Timestamp) -> Option<Timestamp> {
        let end =
            self.failed_at + doubled(FIRST_PAUSE, self.failures.checked_sub(1)?, LONGEST_PAUSE);
        (self.failed_at..end).contains(&now).then_some(end)
    }
}

/// The site is asked soon after a change, and then ever less often.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Polling {
    /// Why the last question got no answer.
    pub trouble: Option<String>,
    since: Timestamp,
    quiet_rounds: u32,
}

impl Polling {
    pub fn hasten(&mut self, now: Timestamp) {
        if self.quiet_rounds > 0 || self.is_due(now) {
            (self.since, self.quiet_rounds) = (now, 0);
        }
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        let end = self.since + doubled(FIRST_POLL, self.quiet_rounds, LONGEST_POLL);
        !(self.since..end).contains(&now)
    }

    pub fn done(&mut self, now: Timestamp, trouble: Option<String>) {
        *self = Self { trouble, since: now, quiet_rounds: self.quiet_rounds.saturating_add(1) };
    }
}
