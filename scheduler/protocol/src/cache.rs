//! Requests about the cache of queued jobs, which on a system instance only the controller can read.

use serde::{Deserialize, Serialize};
use wasq_cache::{Earlier, Holdings, Terms, Upkeep};

/// What a client wants of the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CacheRequest {
    /// Measures or trims it.
    Upkeep {
        /// Which.
        upkeep: Upkeep,
        /// That of every account, and not only the caller's.
        everyones: bool,
    },
    /// The caller's runs that are most like this one.
    Kin(Box<Terms>),
}

/// What that gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CacheReply {
    /// What is held, or what was removed.
    Holdings(Holdings),
    /// The nearest first.
    Kin(Vec<Earlier>),
}
