//! The count of bytes written, and its limit.
//!
//! Bytes are taken before they are written, so threads cannot pass the limit together. Removing or
//! shrinking a file gives nothing back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Result, Stop};

/// What each new file, folder or link counts against the disk limit.
pub const ENTRY_BYTES: u64 = 4096;

pub(crate) struct Disk {
    limit: u64,
    used: AtomicU64,
}

impl Disk {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit: limit.unwrap_or(u64::MAX), used: AtomicU64::new(0) }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// Runs `action` if all of `bytes` fit, and counts them if it succeeds.
    pub fn spend<T>(&self, bytes: u64, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let taken = self.take(bytes);
        let result = if taken == bytes { action() } else { Err(self.exhausted().into()) };
        if result.is_err() {
            self.used.fetch_sub(taken, Relaxed);
        }
        result
    }

    /// Offers `write` as much of `bytes` as fits, and counts what it says that it wrote.
    pub fn write(&self, bytes: &[u8], write: impl FnOnce(&[u8]) -> Result<usize>) -> Result<usize> {
        let taken = self.take(bytes.len() as u64);
        if taken == 0 {
            return Err(self.exhausted().into());
        }
        let result = write(&bytes[..usize::try_from(taken).unwrap_or(bytes.len())]);
        self.used.fetch_sub(taken - *result.as_ref().unwrap_or(&0) as u64, Relaxed);
        result
    }

    fn take(&self, wanted: u64) -> u64 {
        let share = |used: u64| wanted.min(self.limit - used);
        share(self.used.update(Relaxed, Relaxed, |used| used + share(used)))
    }

    fn exhausted(&self) -> Stop {
        Stop::OutOfDisk { limit: self.limit }
    }
}
