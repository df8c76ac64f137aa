//! Types, flags, sizes and times of files.

use std::time::Duration;

use rustix::fs::{FileType, Stat, Timestamps};
use rustix::io::Errno;
use wasmtime_wasi::p1::types::{Fdstat, Filestat, Filetype, Fstflags, Rights};

use super::paths::{links, path};
use super::{Call, decode};
use crate::wasi::{Clock, Handle, NewTime, Result, Times};

/// What a folder lacks. A program may open one again with the rights that it was shown.
const OF_FILES_ONLY: Rights = Rights::FD_READ
    .union(Rights::FD_WRITE)
    .union(Rights::FD_SEEK)
    .union(Rights::FD_TELL)
    .union(Rights::FD_ADVISE)
    .union(Rights::FD_ALLOCATE)
    .union(Rights::FD_FILESTAT_SET_SIZE);

pub(super) fn fd_fdstat_get(call: &mut Call<'_>, fd: u32, out: u32) -> Result<()> {
    let descriptor = call.descriptors.get(fd)?;
    let mut rights = Rights::all();
    if let Handle::File(file) = &descriptor.handle {
        rights.set(Rights::FD_READ | Rights::FD_READDIR, file.access().read);
        rights.set(Rights::FD_WRITE, file.access().write);
        // wasi-libc takes a character device that cannot seek for a terminal.
        let like_a_terminal = file.kind() != FileType::CharacterDevice || file.is_terminal();
        rights.set(Rights::FD_SEEK | Rights::FD_TELL, file.is_seekable() || !like_a_terminal);
    }
    let is_folder = matches!(descriptor.handle, Handle::Dir(_));
    let fdstat = Fdstat {
        fs_filetype: file_type(descriptor.handle.kind()),
        fs_flags: descriptor.flags,
        fs_rights_base: if is_folder { rights - OF_FILES_ONLY } else { rights },
        fs_rights_inheriting: rights,
    };
    call.put(out, fdstat)
}

pub(super) fn fd_fdstat_set_flags(call: &mut Call<'_>, fd: u32, flags: i32) -> Result<()> {
    call.descriptors.set_flags(fd, decode(flags)?)
}

/// Rights follow from how a file was opened, and cannot be given up one by one.
pub(super) fn fd_fdstat_set_rights(call: &mut Call<'_>, fd: u32, _: u64, _: u64) -> Result<()> {
    call.descriptors.get(fd).and(Err(Errno::NOTSUP.into()))
}

pub(super) fn fd_filestat_get(call: &mut Call<'_>, fd: u32, out: u32) -> Result<()> {
    let nothing = Filestat {
        dev: 0,
        ino: 0,
        filetype: Filetype::Unknown,
        nlink: 1,
        size: 0,
        atim: 0,
        mtim: 0,
        ctim: 0,
    };
    call.put(
        out,
        call.host.stat_of(&call.descriptors.get(fd)?.handle)?.as_ref().map_or(nothing, filestat),
    )
}

pub(super) fn path_filestat_get(
    call: &mut Call<'_>,
    fd: u32,
    lookup: i32,
    name: u32,
    length: u32,
    out: u32,
) -> Result<()> {
    let start = call.descriptors.dir(fd)?;
    let stat = call.host.stat(&start, &path(call, name, length)?, links(lookup)?)?;
    call.put(out, filestat(&stat))
}

pub(super) fn fd_filestat_set_times(
    call: &mut Call<'_>,
    fd: u32,
    accessed: u64,
    modified: u64,
    flags: i32,
) -> Result<()> {
    call.descriptors.get(fd)?.handle.set_times(&timestamps(accessed, modified, decode(flags)?)?)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_filestat_set_times(
    call: &mut Call<'_>,
    fd: u32,
    lookup: i32,
    name: u32,
    length: u32,
    accessed: u64,
    modified: u64,
    flags: i32,
) -> Result<()> {
    let start = call.descriptors.dir(fd)?;
    let times = timestamps(accessed, modified, decode(flags)?)?;
    call.host.set_times(&start, &path(call, name, length)?, links(lookup)?, &times)
}

fn timestamps(accessed: u64, modified: u64, flags: Fstflags) -> Result<Timestamps> {
    let choose = |nanos, given, now| match (flags.contains(given), flags.contains(now)) {
        (true, true) => Err(Errno::INVAL),
        (true, false) => Ok(NewTime::At(Duration::from_nanos(nanos))),
        (false, true) => Ok(NewTime::Now),
        (false, false) => Ok(NewTime::Unchanged),
    };
    NewTime::pair(
        choose(accessed, Fstflags::ATIM, Fstflags::ATIM_NOW)?,
        choose(modified, Fstflags::MTIM, Fstflags::MTIM_NOW)?,
    )
}

fn filestat(stat: &Stat) -> Filestat {
    let times = Times::of(stat);
    Filestat {
        dev: stat.st_dev,
        ino: stat.st_ino,
        filetype: file_type(FileType::from_raw_mode(stat.st_mode)),
        nlink: stat.st_nlink as _,
        size: stat.st_size.unsigned_abs(),
        atim: Clock::nanos(times.accessed),
        mtim: Clock::nanos(times.modified),
        ctim: Clock::nanos(times.changed),
    }
}

pub(super) fn file_type(kind: FileType) -> Filetype {
    match kind {
        FileType::RegularFile => Filetype::RegularFile,
        FileType::Directory => Filetype::Directory,
        FileType::Symlink => Filetype::SymbolicLink,
        FileType::CharacterDevice => Filetype::CharacterDevice,
        FileType::BlockDevice => Filetype::BlockDevice,
        FileType::Fifo | FileType::Socket | FileType::Unknown => Filetype::Unknown,
    }
}
