//! One thread of a reproducible run, and its clock.

use std::thread::Thread;

/// How much fuel a thread burns between pauses.
pub(super) const SLICE: u64 = 250_000;
/// A thread's pace is in nanoseconds for this much fuel. With a seed it is up to three times as many.
pub(super) const PACE_UNIT: u64 = 256;

pub(super) struct Actor {
    pub rank: u32,
    pub doing: Doing,
    /// Its clock, and all its fuel, at its last turn.
    pub time: u64,
    pub fuel: u64,
    /// How often it has paused since, each time after a known amount of fuel.
    pub pauses: u64,
    /// Its next turn is no earlier than this.
    pub bound: u64,
    /// How many host calls it is inside, since a call may call the guest back.
    pub depth: u32,
    pub pace: u64,
    /// Decides between equal clocks.
    pub lot: u64,
    /// It keeps the turn while it computes.
    pub is_serial: bool,
    pub is_halted: bool,
    pub thread: Option<Thread>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doing {
    Computing,
    /// It has the turn, or wants it at its bound.
    Acting,
    /// Until its bound, or until it is woken.
    Waiting,
    Retired,
}

impl Actor {
    /// The first pause after a turn may come at once, so it shows nothing.
    pub fn fuel_at_least(&self) -> u64 {
        self.fuel + self.pauses.saturating_sub(1) * SLICE
    }

    pub fn nanos_until(&self, fuel: u64) -> u64 {
        fuel.saturating_sub(self.fuel).saturating_mul(self.pace) / PACE_UNIT
    }

    pub fn advance(&mut self, fuel: u64, nanos: u64) {
        self.time += self.nanos_until(fuel) + nanos;
        (self.fuel, self.pauses, self.bound) = (self.fuel.max(fuel), 0, self.time);
    }
}
