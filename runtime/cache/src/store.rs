//! One account's entries: a folder for each key, and a file for each run.
//!
//! An entry gets its name only once it is whole, and is checked whenever it is read, so nothing is
//! synced and nothing is locked. One that is removed while it is in use stays whole for its reader.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasq_task::{ContentHash, codec};

use crate::{Entry, Summary, Terms};

/// The most runs under one key. A miss may have to check them all.
const MAX_RUNS_OF_A_KEY: usize = 32;
/// A draft this old was left by a process that died.
const DRAFT_LIFE: Duration = Duration::from_secs(3600);

/// One account's cache.
pub struct Cache {
    folder: PathBuf,
}

/// What a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Holdings {
    /// How many runs.
    pub entries: u64,
    /// Their size.
    pub bytes: u64,
}

impl Cache {
    /// That of account `uid` under `root`.
    pub fn new(root: &Path, uid: u32) -> Self {
        Self { folder: root.join(uid.to_string()) }
    }

    /// Its folder, which is made if it is missing. Nameless files may be put there.
    pub fn prepare(&self) -> io::Result<&Path> {
        make_folder(&self.folder).map(|()| &*self.folder)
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
        let draft = tempfile::NamedTempFile::new_in(self.prepare()?)?;
        Entry::write(draft.as_file(), summary, bytes)?;
        let folder = self.folder_of(&summary.terms);
        make_folder(&folder)?;
        let facts = codec::encode(&(&summary.record.facts, &summary.record.stdin));
        draft.persist(folder.join(ContentHash::of(&facts).to_string()))?;
        newest_first(files_in(&folder))
            .iter()
            .skip(MAX_RUNS_OF_A_KEY)
            .try_for_each(|(path, _)| remove(path))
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
                removed =
                    Holdings { entries: removed.entries + 1, bytes: removed.bytes + file.len() };
                // It stays while it holds others.
                let _ = path.parent().map(std::fs::remove_dir);
            }
        }
        let is_stale = |file: &Metadata| {
            file.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > DRAFT_LIFE))
        };
        let drafts =
            files_in(&self.folder).into_iter().filter(|(_, file)| file.is_file() && is_stale(file));
        drafts.into_iter().try_for_each(|(path, _)| remove(&path)).map(|()| removed)
    }

    fn folder_of(&self, terms: &Terms) -> PathBuf {
        self.folder.join(terms.key().to_string())
    }

    fn files(&self) -> Vec<(PathBuf, Metadata)> {
        files_in(&self.folder).into_iter().flat_map(|(key, _)| files_in(&key)).collect()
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
