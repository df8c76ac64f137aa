//! The cache before and after a task, as far as that is the same for wasm and native programs.
//!
//! No job ever holds an entry. The supervisor writes one once the task is over, and checks and
//! restores files with the job's own rights.

mod explanation;
pub(crate) mod native;
mod snapshot;

use std::os::fd::{AsFd, BorrowedFd};

use wasq_bundle::Manifest;
use wasq_cache::{Cache, Checker, Entry, ReadAhead, Roots, Summary, Terms};
use wasq_task::{Outcome, Verdict};

use crate::setting::Setting;
use crate::{Ending, TaskError};

pub use explanation::Nearest;

/// The most that a run may write, and for a receipt read, and still be kept.
pub(crate) const MAX_KEPT_BYTES: u64 = 1 << 30;
/// More would only wait for memory.
const MAX_HASHING_THREADS: usize = 16;
const MOST_FILE_NOTES: usize = 10;

/// What a task is looked up by.
pub(crate) struct Key {
    pub terms: Terms,
    /// All that a native task would see of its owner's files. Empty for a wasm task.
    pub inputs: Manifest,
}

/// An earlier run that stands for a task.
pub(crate) struct Hit {
    entry: Entry,
    inputs: Manifest,
}

impl Setting {
    pub(crate) fn cache(&self) -> Cache {
        Cache::new(&self.host.home.cache(), self.job.owner)
    }

    /// A queued job must leave the other cores to their jobs.
    fn hashing_threads(&self) -> usize {
        let cores = match self.job.placement {
            Some(_) => self.job.launch.ranks.cores() as usize,
            None => wasq_sandbox::machine::cpus().len(),
        };
        cores.min(MAX_HASHING_THREADS)
    }

    /// Runs `work` on the job's folders, with the job's rights.
    fn with_roots<T>(&self, terms: &Terms, work: impl FnOnce(&Roots) -> T) -> Result<T, TaskError> {
        let (top, hidden) = self.open_roots()?;
        let roots = Roots { folders: &terms.folders, top: top.as_fd(), hidden: &hidden };
        Ok(self.identity.act(|| work(&roots))?)
    }
}

impl Key {
    /// Changes nothing, except that `ahead` may take the start of stdin.
    pub(crate) fn find(
        &self,
        setting: &Setting,
        ahead: &mut ReadAhead,
    ) -> Result<Option<Hit>, TaskError> {
        let (top, hidden) = setting.open_roots()?;
        let roots = Roots { folders: &self.terms.folders, top: top.as_fd(), hidden: &hidden };
        let (mut checker, mut failure) = (Checker::new(&roots, setting.hashing_threads()), None);
        let holds = |entry: &Entry| {
            let record = &entry.summary.record;
            let stdin_matches = |earlier| {
                ahead.matches(earlier).map_err(|error| failure = Some(error)).unwrap_or(false)
            };
            setting.identity.act(|| checker.mismatches(record, 1).is_empty()).unwrap_or(false)
                && record.stdin.as_ref().is_none_or(stdin_matches)
        };
        let entry = setting.cache().find(&self.terms, holds);
        // Some of stdin may be lost with it.
        failure.map_or(Ok(()), Err)?;
        Ok(entry.map(|entry| Hit { entry, inputs: self.inputs.clone() }))
    }
}

impl Hit {
    /// Whether all that the earlier run saw of the job's files is still so.
    pub(crate) fn still_holds(&self, setting: &Setting) -> bool {
        let Summary { terms, record, .. } = &self.entry.summary;
        let check =
            |roots: &Roots| Checker::new(roots, setting.hashing_threads()).mismatches(record, 1);
        setting.with_roots(terms, check).is_ok_and(|mismatches| mismatches.is_empty())
    }

    /// Has the earlier run's effects again. `streams` are stdout and stderr.
    pub(crate) fn restore(
        self,
        setting: &Setting,
        streams: [Option<BorrowedFd>; 2],
    ) -> Result<Ending, TaskError> {
        let Self { entry, inputs } = self;
        let notes = match setting.restore_files(&entry, &inputs)? {
            Ok(notes) => notes,
            Err(error) => {
                let message = format_args!("cannot restore {error}");
                return Ok(Outcome::new(Verdict::Failed, message).into());
            }
        };
        let apply = |roots: &Roots| wasq_cache::apply(&entry, roots, streams);
        if let Err(error) = setting.with_roots(&entry.summary.terms, apply)? {
            return Ok(Outcome::new(Verdict::Failed, error).into());
        }
        let Summary { outcome, backtrace, note, .. } = entry.summary;
        let outcome = Outcome { cached: true, wall_seconds: 0.0, cpu_seconds: 0.0, ..outcome };
        Ok(Ending { backtrace, note, ..outcome.into() }.with_file_notes(notes))
    }
}

impl Ending {
    fn with_file_notes(mut self, notes: Vec<String>) -> Self {
        notes.into_iter().take(MOST_FILE_NOTES).for_each(|note| self.add_note(note));
        self
    }

    /// Says why the run is not in the cache, unless its verdict does.
    pub(crate) fn note_not_kept(&mut self, why: impl std::fmt::Display) {
        let is_plain_to_see = matches!(
            self.outcome.verdict,
            Verdict::Timeout | Verdict::Cancelled | Verdict::Preempted | Verdict::NodeLost
        );
        if !is_plain_to_see {
            self.add_note(format_args!("this run is not kept in the cache: {why}"));
        }
    }
}
