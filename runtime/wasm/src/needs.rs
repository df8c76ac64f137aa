//! What a process that runs tasks needs of the machine, beside what its guest may use.

use wasq_task::Limits;

use crate::STACK_BYTES;

/// The most ranks in one task.
pub const MAX_RANKS: u32 = 256;

const BASE_BYTES: u64 = 64 << 20;
/// A thread, a store, and two unfinished lines.
const RANK_BYTES: u64 = 1 << 20;
/// How many ranks can have a full call stack at once.
const DEEP_RANKS: u32 = 4;
/// The runner's own, and those that are still leaving when a guest starts more.
const SPARE_THREADS: u32 = 32;

/// What to allow a runner, so that it can hold its guest to the limits itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunnerNeeds {
    /// Threads alive at one moment.
    pub threads: u32,
    /// Memory beyond the guest's limit and its compiled code.
    pub overhead_bytes: u64,
}

impl RunnerNeeds {
    /// For tasks of `ranks` ranks under `limits`.
    pub fn of(ranks: u32, limits: &Limits) -> Self {
        let stacks = u64::from(ranks.min(DEEP_RANKS)) * STACK_BYTES as u64;
        Self {
            threads: ranks.max(limits.processes).saturating_add(SPARE_THREADS),
            overhead_bytes: BASE_BYTES + stacks + u64::from(ranks) * RANK_BYTES,
        }
    }
}
