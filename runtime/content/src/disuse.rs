//! Removing entries that nothing needs, beside others who are about to need one.
//!
//! Whoever will rely on an entry first renews its time. Both sides lock the file, so an entry is
//! either renewed and stays, or is found missing.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use wasq_task::ContentHash;

use crate::{ContentError, ContentStore, at};

impl ContentStore {
    /// Whether there is an entry under `key`. If so, it counts as stored just now.
    pub fn renew(&self, key: ContentHash) -> bool {
        let renew = |file: File| {
            // A file system without locks still gets the time.
            let _ = file.lock_shared();
            file.set_modified(SystemTime::now())?;
            Ok(file.metadata()?.nlink() > 0)
        };
        File::open(self.path(key)).and_then(renew).unwrap_or(false)
    }

    /// Removes the entries and abandoned drafts from `before`, except the `needed` ones. Gives what
    /// the other entries take.
    pub fn remove_unused(
        &self,
        needed: &HashSet<ContentHash>,
        before: SystemTime,
    ) -> Result<u64, ContentError> {
        let mut bytes = 0;
        for file in fs::read_dir(&self.folder).map_err(at(&self.folder))?.flatten() {
            let key = blake3::Hash::from_hex(file.file_name().as_encoded_bytes());
            if !key.as_ref().is_ok_and(|&key| needed.contains(&key.into())) {
                match remove_if_older(&file.path(), before) {
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                    other => other.map_err(at(&file.path()))?,
                }
            }
            bytes += key.map_or(0, |key| self.bytes_of(key.into()));
        }
        Ok(bytes)
    }
}

fn remove_if_older(path: &Path, before: SystemTime) -> io::Result<()> {
    let file = File::open(path)?;
    if file.try_lock().is_ok() && file.metadata()?.modified()? < before {
        fs::remove_file(path)?;
    }
    Ok(())
}
