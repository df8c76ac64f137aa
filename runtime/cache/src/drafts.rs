//! Folders for work in hand, which are swept away if their process dies.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use wasq_bundle::remove_tree;

/// A new folder, locked while this lives and removed after.
#[derive(Debug)]
pub struct Draft {
    path: PathBuf,
    _lock: File,
}

impl Draft {
    pub(crate) fn new_in(drafts: &Path) -> io::Result<Self> {
        // No sweep may come between making the folder and locking it. Where the file system has no
        // locks for folders, a sweep gets none either.
        let pause = File::open(drafts)?;
        let _ = pause.lock_shared();
        let path = tempfile::tempdir_in(drafts)?.keep();
        let lock = File::open(&path)?;
        let _ = lock.lock();
        Ok(Self { path, _lock: lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // What stays goes with the next sweep.
        let _ = remove_tree(&self.path);
    }
}

/// Removes the drafts that nobody holds.
pub(crate) fn sweep(drafts: &Path) {
    let locked = |path: &Path| File::open(path).ok().filter(|folder| folder.try_lock().is_ok());
    let Some(pause) = locked(drafts) else { return };
    let paths = std::fs::read_dir(drafts).into_iter().flatten().flatten().map(|name| name.path());
    let abandoned: Vec<Draft> =
        paths.filter_map(|path| Some(Draft { _lock: locked(&path)?, path })).collect();
    drop(pause);
    drop(abandoned);
}
