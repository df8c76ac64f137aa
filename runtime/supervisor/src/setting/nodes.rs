//! The nodes that a job was given.

use super::Setting;
use crate::brief::Brief;

impl Setting {
    pub(crate) fn is_virtual(&self) -> bool {
        self.job.placement.as_ref().is_some_and(|placement| placement.is_virtual)
    }

    /// The node that the sandbox is on: the job's first, or the follower that this machine is.
    pub(crate) fn own_node(&self) -> &str {
        let first = || Some(&self.job.placement.as_ref()?.allotments.first()?.node);
        self.job.part.as_ref().map(|part| &part.node).or_else(first).unwrap_or(&self.machine_name)
    }

    /// That node's name, unless it is the machine's own.
    pub(crate) fn host_name(&self) -> Option<&str> {
        Some(self.own_node()).filter(|&node| node != self.machine_name)
    }

    /// Each of the job's nodes once, the first one first. There is at least one.
    pub(crate) fn cores_by_node(&self) -> Vec<(String, u32)> {
        let mut nodes: Vec<(String, u32)> = Vec::new();
        for allotment in self.job.placement.iter().flat_map(|placement| &placement.allotments) {
            let cores = allotment.cores.len().try_into().unwrap_or(u32::MAX);
            match nodes.iter_mut().find(|(name, _)| *name == allotment.node) {
                Some((_, sum)) => *sum = sum.saturating_add(cores),
                None => nodes.push((allotment.node.clone(), cores)),
            }
        }
        if nodes.is_empty() {
            nodes.push((self.machine_name.clone(), self.job.launch.ranks.cores()));
        }
        nodes
    }

    /// How many ranks go on each node.
    pub(crate) fn slots(&self, brief: &Brief) -> Vec<(String, u32)> {
        if !brief.slots.is_empty() {
            return brief.slots.clone();
        }
        let each = self.job.launch.ranks.cores_each.max(1);
        self.cores_by_node()
            .into_iter()
            .map(|(node, cores)| (node, (cores / each).max(1)))
            .collect()
    }
}
