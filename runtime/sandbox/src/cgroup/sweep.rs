//! Removes the cgroups of supervisors that were killed.

use std::path::Path;

use rustix::io::Errno;
use rustix::process::Pid;

use super::{Folders, Freezer, PREFIX, pool};

pub(super) fn below(parent: &Folders) {
    // A devices folder is never left alone, so that hierarchy need not be read.
    let searched = parent.distinct().filter(|&folder| Some(folder) != parent.devices.as_ref());
    for name in searched.flat_map(|folder| names_in(folder)) {
        if let Some(pool) = name.strip_prefix(pool::PREFIX) {
            let pool = pool::folders(parent, pool);
            names_in(&pool.memory).for_each(|name| remove_if_dead(&pool, &name));
            pool::remove_if_empty(&pool);
        } else {
            remove_if_dead(parent, &name);
        }
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn remove_if_dead(parent: &Folders, name: &str) {
    let owner = || Pid::from_raw(name.strip_prefix(PREFIX)?.split_once('-')?.0.parse().ok()?);
    if owner().is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(Errno::SRCH)) {
        let folders = parent.child(name);
        // If its init was killed too, its processes cannot die until they are thawed.
        folders.freezer.iter().for_each(|folder| Freezer::thaw_at(folders.version, folder));
        folders.remove(true);
    }
}
