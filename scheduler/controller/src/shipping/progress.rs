//! What has been delivered for the running task of each lease.
//!
//! It is kept in memory only. Without it, a repeated call can at worst repeat a piece of a log that
//! is appended to.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wasq_bundle::Limits;
use wasq_core::LeaseId;
use wasq_task::OsText;

use super::lock;

/// How long a lease that delivers nothing is remembered.
const MEMORY: Duration = Duration::from_secs(15 * 60);
const MOST_NOTES: usize = 10;

#[derive(Default)]
pub struct Progresses(Mutex<ByLease>);

#[derive(Default)]
struct ByLease {
    leases: HashMap<LeaseId, (Instant, Arc<Mutex<Progress>>)>,
    /// How many were left when old ones were last dropped.
    kept: usize,
}

#[derive(Default)]
pub struct Progress {
    task: u32,
    /// How much of stdout's file and of stderr's has been written, once any has.
    pub logs: [Option<u64>; 2],
    /// The size of all that has been written, by a hash of its path.
    sizes: HashMap<u64, u64>,
    hasher: RandomState,
    bytes: u64,
    pub notes: Vec<String>,
}

impl Progresses {
    /// That of `task`, unless a later one has delivered.
    pub fn of(&self, lease: LeaseId, task: u32) -> Option<Arc<Mutex<Progress>>> {
        let progress = {
            let ByLease { leases, kept } = &mut *lock(&self.0);
            if leases.len() > 2 * *kept {
                leases.retain(|_, (used, _)| used.elapsed() < MEMORY);
                *kept = leases.len();
            }
            let entry = leases.entry(lease).or_insert_with(|| (Instant::now(), Arc::default()));
            entry.0 = Instant::now();
            entry.1.clone()
        };
        let mut present = lock(&progress);
        if present.task < task {
            *present = Progress { task, ..Progress::default() };
        }
        (present.task == task).then(|| progress.clone())
    }
}

impl Progress {
    /// Counts `path` as holding `bytes`, unless that would pass the limits.
    pub fn admit(&mut self, path: &OsText, bytes: u64, limits: Limits) -> bool {
        let key = self.hasher.hash_one(path);
        let others = self.bytes - self.sizes.get(&key).unwrap_or(&0);
        let Some(total) = others.checked_add(bytes).filter(|&total| total <= limits.bytes) else {
            return false;
        };
        // All that was shipped may be removed, and as much made.
        if self.sizes.len() > 2 * limits.entries {
            return false;
        }
        self.sizes.insert(key, bytes);
        self.bytes = total;
        true
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
