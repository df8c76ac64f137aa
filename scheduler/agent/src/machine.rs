//! What this machine has to offer.

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::{AgentError, system};

/// The kernel's numbers of the processors that the agent may use. Core `n` is entry `n`.
pub fn cpus() -> Result<Vec<usize>, AgentError> {
    let allowed = sched_getaffinity(None).map_err(system("find this machine's processors"))?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect())
}

/// The host name, without its domain.
pub fn name() -> String {
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    host.split('.').next().filter(|name| !name.is_empty()).unwrap_or("localhost").to_owned()
}

/// Differs after every boot.
pub fn boot_id() -> Result<String, AgentError> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").map_err(system("read the boot id"))
}
