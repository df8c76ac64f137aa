//! The folder in which grading keeps its results and the files of its running jobs.
//!
//! No job is given it, only a folder of its own far inside.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasq_bundle::remove_tree;
use wasq_task::{ContentHash, OsText, codec};

use crate::failure::Failure;
use crate::{job_folders, places};

/// Raised whenever a kept value, or the way that a job is set up, changes.
const FORMAT: u32 = 1;
const KEPT: &str = "kept";
const JOBS: &str = "jobs";

pub struct Workspace {
    folder: PathBuf,
    /// All of it goes at the end.
    is_temporary: bool,
    _lock: File,
}

/// The folder of one job. Dropping this removes it.
pub struct Scratch(pub PathBuf);

impl Workspace {
    /// The one that belongs to the results in `out`.
    pub fn of_results(out: &Path) -> Result<Self, Failure> {
        Self::open(&out.join(".wasq"), false)
    }

    /// One for a single command. It is in the working folder, since other nodes have their own `/tmp`.
    pub fn temporary() -> Result<Self, Failure> {
        let here = job_folders::work_dir()?;
        let made = tempfile::Builder::new().prefix(".wasq-").tempdir_in(&here);
        Self::open(&made.map_err(|error| unusable(&here, &error))?.keep(), true)
    }

    fn open(folder: &Path, is_temporary: bool) -> Result<Self, Failure> {
        let open = || {
            fs::create_dir_all(folder.parent().unwrap_or(folder))?;
            places::create_state(&folder.join(KEPT))?;
            places::create_state(&folder.join(JOBS))?;
            Ok((folder.canonicalize()?, File::create(folder.join("lock"))?))
        };
        let (real, lock) = open().map_err(|error| unusable(folder, &error))?;
        // A file system with no locks is still of use.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let out = OsText::from(folder.parent().unwrap_or(folder));
            let cause = format!("another `wasq grade` is writing to {out}");
            return Err(Failure::new(cause, "wait for it, or choose another --out"));
        }
        Ok(Self { folder: real, is_temporary, _lock: lock })
    }

    /// What its jobs are called, in this run and in one that was killed.
    pub fn job_name(&self) -> String {
        let hash = ContentHash::of(self.folder.as_os_str().as_encoded_bytes()).to_string();
        format!("grade-{hash:.10}")
    }

    pub fn scratch(&self) -> io::Result<Scratch> {
        Ok(Scratch(tempfile::Builder::new().prefix("").tempdir_in(self.folder.join(JOBS))?.keep()))
    }

    /// What was kept for these terms. An entry that is cut short or damaged is as good as none.
    pub fn find<T: DeserializeOwned>(&self, terms: &impl Serialize) -> Option<T> {
        let bytes = fs::read(self.entry(terms)).ok()?;
        let (check, value) = bytes.split_first_chunk()?;
        (ContentHash::of(value).as_bytes() == check).then(|| codec::decode(value).ok())?
    }

    /// Failing to keep a value only costs time.
    pub fn keep(&self, terms: &impl Serialize, value: &impl Serialize) {
        let value = codec::encode(value);
        let _ =
            fs::write(self.entry(terms), [ContentHash::of(&value).as_bytes(), &*value].concat());
    }

    /// Removes what is of no use to a later run, as far as it can.
    pub fn tidy(&self) {
        let _ = match self.is_temporary {
            true => remove_tree(&self.folder),
            false => remove_tree(&self.folder.join(JOBS)),
        };
    }

    fn entry(&self, terms: &impl Serialize) -> PathBuf {
        let key = codec::encode(&(FORMAT, wasq_protocol::VERSION, wasq_wasm::VERSION, terms));
        self.folder.join(KEPT).join(ContentHash::of(&key).to_string())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.tidy();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What stays goes with the whole of its parent.
        let _ = remove_tree(&self.0);
    }
}

fn unusable(folder: &Path, error: &io::Error) -> Failure {
    let cause = format!("cannot write to {}: {error}", OsText::from(folder));
    Failure::new(cause, "use a folder of your own")
}
