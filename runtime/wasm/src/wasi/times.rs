//! The times of a file, between the kernel's form and WASI's, which starts in 1970.

use std::time::Duration;

use rustix::fs::{Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::Result;

pub(crate) struct Times {
    pub accessed: Duration,
    pub modified: Duration,
    pub changed: Duration,
}

impl Times {
    pub fn of(stat: &Stat) -> Self {
        let time = |seconds: i64, nanos: u64| {
            Duration::from_secs(seconds.try_into().unwrap_or(0)) + Duration::from_nanos(nanos)
        };
        Self {
            accessed: time(stat.st_atime, stat.st_atime_nsec),
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
        }
    }
}

pub(crate) enum NewTime {
    Unchanged,
    Now,
    At(Duration),
}

impl NewTime {
    pub fn pair(accessed: Self, modified: Self) -> Result<Timestamps> {
        let timespec = |time| match time {
            Self::Unchanged => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
            Self::Now => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
            Self::At(time) => Timespec::try_from(time).map_err(|_| Errno::OVERFLOW),
        };
        Ok(Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? })
    }
}
