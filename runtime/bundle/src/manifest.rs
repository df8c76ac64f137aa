//! Lists of files, and of changes to them.

use std::cmp::Reverse;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wasq_task::{ContentHash, OsText, codec};

use crate::BundleError;

/// How many files are named when there is too much.
const LARGEST_NAMED: usize = 3;

/// Files, folders and links, each folder before what it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// In order of their paths. The folders above what was scanned are not among them.
    pub entries: Vec<Entry>,
}

/// One file, folder or link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Where it is.
    pub path: OsText,
    /// What it is.
    pub kind: Kind,
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A folder.
    Folder {
        /// Its permission bits, with all of its owner's set.
        mode: u32,
    },
    /// A regular file.
    File(FileFacts),
    /// A symbolic link.
    Link {
        /// Its text.
        target: OsText,
    },
}

/// What is kept of a regular file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    /// Of its content.
    pub hash: ContentHash,
    /// Its length.
    pub bytes: u64,
    /// Its permission bits, with the one that lets its owner read set.
    pub mode: u32,
    /// When it was last written, in nanoseconds since 1970. `make` goes by it.
    pub modified: i64,
}

/// A difference between a stage and what was laid out on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Where.
    pub path: OsText,
    /// What is there now. `None` is a removal.
    pub now: Option<Kind>,
    /// What was there.
    pub was: Option<Kind>,
}

/// How much a list may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The sum of the files' lengths.
    pub bytes: u64,
    /// Files, folders and links together.
    pub entries: usize,
}

impl Kind {
    /// Its facts, if it is a regular file.
    pub fn file(&self) -> Option<&FileFacts> {
        match self {
            Self::File(facts) => Some(facts),
            Self::Folder { .. } | Self::Link { .. } => None,
        }
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl Manifest {
    /// The sum of the files' lengths.
    pub fn bytes(&self) -> u64 {
        let files = self.entries.iter().filter_map(|entry| entry.kind.file());
        files.fold(0, |sum, file| sum.saturating_add(file.bytes))
    }

    /// A hash of all paths, modes and contents, and of no times.
    pub fn digest(&self) -> ContentHash {
        let mut hasher = blake3::Hasher::new();
        for Entry { path, kind } in &self.entries {
            let timeless = kind.file().map(|&facts| Kind::File(FileFacts { modified: 0, ..facts }));
            hasher.update(&codec::encode(&(path, timeless.as_ref().unwrap_or(kind))));
        }
        hasher.finalize().into()
    }
}

impl Limits {
    pub(crate) fn check_sizes<'a>(
        self,
        files: impl Iterator<Item = (&'a Path, u64)> + Clone,
    ) -> Result<(), BundleError> {
        let bytes = files.clone().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(bytes));
        if bytes <= self.bytes {
            return Ok(());
        }
        let mut files: Vec<_> = files.collect();
        files.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let largest = files.iter().take(LARGEST_NAMED).map(|&(path, bytes)| (path.into(), bytes));
        Err(BundleError::TooLarge { bytes, limit: self.bytes, largest: largest.collect() })
    }
}
