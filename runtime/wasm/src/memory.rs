//! One memory limit over all of a store's memories, tables and garbage-collected heap.
//!
//! None of them ever shrinks, so what is used is also the peak. Nothing is given back when a growth
//! fails, because wasmtime also reports failures that it never asked about.

use wasmtime::ResourceLimiter;

const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();

/// Why a growth was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It would have passed the task's limit.
    Limit,
    /// It would have passed the most that this memory can hold.
    Maximum { bytes: u64 },
}

pub(crate) struct MemoryBudget {
    limit: u64,
    used: u64,
    refusal: Option<Refusal>,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0, refusal: None }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    /// The latest refusal.
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    fn take(&mut self, bytes: usize) -> bool {
        let fits = bytes as u64 <= self.limit - self.used;
        if fits {
            self.used += bytes as u64;
        } else {
            self.refusal = Some(Refusal::Limit);
        }
        fits
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if let Some(maximum) = maximum.filter(|&maximum| desired > maximum) {
            let bytes = maximum as u64;
            self.refusal =
                Some(if bytes < self.limit { Refusal::Maximum { bytes } } else { Refusal::Limit });
            return Ok(false);
        }
        Ok(self.take(desired.saturating_sub(current)))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(TABLE_ELEMENT_BYTES);
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.take(bytes))
    }
}
