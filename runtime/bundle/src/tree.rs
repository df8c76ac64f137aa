//! Opening paths under a folder that stands for `/`, through no link.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::error::at;
use crate::{BundleError, FileFacts};

const MAX_PATH_BYTES: usize = 4095;

/// Whether `path` is absolute and has one spelling: no `.`, `..`, empty step or NUL.
pub fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    let is_name = |step: &[u8]| !matches!(step, b"" | b"." | b"..") && !step.contains(&0);
    let steps = bytes.strip_prefix(b"/").filter(|_| bytes.len() <= MAX_PATH_BYTES);
    steps.is_some_and(|steps| steps.split(|&byte| byte == b'/').all(is_name))
}

/// A folder that stands for `/`.
#[derive(Debug)]
pub struct Tree(OwnedFd);

impl From<OwnedFd> for Tree {
    fn from(folder: OwnedFd) -> Self {
        Self(folder)
    }
}

impl Tree {
    /// The one at `folder`, whose parents need not stay open to the caller.
    pub fn at(folder: &Path) -> Result<Self, BundleError> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        rustix::fs::open(folder, flags, Mode::empty()).map(Self).map_err(at(folder))
    }

    /// The real `/`.
    pub fn host() -> Result<Self, BundleError> {
        Self::at(Path::new("/"))
    }

    /// Opens a regular file for reading.
    pub fn open_file(&self, path: &Path) -> Result<File, BundleError> {
        self.file(path).map(|(file, _)| file).map_err(at(path))
    }

    pub(crate) fn open(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let mode = if flags.contains(OFlags::CREATE) { 0o600 } else { 0 };
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        let flags = flags | OFlags::CLOEXEC;
        Ok(rustix::fs::openat2(&self.0, path, flags, mode.into(), resolve)?.into())
    }

    /// The files of `/proc` only look regular, and would show the reader's memory whatever its ids.
    pub(crate) fn file(&self, path: &Path) -> io::Result<(File, Metadata)> {
        let file = self.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
        let found = file.metadata()?;
        if !found.is_file() || rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok((file, found))
    }

    /// The folder that holds `path`, and its name there.
    pub(crate) fn parent<'a>(&self, path: &'a Path) -> io::Result<(File, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.open(parent, OFlags::PATH | OFlags::DIRECTORY)?, name))
    }

    /// What is at `path`, which may itself be a link.
    pub(crate) fn look(&self, path: &Path) -> io::Result<(File, Metadata)> {
        let handle = self.open(path, OFlags::PATH | OFlags::NOFOLLOW)?;
        handle.metadata().map(|found| (handle, found))
    }
}

/// Copies a file's content, and fails unless it is what `facts` say.
pub(crate) fn copy_checked(
    source: impl Read,
    mut target: &File,
    path: &Path,
    facts: &FileFacts,
) -> Result<(), BundleError> {
    let mut buffer = vec![0; usize::try_from(facts.bytes.min(256 << 10)).unwrap_or(0)];
    let (mut source, mut hasher) = (source.take(facts.bytes), blake3::Hasher::new());
    loop {
        let count = match source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other.map_err(at(path))?,
        };
        if count == 0 {
            break;
        }
        hasher.update(&buffer[..count]);
        target.write_all(&buffer[..count]).map_err(at(path))?;
    }
    let is_whole = hasher.count() == facts.bytes && facts.hash == hasher.finalize().into();
    is_whole.then_some(()).ok_or_else(|| BundleError::Changed { path: path.into() })
}
