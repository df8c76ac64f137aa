//! One instruction budget over all the stores of a task.
//!
//! wasmtime cannot refill a store from inside a loop, so a share of the budget could run dry while
//! others have some left. Instead each store's tank holds the whole budget, and reports what it
//! has burnt: before each WASI call, at each tick, and at its end. The verdict comes from the
//! final sum, so it is exact.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wasmtime::Trap;

pub(crate) struct FuelBudget {
    pub limit: u64,
    used: AtomicU64,
}

impl FuelBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    /// One more than the limit: a guest may use all of its limit, and an empty tank is past it.
    pub fn tank(&self) -> u64 {
        self.limit.saturating_add(1)
    }

    pub fn is_passed(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed).min(self.limit)
    }
}

/// Reports one store's use to the budget.
pub(crate) struct Gauge {
    budget: Arc<FuelBudget>,
    last_level: u64,
}

impl Gauge {
    pub fn of(budget: &Arc<FuelBudget>) -> Self {
        Self { budget: Arc::clone(budget), last_level: budget.tank() }
    }

    /// Takes in what is left in the store's tank, and fails if the task is past its limit.
    pub fn report(&mut self, level: u64) -> Result<(), Trap> {
        let burnt = self.last_level.saturating_sub(level);
        self.last_level -= burnt;
        self.budget.used.fetch_add(burnt, Relaxed);
        if self.budget.is_passed() { Err(Trap::OutOfFuel) } else { Ok(()) }
    }
}
