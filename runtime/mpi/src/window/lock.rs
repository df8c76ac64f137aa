//! The lock on one rank's part of a window.
//!
//! A request is granted whenever no holder conflicts with it, so that a rank only ever waits for
//! holders. A release hands the lock to the waiters in turn, so that a rank which polls under the
//! lock cannot take it back for ever.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    Exclusive,
    Shared,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lock {
    holders: Vec<(usize, Mode)>,
    waiters: Vec<(usize, Mode)>,
}

impl Lock {
    /// Takes the lock for `rank`, or queues it.
    pub fn request(&mut self, rank: usize, mode: Mode) {
        let shares = |&(_, held): &(usize, Mode)| held == Mode::Shared && mode == Mode::Shared;
        if self.holders.first().is_none_or(shares) {
            self.holders.push((rank, mode));
        } else {
            self.waiters.push((rank, mode));
        }
    }

    /// Ends the hold or the wait of `rank`.
    pub fn release(&mut self, rank: usize) {
        self.holders.retain(|holder| holder.0 != rank);
        for (waiter, mode) in std::mem::take(&mut self.waiters) {
            if waiter != rank {
                self.request(waiter, mode);
            }
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = usize> {
        self.holders.iter().map(|holder| holder.0)
    }

    pub fn waiters(&self) -> impl Iterator<Item = usize> {
        self.waiters.iter().map(|waiter| waiter.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Mode::{Exclusive, Shared};
    use super::*;

    #[test]
    fn readers_share_and_a_poller_goes_behind_those_who_wait() {
        let mut lock = Lock::default();
        for (rank, mode) in [Exclusive, Shared, Exclusive, Shared].into_iter().enumerate() {
            lock.request(rank, mode);
        }
        lock.release(0);
        lock.request(0, Exclusive);
        assert!(lock.holders().eq([1, 3]));
        lock.release(1);
        lock.release(3);
        assert!(lock.holders().eq([2]));
        assert!(lock.waiters().eq([0]));
    }
}
