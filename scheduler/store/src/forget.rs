//! Deleting the records of ended jobs.
//!
//! A job vanishes in one commit, which leaves a note in its place. Its results may be millions, so
//! they go a few at a time, and the note with the last of them.

use wasq_core::{Job, JobId};

use crate::key::{Key, Kind, PIECE};
use crate::{SledStore, Store, StoreError};

const RESULTS_AT_ONCE: usize = 2048;

impl SledStore {
    pub(crate) fn forget_jobs(&mut self, jobs: &[JobId]) -> Result<bool, StoreError> {
        let (mut doomed, mut notes) = (Vec::new(), Vec::new());
        for &id in jobs {
            let found = self.jobs(id, 1)?.pop().filter(|job| job.id == id);
            for key in found.map(|job| self.keys_of(&job)).transpose()?.into_iter().flatten() {
                doomed.push(key.bytes().to_vec());
                self.find_names(&[&[PIECE][..], &key.bytes()].concat(), usize::MAX, &mut doomed)?;
            }
            notes.push(Kind::Forgotten.key(id.0, 0));
        }
        let earlier: Vec<JobId> = self.values(Kind::Forgotten.key(0, 0), RESULTS_AT_ONCE)?;
        notes.extend(earlier.into_iter().map(|id| Kind::Forgotten.key(id.0, 0)));

        let (most, mut unfinished) = (doomed.len() + RESULTS_AT_ONCE, Vec::new());
        for note in notes {
            let results = &Kind::Result.key(note.major, 0).bytes()[..9];
            self.find_names(&[&[PIECE], results].concat(), most, &mut doomed)?;
            self.find_names(results, most, &mut doomed)?;
            if doomed.len() < most {
                doomed.push(note.bytes().to_vec());
            } else {
                unfinished.push(note);
            }
        }
        if !doomed.is_empty() {
            self.write(|writes| {
                doomed.into_iter().for_each(|name| writes.batch.remove(name));
                unfinished.iter().for_each(|&note| writes.put(note, &JobId(note.major)));
            })?;
        }
        Ok(!unfinished.is_empty())
    }

    fn keys_of(&self, job: &Job) -> Result<Vec<Key>, StoreError> {
        let ended = self.progress(job.id)?.last_ended_at().map(|at| Key::ended(job.id, at));
        let own = [Kind::Payload, Kind::Progress].map(|kind| kind.key(job.id.0, 0));
        Ok(own.into_iter().chain([Key::job(job)]).chain(ended).collect())
    }

    /// Adds the keys that start with `prefix` to `names`, until those are `most`.
    fn find_names(
        &self,
        prefix: &[u8],
        most: usize,
        names: &mut Vec<Vec<u8>>,
    ) -> Result<(), StoreError> {
        for name in self.tree.scan_prefix(prefix).keys().take(most.saturating_sub(names.len())) {
            names.push(name?.to_vec());
        }
        Ok(())
    }
}
