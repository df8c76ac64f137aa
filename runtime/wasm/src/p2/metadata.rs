//! Types, flags, sizes and times of files, in WASI 0.2's form.

use std::time::Duration;

use rustix::fs::{FileType, OFlags, Stat, Timestamps};
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags,
};

use super::clocks::datetime;
use crate::wasi::{Access, Handle, Links, NewTime, Open, Result, Times};

pub(super) fn links(flags: PathFlags) -> Links {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { Links::Follow } else { Links::Keep }
}

pub(super) fn open(path: PathFlags, open: OpenFlags, wanted: DescriptorFlags) -> Open {
    let syncs = DescriptorFlags::FILE_INTEGRITY_SYNC | DescriptorFlags::DATA_INTEGRITY_SYNC;
    let mut flags = OFlags::empty();
    flags.set(OFlags::CREATE, open.contains(OpenFlags::CREATE));
    flags.set(OFlags::EXCL, open.contains(OpenFlags::EXCLUSIVE));
    flags.set(OFlags::TRUNC, open.contains(OpenFlags::TRUNCATE));
    flags.set(OFlags::DIRECTORY, open.contains(OpenFlags::DIRECTORY));
    flags.set(OFlags::SYNC, wanted.intersects(syncs));
    let access = Access {
        read: wanted.contains(DescriptorFlags::READ),
        write: wanted.contains(DescriptorFlags::WRITE),
    };
    Open { access, links: links(path), flags }
}

pub(super) fn flags(handle: &Handle) -> DescriptorFlags {
    let when = |condition, flag| if condition { flag } else { DescriptorFlags::empty() };
    match handle {
        Handle::File(file) => {
            when(file.access().read, DescriptorFlags::READ)
                | when(file.access().write, DescriptorFlags::WRITE)
        }
        Handle::Dir(dir) => {
            DescriptorFlags::READ | when(dir.is_writable(), DescriptorFlags::MUTATE_DIRECTORY)
        }
    }
}

pub(super) fn timestamps(accessed: NewTimestamp, modified: NewTimestamp) -> Result<Timestamps> {
    let convert = |time| match time {
        NewTimestamp::NoChange => NewTime::Unchanged,
        NewTimestamp::Now => NewTime::Now,
        NewTimestamp::Timestamp(at) => NewTime::At(
            Duration::from_secs(at.seconds)
                .saturating_add(Duration::from_nanos(at.nanoseconds.into())),
        ),
    };
    NewTime::pair(convert(accessed), convert(modified))
}

pub(super) fn stat(stat: &Stat) -> DescriptorStat {
    let times = Times::of(stat);
    DescriptorStat {
        type_: file_type(FileType::from_raw_mode(stat.st_mode)),
        link_count: stat.st_nlink as _,
        size: stat.st_size.unsigned_abs(),
        data_access_timestamp: Some(datetime(times.accessed)),
        data_modification_timestamp: Some(datetime(times.modified)),
        status_change_timestamp: Some(datetime(times.changed)),
    }
}

/// wasi-libc shows the lower half as the inode number.
pub(super) fn hash(stat: &Stat) -> MetadataHashValue {
    MetadataHashValue { lower: stat.st_ino, upper: stat.st_dev }
}

pub(super) fn file_type(kind: FileType) -> DescriptorType {
    match kind {
        FileType::RegularFile => DescriptorType::RegularFile,
        FileType::Directory => DescriptorType::Directory,
        FileType::Symlink => DescriptorType::SymbolicLink,
        FileType::CharacterDevice => DescriptorType::CharacterDevice,
        FileType::BlockDevice => DescriptorType::BlockDevice,
        FileType::Fifo => DescriptorType::Fifo,
        FileType::Socket => DescriptorType::Socket,
        FileType::Unknown => DescriptorType::Unknown,
    }
}
