//! Why a task would be a hit or a miss.

use std::time::SystemTime;

use wasq_cache::{Checker, Earlier, Terms};

use super::Key;
use crate::brief::Brief;
use crate::{Supervisor, TaskError};

/// The most changes to files that are named.
const MAX_CHANGES: usize = 20;

/// The earlier run that is nearest to a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nearest {
    /// When it last ran, or stood for a run.
    pub used_at: SystemTime,
    /// What has changed since. With none, the task is a hit.
    pub changes: Vec<String>,
    /// How much of stdin must be the same too, if it read any.
    pub stdin_bytes: Option<u64>,
}

impl Supervisor {
    /// Among the earlier runs that `kin` gives for the job's terms, that with the fewest changes.
    pub fn nearest_run<E: From<TaskError>>(
        &self,
        kin: impl FnOnce(&Terms) -> Result<Vec<Earlier>, E>,
    ) -> Result<Option<Nearest>, E> {
        let setting = self.setting();
        let Some(Key { terms, inputs }) = setting.key(&Brief::default())? else { return Ok(None) };
        let kin = kin(&terms)?;
        Ok(setting.with_roots(&terms, |roots| {
            let mut checker = Checker::new(roots, setting.hashing_threads());
            let runs = kin.into_iter().map(|earlier| {
                let mut changes = terms.changes_since(&earlier.terms);
                let in_files = match &earlier.inputs {
                    _ if earlier.terms.folders != terms.folders => Vec::new(),
                    Some(then) => wasq_cache::differences(then, &inputs, MAX_CHANGES),
                    None => checker.mismatches(&earlier.seen, MAX_CHANGES),
                };
                changes.extend(in_files.iter().map(ToString::to_string));
                let stdin_bytes = earlier.seen.stdin.map(|stdin| stdin.piece.at.end);
                Nearest { used_at: earlier.used_at, changes, stdin_bytes }
            });
            runs.min_by_key(|run| run.changes.len())
        })?)
    }
}
