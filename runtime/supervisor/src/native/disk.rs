//! Estimates what a native job has written to files.
//!
//! The kernel has no such count for an ordinary user. It has two that are each too high in their
//! own way, and the lower of them is close.

use std::path::{Path, PathBuf};

use wasq_sandbox::Usage;

use crate::setting::{Setting, TMP};

const TMPFS_MAGIC: u64 = 0x0102_1994;
/// The most by which whole pages are taken to overstate what was written. Beyond it, the job is
/// writing through `mmap`, which only the count of pages sees.
const PAGE_ROUNDING_BYTES: u64 = 16 << 20;

pub(super) struct DiskGauge {
    /// The job's folders that the host keeps in memory, with what their file systems held at first.
    /// No page of theirs is ever stored, so only their growth shows a write.
    in_memory: Vec<(PathBuf, u64)>,
}

impl DiskGauge {
    pub(super) fn new(setting: &Setting) -> Self {
        if setting.job.limits.disk_bytes.is_none() {
            return Self { in_memory: Vec::new() };
        }
        let writable = setting.grants().filter(|grant| grant.writable);
        let folders = writable.map(|grant| setting.real_path(grant.path.as_path()));
        let folders = folders.chain((!setting.is_strict()).then(|| TMP.into()));
        Self { in_memory: folders.filter_map(|path| held(&path).map(|at| (path, at))).collect() }
    }

    /// The bytes in files, given that `printed` went to stdout and stderr.
    pub(super) fn file_bytes(&self, usage: Usage, printed: u64) -> u64 {
        let growth = |(path, at_first): &(PathBuf, u64)| held(path)?.checked_sub(*at_first);
        let grown = self.in_memory.iter().filter_map(growth).max().unwrap_or(0);
        let in_pages = usage.stored_bytes + usage.scratch_bytes;
        let by_write = usage.written_bytes.saturating_sub(printed);
        (in_pages + grown).min(by_write).max(in_pages.saturating_sub(PAGE_ROUNDING_BYTES))
    }
}

/// What the file system of `path` holds, if it is a tmpfs.
fn held(path: &Path) -> Option<u64> {
    let system = rustix::fs::statfs(path).ok()?;
    (system.f_type.unsigned_abs() == TMPFS_MAGIC)
        .then(|| (system.f_blocks - system.f_bfree) * system.f_bsize.unsigned_abs())
}
