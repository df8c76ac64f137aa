//! The calls that take a path.
//!
//! Each finds its place in the tree, then acts on that one name without following a link. A change
//! needs a writable folder, and a new name counts against the disk limit.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat, Timestamps};
use rustix::io::{self, Errno};

use super::file::Origin;
use super::fixed::fixed;
use super::tree::Place;
use super::{Access, Dir, ENTRY_BYTES, File, Host, Links, Result};

/// Something that a guest has open.
#[derive(Clone)]
pub(crate) enum Handle {
    File(Arc<File>),
    Dir(Arc<Dir>),
}

impl Handle {
    pub fn file(&self) -> Result<&Arc<File>> {
        match self {
            Self::File(file) => Ok(file),
            Self::Dir(_) => Err(Errno::ISDIR.into()),
        }
    }

    pub fn dir(&self) -> Result<&Arc<Dir>> {
        match self {
            Self::File(_) => Err(Errno::NOTDIR.into()),
            Self::Dir(dir) => Ok(dir),
        }
    }

    pub fn kind(&self) -> FileType {
        self.file().map_or(FileType::Directory, |file| file.kind())
    }

    /// `None` for a stream with nothing behind it.
    pub(super) fn stat(&self) -> Result<Option<Stat>> {
        match self {
            Self::File(file) => file.stat(),
            Self::Dir(dir) => dir.stat().map(Some),
        }
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        match self {
            Self::File(file) => file.set_times(times),
            Self::Dir(dir) => dir.set_times(times),
        }
    }

    pub fn sync(&self) -> Result<()> {
        match self {
            Self::File(file) => file.sync(),
            Self::Dir(dir) => dir.sync(),
        }
    }
}

/// How to open a path.
pub(crate) struct Open {
    pub access: Access,
    pub links: Links,
    /// Any of `CREATE`, `EXCL`, `TRUNC`, `DIRECTORY` and `SYNC`.
    pub flags: OFlags,
}

impl Host {
    pub fn open(&self, start: &Dir, path: &[u8], how: Open) -> Result<Handle> {
        let Open { access, links, flags } = how;
        if let Some(device) = File::device(path, access).filter(|_| start.preopened)
            && self.stat(start, path, links).is_err()
        {
            return Ok(Handle::File(Arc::new(device)));
        }
        let exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let changes = access.write || flags.intersects(OFlags::CREATE | OFlags::TRUNC);
        let place = if flags.contains(OFlags::CREATE) {
            self.tree.find_new(start, path, if exclusive { Links::Keep } else { links })?
        } else {
            self.tree.find(start, path, links)?
        };
        let (kind, is_exact) = (place.kind(), self.listings.is_some());
        let Place { dir, name, found } = place;
        let charge = match (kind, found) {
            (Some(_), _) if exclusive => return Err(Errno::EXIST.into()),
            (Some(FileType::Directory), _) if changes => return Err(Errno::ISDIR.into()),
            (Some(FileType::Directory), Some((fd, _))) => {
                let path = dir.path.join(name).components().collect();
                let dir = Dir { fd: Arc::new(fd), path, preopened: false, ..dir };
                return Ok(Handle::Dir(Arc::new(dir)));
            }
            (Some(_), _) if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR.into()),
            // What a pipe or a device gives is no function of the inputs.
            (Some(kind), _) if is_exact && !matches!(kind, FileType::RegularFile | FileType::Symlink) => {
                return Err(Errno::ACCESS.into());
            }
            (Some(_), _) => 0,
            (None, _) if !flags.contains(OFlags::CREATE) => return Err(Errno::NOENT.into()),
            (None, _) if path.ends_with(b"/") => return Err(Errno::ISDIR.into()),
            (None, _) => ENTRY_BYTES,
        };

        let parent = if changes { dir.changeable()? } else { &dir.fd };
        let mode = match access {
            Access { write: false, .. } => OFlags::RDONLY,
            Access { read: false, .. } => OFlags::WRONLY,
            Access { .. } => OFlags::RDWR,
        };
        // Without NONBLOCK, opening a named pipe would wait past the deadline for its other end.
        let flags =
            flags | mode | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = || Ok(fs::openat(parent, &name, flags, Mode::from(0o666))?);
        let fd = self.disk.spend(charge, open)?;
        let file = File::new(Some(fd), access, Origin::Folder { writable: dir.writable })?;
        Ok(Handle::File(Arc::new(if is_exact { file.known_as(dir.path.join(name)) } else { file })))
    }

    pub fn stat(&self, start: &Dir, path: &[u8], links: Links) -> Result<Stat> {
        let Place { dir, name, found } = self.tree.find(start, path, links)?;
        let stat = found.ok_or(Errno::NOENT)?.1;
        Ok(if self.listings.is_some() { fixed(stat, &dir.path.join(name)) } else { stat })
    }

    pub fn read_link(&self, start: &Dir, path: &[u8]) -> Result<Vec<u8>> {
        let place = self.tree.find(start, path, Links::Keep)?;
        Ok(fs::readlinkat(&place.dir.fd, &place.name, Vec::new())?.into_bytes())
    }

    pub fn set_times(&self, start: &Dir, path: &[u8], links: Links, to: &Timestamps) -> Result<()> {
        let place = self.tree.find(start, path, links)?;
        Ok(fs::utimensat(place.dir.changeable()?, &place.name, to, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn make_dir(&self, start: &Dir, path: &[u8]) -> Result<()> {
        self.make(start, path, |dir, name| fs::mkdirat(dir, name, Mode::from(0o777)))
    }

    pub fn make_symlink(&self, target: &[u8], start: &Dir, path: &[u8]) -> Result<()> {
        self.make(start, path, |dir, name| fs::symlinkat(OsStr::from_bytes(target), dir, name))
    }

    pub fn make_link(&self, from: (&Dir, &[u8]), links: Links, to: (&Dir, &[u8])) -> Result<()> {
        let source = self.tree.find(from.0, from.1, links)?;
        // A second name in a writable folder would make a read-only file writable.
        let source_dir = source.dir.changeable()?;
        self.make(to.0, to.1, |dir, name| {
            fs::linkat(source_dir, &source.name, dir, name, AtFlags::empty())
        })
    }

    pub fn rename(&self, from: (&Dir, &[u8]), to: (&Dir, &[u8])) -> Result<()> {
        let from = self.tree.find(from.0, from.1, Links::Keep)?;
        let to = self.tree.find_new(to.0, to.1, Links::Keep)?;
        Ok(fs::renameat(from.dir.changeable()?, &from.name, to.dir.changeable()?, &to.name)?)
    }

    pub fn remove_file(&self, start: &Dir, path: &[u8]) -> Result<()> {
        self.remove(start, path, AtFlags::empty())
    }

    pub fn remove_dir(&self, start: &Dir, path: &[u8]) -> Result<()> {
        self.remove(start, path, AtFlags::REMOVEDIR)
    }

    fn remove(&self, start: &Dir, path: &[u8], flags: AtFlags) -> Result<()> {
        let place = self.tree.find(start, path, Links::Keep)?;
        Ok(fs::unlinkat(place.dir.changeable()?, &place.name, flags)?)
    }

    fn make(
        &self,
        start: &Dir,
        path: &[u8],
        make: impl FnOnce(&OwnedFd, &OsStr) -> io::Result<()>,
    ) -> Result<()> {
        let place = self.tree.find_new(start, path, Links::Keep)?;
        if place.found.is_some() {
            return Err(Errno::EXIST.into());
        }
        let dir = place.dir.changeable()?;
        self.disk.spend(ENTRY_BYTES, || Ok(make(dir, &place.name)?))
    }
}
