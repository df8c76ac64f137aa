//! An open folder, and its listing.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, SeekFrom, Stat, Timestamps};
use rustix::io::Errno;

use super::{Fault, Result};
use crate::recorder::{Spoiled, Traced};

const BATCH_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Dir {
    /// An `O_PATH` descriptor.
    pub(super) fd: Arc<OwnedFd>,
    /// Where the guest found it: absolute, with no link in it.
    pub(super) path: PathBuf,
    pub(super) writable: bool,
    /// This is the handle that a guest starts with, through which all its C library's paths come.
    pub(super) preopened: bool,
    pub(super) traced: Option<Traced>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub name: Vec<u8>,
    pub inode: u64,
    pub kind: FileType,
    /// Where the listing goes on after this entry.
    pub next: u64,
}

impl Dir {
    /// Under this name, a C library sends every path to the preopened folder.
    pub const PREOPEN_NAME: &str = "/";

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    pub fn is_preopened(&self) -> bool {
        self.preopened
    }

    pub fn stat(&self) -> Result<Stat> {
        Ok(fs::fstat(&self.fd)?)
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        self.spoil(Spoiled::SETS_TIMES);
        Ok(fs::utimensat(self.changeable()?, ".", times, AtFlags::empty())?)
    }

    pub fn sync(&self) -> Result<()> {
        self.unexplained(self.reopen().and_then(|fd| Ok(fs::fsync(fd)?)))
    }

    /// Some entries from position `from` on, `.` and `..` among them; none at the end. The
    /// position is the kernel's, so a listing of any length holds no memory and needs no lock.
    pub(super) fn list(&self, from: u64) -> Result<Vec<Entry>> {
        let fd = self.reopen()?;
        fs::seek(&fd, SeekFrom::Start(from))?;
        let mut buffer = [MaybeUninit::uninit(); BATCH_BYTES];
        let mut batch = RawDir::new(&fd, &mut buffer);
        let mut entries = Vec::new();
        while let Some(entry) = batch.next().transpose()? {
            let name = entry.file_name().to_bytes();
            let kind = match entry.file_type() {
                FileType::Unknown => {
                    fs::statat(&fd, OsStr::from_bytes(name), AtFlags::SYMLINK_NOFOLLOW)
                        .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode))
                }
                known => known,
            };
            let (inode, next) = (entry.ino(), entry.next_entry_cookie());
            entries.push(Entry { name: name.to_vec(), inode, kind, next });
            if batch.is_buffer_empty() {
                break;
            }
        }
        Ok(entries)
    }

    /// All its entries, in the kernel's order.
    pub(super) fn list_all(&self) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let batch = self.unexplained(self.list(entries.last().map_or(0, |last| last.next)))?;
            if batch.is_empty() {
                self.traced.iter().for_each(|traced| traced.listed(&entries));
                return Ok(entries);
            }
            entries.extend(batch);
        }
    }

    pub(super) fn spoil(&self, why: Spoiled) {
        if let Some(traced) = &self.traced {
            traced.spoil(why);
        }
    }

    /// Passes on the result of a system call whose failure no recorded fact would account for.
    pub(super) fn unexplained<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(Fault::Os(errno)) = result {
            self.spoil(Spoiled::Error(errno));
        }
        result
    }

    /// The descriptor, for a call that changes the folder or something in it.
    pub(super) fn changeable(&self) -> Result<&OwnedFd> {
        if self.writable { Ok(&self.fd) } else { Err(Errno::ROFS.into()) }
    }

    fn reopen(&self) -> Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.fd, ".", flags, Mode::empty())?)
    }
}
