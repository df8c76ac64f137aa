//! The processors and memory that this process may use.

use std::fs::File;

use rustix::fs::FlockOperation;
use rustix::thread::CpuSet;

/// The machine's memory, or this process's cgroup limit if that is lower.
pub fn memory_bytes() -> u64 {
    let info = rustix::system::sysinfo();
    let installed = info.totalram * u64::from(info.mem_unit);
    crate::cgroup::own_memory_limit().map_or(installed, |limit| limit.min(installed))
}

/// The kernel's numbers of the processors that this process may run on.
pub fn cpus() -> Vec<usize> {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

/// Processors picked for a job that no scheduler placed.
#[derive(Debug)]
pub struct PickedCpus {
    /// Their numbers.
    pub cpus: Vec<usize>,
    _claims: Vec<File>,
}

/// Picks `count` processors, preferring those that no other such job has.
///
/// A pick is announced by an advisory lock on the processor's folder in `/sys`, which every account
/// can see and which goes with the process.
pub fn pick_cpus(count: usize) -> PickedCpus {
    let mut candidates = cpus();
    let current = rustix::thread::sched_getcpu();
    candidates.sort_by_key(|&cpu| cpu < current);
    let claim = |&cpu: &usize| {
        let folder = File::open(format!("/sys/devices/system/cpu/cpu{cpu}")).ok()?;
        rustix::fs::flock(&folder, FlockOperation::NonBlockingLockExclusive).ok()?;
        Some((cpu, folder))
    };
    let (mut cpus, claims): (Vec<_>, _) = candidates.iter().filter_map(claim).take(count).unzip();
    candidates.retain(|cpu| !cpus.contains(cpu));
    cpus.extend(candidates.into_iter().take(count - cpus.len()));
    PickedCpus { cpus, _claims: claims }
}

/// The number after `name` in one of the kernel's "name value" files, or 0.
pub(crate) fn number_after(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    });
    value.unwrap_or(0)
}
