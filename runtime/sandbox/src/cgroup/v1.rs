//! Version 1. A sandbox's cgroups go below the supervisor's own, whose limits thus still hold.

use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{major, minor};

use super::{CgroupVersion, Folders, Membership, get, is_writable, set, set_if_present};
use crate::Resources;

pub(super) fn discover(membership: &Membership) -> Option<Folders> {
    let writable = |controller| membership.folder(controller).filter(|folder| is_writable(folder));
    Some(Folders {
        version: CgroupVersion::V1,
        memory: writable("memory")?,
        pids: writable("pids")?,
        cpuset: writable("cpuset"),
        devices: writable("devices").filter(|_| rustix::process::geteuid().is_root()),
        freezer: writable("freezer"),
    })
}

pub(super) fn limit(folders: &Folders, most: Resources) -> io::Result<()> {
    limit_memory(&folders.memory, most.memory_bytes)?;
    if let Some(cpuset) = &folders.cpuset {
        // A new cpuset has no memory nodes, and takes no process until it has some.
        set(cpuset, "cpuset.mems", get(&cpuset.join(".."), "cpuset.effective_mems"))?;
    }
    if let Some(devices) = &folders.devices {
        let files = most.withheld_devices.iter().flat_map(|path| path.as_path().metadata());
        for (kind, number) in files.map(|file| (file.file_type(), file.rdev())) {
            let letter = if kind.is_block_device() { 'b' } else { 'c' };
            if kind.is_block_device() || kind.is_char_device() {
                let rule = format!("{letter} {}:{} rwm", major(number), minor(number));
                set(devices, "devices.deny", rule)?;
            }
        }
    }
    Ok(())
}

pub(super) fn limit_memory(folder: &Path, bytes: u64) -> io::Result<()> {
    let plain = || set(folder, "memory.limit_in_bytes", bytes);
    let with_swap = || set_if_present(folder, "memory.memsw.limit_in_bytes", bytes);
    // The first may never be above the second, so a limit is raised in the other order.
    match plain() {
        Ok(()) => with_swap(),
        Err(_) => with_swap().and_then(|()| plain()),
    }
}

/// Whether the cgroup has ever been as good as full.
pub(super) fn has_met(folder: &Path, limit: u64) -> bool {
    const LARGEST_CHARGE: u64 = 2 << 20;
    let highest = get(folder, "memory.max_usage_in_bytes").trim().parse::<u64>();
    highest.is_ok_and(|highest| highest + LARGEST_CHARGE >= limit)
}
