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
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::{self, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use wasq_task::OsText;

use super::{Dir, Result, SetupError};
use crate::Folder;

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
}

impl Place {
    pub fn kind(&self) -> Option<FileType> {
        self.found.as_ref().map(|(_, stat)| FileType::from_raw_mode(stat.st_mode))
    }
}

impl Tree {
    pub(super) fn open(work: Folder, others: Vec<Folder>) -> Result<Self, SetupError> {
        let work_path = work.guest.clone();
        let mounts: Vec<_> =
            [work].into_iter().chain(others).map(Mount::open).collect::<Result<_, _>>()?;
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
        let made = self.made_in_scratch.lock().unwrap_or_else(PoisonError::into_inner);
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
            let mut made = self.made_in_scratch.lock().unwrap_or_else(PoisonError::into_inner);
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
                return Ok(Place { found: look_up(&dir, ".".as_ref())?, dir, name: ".".into() });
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

            let place = Place { found: look_up(&dir, &name)?, dir, name };
            let last = ahead.is_empty();
            let (kind, same_mount) = (place.kind(), self.same_folder(&place));
            at = match (kind, place.found) {
                (Some(FileType::Symlink), Some((link, _))) if !last || links == Links::Follow => {
                    links_followed += 1;
                    if links_followed > MAX_LINKS {
                        break;
                    }
                    let target = fs::readlinkat(link, "", Vec::new())?;
                    let target = Path::new(OsStr::from_bytes(target.as_bytes()));
                    ahead.extend(names_reversed(target));
                    if target.has_root() { self.root() } else { Position::In(place.dir) }
                }
                (Some(FileType::Directory), Some((fd, _))) if !last || same_mount.is_some() => {
                    let writable = same_mount.unwrap_or(&place.dir).writable;
                    Position::In(Dir { fd: Arc::new(fd), path, writable, preopened: false })
                }
                (_, found) if last => return Ok(Place { found, ..place }),
                _ if leads_to_mount() => Position::Above(path),
                (_, None) => return Err(Errno::NOENT.into()),
                (_, Some(_)) => return Err(Errno::NOTDIR.into()),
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
    fn open(Folder { host, guest, writable }: Folder) -> Result<Self, SetupError> {
        let open = || {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let fd = fs::open(&host, flags, Mode::empty())?;
            let identity = identity(&fs::fstat(&fd)?);
            let dir = Dir { fd: Arc::new(fd), path: guest, writable, preopened: false };
            Ok(Self { dir, identity })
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

fn look_up(dir: &Dir, name: &OsStr) -> Result<Option<(OwnedFd, Stat)>> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match fs::openat(&dir.fd, name, flags, Mode::empty()) {
        Ok(fd) => Ok(Some(fs::fstat(&fd).map(|stat| (fd, stat))?)),
        Err(Errno::NOENT) => Ok(None),
        Err(other) => Err(other.into()),
    }
}
