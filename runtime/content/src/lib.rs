//! Files stored under their blake3 hash.
//!
//! Each account has a folder of its own, so knowing a hash grants nothing. An entry appears whole
//! or not at all, and is synced unless it can be had again.

mod captured;
mod disuse;
mod hashing;

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wasq_task::ContentHash;

pub use captured::Content;
pub use hashing::hash_file;

/// What the smallest file takes of a disk.
pub const BLOCK_BYTES: u64 = 4096;
/// Running out of inodes is as bad as running out of space, so each counts as a file of this size.
const BYTES_A_FILE: u64 = 64 << 10;

/// What the file system of `folder` has left, if it says.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    let files = if disk.f_files > 0 { disk.f_favail } else { u64::MAX };
    Some(disk.f_bavail.saturating_mul(disk.f_frsize).min(files.saturating_mul(BYTES_A_FILE)))
}

/// What a file counts for against a limit on storage.
pub fn bytes_on_disk(file: &Metadata) -> u64 {
    file.len().max(BLOCK_BYTES)
}

/// Why content could not be stored or read.
#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The entry or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file was written to between being hashed and being read.
    #[error("{} changed while it was being read", path.display())]
    Changed {
        /// The file.
        path: PathBuf,
    },
    /// The entry no longer matches its hash.
    #[error("{} is damaged: it does not match its hash", path.display())]
    Damaged {
        /// The entry.
        path: PathBuf,
    },
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> ContentError {
    move |cause| ContentError::Io { path: path.to_owned(), cause }
}

/// One account's entries.
#[derive(Clone, Debug)]
pub struct ContentStore {
    folder: PathBuf,
}

impl ContentStore {
    /// The entries of account `uid` under `root`. Folders are made when first written to.
    pub fn new(root: &Path, uid: u32) -> Self {
        Self { folder: root.join(uid.to_string()) }
    }

    fn path(&self, key: ContentHash) -> PathBuf {
        self.folder.join(key.to_string())
    }

    /// Where they are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the entry under `key` takes, if there is one.
    pub fn bytes_of(&self, key: ContentHash) -> u64 {
        self.path(key).metadata().map_or(0, |file| bytes_on_disk(&file))
    }

    /// Whether there is an entry under `key`.
    pub fn contains(&self, key: ContentHash) -> bool {
        self.path(key).exists()
    }

    /// Opens the entry under `key`, if there is one, without checking it.
    pub fn open(&self, key: ContentHash) -> Result<Option<File>, ContentError> {
        let path = self.path(key);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).map_err(at(&path)),
        }
    }

    /// Reads an entry and checks it against its hash. A damaged one is removed, so that the same
    /// content can be stored again.
    pub fn read(&self, hash: ContentHash) -> Result<Vec<u8>, ContentError> {
        let path = self.path(hash);
        let bytes = std::fs::read(&path).map_err(at(&path))?;
        if ContentHash::of(&bytes) == hash {
            return Ok(bytes);
        }
        self.remove(hash)?;
        Err(ContentError::Damaged { path })
    }

    /// Stores `bytes` under their hash.
    pub fn put(&self, bytes: &[u8]) -> Result<ContentHash, ContentError> {
        let hash = ContentHash::of(bytes);
        if !self.renew(hash) {
            self.put_under(hash, bytes)?;
        }
        Ok(hash)
    }

    /// Stores something derived, such as compiled code, under the hash of what it came from.
    pub fn put_under(&self, key: ContentHash, mut source: impl Read) -> Result<(), ContentError> {
        let mut draft = self.draft()?;
        io::copy(&mut source, draft.file.as_file_mut()).map_err(at(draft.file.path()))?;
        draft.keep_under(key)
    }

    /// Starts an entry whose bytes arrive in pieces. Dropping it stores nothing.
    pub fn draft(&self) -> Result<Draft, ContentError> {
        if !self.folder.exists() {
            self.create_folder().map_err(at(&self.folder))?;
        }
        Ok(Draft {
            file: NamedTempFile::new_in(&self.folder).map_err(at(&self.folder))?,
            hasher: blake3::Hasher::new(),
            store: self.clone(),
        })
    }

    /// Removes the entry under `key`.
    pub fn remove(&self, key: ContentHash) -> Result<(), ContentError> {
        let path = self.path(key);
        std::fs::remove_file(&path).map_err(at(&path))
    }

    /// The keys of all entries, with what the file system knows of each. Drafts are removed, so
    /// none may be in use.
    pub fn take_stock(&self) -> Result<Vec<(ContentHash, Metadata)>, ContentError> {
        let mut entries = Vec::new();
        for file in std::fs::read_dir(&self.folder).map_err(at(&self.folder))?.flatten() {
            match blake3::Hash::from_hex(file.file_name().as_encoded_bytes()) {
                Ok(key) => entries.extend(file.metadata().map(|found| (key.into(), found))),
                Err(_) => std::fs::remove_file(file.path()).map_err(at(&file.path()))?,
            }
        }
        Ok(entries)
    }

    fn create_folder(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // The root may be new too, and a name lasts only once the folder that holds it is synced.
        let mut parents = self.folder.ancestors().skip(1).take(2);
        parents.try_for_each(|parent| File::open(parent)?.sync_all())
    }
}

/// An entry that is being written.
#[derive(Debug)]
pub struct Draft {
    file: NamedTempFile,
    hasher: blake3::Hasher,
    store: ContentStore,
}

impl Draft {
    /// Adds the next piece.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), ContentError> {
        self.hasher.update(bytes);
        self.file.write_all(bytes).map_err(at(self.file.path()))
    }

    /// Stores the pieces under their hash.
    pub fn keep(self) -> Result<ContentHash, ContentError> {
        let hash = self.hasher.finalize().into();
        self.keep_under(hash).map(|()| hash)
    }

    /// The hash of the pieces so far.
    pub fn hash(&self) -> ContentHash {
        self.hasher.finalize().into()
    }

    /// Stores the pieces without waiting for the disk. After a crash of the machine the entry may
    /// be damaged.
    pub fn keep_unsynced(self) -> Result<(), ContentError> {
        let path = self.store.path(self.hash());
        self.file.persist(&path).map(drop).map_err(|error| at(&path)(error.into()))
    }

    fn keep_under(self, key: ContentHash) -> Result<(), ContentError> {
        let path = self.store.path(key);
        let keep = || {
            self.file.as_file().sync_all()?;
            self.file.persist(&path)?;
            File::open(&self.store.folder)?.sync_all()
        };
        keep().map_err(at(&path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_account_cannot_read_another_by_hash() {
        let root = tempfile::tempdir().unwrap();
        let hash = ContentStore::new(root.path(), 1).put(b"script").unwrap();
        assert_eq!(ContentStore::new(root.path(), 1).read(hash).unwrap(), b"script");
        assert!(ContentStore::new(root.path(), 2).read(hash).is_err());
    }

    #[test]
    fn pieces_are_stored_under_the_hash_of_the_whole() {
        let root = tempfile::tempdir().unwrap();
        let store = ContentStore::new(root.path(), 1);
        let mut draft = store.draft().unwrap();
        draft.append(b"mod").unwrap();
        draft.append(b"ule").unwrap();
        assert_eq!(draft.keep().unwrap(), ContentHash::of(b"module"));
        assert_eq!(store.read(ContentHash::of(b"module")).unwrap(), b"module");
    }

    #[test]
    fn a_damaged_entry_is_reported_and_can_be_stored_again() {
        let root = tempfile::tempdir().unwrap();
        let store = ContentStore::new(root.path(), 1);
        let hash = store.put(b"module").unwrap();
        std::fs::write(store.path(hash), b"modulf").unwrap();
        assert!(matches!(store.read(hash), Err(ContentError::Damaged { .. })));
        store.put(b"module").unwrap();
        assert_eq!(store.read(hash).unwrap(), b"module");
    }
}
