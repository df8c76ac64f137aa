//! Attended jobs, each tied to one connection. If that closes while the job waits, nobody is left to
//! attend it, and it is cancelled.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use wasq_core::JobId;

/// Tells connections apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionId(pub u64);

#[derive(Default)]
pub struct Ties(Mutex<HashMap<JobId, ConnectionId>>);

impl Ties {
    /// Ties `job` to `connection`, unless another has it.
    pub fn tie(&self, job: JobId, connection: ConnectionId) {
        self.all().entry(job).or_insert(connection);
    }

    /// Gives the jobs that were tied to `connection`.
    pub fn cut(&self, connection: ConnectionId) -> Vec<JobId> {
        self.all().extract_if(|_, tied| *tied == connection).map(|(job, _)| job).collect()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<JobId, ConnectionId>> {
        wasq_task::lock(&self.0)
    }
}
