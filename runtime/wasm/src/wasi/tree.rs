//! The guest's file tree, and the one function that follows a path through it.
//!
//! The kernel is only ever asked for a single name in a folder that is already inside the tree, and
//! never for `..` or to follow a link. Both are worked out here, in the guest's own paths, so
//! neither can lead out, and both can lead from one folder to another.
//!
//! wasi-libc believes that its working folder is `/`, and sends `/tmp/x` and `tmp/x` as the same
//! bytes. [`Tree::claim`] holds the rule that tells them apart.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{self, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use wasq_task::OsText;

use super::{Dir, Result, SetupError};
use crate::Folder;
use crate::recorder::{Name, Recorder, Traced};

pub(crate) const MAX_PATH_BYTES: usize = 4095;
const MAX_LINKS: usize = 40;
/// Bounds the time of one call, since each `..` walks down from the root again.
const MAX_STEPS: usize = 8192;
const SCRATCH: &str = "tmp";
const MAX_SCRATCH_PATHS: usize = 64;

/// What to do with a symbolic link at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    Follow,
    Keep,
}

pub(crate) struct Tree {
    work: Dir,
    /// The working folder, then the others. A later one wins.
    mounts: Vec<Mount>,
    /// The first paths that were made in `/tmp` but could have been meant as relative.
    made_in_scratch: Mutex<Vec<PathBuf>>,
}

struct Mount {
    dir: Dir,
    identity: (u64, u64),
}

/// Where a path ends.
pub(super) struct Place {
    pub dir: Dir,
    /// One name in `dir`. It is `.` for the top of a folder, which therefore cannot be removed.
    pub name: OsString,
    /// What is there now, as an `O_PATH` descriptor.
    pub found: Option<(OwnedFd, Stat)>,
    /// The same name in a recorder's shadow.
    pub traced: Option<Name>,
}

impl Place {
    fn look_up(dir: Dir, name: OsString) -> Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let found = match fs::openat(&dir.fd, &name, flags, Mode::empty()) {
            Ok(fd) => fs::fstat(&fd).map(|stat| Some((fd, stat))),
            Err(Errno::NOENT) => Ok(None),
            Err(other) => Err(other),
        };
        let found = dir.unexplained(found.map_err(Into::into))?;
        let stat = found.as_ref().map(|(_, stat)| stat);
        let traced = dir.traced.as_ref().and_then(|traced| traced.looked_up(&name, stat));
        Ok(Self { dir, name, found, traced })
    }

    /// What is there, in a recorder's shadow.
    pub fn node(&self) -> Option<Traced> {
        self.traced.as_ref()?.node.clone()
    }

    /// The target of the link that is there.
    pub fn target(&self) -> Result<Vec<u8>> {
        let link = match &self.found {
            Some((link, _)) if self.kind() == Some(FileType::Symlink) => link,
            found => return Err(if found.is_some() { Errno::INVAL } else { Errno::NOENT }.into()),
        };
        let target = fs::readlinkat(link, "", Vec::new()).map_err(Into::into);
        let target = self.dir.unexplained(target)?.into_bytes();
        self.node().iter().for_each(|node| node.led_to(&target));
        Ok(target)
    }

    /// The folder that is there.
    pub fn into_dir(self) -> Option<Dir> {
        let traced = self.node();
        let (fd, _) = self.found?;
        let path = self.dir.path.join(self.name).components().collect();
        Some(Dir { fd: Arc::new(fd), path, writable: self.dir.writable, preopened: false, traced })
    }

    pub fn kind(&self) -> Option<FileType> {
        self.found.as_ref().map(|(_, stat)| FileType::from_raw_mode(stat.st_mode))
    }
}

impl Tree {
    pub(super) fn open(
        work: Folder,
        others: Vec<Folder>,
        recorder: Option<&Arc<Recorder>>,
    ) -> Result<Self, SetupError> {
        let work_path = work.guest.clone();
        let mounts: Vec<_> = [work]
            .into_iter()
            .chain(others)
            .map(|folder| Mount::open(folder, recorder))
            .collect::<Result<_, _>>()?;
        let work = mounts.iter().rfind(|mount| mount.dir.path == work_path).unwrap_or(&mounts[0]);
        Ok(Self { work: work.dir.clone(), mounts, made_in_scratch: Mutex::default() })
    }

    /// The one handle that a guest starts with.
    pub fn preopen(&self) -> Dir {
        Dir { preopened: true, ..self.work.clone() }
    }

    pub fn work_path(&self) -> &Path {
        &self.work.path
    }

    /// Warns of a file left in `/tmp`, in case the guest meant `tmp` in the working folder.
    pub fn note(&self) -> Option<String> {
        let made = wasq_task::lock(&self.made_in_scratch);
        let left = made.iter().find(|path| self.holds(None, path))?;
        let left = OsText::from(left);
        Some(format!(
            "the program left /{left} behind; if it meant {left} in the working folder, create \
             the folder {SCRATCH} there first"
        ))
    }

    /// Finds what a path names.
    pub(super) fn find(&self, start: &Dir, path: &[u8], links: Links) -> Result<Place> {
        self.resolve(start, path, links, false)
    }

    /// Finds where a path would be made.
    pub(super) fn find_new(&self, start: &Dir, path: &[u8], links: Links) -> Result<Place> {
        self.resolve(start, path, links, true)
    }

    fn resolve(&self, start: &Dir, bytes: &[u8], links: Links, creating: bool) -> Result<Place> {
        match bytes.len() {
            0 => return Err(Errno::NOENT.into()),
            1..=MAX_PATH_BYTES => {}
            _ => return Err(Errno::NAMETOOLONG.into()),
        }
        let path = Path::new(OsStr::from_bytes(bytes));
        let claim = if start.preopened { self.claim(path, creating) } else { None };
        let absolute = claim.is_some() || path.has_root();
        let place = self.walk((!absolute).then_some(start), path, links)?;
        if bytes.ends_with(b"/") && place.kind().is_some_and(|kind| kind != FileType::Directory) {
            return Err(Errno::NOTDIR.into());
        }
        if creating && place.found.is_none() && claim == Some(Path::new(SCRATCH)) {
            let mut made = wasq_task::lock(&self.made_in_scratch);
            if made.len() < MAX_SCRATCH_PATHS {
                made.push(path.to_owned());
            }
        }
        Ok(place)
    }

    /// If `path` is an absolute path that has lost its slash, gives the folder's part of it.
    ///
    /// It is one if it starts with a folder's path, unless the working folder holds that same path
    /// or is about to: making `tmp` always makes it in the working folder.
    fn claim<'a>(&'a self, path: &'a Path, creating: bool) -> Option<&'a Path> {
        let first = Path::new(path.iter().next().filter(|&name| name != "." && name != "..")?);
        if creating && self.work.writable && path == first {
            return None;
        }
        (self.mounts.iter())
            .filter_map(|mount| match mount.dir.path.strip_prefix("/").ok()? {
                // The whole file system is a folder: each name at its top counts as one.
                top if top.as_os_str().is_empty() => self.holds(None, first).then_some(first),
                prefix => path.starts_with(prefix).then_some(prefix),
            })
            .filter(|prefix| !self.holds(Some(&self.work), prefix))
            .max_by_key(|prefix| prefix.as_os_str().len())
    }

    fn holds(&self, start: Option<&Dir>, path: &Path) -> bool {
        self.walk(start, path, Links::Keep).is_ok_and(|place| place.found.is_some())
    }

    /// Follows `path` from `start`, or from the root.
    fn walk(&self, start: Option<&Dir>, path: &Path, links: Links) -> Result<Place> {
        let mut at = start.map_or_else(|| self.root(), |dir| Position::In(dir.clone()));
        let mut ahead: Vec<OsString> = names_reversed(path).collect();
        let mut links_followed = 0;
        for _ in 0..MAX_STEPS {
            let Some(name) = ahead.pop() else {
                let Position::In(dir) = at else { return Err(Errno::NOENT.into()) };
                return Place::look_up(dir, ".".into());
            };
            if name == "." {
                continue;
            }
            if name == ".." {
                ahead.extend(names_reversed(at.path().parent().unwrap_or(at.path())));
                at = self.root();
                continue;
            }

            let path = at.path().join(&name);
            if let Some(dir) = self.mounted_at(&path) {
                at = Position::In(dir);
                continue;
            }
            let leads_to_mount =
                || self.mounts.iter().any(|mount| mount.dir.path.starts_with(&path));
            let Position::In(dir) = at else {
                if !leads_to_mount() {
                    return Err(Errno::NOENT.into());
                }
                at = Position::Above(path);
                continue;
            };

            let place = Place::look_up(dir, name)?;
            let last = ahead.is_empty();
            let same_mount = self.same_folder(&place);
            at = match place.kind() {
                Some(FileType::Symlink) if !last || links == Links::Follow => {
                    links_followed += 1;
                    if links_followed > MAX_LINKS {
                        break;
                    }
                    let target = place.target()?;
                    let target = Path::new(OsStr::from_bytes(&target));
                    ahead.extend(names_reversed(target));
                    if target.has_root() { self.root() } else { Position::In(place.dir) }
                }
                Some(FileType::Directory) if !last || same_mount.is_some() => {
                    let writable = same_mount.unwrap_or(&place.dir).writable;
                    Position::In(Dir { writable, ..place.into_dir().ok_or(Errno::NOENT)? })
                }
                _ if last => return Ok(place),
                _ if leads_to_mount() => Position::Above(path),
                None => return Err(Errno::NOENT.into()),
                Some(_) => return Err(Errno::NOTDIR.into()),
            };
        }
        Err(Errno::LOOP.into())
    }

    fn root(&self) -> Position {
        let root = Path::new("/");
        self.mounted_at(root).map_or_else(|| Position::Above(root.into()), Position::In)
    }

    fn mounted_at(&self, path: &Path) -> Option<Dir> {
        self.mounts.iter().rfind(|mount| mount.dir.path == path).map(|mount| mount.dir.clone())
    }

    /// A folder keeps its rights under any name, or renaming its parent would make it writable.
    fn same_folder(&self, place: &Place) -> Option<&Dir> {
        let identity = identity(&place.found.as_ref()?.1);
        self.mounts.iter().rfind(|mount| mount.identity == identity).map(|mount| &mount.dir)
    }
}

impl Mount {
    fn open(
        Folder { host, guest, writable }: Folder,
        recorder: Option<&Arc<Recorder>>,
    ) -> Result<Self, SetupError> {
        let open = || {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let fd = fs::open(&host, flags, Mode::empty())?;
            let stat = fs::fstat(&fd)?;
            let traced = recorder.and_then(|recorder| recorder.mount(&guest, &stat));
            let dir = Dir { fd: Arc::new(fd), path: guest, writable, preopened: false, traced };
            Ok(Self { dir, identity: identity(&stat) })
        };
        open().map_err(|cause| SetupError::Folder { path: host, cause })
    }
}

enum Position {
    In(Dir),
    /// On the way to a folder, where there is nothing to see.
    Above(PathBuf),
}

impl Position {
    fn path(&self) -> &Path {
        match self {
            Self::In(dir) => &dir.path,
            Self::Above(path) => path,
        }
    }
}

fn identity(stat: &Stat) -> (u64, u64) {
    (stat.st_dev, stat.st_ino)
}

fn names_reversed(path: &Path) -> impl Iterator<Item = OsString> {
    let names = path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/');
    names.filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).to_owned())
}
