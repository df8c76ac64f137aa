//! Reproducible runs: the guest's whole world follows from its inputs and a seed.
//!
//! Each thread has a clock of its own that runs on fuel. Whatever one does that another could notice
//! happens in a *turn*, and [`Turns`] hands those out in order of those clocks. Between turns, ranks
//! compute side by side. Threads that share memory could notice each other at any instruction, so they
//! keep the turn while they compute. So does a rank whose memory others may use, through MPI.

mod actor;
mod calls;
mod pace;
mod turns;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use self::calls::{call, end_turn, take_last_turn, take_turn};
pub(crate) use self::pace::Pace;
pub(crate) use self::turns::{ActorId, Over, Turns};
use crate::lock;

/// Where the calendar stands when a reproducible run starts, and every file's times: 2000-01-01.
pub(crate) const CALENDAR_START: Duration = Duration::from_secs(946_684_800);

/// What decides a reproducible run, beside its inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exact {
    /// Gives the random bytes, and the order of ranks and threads. With 0 they run as modelled; with
    /// any other, each is slowed and each message delayed at random.
    pub seed: u64,
    /// Makes the guest read its clocks as running fast, which shows what in its output is a time.
    pub fast_clocks: bool,
}

/// What is known of a reproducible run once it has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Modelled {
    /// When its last thread ended, on the guest's clock.
    pub time: Duration,
    /// It drew random bytes, so its seed did more than order it.
    pub drew_random: bool,
}

/// One rank's random bytes.
pub(crate) struct Random {
    stream: Mutex<blake3::OutputReader>,
    was_drawn: AtomicBool,
}

impl Random {
    pub fn new(seed: u64, rank: u32) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("wasq guest randomness");
        hasher.update(&seed.to_le_bytes()).update(&rank.to_le_bytes());
        Self { stream: Mutex::new(hasher.finalize_xof()), was_drawn: AtomicBool::new(false) }
    }

    pub fn fill(&self, bytes: &mut [u8]) {
        self.was_drawn.store(true, Relaxed);
        lock(&self.stream).fill(bytes);
    }

    pub fn was_drawn(&self) -> bool {
        self.was_drawn.load(Relaxed)
    }
}
