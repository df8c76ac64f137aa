//! A parent cgroup that limits the memory of several sandboxes together.
//!
//! Whoever comes first makes it and whoever goes last removes it. The kernel refuses to remove one
//! that has a child, so no lock is needed.

use std::io::{self, ErrorKind};

use super::{CgroupVersion, Folders, v1, v2};
use crate::Pool;

pub(super) const PREFIX: &str = "wasq-pool-";
/// Each further attempt takes another sandbox's ending at just the wrong moment.
const ATTEMPTS: u32 = 16;

/// What stands for `parent` for the sandboxes of the pool `name`.
pub(super) fn folders(parent: &Folders, name: &str) -> Folders {
    let own = parent.child(&format!("{PREFIX}{name}"));
    match parent.version {
        CgroupVersion::V1 => Folders { memory: own.memory, ..parent.clone() },
        CgroupVersion::V2 => own,
    }
}

/// Makes the pool if need be, and a child in it.
pub(super) fn enter(
    folders: &Folders,
    pool: &Pool,
    make_child: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    let attempt = || match std::fs::create_dir(&folders.memory) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => make_child(),
    };
    let mut attempts = (0..ATTEMPTS).map(|_| attempt());
    attempts.find(Result::is_ok).unwrap_or_else(attempt)?;
    // Only now can the pool not be replaced by a new one that has no limit.
    let limited = match folders.version {
        CgroupVersion::V1 => v1::limit_memory(&folders.memory, pool.memory_bytes),
        CgroupVersion::V2 => {
            // One that is not handed down shows when the child's limit is set.
            for controller in ["memory", "pids", "cpuset"] {
                v2::hands_down(&folders.memory, controller);
            }
            v2::limit_memory(&folders.memory, pool.memory_bytes)
        }
    };
    // The limit has been lowered below what running jobs hold. The old one stays for now.
    limited
        .or_else(|error| if error.kind() == ErrorKind::ResourceBusy { Ok(()) } else { Err(error) })
}

pub(super) fn remove_if_empty(folders: &Folders) {
    let _ = std::fs::remove_dir(&folders.memory);
}
