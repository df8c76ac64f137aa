//! One walk over all jobs, from the latest back.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use wasq_content::ContentStore;
use wasq_core::{Job, JobId, Timestamp};
use wasq_protocol::Refusal;
use wasq_site::{History, Site};
use wasq_task::{ContentHash, Home};

use super::{archive, in_background};
use crate::Storage;
use crate::engine::{Command, EngineHandle, Surveyed};

const JOBS_IN_A_FILE: usize = 10_000;
const FORGOTTEN_AT_ONCE: usize = 128;
/// Between an upload and the submission that names it.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(3600);
/// The same for an account that is short of storage.
const PRESSED_UPLOAD_PATIENCE: Duration = Duration::from_secs(60);

pub struct Sweep<'a> {
    home: &'a Home,
    engine: &'a EngineHandle,
    storage: &'a Storage,
    history: History,
    began: SystemTime,
    /// How many more ended jobs may stay.
    room: u32,
    /// The jobs whose payload a copy that stays runs.
    originals: HashSet<JobId>,
    /// What the ended jobs of one account may take, so that they never keep it from submitting.
    ended_share_bytes: u64,
    kept: HashMap<u32, Kept>,
}

/// What stays of one account's.
#[derive(Default)]
struct Kept {
    needed: HashSet<ContentHash>,
    record_bytes: u64,
    /// The records of its ended jobs so far, and the content that only they need.
    ended_bytes: u64,
}

impl<'a> Sweep<'a> {
    pub fn new(
        home: &'a Home,
        engine: &'a EngineHandle,
        storage: &'a Storage,
        site: &Site,
    ) -> Self {
        let (history, ended_share_bytes) = (site.history, storage.limit_bytes(site) / 4);
        let (began, room, (originals, kept)) =
            (SystemTime::now(), history.jobs, Default::default());
        Self { home, engine, storage, history, began, room, originals, ended_share_bytes, kept }
    }

    pub async fn run(mut self) -> Result<(), Refusal> {
        let (began, mut later, mut old) = (self.began.into(), JobId(u64::MAX), Vec::new());
        let count = self.storage.begin_count();
        // A full disk takes no archive, and gains the most from what follows.
        let mut archived = Ok(());
        loop {
            let page = self.engine.ask(move |views| views.survey(later, began)).await?;
            let is_last = page.is_empty();
            for one in page {
                later = one.job.id;
                if archived.is_err() || self.stays(&one) {
                    self.keep(&one);
                } else {
                    old.push(one);
                }
            }
            if is_last || old.len() >= JOBS_IN_A_FILE {
                archived = archived.and(self.archive(old.iter().map(|one| &one.job)).await);
                old.drain(..).filter(|_| archived.is_err()).for_each(|one| self.keep(&one));
            }
            if is_last {
                let storage = self.storage;
                if let Some(found) = self.remove_unused_content(count.pressed.clone()).await? {
                    storage.end_count(&count, found);
                }
                return archived;
            }
        }
    }

    fn stays(&mut self, one @ Surveyed { job, ended_at, .. }: &Surveyed) -> bool {
        let Some(ended_at) = *ended_at else { return true };
        if !self.fits_share(one) {
            return self.originals.contains(&job.id);
        }
        let has_room = self.room > 0;
        // An array counts by its tasks, but no one job can push all the others out.
        self.room = self.room.saturating_sub(job.tasks().min(self.history.jobs / 10));
        let is_recent = Timestamp::from(self.began).since(ended_at) < self.history.min_age;
        has_room || is_recent || self.originals.contains(&job.id)
    }

    fn fits_share(&mut self, Surveyed { job, content, record_bytes, .. }: &Surveyed) -> bool {
        let kept = self.kept.entry(job.owner.uid).or_default();
        let store = || ContentStore::new(&self.home.content(), job.owner.uid);
        let its_own = content.iter().filter(|hash| !kept.needed.contains(hash));
        let content_bytes: u64 = its_own.map(|&hash| store().bytes_of(hash)).sum();
        kept.ended_bytes += record_bytes + content_bytes;
        kept.ended_bytes <= self.ended_share_bytes
    }

    fn keep(&mut self, Surveyed { job, content, record_bytes, .. }: &Surveyed) {
        self.originals.extend(Some(job.payload_id()).filter(|&original| original != job.id));
        let kept = self.kept.entry(job.owner.uid).or_default();
        kept.needed.extend(content);
        kept.record_bytes += record_bytes;
    }

    /// Copies are forgotten before their originals, since the latest come first.
    async fn archive(&self, jobs: impl Iterator<Item = &Job>) -> Result<(), Refusal> {
        let jobs: Vec<&Job> = jobs.collect();
        if !jobs.is_empty() {
            archive::add(self.home, self.engine, &jobs, self.history.archive_bytes).await?;
            tracing::info!(jobs = jobs.len(), "moved old jobs to the archive");
        }
        let mut batches = jobs.chunks(FORGOTTEN_AT_ONCE);
        loop {
            let jobs = batches.next().unwrap_or_default().iter().map(|job| job.id).collect();
            let has_more = self.engine.request(|reply| Command::Forget { jobs, reply }).await?;
            if !has_more && batches.len() == 0 {
                return Ok(());
            }
        }
    }

    /// Gives what each account has left, unless a backup is being made.
    async fn remove_unused_content(
        self,
        pressed: HashSet<u32>,
    ) -> Result<Option<HashMap<u32, u64>>, Refusal> {
        let (root, mut kept, began) = (self.home.content(), self.kept, self.began);
        in_background(move || -> Result<_, Box<dyn std::error::Error>> {
            // A backup holds this lock while it copies what its records name.
            let lock = File::open(&root)?;
            if lock.try_lock().is_err() {
                return Ok(None);
            }
            let mut found: HashMap<_, _> =
                kept.iter().map(|(&uid, kept)| (uid, kept.record_bytes)).collect();
            let folders = fs::read_dir(&root)?.flatten();
            for uid in folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()) {
                let needed = kept.remove(&uid).unwrap_or_default().needed;
                let is_pressed = pressed.contains(&uid);
                let patience = if is_pressed { PRESSED_UPLOAD_PATIENCE } else { UPLOAD_PATIENCE };
                *found.entry(uid).or_default() +=
                    ContentStore::new(&root, uid).remove_unused(&needed, began - patience)?;
            }
            Ok(Some(found))
        })
        .await
    }
}
