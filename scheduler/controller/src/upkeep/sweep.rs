//! One walk over all jobs, from the latest back.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use wasq_content::ContentStore;
use wasq_core::{Job, JobId, Timestamp};
use wasq_protocol::Refusal;
use wasq_site::History;
use wasq_task::{ContentHash, Home};

use super::{archive, in_background};
use crate::engine::{Command, EngineHandle, Surveyed};

const JOBS_IN_A_FILE: usize = 10_000;
const FORGOTTEN_AT_ONCE: usize = 128;
/// Between an upload and the submission that names it.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(3600);

pub struct Sweep<'a> {
    home: &'a Home,
    engine: &'a EngineHandle,
    history: History,
    began: SystemTime,
    /// How many more ended jobs may stay.
    room: u32,
    /// The jobs whose payload a copy that stays runs.
    originals: HashSet<JobId>,
    /// By account.
    needed: HashMap<u32, HashSet<ContentHash>>,
}

impl<'a> Sweep<'a> {
    pub fn new(home: &'a Home, engine: &'a EngineHandle, history: History) -> Self {
        let (began, room, (originals, needed)) =
            (SystemTime::now(), history.jobs, Default::default());
        Self { home, engine, history, began, room, originals, needed }
    }

    pub async fn run(mut self) -> Result<(), Refusal> {
        let (began, mut later, mut old) = (self.began.into(), JobId(u64::MAX), Vec::new());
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
                return self.remove_unused_content().await.and(archived);
            }
        }
    }

    fn stays(&mut self, Surveyed { job, ended_at, .. }: &Surveyed) -> bool {
        let Some(ended_at) = *ended_at else { return true };
        let has_room = self.room > 0;
        // An array counts by its tasks, but no one job can push all the others out.
        self.room = self.room.saturating_sub(job.tasks().min(self.history.jobs / 10));
        let is_recent = Timestamp::from(self.began).since(ended_at) < self.history.min_age;
        has_room || is_recent || self.originals.contains(&job.id)
    }

    fn keep(&mut self, Surveyed { job, content, .. }: &Surveyed) {
        self.originals.extend(Some(job.payload_id()).filter(|&original| original != job.id));
        self.needed.entry(job.owner.uid).or_default().extend(content);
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

    async fn remove_unused_content(self) -> Result<(), Refusal> {
        let (root, mut needed) = (self.home.content(), self.needed);
        let before = self.began - UPLOAD_PATIENCE;
        in_background(move || -> Result<(), Box<dyn std::error::Error>> {
            // A backup holds this lock while it copies what its records name.
            let lock = File::open(&root)?;
            if lock.try_lock().is_ok() {
                let folders = fs::read_dir(&root)?.flatten();
                for uid in folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()) {
                    let needed = needed.remove(&uid).unwrap_or_default();
                    ContentStore::new(&root, uid).remove_unused(&needed, before)?;
                }
            }
            Ok(())
        })
        .await
    }
}
