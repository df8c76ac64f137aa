//! This machine's processors, in the order in which the scheduler numbers its cores.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};
use wasq_task::Topology;

use crate::{AgentError, system};

const SYSTEM_FOLDER: &str = "/sys/devices/system/cpu";

/// The processors that the agent may use.
#[derive(Debug, PartialEq, Eq)]
pub struct Processors {
    pub topology: Topology,
    /// The kernel's numbers. Core `n` is entry `n`: socket by socket, with sibling threads adjacent.
    pub cpus: Vec<usize>,
}

impl Processors {
    pub fn find() -> Result<Self, AgentError> {
        let allowed = sched_getaffinity(None).map_err(system("find this machine's processors"))?;
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        Ok(Self::described_in(SYSTEM_FOLDER.as_ref(), cpus))
    }

    /// Just these. If one is named twice, there is no layout to speak of.
    pub fn chosen(cpus: &[usize]) -> Self {
        let distinct = BTreeSet::from_iter(cpus.iter().copied());
        match distinct.len() == cpus.len() {
            true => Self::described_in(SYSTEM_FOLDER.as_ref(), distinct.into_iter()),
            false => Self { topology: Topology::flat(count(cpus.len())), cpus: cpus.to_vec() },
        }
    }

    /// Sockets or cores of different sizes, as on a hybrid laptop, give a flat topology.
    fn described_in(folder: &Path, allowed: impl Iterator<Item = usize>) -> Self {
        let mut sockets = BTreeMap::<usize, BTreeMap<usize, Vec<usize>>>::new();
        for cpu in allowed {
            let first_number = |file| {
                let text =
                    std::fs::read_to_string(folder.join(format!("cpu{cpu}/topology/{file}")));
                text.ok()?.trim().split([',', '-']).next()?.parse().ok()
            };
            let socket = first_number("physical_package_id").unwrap_or(0);
            // Unlike `core_id`, this differs between the dies of one socket.
            let core = first_number("thread_siblings_list").unwrap_or(cpu);
            sockets.entry(socket).or_default().entry(core).or_default().push(cpu);
        }
        let cores = || sockets.values().flat_map(BTreeMap::values);
        let cpus: Vec<usize> = cores().flatten().copied().collect();
        let even = common(sockets.values().map(BTreeMap::len)).zip(common(cores().map(Vec::len)));
        let topology = match even {
            Some((cores_per_socket, threads_per_core)) => {
                Topology { sockets: count(sockets.len()), cores_per_socket, threads_per_core }
            }
            None => Topology::flat(count(cpus.len())),
        };
        Self { topology, cpus }
    }

    /// The kernel's numbers of `cores`, if the machine has them all.
    pub fn of(&self, cores: &[u32]) -> Option<Vec<usize>> {
        cores.iter().map(|&core| self.cpus.get(core as usize).copied()).collect()
    }
}

fn common(mut sizes: impl Iterator<Item = usize>) -> Option<u32> {
    let first = sizes.next()?;
    sizes.all(|size| size == first).then(|| count(first))
}

fn count(processors: usize) -> u32 {
    processors.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_numbered_by_socket_with_siblings_adjacent_and_an_uneven_set_is_flat() {
        let folder = tempfile::tempdir().unwrap();
        // As on many servers: sockets take turns, and the second threads come last.
        for cpu in 0..8 {
            let path = folder.path().join(format!("cpu{cpu}/topology"));
            std::fs::create_dir_all(&path).unwrap();
            std::fs::write(path.join("physical_package_id"), format!("{}\n", cpu % 2)).unwrap();
            let siblings = format!("{},{}\n", cpu % 4, cpu % 4 + 4);
            std::fs::write(path.join("thread_siblings_list"), siblings).unwrap();
        }
        let all = Processors::described_in(folder.path(), 0..8);
        assert_eq!(all.topology, Topology { sockets: 2, cores_per_socket: 2, threads_per_core: 2 });
        assert_eq!(all.cpus, [0, 4, 2, 6, 1, 5, 3, 7]);
        assert_eq!((all.of(&[1, 4]), all.of(&[8])), (Some(vec![4, 1]), None));

        let uneven = Processors::described_in(folder.path(), 0..5);
        assert_eq!(uneven, Processors { topology: Topology::flat(5), cpus: vec![0, 4, 2, 1, 3] });
        let undescribed = Processors::described_in(folder.path(), 8..10);
        assert_eq!(undescribed, Processors { topology: Topology::flat(2), cpus: vec![8, 9] });
    }
}
