//! An open file, pipe or terminal. Every byte that a guest writes is counted here.
//!
//! stdin, stdout and stderr belong to the caller: a guest may read or write them in order, and seek
//! in stdin, but cannot change their size, times or flags.

use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{self, FileType, SeekFrom, Stat, Timestamps};
use rustix::io::{self, Errno, ReadWriteFlags};

use super::lines::Lines;
use super::wait::any_ready;
use super::{Clock, Disk, Fault, Host, Result, Stop};
use crate::recorder::{Spoiled, Tap};

/// The most that one system call writes to a file, so that the deadline is looked at in between.
const FILE_CHUNK_BYTES: usize = 8 << 20;
/// A pipe that polls as writable takes this much without blocking.
const PIPE_CHUNK_BYTES: usize = rustix::pipe::PIPE_BUF;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Access {
    pub read: bool,
    pub write: bool,
}

impl Access {
    pub const READ: Self = Self { read: true, write: false };
    pub const WRITE: Self = Self { read: false, write: true };
}

/// Where in a file to read or write.
#[derive(Clone, Copy)]
pub(crate) enum At {
    Cursor,
    Offset(u64),
    End,
}

impl At {
    /// Where to go on after `bytes`.
    pub fn after(self, bytes: usize) -> Self {
        match self {
            Self::Offset(offset) => Self::Offset(offset.saturating_add(bytes as u64)),
            Self::Cursor | Self::End => self,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Stdio,
    Folder { writable: bool },
}

pub(crate) struct File {
    /// `None` is empty to read, and discards what is written.
    pub(super) fd: Option<OwnedFd>,
    kind: FileType,
    access: Access,
    origin: Origin,
    /// The cursor may be past the end, which spares every other write the calls to find out.
    sought: AtomicBool,
    /// Where what is written goes instead, for a stream that ranks share.
    lines: Option<Lines>,
    poses_as_terminal: bool,
    /// It reads as random bytes.
    is_random: bool,
    /// Whatever it is, it behaves as a pipe that is always ready and fills each read.
    poses_as_pipe: bool,
    /// Where a reproducible run opened it.
    path: Option<PathBuf>,
    pub(super) tap: Option<Tap>,
}

impl File {
    pub(super) fn stdio(fd: Option<OwnedFd>, access: Access) -> io::Result<Self> {
        Self::new(fd, access, Origin::Stdio)
    }

    pub(super) fn new(fd: Option<OwnedFd>, access: Access, origin: Origin) -> io::Result<Self> {
        let stat = fd.as_ref().map(fs::fstat).transpose()?;
        let kind = stat.map_or(FileType::Fifo, |stat| FileType::from_raw_mode(stat.st_mode));
        let sought = AtomicBool::new(false);
        Ok(Self {
            fd,
            kind,
            access,
            origin,
            sought,
            lines: None,
            poses_as_terminal: false,
            is_random: false,
            poses_as_pipe: false,
            path: None,
            tap: None,
        })
    }

    /// The device that a path from the root names. The machine's own are never opened.
    pub(super) fn device(path: &[u8], access: Access) -> Option<Self> {
        let is_random = match path.strip_prefix(b"/").unwrap_or(path) {
            b"dev/null" => false,
            b"dev/random" | b"dev/urandom" => true,
            _ => return None,
        };
        let empty = Self::stdio(None, access).ok()?;
        Some(Self { kind: FileType::CharacterDevice, is_random, ..empty })
    }

    pub(super) fn by_line(lines: Lines) -> Self {
        Self {
            fd: None,
            kind: FileType::Fifo,
            access: Access::WRITE,
            origin: Origin::Stdio,
            sought: AtomicBool::new(false),
            poses_as_terminal: lines.target().is_terminal(),
            lines: Some(lines),
            is_random: false,
            poses_as_pipe: false,
            path: None,
            tap: None,
        }
    }

    pub(super) fn posing_as_terminal(self) -> Self {
        Self { poses_as_terminal: true, ..self }
    }

    pub(super) fn posing_as_pipe(self, poses_as_pipe: bool) -> Self {
        Self { poses_as_pipe, ..self }
    }

    pub(super) fn known_as(self, path: PathBuf) -> Self {
        Self { path: Some(path), ..self }
    }

    pub(super) fn tapped(self, tap: Option<Tap>) -> Self {
        Self { tap, ..self }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(super) fn lines(&self) -> Option<&Lines> {
        self.lines.as_ref()
    }

    pub fn kind(&self) -> FileType {
        match (self.poses_as_terminal, self.poses_as_pipe) {
            (true, _) => FileType::CharacterDevice,
            (_, true) => FileType::Fifo,
            _ => self.kind,
        }
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn is_terminal(&self) -> bool {
        self.poses_as_terminal
            || self.kind() == FileType::CharacterDevice
                && self.fd.as_ref().is_some_and(rustix::termios::isatty)
    }

    pub fn is_seekable(&self) -> bool {
        self.kind() == FileType::RegularFile && !(self.origin == Origin::Stdio && self.access.write)
    }

    /// `None` for a stream with nothing behind it.
    pub fn stat(&self) -> Result<Option<Stat>> {
        let stat = self.fd.as_ref().map(fs::fstat).transpose()?;
        stat.iter().for_each(|stat| self.note_size(stat.st_size.unsigned_abs()));
        Ok(stat)
    }

    /// Whether a read or a write, as `flags` say, would return at once.
    pub fn is_ready(&self, flags: PollFlags) -> Result<bool> {
        let watched = self.watch(flags).filter(|_| !self.poses_as_pipe);
        watched.map_or(Ok(true), |watched| any_ready(&mut [watched], Duration::ZERO))
    }

    /// `None` for a file that never blocks.
    pub(super) fn watch(&self, flags: PollFlags) -> Option<PollFd<'_>> {
        let fd = self.fd.as_ref().filter(|_| self.kind != FileType::RegularFile)?;
        Some(PollFd::new(fd, flags))
    }

    /// Waits for data, and reads what there is. Zero bytes is the end.
    pub fn read(&self, host: &Host, buffer: &mut [u8], at: At) -> Result<usize> {
        if !self.access.read {
            return Err(Errno::BADF.into());
        }
        if self.is_random {
            let count = buffer.len().min(FILE_CHUNK_BYTES);
            return Ok(host.fill_random(&mut buffer[..count]).map(|()| count)?);
        }
        if self.poses_as_pipe {
            return self.fill(host, buffer, at);
        }
        let Some(fd) = self.fd.as_ref().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        if self.origin == Origin::Stdio && host.has_lines() && !self.is_ready(PollFlags::IN)? {
            // Somebody must see the prompt, which has no newline, before there is input.
            host.flush_lines();
        }
        let count = self.when_ready(&host.clock, PollFlags::IN, || match at {
            At::Cursor => io::read(fd, &mut *buffer),
            At::Offset(offset) => io::pread(fd, &mut *buffer, offset),
            At::End => Ok(0),
        })?;
        self.note_read(fd, at, buffer.len(), &buffer[..count])?;
        Ok(count)
    }

    /// Writes all of `bytes`, or as many as the disk limit allows before it ends the task. The
    /// count is short only if the system failed after taking some.
    pub fn write(&self, host: &Host, bytes: &[u8], at: At) -> Result<usize> {
        self.write_within(&host.clock, &host.disk, bytes, at)
    }

    pub(super) fn write_within(
        &self,
        clock: &Clock,
        disk: &Disk,
        bytes: &[u8],
        at: At,
    ) -> Result<usize> {
        if !self.access.write {
            return Err(Errno::BADF.into());
        }
        let at = match at {
            At::Offset(_) if !self.is_seekable() => return Err(Errno::SPIPE.into()),
            At::End if !self.is_seekable() => At::Cursor,
            at => at,
        };
        let mut done = 0;
        while done < bytes.len() {
            match self.write_some(clock, disk, &bytes[done..], at.after(done)) {
                Ok(count) => done += count,
                Err(Fault::Os(Errno::PIPE)) => return Err(Stop::OutputClosed.into()),
                // Few programs look at what `printf` returns.
                Err(Fault::Os(errno)) if self.origin == Origin::Stdio => {
                    return Err(Stop::OutputLost(errno).into());
                }
                Err(Fault::Os(_)) if done > 0 => break,
                Err(fault) => return Err(fault),
            }
            if done < bytes.len() {
                clock.left()?;
            }
        }
        Ok(done)
    }

    fn write_some(&self, clock: &Clock, disk: &Disk, bytes: &[u8], at: At) -> Result<usize> {
        if let Some(lines) = &self.lines {
            return lines.write(disk, bytes);
        }
        let Some(fd) = &self.fd else {
            let count = disk.write(bytes, |bytes| Ok(bytes.len()))?;
            return self.note_write(None, at, &bytes[..count]).map(|()| count);
        };
        let start = match at {
            At::Offset(offset) => Some(offset),
            At::Cursor if self.sought.load(Relaxed) => Some(fs::tell(fd)?),
            At::Cursor | At::End => None,
        };
        let hole = start.map_or(Ok(0), |start| self.growth_to(start))?;
        let chunk =
            if self.kind == FileType::RegularFile { FILE_CHUNK_BYTES } else { PIPE_CHUNK_BYTES };
        let count = disk.spend(hole, || {
            disk.write(&bytes[..bytes.len().min(chunk)], |bytes| {
                self.when_ready(clock, PollFlags::OUT, || match at {
                    At::Cursor => io::write(fd, bytes),
                    At::Offset(offset) => io::pwrite(fd, bytes, offset),
                    // This offset makes the kernel move the cursor to the new end.
                    At::End => {
                        io::pwritev2(fd, &[IoSlice::new(bytes)], u64::MAX, ReadWriteFlags::APPEND)
                    }
                })
            })
        })?;
        self.note_write(Some(fd), at, &bytes[..count])?;
        if matches!(at, At::Cursor) {
            self.sought.store(false, Relaxed);
        }
        Ok(count)
    }

    pub(super) fn when_ready(
        &self,
        clock: &Clock,
        flags: PollFlags,
        mut transfer: impl FnMut() -> io::Result<usize>,
    ) -> Result<usize> {
        loop {
            if let Some(watched) = self.watch(flags) {
                clock.wait_for(watched)?;
            }
            match transfer() {
                Err(Errno::AGAIN | Errno::INTR) => clock.left()?,
                result => return self.unexplained(result),
            };
        }
    }

    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        let fd = self.fd.as_ref().filter(|_| self.is_seekable()).ok_or(Errno::SPIPE)?;
        if to != SeekFrom::Current(0) {
            self.sought.store(true, Relaxed);
        }
        if let (SeekFrom::End(distance), Some(Tap::File(_))) = (to, &self.tap) {
            let end = self.stat()?.map_or(0, |stat| stat.st_size.unsigned_abs());
            let position = end.checked_add_signed(distance).ok_or(Errno::INVAL)?;
            return self.unexplained(fs::seek(fd, SeekFrom::Start(position)));
        }
        self.unexplained(fs::seek(fd, to))
    }

    pub fn set_size(&self, host: &Host, size: u64) -> Result<()> {
        let fd = self.resizable()?;
        self.sought.store(true, Relaxed);
        host.disk.spend(self.growth_to(size)?, || self.unexplained(fs::ftruncate(fd, size)))?;
        self.note_resize(size);
        Ok(())
    }

    /// Makes the file at least `size` bytes long.
    pub fn extend(&self, host: &Host, size: u64) -> Result<()> {
        self.resizable()?;
        if self.growth_to(size)? > 0 { self.set_size(host, size) } else { Ok(()) }
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        self.spoil(Spoiled::SETS_TIMES);
        Ok(fs::futimens(self.changeable()?, times)?)
    }

    pub fn sync(&self) -> Result<()> {
        self.unexplained(self.fd.as_ref().filter(|_| !self.poses_as_pipe).map_or(Ok(()), fs::fsync))
    }

    fn growth_to(&self, size: u64) -> Result<u64> {
        Ok(size.saturating_sub(self.stat()?.map_or(0, |stat| stat.st_size.unsigned_abs())))
    }

    fn resizable(&self) -> Result<BorrowedFd<'_>> {
        let fd = self.changeable()?;
        if self.access.write { Ok(fd) } else { Err(Errno::INVAL.into()) }
    }

    fn changeable(&self) -> Result<BorrowedFd<'_>> {
        match (&self.fd, self.origin) {
            (Some(fd), Origin::Folder { writable: true }) => Ok(fd.as_fd()),
            (_, Origin::Folder { .. }) => Err(Errno::ROFS.into()),
            (_, Origin::Stdio) => Err(Errno::PERM.into()),
        }
    }
}
