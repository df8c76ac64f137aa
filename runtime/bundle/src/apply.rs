//! Making a change from a stage to the original files.
//!
//! The change is untrusted. Making one twice does no harm, and a file appears whole or not at all.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;
use wasq_task::OsText;

use crate::error::at;
use crate::stamp::{self, Stamp, folder_mode};
use crate::tree::{Tree, copy_checked, is_plain};
use crate::{BundleError, Change, FileFacts, Kind};

/// What became of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    /// It was made.
    Cleanly,
    /// It replaced a version of the file that the job never saw.
    OverUnseen,
    /// The same, and that version is now beside it, under this name.
    BesideUnseen(OsText),
    /// It is a removal, and was left out because an earlier change has failed.
    LeftOut,
}

impl Applied {
    /// What the owner should know of the change to `path`.
    pub fn note(&self, path: &OsText) -> Option<String> {
        let fate = match self {
            Self::Cleanly | Self::LeftOut => return None,
            Self::OverUnseen => "it has been replaced".into(),
            Self::BesideUnseen(name) => format!("that is now {name}"),
        };
        Some(format!(
            "this job wrote {path} on a copy, and never saw the version that was there; {fate}"
        ))
    }
}

/// Makes the changes of one task, in their order.
pub struct Applier<'a> {
    tree: &'a Tree,
    may_write: &'a dyn Fn(&Path) -> bool,
    /// A file from before this that the job did not get is set aside, and not replaced: the job may
    /// have meant to add to it.
    pub keeps_from_before: SystemTime,
    /// So is one that it did get, and that someone else has changed since.
    pub keeps_edits: bool,
    /// What is removed may have been moved to the place that could not be written.
    has_failed: bool,
}

impl<'a> Applier<'a> {
    /// It changes only the paths that `may_write` allows.
    pub fn new(tree: &'a Tree, may_write: &'a dyn Fn(&Path) -> bool) -> Self {
        let keeps_from_before = SystemTime::UNIX_EPOCH;
        Self { tree, may_write, keeps_from_before, keeps_edits: true, has_failed: false }
    }

    /// Makes `change`. A file's bytes are read from `content`.
    ///
    /// A folder that holds anything is not removed, nor is a file that differs from what the job saw.
    pub fn apply<R: Read>(
        &mut self,
        change: &Change,
        content: impl FnOnce() -> Result<R, BundleError>,
    ) -> Result<Applied, BundleError> {
        let (path, was) = (change.path.as_path(), change.was.as_ref());
        let applied = match &change.now {
            _ if !is_plain(path) || !(self.may_write)(path) => {
                Err(BundleError::Forbidden { path: path.into() })
            }
            None if self.has_failed => Ok(Applied::LeftOut),
            None => remove(self.tree, path, was).map(|()| Applied::Cleanly).map_err(at(path)),
            Some(now) => put(self, path, now, was, content),
        };
        self.has_failed |= applied.is_err() && change.now.is_some();
        applied
    }
}

fn put<R: Read>(
    applier: &Applier<'_>,
    path: &Path,
    now: &Kind,
    was: Option<&Kind>,
    content: impl FnOnce() -> Result<R, BundleError>,
) -> Result<Applied, BundleError> {
    let Applier { tree, may_write, .. } = *applier;
    // Someone may have removed them while the job ran.
    let is_missing = |folder: &&Path| may_write(folder) && tree.look(folder).is_err();
    for folder in path.ancestors().skip(1).take_while(is_missing).collect::<Vec<_>>().iter().rev() {
        make_folder(tree, folder, 0o777).map_err(at(folder))?;
    }
    match now {
        Kind::Folder { mode } => {
            let is_new = make_folder(tree, path, folder_mode(*mode)).map_err(at(path))?;
            let folder = tree.open(path, OFlags::RDONLY | OFlags::DIRECTORY).map_err(at(path))?;
            if is_new || was.is_some() {
                // A folder may hand its group on, and keeps doing so.
                let special = rustix::fs::fstat(&folder).map_err(at(path))?.st_mode & 0o3000;
                // Another account's folder, or one on a file system with no modes, stays as it is.
                let _ = rustix::fs::fchmod(folder, (folder_mode(*mode) | special).into());
            }
        }
        Kind::Link { target } => {
            let (parent, name) = tree.parent(path).map_err(at(path))?;
            let draft = Draft::new(&parent);
            rustix::fs::symlinkat(&**target, &parent, &draft.name).map_err(at(path))?;
            draft.rename(name).map_err(at(path))?;
        }
        Kind::File(facts) => {
            return put_file(applier, path, facts, was, content()?);
        }
    }
    Ok(Applied::Cleanly)
}

fn make_folder(tree: &Tree, path: &Path, mode: u32) -> io::Result<bool> {
    let (parent, name) = tree.parent(path)?;
    match rustix::fs::mkdirat(parent, name, mode.into()) {
        Err(Errno::EXIST) => Ok(false),
        made => Ok(made.map(|()| true)?),
    }
}

fn remove(tree: &Tree, path: &Path, was: Option<&Kind>) -> io::Result<()> {
    let Ok((_, found)) = tree.look(path) else { return Ok(()) };
    let flags = match was {
        Some(Kind::Folder { .. }) if found.is_dir() => AtFlags::REMOVEDIR,
        Some(Kind::Link { .. }) if found.is_symlink() => AtFlags::empty(),
        Some(Kind::File(facts)) if Stamp::of(&found).resembles(facts) => AtFlags::empty(),
        _ => return Ok(()),
    };
    let (parent, name) = tree.parent(path)?;
    match rustix::fs::unlinkat(parent, name, flags) {
        Err(Errno::NOENT | Errno::NOTEMPTY) => Ok(()),
        other => Ok(other?),
    }
}

fn put_file(
    &Applier { tree, keeps_from_before, keeps_edits, .. }: &Applier<'_>,
    path: &Path,
    facts: &FileFacts,
    was: Option<&Kind>,
    content: impl Read,
) -> Result<Applied, BundleError> {
    let (parent, name) = tree.parent(path).map_err(at(path))?;
    let draft = Draft::new(&parent);
    let (flags, mode) = (OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
    // A file with no name leaves nothing after a crash, but NFS cannot make one.
    let nameless = rustix::fs::openat(&parent, ".", flags | OFlags::TMPFILE, mode);
    let is_nameless = nameless.is_ok();
    let named =
        |_| rustix::fs::openat(&parent, &draft.name, flags | OFlags::CREATE | OFlags::EXCL, mode);
    let file = File::from(nameless.or_else(named).map_err(at(path))?);
    copy_checked(content, &file, path, facts)?;
    let old = tree.look(path).ok().map(|(_, found)| found).filter(Metadata::is_file);
    let old = old.filter(|old| !holds_the_same(tree, path, old, facts));
    let is_seen =
        |old: &Metadata| was.and_then(Kind::file).is_some_and(|was| Stamp::of(old).resembles(was));
    let mut mode = facts.mode;
    if let Some(old) = &old {
        // The copy was the job's own, so it could do to that what it could not do to the original.
        if was.is_none() || old.uid() != file.metadata().map_err(at(path))?.uid() {
            let flags = AtFlags::EACCESS | AtFlags::SYMLINK_NOFOLLOW;
            rustix::fs::accessat(&parent, name, Access::WRITE_OK, flags).map_err(at(path))?;
        }
        if was.is_none() {
            mode &= old.mode() | 0o711;
        }
    }
    // Some file systems keep no modes.
    let _ = stamp::finish(&file, &FileFacts { mode, ..*facts });
    if is_nameless {
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let linked = rustix::fs::linkat(CWD, handle, &parent, &draft.name, AtFlags::SYMLINK_FOLLOW);
        linked.map_err(at(path))?;
    } else {
        // A file server may say only now that it is full.
        file.sync_data().map_err(at(path))?;
    }
    let is_earlier =
        |old: &Metadata| stamp::system_time(Stamp::of(old).changed) < keeps_from_before;
    let applied = match old.filter(|old| !is_seen(old)) {
        None => Applied::Cleanly,
        Some(old) if was.map_or(is_earlier(&old), |_| keeps_edits) => {
            Applied::BesideUnseen(set_aside(&parent, name).map_err(at(path))?)
        }
        Some(_) => Applied::OverUnseen,
    };
    draft.rename(name).map_err(at(path))?;
    Ok(applied)
}

fn holds_the_same(tree: &Tree, path: &Path, found: &Metadata, facts: &FileFacts) -> bool {
    let hash = || wasq_content::hash_file(&tree.file(path)?.0, 0..facts.bytes, 1);
    found.len() == facts.bytes && hash().is_ok_and(|hash| hash == facts.hash)
}

/// Renames a file as `mv --backup=numbered` would.
fn set_aside(parent: &File, name: &OsStr) -> rustix::io::Result<OsText> {
    let mut number = 0;
    loop {
        number += 1;
        let mut aside = name.to_owned();
        aside.push(format!(".~{number}~"));
        if rustix::fs::statat(parent, &aside, AtFlags::SYMLINK_NOFOLLOW).is_err() {
            return rustix::fs::renameat(parent, name, parent, &aside).map(|()| aside.into());
        }
    }
}

/// A name beside the final one, which is removed unless it is renamed.
struct Draft<'a> {
    parent: &'a File,
    name: String,
}

impl<'a> Draft<'a> {
    fn new(parent: &'a File) -> Self {
        Self { parent, name: format!(".wasq-{:016x}", fastrand::u64(..)) }
    }

    fn rename(self, name: &OsStr) -> rustix::io::Result<()> {
        rustix::fs::renameat(self.parent, &self.name, self.parent, name)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(self.parent, &self.name, AtFlags::empty());
    }
}
