//! Telling without reading a file that it has not changed.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use rustix::fs::{Timespec, Timestamps, UTIME_OMIT};
use wasq_task::ContentHash;

use crate::FileFacts;

const SECOND: i64 = 1_000_000_000;
/// Longer than a tick of the clock that the kernel stamps files with.
const TICK: i64 = SECOND / 50;

/// What an inode says of a regular file. Any write gives it another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    pub bytes: u64,
    mode: u32,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    pub(crate) fn of(found: &Metadata) -> Self {
        let time = |seconds: i64, rest| seconds.saturating_mul(SECOND).saturating_add(rest);
        Self {
            device: found.dev(),
            inode: found.ino(),
            bytes: found.len(),
            mode: found.mode(),
            modified: time(found.mtime(), found.mtime_nsec()),
            changed: time(found.ctime(), found.ctime_nsec()),
        }
    }

    pub(crate) fn facts(self, hash: ContentHash) -> FileFacts {
        FileFacts { hash, bytes: self.bytes, mode: file_mode(self.mode), modified: self.modified }
    }

    pub(crate) fn resembles(self, facts: &FileFacts) -> bool {
        (self.bytes, self.modified) == (facts.bytes, facts.modified)
    }
}

/// Whether a write from now on would be stamped with another time than this.
pub(crate) fn has_passed(time: i64) -> bool {
    // Some file systems keep only even seconds.
    let tick = if time % SECOND == 0 { 2 * SECOND + TICK } else { TICK };
    let now = SystemTime::UNIX_EPOCH.elapsed().map(|since| since.as_nanos());
    now.is_ok_and(|now| now.cast_signed() > i128::from(time) + i128::from(tick))
}

pub(crate) fn system_time(time: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time.try_into().unwrap_or(0))
}

pub(crate) fn file_mode(mode: u32) -> u32 {
    mode & 0o777 | 0o400
}

pub(crate) fn folder_mode(mode: u32) -> u32 {
    mode & 0o777 | 0o700
}

/// Gives a file that has been written its mode and time.
pub(crate) fn finish(file: &File, facts: &FileFacts) -> io::Result<()> {
    rustix::fs::fchmod(file, file_mode(facts.mode).into())?;
    let (tv_sec, tv_nsec) = (facts.modified.div_euclid(SECOND), facts.modified.rem_euclid(SECOND));
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec, tv_nsec },
    };
    Ok(rustix::fs::futimens(file, &times)?)
}
