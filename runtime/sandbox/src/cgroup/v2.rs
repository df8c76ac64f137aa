//! Version 2. A cgroup with processes cannot hand controllers down, so a sandbox's cgroup goes
//! beside the supervisor's: under the nearest ancestor that hands them down and that this account
//! may write to.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use super::{CgroupVersion, Folders, MOUNTS, Membership, get, is_writable, set, set_if_present};
use crate::Resources;

pub(super) fn discover(membership: &Membership) -> Option<Folders> {
    let own = membership.folder("")?;
    let mut ancestors = own.ancestors().take_while(|folder| folder.starts_with(MOUNTS));
    let parent = ancestors.find(|folder| {
        // Placing a process takes the right to write to this file of the common ancestor.
        is_writable(&folder.join("cgroup.procs"))
            && hands_down(folder, "memory")
            && hands_down(folder, "pids")
    })?;
    Some(Folders {
        version: CgroupVersion::V2,
        memory: parent.to_owned(),
        pids: parent.to_owned(),
        cpuset: hands_down(parent, "cpuset").then(|| parent.to_owned()),
        devices: None,
        freezer: None,
    })
}

/// Turns the controller on for the folder's children, if it is not on and the kernel allows it.
pub(super) fn hands_down(folder: &Path, controller: &str) -> bool {
    const FILE: &str = "cgroup.subtree_control";
    get(folder, FILE).split_whitespace().any(|name| name == controller)
        || set(folder, FILE, format_args!("+{controller}")).is_ok()
}

/// Returns the folder, opened for the init to be born in.
pub(super) fn limit(folder: &Path, most: Resources) -> io::Result<OwnedFd> {
    limit_memory(folder, most.memory_bytes)?;
    File::open(folder).map(OwnedFd::from)
}

pub(super) fn limit_memory(folder: &Path, bytes: u64) -> io::Result<()> {
    set(folder, "memory.max", bytes)?;
    set_if_present(folder, "memory.swap.max", 0)
}
