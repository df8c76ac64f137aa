//! The nodes that a job was given.

use super::Setting;
use crate::brief::Brief;

impl Setting {
    pub(crate) fn is_virtual(&self) -> bool {
        self.job.placement.as_ref().is_some_and(|placement| placement.is_virtual)
    }

    /// The name of the job's first node, unless that is the machine's own.
    pub(crate) fn host_name(&self) -> Option<&str> {
        let first = &self.job.placement.as_ref()?.allotments.first()?.node;
        (*first != self.machine_name).then_some(first)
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
