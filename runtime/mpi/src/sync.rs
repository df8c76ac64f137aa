//! Small tools for what threads share.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

pub(crate) use wasq_task::lock;

use serde::{Deserialize, Serialize};

/// A value on cache lines of its own, so that writing it slows no reader of its neighbours.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub T);

impl<T> Deref for Padded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// What a rank sleeps on. It arms the bell, looks once more for work, and then waits. Whoever makes
/// work for it rings afterwards, which costs no system call unless the bell is armed.
#[derive(Default)]
pub(crate) struct Bell {
    /// Odd while armed. It only grows, so a ticket that has been rung for never comes back.
    count: AtomicU64,
    sleepers: Mutex<()>,
    rung: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket(u64);

impl Bell {
    pub fn arm(&self) -> Ticket {
        let ticket = Ticket(self.count.fetch_or(1, SeqCst) | 1);
        fence(SeqCst);
        ticket
    }

    #[inline]
    pub fn ring(&self) {
        fence(SeqCst);
        let count = self.count.load(Relaxed);
        if count % 2 == 1 && self.count.compare_exchange(count, count + 1, SeqCst, SeqCst).is_ok() {
            drop(lock(&self.sleepers));
            self.rung.notify_all();
        }
    }

    pub fn has_rung(&self, ticket: Ticket) -> bool {
        self.count.load(SeqCst) != ticket.0
    }

    pub fn wait(&self, ticket: Ticket) {
        drop(self.rung.wait_while(lock(&self.sleepers), |()| !self.has_rung(ticket)));
    }

    /// Says whether it rang in time.
    pub fn wait_at_most(&self, ticket: Ticket, time: Duration) -> bool {
        drop(self.rung.wait_timeout_while(lock(&self.sleepers), time, |()| !self.has_rung(ticket)));
        self.has_rung(ticket)
    }
}
