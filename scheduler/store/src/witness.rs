//! A count of the commits, kept outside the database.
//!
//! sled takes damage in its log for the torn end that a crash leaves, and opens without what comes
//! after it. The count is written after each commit and never synced, so it may lag but cannot lead.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::StoreError;

#[derive(Debug)]
pub struct Witness {
    file: File,
    path: PathBuf,
}

impl Witness {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join("commits");
        match File::options().read(true).write(true).create(true).truncate(false).open(&path) {
            Ok(file) => Ok(Self { file, path }),
            Err(cause) => Err(StoreError::Io { path, cause }),
        }
    }

    /// Fails if more were made than the database has `found`.
    pub fn check(&self, found: u64) -> Result<(), StoreError> {
        let mut count = [0; 8];
        match self.file.read_exact_at(&mut count, 0).map(|()| u64::from_be_bytes(count)) {
            Ok(made) if made > found => {
                Err(StoreError::Shortened { lost: made - found, witness: self.path.clone() })
            }
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                Err(StoreError::Io { path: self.path.clone(), cause })
            }
            _ => Ok(()),
        }
    }

    pub fn note(&self, commits: u64) {
        // The commit stands all the same, and a count that lags only checks less.
        let _ = self.file.write_all_at(&commits.to_be_bytes(), 0);
    }
}
