//! One account's entries: a folder for each key, and a file for each run.
//!
//! An entry gets its name only once it is whole, and is checked whenever it is read, so nothing is
//! synced and no entry is locked. One that is removed while it is in use stays whole for its reader.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wasq_task::{ContentHash, codec};

use crate::drafts::{self, Draft};
use crate::{Entry, Summary, Terms};

/// The most runs under one key. A miss may have to check them all.
const MAX_RUNS_OF_A_KEY: usize = 32;
/// An account's cache is trimmed to this by itself, so that it cannot fill a shared disk.
const MAX_BYTES: u64 = 10 << 30;
/// Trimming lists every entry, so it is done about once for each this many parts of the cap.
const TRIMS_TO_FILL: u64 = 32;
const DRAFTS: &str = "drafts";

/// One account's cache.
pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

/// What a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holdings {
    /// How many runs.
    pub entries: u64,
    /// Their size.
    pub bytes: u64,
}

impl std::ops::Add for Holdings {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { entries: self.entries + other.entries, bytes: self.bytes + other.bytes }
    }
}

/// What can be done to a whole cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Upkeep {
    /// Gives what it holds.
    Measure,
    /// Leaves at most this many bytes, and gives what was removed.
    CollectTo(u64),
}

impl Upkeep {
    /// Does it to the cache of account `uid` under `root`, or else to each one there.
    pub fn of(self, root: &Path, uid: Option<u32>) -> io::Result<Holdings> {
        let number = |(path, _): (PathBuf, _)| path.file_name()?.to_str()?.parse().ok();
        let uids = uid.map_or_else(
            || files_in(root).into_iter().filter_map(number).collect(),
            |uid| vec![uid],
        );
        uids.into_iter().try_fold(Holdings::default(), |sum, uid| {
            let cache = Cache::new(root, uid);
            Ok(sum
                + match self {
                    Self::Measure => cache.holdings(),
                    Self::CollectTo(bytes) => cache.collect(bytes)?,
                })
        })
    }
}

impl Cache {
    /// That of account `uid` under `root`.
    pub fn new(root: &Path, uid: u32) -> Self {
        Self { folder: root.join(uid.to_string()), max_bytes: MAX_BYTES }
    }

    /// Its folder, which is made if it is missing. Nameless files may be put there.
    pub fn prepare(&self) -> io::Result<&Path> {
        make_folder(&self.folder).map(|()| &*self.folder)
    }

    /// A folder to work in. Those that dead processes have left go first.
    pub fn draft(&self) -> io::Result<Draft> {
        let folder = self.folder.join(DRAFTS);
        make_folder(&folder)?;
        drafts::sweep(&folder);
        Draft::new_in(&folder)
    }

    /// The most recently used run under `terms` that `holds`, if it is undamaged.
    pub fn find(&self, terms: &Terms, mut holds: impl FnMut(&Entry) -> bool) -> Option<Entry> {
        newest_first(files_in(&self.folder_of(terms))).into_iter().find_map(|(path, _)| {
            let entry =
                open(&path).filter(|entry| entry.summary.terms == *terms && holds(entry))?;
            if entry.verify().is_err() {
                // Whether or not it goes, it is never used.
                let _ = std::fs::remove_file(&path);
                return None;
            }
            // Without the new time it is only collected sooner.
            let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            Some(entry)
        })
    }

    /// Keeps a run.
    pub fn store(&self, summary: &Summary, bytes: impl Read) -> io::Result<()> {
        let draft = self.draft()?;
        let written = draft.path().join("entry");
        let file = File::options().write(true).create_new(true).mode(0o600).open(&written)?;
        Entry::write(&file, summary, bytes)?;
        let folder = self.folder_of(&summary.terms);
        let facts = codec::encode(&(&summary.record.facts, &summary.record.stdin));
        let place = folder.join(ContentHash::of(&facts).to_string());
        let put = || make_folder(&folder).and_then(|()| std::fs::rename(&written, &place));
        // A collection removes a folder that it finds empty.
        put().or_else(|_| put()).or_else(|_| put())?;
        let runs = newest_first(files_in(&folder));
        runs.iter().skip(MAX_RUNS_OF_A_KEY).try_for_each(|(path, _)| remove(path))?;
        if fastrand::u64(..=self.max_bytes / TRIMS_TO_FILL) < file.metadata()?.len() {
            self.collect(self.max_bytes)?;
        }
        Ok(())
    }

    /// Every run that can be read, the most recently used first.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, SystemTime)> {
        let used = |(path, file): (PathBuf, Metadata)| Some((open(&path)?, file.modified().ok()?));
        newest_first(self.files()).into_iter().filter_map(used)
    }

    /// What it holds.
    pub fn holdings(&self) -> Holdings {
        let files = self.files();
        Holdings {
            entries: files.len() as u64,
            bytes: files.iter().map(|(_, file)| file.len()).sum(),
        }
    }

    /// Removes the runs that were used longest ago, until the rest take at most `bytes`.
    pub fn collect(&self, bytes: u64) -> io::Result<Holdings> {
        let (mut seen, mut removed) = (0, Holdings::default());
        for (path, file) in newest_first(self.files()) {
            seen += file.len();
            if seen > bytes {
                remove(&path)?;
                removed = removed + Holdings { entries: 1, bytes: file.len() };
                // It stays while it holds others.
                let _ = path.parent().map(std::fs::remove_dir);
            }
        }
        drafts::sweep(&self.folder.join(DRAFTS));
        Ok(removed)
    }

    fn folder_of(&self, terms: &Terms) -> PathBuf {
        self.folder.join(terms.key().to_string())
    }

    fn files(&self) -> Vec<(PathBuf, Metadata)> {
        let keys = files_in(&self.folder).into_iter().filter(|(key, _)| !key.ends_with(DRAFTS));
        keys.flat_map(|(key, _)| files_in(&key)).collect()
    }
}

fn open(path: &Path) -> Option<Entry> {
    Entry::open(File::open(path).ok()?).ok()
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn files_in(folder: &Path) -> Vec<(PathBuf, Metadata)> {
    let names = std::fs::read_dir(folder).into_iter().flatten().flatten();
    names.filter_map(|name| Some((name.path(), name.metadata().ok()?))).collect()
}

fn newest_first(mut files: Vec<(PathBuf, Metadata)>) -> Vec<(PathBuf, Metadata)> {
    files.sort_by_key(|(_, file)| std::cmp::Reverse(file.modified().ok()));
    files
}

/// Another collection may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use wasq_task::{Limits, Outcome};

    use super::*;

    fn run(seed: u64) -> Summary {
        let limits = Limits {
            walltime: Duration::ZERO,
            memory_bytes: 0,
            fuel: None,
            disk_bytes: None,
            processes: 0,
        };
        let terms = Terms {
            module: ContentHash::of(b""),
            command: Vec::new(),
            env: Default::default(),
            folders: Vec::new(),
            ranks: Default::default(),
            seed,
            limits,
            engine: String::new(),
            architecture: None,
            inputs: None,
            umask: None,
        };
        let (record, outcome) = (Default::default(), Outcome::exited(0));
        Summary {
            terms,
            record,
            outcome,
            backtrace: None,
            note: None,
            module: None,
            snapshot: None,
        }
    }

    #[test]
    fn a_cache_keeps_to_its_cap_unasked() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { max_bytes: 35_000, ..Cache::new(root.path(), 1) };
        for seed in 0..8 {
            cache.store(&run(seed), io::repeat(0).take(10_000)).unwrap();
        }
        assert_eq!(cache.holdings().entries, 3);
    }

    #[test]
    fn a_draft_outlasts_a_clearing_only_while_it_is_held() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), 1);
        let held = cache.draft().unwrap();
        let abandoned = held.path().with_file_name("abandoned");
        std::fs::create_dir_all(abandoned.join("stage")).unwrap();
        assert_eq!(cache.collect(0).unwrap(), Holdings::default());
        assert!(held.path().exists() && !abandoned.exists());
    }
}
