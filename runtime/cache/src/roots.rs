//! From a guest's path to a place in a folder of its job's, and never out of one.
//!
//! A record comes from a sandbox or a stranger, so no link and no `..` in its paths is followed.

use std::ffi::OsStr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::{Errno, Result};

use crate::Folder;

/// A job's folders on this machine. They are opened with the rights of whoever calls.
pub struct Roots<'a> {
    /// As the guest has them. Of two with one path, the later wins.
    pub folders: &'a [Folder],
    /// What the guest takes for `/`.
    pub top: BorrowedFd<'a>,
    /// Folders that no job may use, by the guest's paths.
    pub hidden: &'a [PathBuf],
}

impl Roots<'_> {
    /// The folder that holds `path`, and its name there. For a job's own folder that is `.`.
    pub(crate) fn find<'p>(&self, path: &'p Path, to_change: bool) -> Result<(OwnedFd, &'p OsStr)> {
        let inner = path.strip_prefix("/").map_err(|_| Errno::INVAL)?;
        let holders = self.folders.iter().filter(|folder| path.starts_with(folder.path.as_path()));
        let root = holders.max_by_key(|folder| folder.path.len()).ok_or(Errno::ACCESS)?;
        let is_hidden =
            |hidden: &PathBuf| path.starts_with(hidden) && (to_change || path != hidden);
        if !inner.components().all(|part| matches!(part, Component::Normal(_)))
            || root.private
            || to_change && !root.writable
            || self.hidden.iter().any(is_hidden)
        {
            return Err(Errno::ACCESS);
        }
        let (folder, name) = match (inner.parent(), path.file_name()) {
            (Some(parent), Some(name)) if path != root.path.as_path() => (parent, name),
            _ => (inner, OsStr::new(".")),
        };
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = Path::new(".").join(folder);
        Ok((openat2(self.top, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?, name))
    }
}

/// Opens a name without following a link or waiting for a pipe.
pub(crate) fn open(folder: &OwnedFd, name: &OsStr, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags, Mode::from(0o666))
}
