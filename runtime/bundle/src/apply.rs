//! Making a change from a stage to the original files.
//!
//! The change is untrusted. Making one twice does no harm, and a file appears whole or not at all.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::error::at;
use crate::stamp::{self, Stamp, folder_mode};
use crate::tree::{Tree, copy_checked, is_plain};
use crate::{BundleError, Change, FileFacts, Kind};

/// What became of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// It was made.
    Cleanly,
    /// It replaced a version of the file that the job never saw.
    OverUnseen {
        /// When that version came to be.
        written: SystemTime,
    },
}

/// Makes `change` if `may_write` allows its path. A file's bytes are read from `content`.
///
/// A folder that holds anything is not removed, nor is a file that differs from what the job saw.
pub fn apply(
    tree: &Tree,
    change: &Change,
    may_write: &dyn Fn(&Path) -> bool,
    content: impl Read,
) -> Result<Applied, BundleError> {
    let (path, was) = (change.path.as_path(), change.was.as_ref());
    if !is_plain(path) || !may_write(path) {
        return Err(BundleError::Forbidden { path: path.into() });
    }
    let Some(now) = &change.now else {
        return remove(tree, path, was).map(|()| Applied::Cleanly).map_err(at(path));
    };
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
        Kind::File(facts) => return put_file(tree, path, facts, was, content),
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
    tree: &Tree,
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
    // Some file systems keep no modes.
    let _ = stamp::finish(&file, facts);
    if is_nameless {
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let linked = rustix::fs::linkat(CWD, handle, &parent, &draft.name, AtFlags::SYMLINK_FOLLOW);
        linked.map_err(at(path))?;
    } else {
        // A file server may say only now that it is full.
        file.sync_data().map_err(at(path))?;
    }
    let replaced = tree.look(path).ok().filter(|(_, found)| found.is_file());
    let is_unseen = |stamp: &Stamp| {
        !stamp.resembles(facts) && !was.and_then(Kind::file).is_some_and(|was| stamp.resembles(was))
    };
    let unseen = replaced.map(|(_, found)| Stamp::of(&found)).filter(is_unseen);
    draft.rename(name).map_err(at(path))?;
    let over = |stamp: Stamp| Applied::OverUnseen { written: stamp::system_time(stamp.changed) };
    Ok(unseen.map_or(Applied::Cleanly, over))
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
