//! The [`Store`] in one sled tree.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sled::IVec;
use wasq_core::{Change, Job, JobId, JobRecords, Progress, Records, TaskResult};
use wasq_task::codec;

use crate::key::{Key, Kind};
use crate::{Batch, FORMAT_VERSION, MAX_VALUE_BYTES, PackedPayload, Store, StoreError, open};

/// The database of one controller.
#[derive(Debug)]
pub struct SledStore {
    pub(crate) tree: sled::Db,
    log: File,
    folder: PathBuf,
}

/// Writes that land together. Of several to one key, the last counts.
#[derive(Default)]
struct Writes(sled::Batch);

impl Writes {
    fn put(&mut self, key: Key, value: &impl Serialize) -> Result<(), StoreError> {
        let bytes = codec::encode(value);
        if bytes.len() >= MAX_VALUE_BYTES {
            return Err(StoreError::Oversized { key: key.to_string(), bytes: bytes.len() });
        }
        self.0.insert(&key.bytes(), bytes);
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<(), StoreError> {
        match change {
            Change::Counters(counters) => self.put(Key::COUNTERS, counters)?,
            Change::Node { node, offer } => {
                self.put(Kind::Node.key(node.0.into(), 0), &(node, offer))?;
            }
            // A long list of indices may not fit one value. The record is written only once, so
            // no piece of an earlier one can be left over.
            Change::Job(job) => {
                let last = job.task_id(job.tasks() - 1);
                for (piece, bytes) in (0..).zip(codec::encode(job).chunks(MAX_VALUE_BYTES - 1)) {
                    self.0.insert(&Kind::Job.key(last.0, piece).bytes(), bytes);
                }
            }
            Change::Progress { job, progress } => {
                self.put(Kind::Progress.key(job.0, 0), progress)?;
            }
            Change::Marked { job, tasks, mark } => {
                self.put(Kind::Mark.key(job.0, tasks.end), &(tasks, mark))?;
            }
            Change::Unmarked { job, end } => self.0.remove(&Kind::Mark.key(job.0, *end).bytes()),
            Change::Lease(lease) => self.put(Kind::Lease.key(lease.id.0, 0), lease)?,
            Change::LeaseClosed(lease) => self.0.remove(&Kind::Lease.key(lease.0, 0).bytes()),
            Change::Result { job, result } => {
                self.put(Kind::Result.key(job.0, result.tasks.end), result)?;
            }
        }
        Ok(())
    }
}

impl SledStore {
    /// Opens the database in `folder`, or makes it. Only the holder of the controller's lock may.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let (tree, log) = open::open(folder)?;
        let store = Self { tree, log, folder: folder.to_owned() };
        match store.get(Key::VERSION)? {
            Some(found) if found > FORMAT_VERSION => {
                return Err(StoreError::NewerFormat { path: store.folder, found });
            }
            Some(_) => {}
            None => {
                let mut writes = Writes::default();
                writes.put(Key::VERSION, &FORMAT_VERSION)?;
                store.write(writes)?;
            }
        }
        Ok(store)
    }

    fn write(&self, writes: Writes) -> Result<(), StoreError> {
        self.tree.apply_batch(writes.0)?;
        self.tree.flush()?;
        // On Linux sled's flush ends in `sync_file_range`, which leaves the data in the drive's
        // cache and the file's length unwritten.
        self.log.sync_all().map_err(|cause| StoreError::Io { path: self.folder.join("db"), cause })
    }

    fn get<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>, StoreError> {
        self.tree.get(key.bytes())?.map(|bytes| decode(key, &bytes)).transpose()
    }

    fn require<T: DeserializeOwned>(&self, key: Key) -> Result<T, StoreError> {
        self.get(key)?.ok_or_else(|| missing(key))
    }

    /// The records of one kind, from `first` on.
    fn scan(&self, first: Key) -> impl Iterator<Item = Result<(Key, IVec), StoreError>> {
        self.tree.range(first.onwards()).map(move |entry| {
            let (name, value) = entry?;
            let key = first.kind.parse(&name).ok_or_else(|| StoreError::Damaged {
                key: name.escape_ascii().to_string(),
                problem: "has a malformed key".into(),
            })?;
            Ok((key, value))
        })
    }

    fn all<T: DeserializeOwned>(&self, kind: Kind) -> Result<Vec<T>, StoreError> {
        let values = self.scan(kind.key(0, 0));
        values.map(|entry| entry.and_then(|(key, bytes)| decode(key, &bytes))).collect()
    }
}

impl Store for SledStore {
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        if batch.changes.is_empty() && batch.payloads.is_empty() {
            return Ok(());
        }
        let mut writes = Writes::default();
        for change in &batch.changes {
            writes.change(change)?;
        }
        for (job, payload) in &batch.payloads {
            writes.put(Kind::Payload.key(job.0, 0), payload)?;
        }
        self.write(writes)
    }

    fn records(&self) -> Result<Records, StoreError> {
        let mut marks_by_job = BTreeMap::<_, Vec<_>>::new();
        for entry in self.scan(Kind::Mark.key(0, 0)) {
            let (key, bytes) = entry?;
            marks_by_job.entry(JobId(key.major)).or_default().push(decode(key, &bytes)?);
        }
        let with_job = |(id, marks): (JobId, _)| {
            let job = self.jobs(id, 1)?.pop().filter(|job| job.id == id);
            let job = Arc::new(job.ok_or_else(|| missing(Kind::Job.key(id.0, 0)))?);
            Ok(JobRecords { job, progress: self.progress(id)?, marks })
        };
        Ok(Records {
            counters: self.get(Key::COUNTERS)?.unwrap_or_default(),
            nodes: self.all(Kind::Node)?,
            jobs: marks_by_job.into_iter().map(with_job).collect::<Result<_, StoreError>>()?,
            leases: self.all(Kind::Lease)?,
        })
    }

    fn jobs(&self, from: JobId, most: usize) -> Result<Vec<Job>, StoreError> {
        let mut records: Vec<(Key, Vec<u8>)> = Vec::new();
        for entry in self.scan(Kind::Job.key(from.0, 0)) {
            let (key, piece) = entry?;
            let full = records.len() == most;
            match records.last_mut() {
                Some((first, bytes)) if first.major == key.major => bytes.extend_from_slice(&piece),
                _ if full => break,
                _ => records.push((key, piece.to_vec())),
            }
        }
        records.iter().map(|(key, bytes)| decode(*key, bytes)).collect()
    }

    fn progress(&self, job: JobId) -> Result<Progress, StoreError> {
        self.require(Kind::Progress.key(job.0, 0))
    }

    fn payload(&self, job: JobId) -> Result<PackedPayload, StoreError> {
        self.require(Kind::Payload.key(job.0, 0))
    }

    fn result(&self, job: JobId, task: u32) -> Result<TaskResult, StoreError> {
        let first = Kind::Result.key(job.0, task + 1);
        let next = self.scan(first).next().transpose()?.filter(|(key, _)| key.major == job.0);
        let result = next.map(|(key, bytes)| decode::<TaskResult>(key, &bytes)).transpose()?;
        result.filter(|result| result.tasks.contains(&task)).ok_or_else(|| missing(first))
    }
}

fn decode<T: DeserializeOwned>(key: Key, bytes: &[u8]) -> Result<T, StoreError> {
    let damaged = |error| StoreError::Damaged { key: key.to_string(), problem: error };
    codec::decode(bytes).map_err(|error| damaged(format!("holds {error}")))
}

fn missing(key: Key) -> StoreError {
    StoreError::Damaged { key: key.to_string(), problem: "is missing".into() }
}
