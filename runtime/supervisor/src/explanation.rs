//! Why a reproducible task would be a hit or a miss.

use std::time::SystemTime;

use wasq_cache::{Checker, Entry, Terms};
use wasq_task::Program;

use crate::brief::Brief;
use crate::{Supervisor, TaskError};

/// The most changes that are named.
const MAX_CHANGES: usize = 20;
/// The most earlier runs whose files are compared.
const MAX_CANDIDATES: usize = 32;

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
    /// Among the earlier runs of this program, or of one of its name, that with the fewest changes.
    pub fn nearest_run(&self) -> Result<Option<Nearest>, TaskError> {
        let setting = self.setting();
        let Program::Wasm(module) = setting.job.launch.program else { return Ok(None) };
        let Some(terms) = setting.terms(module, &Brief::default()) else { return Ok(None) };
        let is_kin = |earlier: &Terms| {
            earlier.module == module || earlier.command.first() == terms.command.first()
        };
        let mut kin: Vec<(Vec<String>, Entry, SystemTime)> = Vec::new();
        for (entry, used_at) in
            setting.cache().entries().filter(|(entry, _)| is_kin(&entry.summary.terms))
        {
            kin.push((terms.changes_since(&entry.summary.terms), entry, used_at));
            kin.sort_by_key(|(changes, ..)| changes.len());
            kin.truncate(MAX_CANDIDATES);
        }
        setting.with_roots(&terms, |roots| {
            let mut checker = Checker::new(roots);
            let runs = kin.into_iter().map(|(mut changes, entry, used_at)| {
                let record = &entry.summary.record;
                if entry.summary.terms.folders == terms.folders {
                    changes.extend(
                        checker.mismatches(record, MAX_CHANGES).iter().map(ToString::to_string),
                    );
                }
                Nearest {
                    used_at,
                    changes,
                    stdin_bytes: record.stdin.as_ref().map(|it| it.piece.at.end),
                }
            });
            runs.min_by_key(|run| run.changes.len())
        })
    }
}
