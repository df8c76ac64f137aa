//! Giving back the space of deleted records, which sled reuses but seldom returns.
//!
//! The records are copied to a draft database, a few between commits, and each commit goes to both.
//! The draft counts for nothing until its log is whole, and gets the name of the successor.

use std::fs::{self, File};
use std::io;
use std::ops::Bound;

use sled::IVec;

use crate::open::{self, DRAFT, LOG, SUCCESSOR};
use crate::{SledStore, StoreError};

const RECORDS_AT_ONCE: usize = 512;
/// How long a fresh log is beside its records. With very short records it is longer.
pub const USUAL_PERCENT: u64 = 180;
/// So little is not worth a copy.
const IGNORED_BYTES: u64 = 8 << 20;
/// What the draft leaves free on the disk.
const SPARE_BYTES: u64 = 64 << 20;

/// How far it has come. It first weighs the records, and then copies them if that is worth it.
#[derive(Debug, Default)]
pub struct Compaction {
    last_key: Option<IVec>,
    record_bytes: u64,
    draft: Option<(sled::Db, File)>,
}

enum Step {
    Unfinished,
    Needless,
    Succeeded(sled::Db, File),
}

impl SledStore {
    pub(crate) fn compact_further(&mut self) -> Result<bool, StoreError> {
        let mut compaction = self.compaction.take().unwrap_or_default();
        match self.advance(&mut compaction) {
            Ok(Step::Unfinished) => self.compaction = Some(compaction),
            Ok(Step::Needless) => {}
            Ok(Step::Succeeded(tree, log)) => {
                // The next start takes the successor, so no commit may go to the old log any more.
                let failed = |cause| StoreError::Io { path: self.folder.clone(), cause };
                open::install_successor(&self.folder).map_err(failed)?;
                let excess = log.metadata().map_err(failed)?.len().saturating_sub(IGNORED_BYTES);
                self.fresh_percent = USUAL_PERCENT.max(excess * 100 / compaction.record_bytes);
                // Once open, sled uses its path only for large pages, of which there are none.
                open::remove_draft(&self.folder);
                let old_tree = std::mem::replace(&mut self.tree, tree);
                close_aside((old_tree, std::mem::replace(&mut self.log, log)));
                tracing::info!("compacted the database");
            }
            Err(cause) => self.give_up(compaction, &cause),
        }
        Ok(self.compaction.is_some())
    }

    /// Repeats in the draft, if there is one, what is being committed.
    pub(crate) fn write_to_draft(&mut self, batch: &sled::Batch) {
        let Some(compaction) = self.compaction.take() else { return };
        match compaction.draft.as_ref().map(|(tree, _)| tree.apply_batch(batch.clone())) {
            Some(Err(cause)) => self.give_up(compaction, &cause.into()),
            _ => self.compaction = Some(compaction),
        }
    }

    fn give_up(&self, compaction: Compaction, cause: &StoreError) {
        tracing::warn!(%cause, "the database is not compacted");
        open::remove_draft(&self.folder);
        compaction.draft.into_iter().for_each(close_aside);
    }

    fn advance(&self, compaction: &mut Compaction) -> Result<Step, StoreError> {
        let draft_folder = self.folder.join(DRAFT);
        let at = |cause| StoreError::Io { path: draft_folder.clone(), cause };
        let after = compaction.last_key.take().map_or(Bound::Unbounded, Bound::Excluded);
        let records = self.tree.range((after, Bound::Unbounded)).take(RECORDS_AT_ONCE);
        let records = records.collect::<Result<Vec<_>, _>>()?;
        compaction.last_key = records.last().map(|(key, _)| key.clone());

        let Some((tree, log)) = &compaction.draft else {
            let sizes = records.iter().map(|(key, value)| (key.len() + value.len()) as u64);
            compaction.record_bytes += sizes.sum::<u64>();
            let fresh_bytes = compaction.record_bytes * self.fresh_percent / 100;
            if self.log.metadata().map_err(at)?.len() <= fresh_bytes * 7 / 5 + IGNORED_BYTES {
                return Ok(Step::Needless);
            }
            if records.is_empty() {
                self.require_room(fresh_bytes).map_err(at)?;
                fs::create_dir(&draft_folder).map_err(at)?;
                compaction.draft = Some(open::open(&draft_folder)?);
            }
            return Ok(Step::Unfinished);
        };
        self.require_room(0).map_err(at)?;
        records.iter().try_for_each(|(key, value)| tree.insert(key, value).map(drop))?;
        tree.flush()?;
        if !records.is_empty() {
            return Ok(Step::Unfinished);
        }
        log.sync_all().map_err(at)?;
        let step = Step::Succeeded(tree.clone(), log.try_clone().map_err(at)?);
        fs::rename(draft_folder.join(LOG), self.folder.join(SUCCESSOR)).map(|()| step).map_err(at)
    }

    fn require_room(&self, bytes: u64) -> io::Result<()> {
        match wasq_content::free_bytes(&self.folder) {
            Some(free) if free < bytes + SPARE_BYTES => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }
}

/// Freeing a large file takes long, and sled panics if its last sync fails.
fn close_aside(database: (sled::Db, File)) {
    // Without a thread, it is closed here.
    let _ = std::thread::Builder::new().spawn(|| drop(database));
}
