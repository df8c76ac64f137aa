//! What this machine has to offer.

use std::path::Path;

use wasq_protocol::node::{Machine, Traits};
use wasq_task::{OsText, Properties, Topology};

use crate::{AgentError, Config, system};

/// What CUDA opens beside the file of a GPU itself.
const GPU_DRIVER_FILES: [&str; 3] = ["nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"];

/// What a machine's sandbox can do.
#[derive(Clone, Debug)]
pub struct Abilities {
    /// It can run native programs.
    pub confines_native: bool,
    /// The finer points, for jobs to ask for.
    pub properties: Properties,
}

/// For an instance of one machine, which has nowhere else to send a job and so does not probe.
impl Default for Abilities {
    fn default() -> Self {
        Self { confines_native: true, properties: Properties::new() }
    }
}

pub fn describe(topology: Topology, config: &Config) -> Machine {
    let Config { abilities, remote, .. } = config;
    let features = processor_features().into_iter().filter(|&(_, is_there)| is_there);
    let mut properties: Properties =
        features.map(|(name, _)| (name.into(), "YES".into())).collect();
    properties.extend(abilities.properties.clone());
    properties.extend(remote.iter().flat_map(|remote| remote.properties.clone()));
    let architecture = rustix::system::uname().machine().to_string_lossy().into_owned();
    let wasm_only = !abilities.confines_native;
    let devices = Path::new("/dev");
    let driver_files = GPU_DRIVER_FILES.iter().map(|name| devices.join(name));
    Machine {
        traits: Traits { architecture, properties, wasm_only, ..Traits::default() },
        name: name(),
        topology,
        memory_bytes: config.memory_bytes,
        gpu_files: gpu_files(devices),
        gpu_driver_files: driver_files.filter(|file| file.exists()).map(OsText::from).collect(),
    }
}

#[cfg(target_arch = "x86_64")]
fn processor_features() -> [(&'static str, bool); 6] {
    use std::arch::is_x86_feature_detected as has;
    [
        ("sse4_2", has!("sse4.2")),
        ("avx", has!("avx")),
        ("avx2", has!("avx2")),
        ("avx512f", has!("avx512f")),
        ("fma", has!("fma")),
        ("aes", has!("aes")),
    ]
}

#[cfg(target_arch = "aarch64")]
fn processor_features() -> [(&'static str, bool); 4] {
    use std::arch::is_aarch64_feature_detected as has;
    [("neon", has!("neon")), ("sve", has!("sve")), ("sve2", has!("sve2")), ("aes", has!("aes"))]
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn processor_features() -> [(&'static str, bool); 0] {
    []
}

/// The host name, without its domain.
pub fn name() -> String {
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    host.split('.').next().filter(|name| !name.is_empty()).unwrap_or("localhost").to_owned()
}

fn gpu_files(folder: &Path) -> Vec<OsText> {
    let numbered = std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let number: u32 = file.file_name().to_str()?.strip_prefix("nvidia")?.parse().ok()?;
        Some((number, OsText::from(file.path())))
    });
    let mut files: Vec<_> = numbered.collect();
    files.sort();
    files.into_iter().map(|(_, file)| file).collect()
}

/// Whether fewer than `processors` threads want to run just now, beside the one that asks.
pub fn has_idle_processor(processors: usize) -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let runnable = load.split([' ', '/']).nth(3).and_then(|count| count.parse::<usize>().ok());
    runnable.is_some_and(|runnable| runnable <= processors)
}

/// Whether this process was started with SIGHUP ignored, which is the lowest bit of that mask.
pub fn ignores_hang_ups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}

/// Differs after every boot.
pub fn boot_id() -> Result<String, AgentError> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").map_err(system("read the boot id"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_the_numbered_files_in_the_order_of_their_numbers() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["nvidia10", "nvidiactl", "nvidia2", "nvidia-uvm", "null"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let wanted = ["nvidia2", "nvidia10"].map(|name| OsText::from(folder.path().join(name)));
        assert_eq!(gpu_files(folder.path()), wanted);
    }
}
