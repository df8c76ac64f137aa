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
use crate::recorder::{Name, Spoiled, Tap};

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
        let empties = flags.contains(OFlags::TRUNC);
        let replaces =
            empties && flags.contains(OFlags::CREATE) && !exclusive && !path.ends_with(b"/");
        let charge = match kind {
            Some(_) if exclusive => return Err(Errno::EXIST.into()),
            Some(FileType::Directory) if changes => return Err(Errno::ISDIR.into()),
            Some(FileType::Directory) => {
                return Ok(Handle::Dir(Arc::new(place.into_dir().ok_or(Errno::NOENT)?)));
            }
            Some(_) if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR.into()),
            Some(FileType::Symlink) => return Err(Errno::LOOP.into()),
            // Whether the file was there must not show in a reproducible run.
            Some(FileType::RegularFile) if is_exact && replaces => ENTRY_BYTES,
            Some(FileType::RegularFile) => 0,
            // What a pipe or a device gives is no function of the inputs.
            Some(_) if is_exact => return Err(Errno::ACCESS.into()),
            Some(_) => 0,
            None if !flags.contains(OFlags::CREATE) => return Err(Errno::NOENT.into()),
            None if path.ends_with(b"/") => return Err(Errno::ISDIR.into()),
            None => ENTRY_BYTES,
        };

        let Place { dir, name, .. } = &place;
        let parent = if changes { dir.changeable()? } else { &dir.fd };
        let mode = match access {
            Access { write: false, .. } => OFlags::RDONLY,
            Access { read: false, .. } => OFlags::WRONLY,
            Access { .. } => OFlags::RDWR,
        };
        // Without NONBLOCK, opening a named pipe would wait past the deadline for its other end.
        let flags =
            flags | mode | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = || Ok(fs::openat(parent, name, flags, Mode::from(0o666))?);
        let fd = dir.unexplained(self.disk.spend(charge, open))?;
        let watched = place.traced.as_ref().and_then(|traced| {
            if replaces {
                traced.replaced_unseen(place.found.as_ref().map(|(_, stat)| stat));
            }
            let node = place.node().or_else(|| traced.made(FileType::RegularFile, None))?;
            let stat = dir.unexplained(fs::fstat(&fd).map_err(Into::into)).ok()?;
            node.opened(traced, access, (kind.is_none(), empties), &stat)
        });
        let file = File::new(Some(fd), access, Origin::Folder { writable: dir.writable })?;
        let file = if is_exact { file.known_as(dir.path.join(name)) } else { file };
        Ok(Handle::File(Arc::new(file.tapped(watched.map(Tap::File)))))
    }

    pub fn stat(&self, start: &Dir, path: &[u8], links: Links) -> Result<Stat> {
        let place = self.tree.find(start, path, links)?;
        let stat = place.found.as_ref().ok_or(Errno::NOENT)?.1;
        match (place.node(), place.kind()) {
            (Some(node), Some(FileType::RegularFile)) => node.measured(stat.st_size.unsigned_abs()),
            // Its size is the length of its target.
            (Some(_), Some(FileType::Symlink)) => drop(place.target()?),
            _ => {}
        }
        Ok(if self.listings.is_some() {
            fixed(stat, &place.dir.path.join(place.name))
        } else {
            stat
        })
    }

    pub fn read_link(&self, start: &Dir, path: &[u8]) -> Result<Vec<u8>> {
        self.tree.find(start, path, Links::Keep)?.target()
    }

    pub fn set_times(&self, start: &Dir, path: &[u8], links: Links, to: &Timestamps) -> Result<()> {
        let place = self.tree.find(start, path, links)?;
        place.dir.spoil(Spoiled::SETS_TIMES);
        Ok(fs::utimensat(place.dir.changeable()?, &place.name, to, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn make_dir(&self, start: &Dir, path: &[u8]) -> Result<()> {
        let make = |dir: &OwnedFd, name: &OsStr| fs::mkdirat(dir, name, Mode::from(0o777));
        let place = self.make(start, path, true, make)?;
        place.traced.and_then(|name| name.made(FileType::Directory, None));
        Ok(())
    }

    pub fn make_symlink(&self, target: &[u8], start: &Dir, path: &[u8]) -> Result<()> {
        let make =
            |dir: &OwnedFd, name: &OsStr| fs::symlinkat(OsStr::from_bytes(target), dir, name);
        self.make(start, path, false, make)?
            .traced
            .and_then(|name| name.made(FileType::Symlink, Some(target)));
        Ok(())
    }

    pub fn make_link(&self, from: (&Dir, &[u8]), links: Links, to: (&Dir, &[u8])) -> Result<()> {
        let source = self.tree.find(from.0, from.1, links)?;
        // A second name in a writable folder would make a read-only file writable.
        let source_dir = source.dir.changeable()?;
        let made = self.make(to.0, to.1, false, |dir, name| {
            fs::linkat(source_dir, &source.name, dir, name, AtFlags::empty())
        });
        pass_on(&source, &source.dir.unexplained(made)?, false);
        Ok(())
    }

    pub fn rename(&self, from: (&Dir, &[u8]), to: (&Dir, &[u8])) -> Result<()> {
        let takes_any = !to.1.ends_with(b"/");
        let from = self.tree.find(from.0, from.1, Links::Keep)?;
        let to = self.tree.find_new(to.0, to.1, Links::Keep)?;
        let (from_dir, to_dir) = (from.dir.changeable()?, to.dir.changeable()?);
        if from.found.is_none() {
            return Err(Errno::NOENT.into());
        }
        if !takes_any && from.kind() != Some(FileType::Directory) {
            return Err(Errno::NOTDIR.into());
        }
        // Only for what it notes: the kernel knows which error comes first.
        is_known_to_hold_names(&to);
        let renamed = fs::renameat(from_dir, &from.name, to_dir, &to.name);
        to.dir.unexplained(from.dir.unexplained(renamed.map_err(Into::into)))?;
        if let Some(name) =
            to.traced.as_ref().filter(|_| takes_any && from.kind() != Some(FileType::Directory))
        {
            name.replaced_unseen(to.found.as_ref().map(|(_, stat)| stat));
        }
        pass_on(&from, &to, true);
        Ok(())
    }

    pub fn remove_file(&self, start: &Dir, path: &[u8]) -> Result<()> {
        self.remove(start, path, AtFlags::empty())
    }

    pub fn remove_dir(&self, start: &Dir, path: &[u8]) -> Result<()> {
        self.remove(start, path, AtFlags::REMOVEDIR)
    }

    fn remove(&self, start: &Dir, path: &[u8], flags: AtFlags) -> Result<()> {
        let place = self.tree.find(start, path, Links::Keep)?;
        let dir = place.dir.changeable()?;
        // C's `remove` tries both ways, and these answers follow from what is there.
        let is_folder = place.kind().ok_or(Errno::NOENT)? == FileType::Directory;
        match (is_folder, flags.contains(AtFlags::REMOVEDIR)) {
            (true, false) => return Err(Errno::ISDIR.into()),
            (false, true) => return Err(Errno::NOTDIR.into()),
            _ if is_known_to_hold_names(&place) => return Err(Errno::NOTEMPTY.into()),
            _ => {}
        }
        place.dir.unexplained(fs::unlinkat(dir, &place.name, flags).map_err(Into::into))?;
        place.traced.iter().for_each(Name::removed);
        Ok(())
    }

    fn make(
        &self,
        start: &Dir,
        path: &[u8],
        is_folder: bool,
        make: impl FnOnce(&OwnedFd, &OsStr) -> io::Result<()>,
    ) -> Result<Place> {
        let place = self.tree.find_new(start, path, Links::Keep)?;
        if place.found.is_some() {
            return Err(Errno::EXIST.into());
        }
        if path.ends_with(b"/") && !is_folder {
            return Err(Errno::NOENT.into());
        }
        let dir = place.dir.changeable()?;
        place.dir.unexplained(self.disk.spend(ENTRY_BYTES, || Ok(make(dir, &place.name)?)))?;
        Ok(place)
    }
}

/// Lists a folder that is about to go, for a recorder: that works only if it is empty.
fn is_known_to_hold_names(place: &Place) -> bool {
    let is_folder = place.kind() == Some(FileType::Directory) && place.name != ".";
    let Some((fd, _)) = place.found.as_ref().filter(|_| is_folder && place.traced.is_some()) else {
        return false;
    };
    let Ok(fd) = fd.try_clone() else { return false };
    let folder = Dir { fd: Arc::new(fd), traced: place.node(), ..place.dir.clone() };
    folder.list_all().is_ok_and(|entries| entries.len() > 2)
}

fn pass_on(from: &Place, to: &Place, moved: bool) {
    match (&from.traced, &to.traced) {
        (Some(from), Some(to)) => from.passed_on(to, moved),
        _ => [from, to].iter().for_each(|place| {
            place.dir.spoil(Spoiled::Unrecordable("moves files into or out of a private folder"));
        }),
    }
}
