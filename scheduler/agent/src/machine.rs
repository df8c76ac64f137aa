//! What this machine has to offer.

use std::path::Path;

use wasq_protocol::node::Machine;
use wasq_task::{OsText, Topology};

use crate::{AgentError, system};

/// What CUDA opens beside the file of a GPU itself.
const GPU_DRIVER_FILES: [&str; 3] = ["nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"];

pub fn describe(topology: Topology, memory_bytes: u64) -> Machine {
    let devices = Path::new("/dev");
    let driver_files = GPU_DRIVER_FILES.iter().map(|name| devices.join(name));
    Machine {
        traits: Default::default(),
        name: name(),
        topology,
        memory_bytes,
        gpu_files: gpu_files(devices),
        gpu_driver_files: driver_files.filter(|file| file.exists()).map(OsText::from).collect(),
    }
}

/// The host name, without its domain.
fn name() -> String {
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
