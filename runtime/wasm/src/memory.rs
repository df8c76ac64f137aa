//! One memory limit over a task's memories, tables, collected heaps, threads and MPI's buffers.
//!
//! Nothing is given back when a growth fails, because wasmtime also reports failures that it never
//! asked about.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wasmtime::ResourceLimiter;

use crate::exact::Turns;
use crate::lock;

const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();

/// Why a growth was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It would have passed the task's limit.
    Limit,
    /// It would have passed the most that this memory can hold.
    Maximum { bytes: u64 },
}

#[derive(Default)]
pub(crate) struct MemoryBudget {
    limit: u64,
    used: AtomicU64,
    peak: AtomicU64,
    refusal: Mutex<Option<Refusal>>,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The latest refusal.
    pub fn refusal(&self) -> Option<Refusal> {
        *lock(&self.refusal)
    }

    pub fn take(&self, bytes: u64) -> bool {
        let grown = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.limit);
        let Ok(before) = self.used.try_update(Relaxed, Relaxed, grown) else {
            return self.refuse(Refusal::Limit);
        };
        self.peak.fetch_max(before + bytes, Relaxed);
        true
    }

    pub fn give_back(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    fn refuse(&self, why: Refusal) -> bool {
        *lock(&self.refusal) = Some(why);
        false
    }
}

/// What one store or one shared memory holds of a budget, until this is dropped.
#[derive(Default)]
pub(crate) struct MemoryShare {
    budget: Arc<MemoryBudget>,
    held: u64,
    turns: Option<Arc<Turns>>,
}

impl MemoryShare {
    pub fn of(budget: &Arc<MemoryBudget>) -> Self {
        Self { budget: Arc::clone(budget), held: 0, turns: None }
    }

    /// One that grows only in a turn, so that fuel decides which rank finds the memory gone.
    pub fn in_turns(mut self, turns: Option<Arc<Turns>>) -> Self {
        self.turns = turns;
        self
    }

    pub fn take(&mut self, bytes: u64) -> bool {
        let is_over = self.turns.as_ref().is_some_and(|turns| turns.enter(None).1.is_err());
        let fits = !is_over && self.budget.take(bytes);
        self.turns.iter().filter(|_| !is_over).for_each(|turns| turns.leave());
        self.held += if fits { bytes } else { 0 };
        fits
    }

    /// Whether a memory may grow from `current` to `desired` bytes.
    pub fn grow(&mut self, current: u64, desired: u64, maximum: Option<u64>) -> bool {
        match maximum.filter(|&maximum| desired > maximum) {
            Some(bytes) if bytes < self.budget.limit => {
                self.budget.refuse(Refusal::Maximum { bytes })
            }
            Some(_) => self.budget.refuse(Refusal::Limit),
            None => self.take(desired.saturating_sub(current)),
        }
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.budget.give_back(self.held);
    }
}

impl ResourceLimiter for MemoryShare {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow(current as u64, desired as u64, maximum.map(|bytes| bytes as u64)))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(TABLE_ELEMENT_BYTES);
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.take(bytes as u64))
    }
}
