//! Samples what the processes of a native sandbox use, through the sandbox's own `/proc`.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::fs::{Dir, Mode, OFlags};
use rustix::process::Pid;

use crate::cgroup::Cgroup;
use crate::machine::number_after;

/// One sample. Totals of bytes include processes that have ended and been waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Memory that the kernel cannot take back.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub processes: u64,
    /// Bytes of files on disk that were changed, in whole pages or more.
    pub stored_bytes: u64,
    /// Bytes passed to `write` and its kin, for pipes and sockets too.
    pub written_bytes: u64,
    /// What the scratch folders hold.
    pub scratch_bytes: u64,
    /// One of them can take no more.
    pub scratch_is_full: bool,
}

/// What the child of `init` holds. Our own code has no `/proc` in its sandbox, and is one process.
pub(crate) fn memory_of_child(init: Pid) -> Option<u64> {
    let init = init.as_raw_pid();
    let children = std::fs::read_to_string(format!("/proc/{init}/task/{init}/children")).ok()?;
    let status = std::fs::read_to_string(format!("/proc/{}/status", children.trim())).ok()?;
    Some((number_after(&status, "RssAnon:") + number_after(&status, "RssShmem:")) * 1024)
}

#[derive(Default)]
pub(crate) struct Meter {
    proc: Option<OwnedFd>,
    files_at_start: u64,
    scratch: Vec<OwnedFd>,
    highest_memory: u64,
}

impl Meter {
    /// `gauges` are what building the view returned.
    pub(crate) fn new(gauges: Vec<OwnedFd>) -> Self {
        let (mut proc, scratch): (Vec<_>, _) = gauges.into_iter().partition(|gauge| {
            rustix::fs::fstatfs(gauge).is_ok_and(|kind| kind.f_type == rustix::fs::PROC_SUPER_MAGIC)
        });
        let mut meter = Self { proc: proc.pop(), scratch, ..Self::default() };
        meter.files_at_start = meter.scratch_files();
        meter
    }

    pub(crate) fn scratch_is_used(&self) -> bool {
        self.scratch_files() != self.files_at_start
    }

    fn scratch_files(&self) -> u64 {
        let folders = self.scratch.iter().flat_map(rustix::fs::fstatvfs);
        folders.map(|folder| folder.f_files - folder.f_ffree).sum()
    }

    pub(crate) fn sample(&mut self, cgroup: Option<&Cgroup>) -> Usage {
        let mut usage = Usage::default();
        for folder in self.scratch.iter().flat_map(rustix::fs::fstatvfs) {
            usage.scratch_bytes += (folder.f_blocks - folder.f_bfree) * folder.f_frsize;
            usage.scratch_is_full |= folder.f_bfree == 0 || folder.f_ffree == 0;
        }
        // Parents come first, so a child that is reaped meanwhile is missed once, not counted twice.
        let pids = self.pids();
        for &pid in &pids {
            let totals = self.read(pid, "io");
            usage.stored_bytes += number_after(&totals, "write_bytes:");
            usage.written_bytes += number_after(&totals, "wchar:");
        }
        match cgroup.filter(|_| !pids.is_empty()) {
            Some(cgroup) => usage.memory_bytes = cgroup.memory_bytes(),
            None => self.add_up_processes(pids.get(1..).unwrap_or_default(), &mut usage),
        }
        usage
    }

    /// The processor time so far of the payload's processes, dead ones included.
    pub(crate) fn cpu_time(&self) -> Duration {
        let ticks = |pid| {
            let line = self.read(pid, "stat");
            // After the name, the 12th and 13th fields are its own and the next two its children's.
            let fields = line.rsplit_once(')').unwrap_or_default().1.split_whitespace();
            let times = fields.take(15).skip(if pid == 1 { 13 } else { 11 });
            times.filter_map(|field| field.parse::<u64>().ok()).sum::<u64>()
        };
        let ticks: u64 = self.pids().into_iter().map(ticks).sum();
        Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
    }

    fn add_up_processes(&mut self, pids: &[u32], usage: &mut Usage) {
        let (mut private, mut shared) = (0, 0);
        for &pid in pids {
            let status = self.read(pid, "status");
            usage.processes += number_after(&status, "Threads:");
            private += number_after(&status, "RssAnon:") * 1024;
            shared += number_after(&status, "RssShmem:") * 1024;
        }
        // That counts a page once for each process that has it. The true share is slow to read, so
        // it is read only when it could set a new high.
        if pids.len() > 1 && private + shared.max(usage.scratch_bytes) > self.highest_memory {
            (private, shared) = (0, 0);
            for &pid in pids {
                let shares = self.read(pid, "smaps_rollup");
                private += number_after(&shares, "Pss_Anon:") * 1024;
                shared += number_after(&shares, "Pss_Shmem:") * 1024;
            }
        }
        usage.memory_bytes = private + shared.max(usage.scratch_bytes);
        self.highest_memory = self.highest_memory.max(usage.memory_bytes);
    }

    /// The sandbox's processes in rising order, so the init first.
    fn pids(&self) -> Vec<u32> {
        let entries = self.open(".").and_then(Dir::new).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok()).collect()
    }

    /// Empty for a process that has just ended.
    fn read(&self, pid: u32, file: &str) -> String {
        let mut bytes = Vec::with_capacity(2048);
        if let Ok(file) = self.open(&format!("{pid}/{file}")) {
            let _ = std::io::Read::read_to_end(&mut File::from(file), &mut bytes);
        }
        // A process chooses its own name, which is in `status` and need not be UTF-8.
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn open(&self, path: &str) -> rustix::io::Result<OwnedFd> {
        let proc = self.proc.as_ref().ok_or(rustix::io::Errno::NOENT)?;
        rustix::fs::openat(proc, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
    }
}
