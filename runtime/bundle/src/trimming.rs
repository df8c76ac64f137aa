//! Keeping a folder of things that can be made again from growing for ever.

use std::cmp::Reverse;
use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime};

use wasq_content::bytes_on_disk;

use crate::remove_tree;

/// What a file takes, or a folder with all that can be read in it. No link is followed.
pub fn tree_bytes(path: &Path) -> u64 {
    let Ok(top) = path.symlink_metadata() else { return 0 };
    let mut bytes = bytes_on_disk(&top);
    let mut folders = Vec::from_iter(top.is_dir().then(|| path.to_owned()));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            bytes = bytes.saturating_add(bytes_on_disk(&found));
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    bytes
}

/// How much a folder may keep. Each file or folder that is directly in it stays or goes whole.
#[derive(Clone, Copy, Debug)]
pub struct Trim {
    /// What they may take together.
    pub bytes: u64,
    /// How many there may be.
    pub entries: usize,
    /// One that was used less long ago may be in use still, and always stays.
    pub min_age: Duration,
}

impl Trim {
    /// Removes those that were used longest ago. What cannot be removed waits for the next time.
    pub fn apply(self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> =
            entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
        entries.sort_by_key(|(_, found)| Reverse(last_use(found)));
        let mut bytes = 0_u64;
        for (newer, (path, found)) in entries.into_iter().enumerate() {
            let own = if found.is_dir() { tree_bytes(&path) } else { bytes_on_disk(&found) };
            bytes = bytes.saturating_add(own);
            let is_old = last_use(&found).elapsed().is_ok_and(|age| age >= self.min_age);
            if is_old && (bytes > self.bytes || newer >= self.entries) {
                let _ = if found.is_dir() { remove_tree(&path) } else { fs::remove_file(&path) };
            }
        }
    }
}

/// The kernel notes a read about once a day, at no cost to the reader. Measuring a folder reads it.
fn last_use(found: &Metadata) -> SystemTime {
    let read = found.accessed().ok().filter(|_| !found.is_dir());
    read.max(found.modified().ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}
