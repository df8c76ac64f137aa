//! The [`Store`] in one sled tree.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use wasq_core::{
    Change, Condition, Dependencies, Job, JobId, JobRecords, Past, Progress, Records, TaskResult,
    Timestamp,
};
use wasq_task::Verdict;

use crate::compaction::{Compaction, USUAL_PERCENT};
use crate::key::{Key, Kind};
use crate::pieces::{self, LongLeases, Writes};
use crate::witness::Witness;
use crate::{Batch, FORMAT_VERSION, PackedPayload, Store, StoreError, export, open};

/// The database of one controller.
#[derive(Debug)]
pub struct SledStore {
    pub(crate) tree: sled::Db,
    pub(crate) log: File,
    pub(crate) folder: PathBuf,
    pub(crate) compaction: Option<Compaction>,
    /// How long the log was beside its records, when it was last compacted.
    pub(crate) fresh_percent: u64,
    long: LongLeases,
    commits: u64,
    witness: Witness,
}

fn write_change(writes: &mut Writes<'_>, change: &Change) {
    match change {
        Change::Counters(counters) => writes.put(Key::COUNTERS, counters),
        Change::Agent { agent, journal } => {
            writes.put(Kind::Agent.key(agent.0.into(), 0), &(agent, journal));
        }
        Change::AgentGone(agent) => writes.delete(Kind::Agent.key(agent.0.into(), 0)),
        Change::Node { node, record } => writes.put(Kind::Node.key(node.0.into(), 0), record),
        Change::Usage(usage) => writes.put(Kind::Usage.key(usage.number().into(), 0), usage),
        Change::Job(job) => writes.put(Key::job(job), job),
        Change::Progress { job, progress } => writes.put(Kind::Progress.key(job.0, 0), progress),
        Change::Marked { job, tasks, mark } => {
            writes.put(Kind::Mark.key(job.0, tasks.end), &(tasks, mark));
        }
        Change::Unmarked { job, end } => writes.delete(Kind::Mark.key(job.0, *end)),
        Change::Lease(lease) => writes.put(Kind::Lease.key(lease.id.0, 0), lease),
        Change::LeaseClosed(lease) => writes.delete(Kind::Lease.key(lease.0, 0)),
        Change::Result { job, result } => {
            writes.put(Kind::Result.key(job.0, result.tasks.end), result);
        }
        Change::Ended { job, at } => writes.put(Key::ended(*job, *at), job),
    }
}

impl SledStore {
    /// Opens the database in `folder`, or makes it. Only the holder of the controller's lock may.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let (tree, log) = open::open(folder)?;
        Self::of(tree, log, folder)
    }

    pub(crate) fn of(tree: sled::Db, log: File, folder: &Path) -> Result<Self, StoreError> {
        let (long, witness) = (LongLeases::find(&tree)?, Witness::open(folder)?);
        let folder = folder.to_owned();
        let mut store = Self {
            tree,
            log,
            folder,
            compaction: None,
            fresh_percent: USUAL_PERCENT,
            long,
            commits: 0,
            witness,
        };
        store.commits = store.get(Key::COMMITS)?.unwrap_or(0);
        store.witness.check(store.commits)?;
        match store.get(Key::VERSION)? {
            Some(found) if found > FORMAT_VERSION => {
                return Err(StoreError::NewerFormat { path: store.folder, found });
            }
            Some(found) if found < FORMAT_VERSION => {
                return Err(StoreError::OlderFormat { path: store.folder, found });
            }
            Some(_) => {}
            None => store.write(|writes| writes.put(Key::VERSION, &FORMAT_VERSION))?,
        }
        Ok(store)
    }

    pub(crate) fn write(&mut self, fill: impl FnOnce(&mut Writes<'_>)) -> Result<(), StoreError> {
        let mut writes = Writes { batch: sled::Batch::default(), long: &mut self.long };
        fill(&mut writes);
        self.commits += 1;
        writes.put(Key::COMMITS, &self.commits);
        let batch = writes.batch;
        self.write_to_draft(&batch);
        self.tree.apply_batch(batch)?;
        self.tree.flush()?;
        // On Linux sled's flush ends in `sync_file_range`, which leaves the data in the drive's
        // cache and the file's length unwritten.
        let synced = self.log.sync_all();
        synced.map_err(|cause| StoreError::Io { path: self.folder.join(open::LOG), cause })?;
        self.witness.note(self.commits);
        Ok(())
    }

    fn get<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>, StoreError> {
        self.tree.get(key.bytes())?.map(|first| pieces::read(&self.tree, key, &first)).transpose()
    }

    fn require<T: DeserializeOwned>(&self, key: Key) -> Result<T, StoreError> {
        self.get(key)?.ok_or_else(|| missing(key))
    }

    /// The records of one kind, from `first` on.
    fn scan<T: DeserializeOwned>(
        &self,
        first: Key,
    ) -> impl Iterator<Item = Result<(Key, T), StoreError>> {
        self.tree.range(first.onwards()).map(move |entry| self.decode(first.kind, entry?))
    }

    fn decode<T: DeserializeOwned>(
        &self,
        kind: Kind,
        (name, value): (sled::IVec, sled::IVec),
    ) -> Result<(Key, T), StoreError> {
        let key = kind.parse(&name).ok_or_else(|| StoreError::Damaged {
            key: name.escape_ascii().to_string(),
            problem: "has a malformed key".into(),
        })?;
        Ok((key, pieces::read(&self.tree, key, &value)?))
    }

    pub(crate) fn values<T: DeserializeOwned>(
        &self,
        first: Key,
        most: usize,
    ) -> Result<Vec<T>, StoreError> {
        self.scan(first).take(most).map(|entry| entry.map(|(_, value)| value)).collect()
    }

    fn all<T: DeserializeOwned>(&self, kind: Kind) -> Result<Vec<T>, StoreError> {
        self.values(kind.key(0, 0), usize::MAX)
    }

    fn results_from(
        &self,
        job: JobId,
        task: u32,
    ) -> impl Iterator<Item = Result<TaskResult, StoreError>> {
        let entries = self.scan(Kind::Result.key(job.0, task.saturating_add(1)));
        entries
            .take_while(move |entry| !matches!(entry, Ok((key, _)) if key.major != job.0))
            .map(|entry| entry.map(|(_, result)| result))
    }
}

impl Store for SledStore {
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        if batch.changes.is_empty() && batch.payloads.is_empty() {
            return Ok(());
        }
        self.write(|writes| {
            batch.changes.iter().for_each(|change| write_change(writes, change));
            for (job, payload) in &batch.payloads {
                writes.put(Kind::Payload.key(job.0, 0), payload);
            }
        })
    }

    fn forget(&mut self, jobs: &[JobId]) -> Result<bool, StoreError> {
        self.forget_jobs(jobs)
    }

    fn compact(&mut self) -> Result<bool, StoreError> {
        self.compact_further()
    }

    fn export(&self, stream: &mut dyn std::io::Write) -> Result<(), StoreError> {
        export::write(&self.tree, stream)
    }

    fn records(&self) -> Result<Records, StoreError> {
        let mut marks_by_job = BTreeMap::<_, Vec<_>>::new();
        for entry in self.scan(Kind::Mark.key(0, 0)) {
            let (key, marked) = entry?;
            let marks = marks_by_job.entry(JobId(key.major));
            marks.or_insert_with(|| Vec::with_capacity(1)).push(marked);
        }
        let mut jobs: Vec<JobRecords> = Vec::with_capacity(marks_by_job.len());
        for (id, marks) in marks_by_job {
            let job = self.jobs(id, 1)?.pop().filter(|job| job.id == id);
            let mut job = job.ok_or_else(|| missing(Kind::Job.key(id.0, 0)))?;
            if let Some(last) = jobs.last() {
                job.share_with(&last.job);
            }
            jobs.push(JobRecords { job: Arc::new(job), progress: self.progress(id)?, marks });
        }
        Ok(Records {
            counters: self.get(Key::COUNTERS)?.unwrap_or_default(),
            agents: self.all(Kind::Agent)?,
            nodes: self.all(Kind::Node)?,
            usage: self.all(Kind::Usage)?,
            jobs,
            leases: self.all(Kind::Lease)?,
        })
    }

    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        self.values(Kind::Job.key(from.0, 0), most)
    }

    fn jobs_before(&self, later: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        let earlier =
            self.tree.range(Kind::Job.key(0, 0).bytes()..Kind::Job.key(later.0, 0).bytes());
        earlier.rev().take(most).map(|entry| Ok(self.decode(Kind::Job, entry?)?.1)).collect()
    }

    fn progress(&self, job: JobId) -> Result<Progress, StoreError> {
        self.require(Kind::Progress.key(job.0, 0))
    }

    fn payload(&self, job: JobId) -> Result<PackedPayload, StoreError> {
        self.require(Kind::Payload.key(job.0, 0))
    }

    fn result(&self, job: JobId, task: u32) -> Result<TaskResult, StoreError> {
        let next = self.results_from(job, task).next().transpose()?;
        let found = next.filter(|result| result.tasks.contains(&task));
        found.ok_or_else(|| missing(Kind::Result.key(job.0, task + 1)))
    }

    fn results(&self, job: JobId, from: u32, most: usize) -> Result<Vec<TaskResult>, StoreError> {
        self.results_from(job, from).take(most).collect()
    }

    fn ended_since(&self, since: Timestamp) -> Result<Vec<JobId>, StoreError> {
        let mut ids: Vec<JobId> = self.values(Kind::Ended.key(since.0, 0), usize::MAX)?;
        ids.sort_unstable();
        Ok(ids)
    }

    fn past(&self, dependencies: &Dependencies) -> Result<Vec<Past>, StoreError> {
        let mut found = BTreeMap::new();
        for condition in &dependencies.conditions {
            let Some(selector) = condition.selector() else { continue };
            let job = self.jobs(selector.id, 1)?.pop();
            let Some(job) = job.filter(|job| job.covers(selector.id)) else { continue };
            let (id, task) = (job.id, job.select(selector).ok().flatten());
            let past: &mut Past = match found.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Past::new(Arc::new(job), self.progress(id)?)),
            };
            if let Some(task) = task {
                past.results.extend(self.results(id, task, 1)?);
            } else if matches!(condition, Condition::Corresponding(_))
                && past.progress.has_failure()
            {
                for result in self.results_from(id, 0) {
                    let result = result?;
                    if result.outcome.verdict != Verdict::Completed {
                        past.failed.push(result.tasks);
                    }
                }
            }
        }
        Ok(found.into_values().collect())
    }
}

fn missing(key: Key) -> StoreError {
    StoreError::Damaged { key: key.to_string(), problem: "is missing".into() }
}
