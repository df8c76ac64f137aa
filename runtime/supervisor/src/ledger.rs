//! The shared memory limit of a practice instance, where there is no cgroup to hold it.
//!
//! Each supervisor keeps its task's latest sample in a file named after its own process id. When
//! the sum is over the limit, the supervisor of the largest task ends that task.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};

use crate::Stop;
use crate::setting::{Setting, make_folder};

/// The others' entries are read when this task has grown by so much, or else so often.
const NOTABLE_BYTES: u64 = 1 << 20;
const READ_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Ledger {
    limit: u64,
    folder: PathBuf,
    /// `None` until the first sample, which a short task never has.
    entry: Option<File>,
    entered_bytes: u64,
    read_at: Instant,
}

impl Ledger {
    /// `None` where there is no shared limit, or the kernel holds it.
    pub(crate) fn of(setting: &Setting) -> Option<Self> {
        let limit = setting.job.shared_memory_bytes.filter(|_| setting.host.cgroups.is_none())?;
        let folder = setting.host.home.run.join("memory");
        Some(Self { limit, folder, entry: None, entered_bytes: 0, read_at: Instant::now() })
    }

    /// Enters what the task holds, and says whether it is the one to go.
    pub(crate) fn enter(&mut self, bytes: u64) -> Option<Stop> {
        if bytes < self.entered_bytes + NOTABLE_BYTES && self.read_at.elapsed() < READ_EVERY {
            return None;
        }
        (self.entered_bytes, self.read_at) = (bytes, Instant::now());
        if let Err(error) = self.write(bytes) {
            tracing::debug!("this job's memory is not counted with the others': {error}");
        }
        let own = (bytes, rustix::process::getpid().as_raw_pid());
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let others =
            entries.filter_map(|entry| read(&entry.path())).filter(|other| other.1 != own.1);
        let all: Vec<_> = others.chain([own]).collect();
        let total = all.iter().map(|&(bytes, _)| bytes).fold(0, u64::saturating_add);
        (total > self.limit && all.iter().max() == Some(&own))
            .then(|| Stop::out_of_shared_memory(self.limit))
    }

    fn write(&mut self, bytes: u64) -> std::io::Result<()> {
        if self.entry.is_none() {
            make_folder(&self.folder)?;
            self.entry = Some(File::create(self.path())?);
        }
        self.entry.iter().try_for_each(|entry| entry.write_all_at(&bytes.to_be_bytes(), 0))
    }

    fn path(&self) -> PathBuf {
        self.folder.join(std::process::id().to_string())
    }
}

/// The bytes and the process id of an entry. One that a killed supervisor left is removed.
fn read(entry: &Path) -> Option<(u64, i32)> {
    let pid = entry.file_name()?.to_str()?.parse().ok()?;
    if test_kill_process(Pid::from_raw(pid)?).is_err() {
        let _ = std::fs::remove_file(entry);
    }
    Some((u64::from_be_bytes(std::fs::read(entry).ok()?.try_into().ok()?), pid))
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if self.entry.is_some() {
            // If it stays, it counts only until this supervisor's next task or its exit.
            let _ = std::fs::remove_file(self.path());
        }
    }
}
