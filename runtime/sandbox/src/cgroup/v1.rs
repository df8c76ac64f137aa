//! Version 1. A sandbox's cgroups go below the supervisor's own, whose limits thus still hold.

use std::io;

use super::{CgroupVersion, Folders, Membership, get, is_writable, set, set_if_present};
use crate::Resources;

pub(super) fn discover(membership: &Membership) -> Option<Folders> {
    let writable = |controller| membership.folder(controller).filter(|folder| is_writable(folder));
    Some(Folders {
        version: CgroupVersion::V1,
        memory: writable("memory")?,
        pids: writable("pids")?,
        cpuset: writable("cpuset"),
    })
}

pub(super) fn limit(folders: &Folders, most: Resources) -> io::Result<()> {
    set(&folders.memory, "memory.limit_in_bytes", most.memory_bytes)?;
    set_if_present(&folders.memory, "memory.memsw.limit_in_bytes", most.memory_bytes)?;
    if let Some(cpuset) = &folders.cpuset {
        // A new cpuset has no memory nodes, and takes no process until it has some.
        set(cpuset, "cpuset.mems", get(&cpuset.join(".."), "cpuset.effective_mems"))?;
    }
    Ok(())
}
