//! Why a request would not fit even on empty nodes.

use std::collections::BTreeSet;

use wasq_task::units::Size;

use super::demand::{Demand, Need};
use crate::board::{Cluster, Node};
use crate::cores::Bits;
use crate::words::counted;
use crate::{Alternative, Lack, Rejection, Resources, Shape, Unfit, hostlist};

pub(crate) fn check_required(cluster: &Cluster, resources: &Resources) -> Result<(), Rejection> {
    let is_gone = |name: &&String| cluster.find(name).is_none_or(|id| !cluster.is_real(id));
    refuse_name(resources.required_nodes.iter().find(is_gone))
}

pub(crate) fn check_excluded(cluster: &Cluster, resources: &Resources) -> Result<(), Rejection> {
    refuse_name(resources.excluded_nodes.iter().find(|name| cluster.find(name).is_none()))
}

fn refuse_name(unknown: Option<&String>) -> Result<(), Rejection> {
    unknown.map_or(Ok(()), |node| Err(Rejection::UnknownNode { node: node.clone() }))
}

/// Explains why `alternative` does not fit on the nodes `open`. They are those of `whose`, but for
/// some that are `unfit`.
pub(crate) fn explain(
    cluster: &Cluster,
    open: &Bits,
    whose: &str,
    resources: &Resources,
    alternative: &Alternative,
    unfit: BTreeSet<Unfit>,
) -> Rejection {
    if let Some(unknown) = unknown_property(cluster, resources, alternative) {
        return unknown;
    }
    let clauses: Vec<_> = unfit.iter().map(|why| why.clause(&resources.platform)).collect();
    let unfit = clauses.join(", or ");
    if open.is_empty() && !unfit.is_empty() {
        let explanation = format!("the nodes of {whose} {unfit}");
        return Rejection::NeverFits { lack: Lack::Properties, explanation };
    }
    let demand = Demand::new(cluster, open, resources, alternative);
    let (lack, mut explanation) =
        Case { cluster, open, whose, resources, alternative }.explain(&demand);
    if !unfit.is_empty() {
        explanation += &format!("; that leaves out the nodes that {unfit}");
    }
    if resources.platform.one_machine && open.count() > 1 && lack != Lack::Properties {
        explanation += "; a reproducible or cached job must fit on one node";
    }
    Rejection::NeverFits { lack, explanation }
}

fn unknown_property(
    cluster: &Cluster,
    resources: &Resources,
    alternative: &Alternative,
) -> Option<Rejection> {
    let known = cluster.among(&cluster.present).flat_map(|node| node.properties.keys());
    let mut known: Vec<_> = known.cloned().collect();
    known.sort();
    known.dedup();
    let groups = alternative.groups.iter();
    let filters = resources.filter.iter().chain(groups.clone().flat_map(|group| &group.filter));
    let levels = groups.flat_map(|group| &group.within).map(|within| within.property.as_str());
    let mut named = filters.flat_map(|filter| filter.properties()).chain(levels);
    let unknown = named.find(|name| !known.is_empty() && !known.contains(&name.to_lowercase()))?;
    Some(Rejection::UnknownProperty { property: unknown.to_owned(), known })
}

struct Case<'a> {
    cluster: &'a Cluster,
    open: &'a Bits,
    whose: &'a str,
    resources: &'a Resources,
    alternative: &'a Alternative,
}

impl Case<'_> {
    fn explain(&self, demand: &Demand) -> (Lack, String) {
        let Self { cluster, open, whose, alternative, .. } = *self;
        if open.is_empty() {
            return (Lack::Nodes, format!("{whose} has no nodes"));
        }
        if let Some(need) = demand.needs.iter().find(|need| need.nodes.is_empty()) {
            return (Lack::Properties, self.no_node_for(need));
        }
        if let Some(node) = cluster.among(&demand.required.without(&demand.nodes)).next() {
            let name = &node.record.offer.name;
            let cause = format!("it is not in {whose}, or the job's own request rules it out");
            return (Lack::Nodes, format!("the job cannot have node {name}: {cause}"));
        }
        for need in &demand.needs {
            let alone =
                Demand { needs: vec![need.clone()], required: Bits::default(), ..demand.clone() };
            if !self.fits(&alone) {
                return self.too_large(alone);
            }
        }
        let explanation = match &self.resources.required_nodes[..] {
            [] => format!("the nodes of {whose} cannot hold all of this at once: {alternative}"),
            named => format!(
                "the job asks for {alternative}, which cannot be laid on nodes that include {}",
                hostlist::compress(named)
            ),
        };
        (Lack::Nodes, explanation)
    }

    fn fits(&self, demand: &Demand) -> bool {
        demand.fit_empty(&self.cluster.nodes, self.open).is_some()
    }

    fn no_node_for(&self, need: &Need) -> String {
        let group = &self.alternative.groups[need.group as usize];
        let filters = self.resources.filter.iter().chain(&group.filter);
        let mut terms: Vec<_> = filters.map(|filter| format!("satisfies {filter}")).collect();
        terms.extend(group.within.iter().map(|within| format!("has a {}", within.property)));
        if !self.resources.excluded_nodes.is_empty() {
            terms.push("is not excluded".into());
        }
        format!("no node of {} {}", self.whose, terms.join(" and "))
    }

    /// For a demand of one group, which does not fit.
    fn too_large(&self, demand: Demand) -> (Lack, String) {
        let need = demand.needs[0].clone();
        let group = &self.alternative.groups[need.group as usize];
        let nodes = || self.cluster.among(&need.nodes);
        let those = match need.nodes == *self.open {
            true => format!("the nodes of {}", self.whose),
            false => format!("the nodes of {} that suit it", self.whose),
        };
        let asked = format!("the job asks for {group}");
        let without_memory = demand.without_memory();
        if self.fits(&without_memory) {
            let most = Size(nodes().map(|node| node.whole.memory).max().unwrap_or(0));
            let all = Size(nodes().fold(0, |sum, node| node.whole.memory.saturating_add(sum)));
            let have = match need.nodes.count() {
                1 => format!("the largest of {those} has {most} of memory"),
                _ => format!("{those} have {all} of memory in all, and at most {most} each"),
            };
            return (Lack::Memory, format!("{asked}, and {have}"));
        }
        let bare = without_memory.without_devices();
        if self.fits(&bare) {
            let have = need.devices.iter().map(|wanted| {
                let counts = nodes().map(|node| node.devices_like(wanted, &node.whole).count());
                let (most, all) = counts.fold((0, 0), |(most, all), n| (n.max(most), all + n));
                let kind = format!("{} {}", wanted.model.as_deref().unwrap_or(""), wanted.kind);
                match all {
                    0 => format!("no {}", kind.trim()),
                    _ => {
                        format!("{} in all, and at most {most} each", counted(all, kind.trim()))
                    }
                }
            });
            let have = have.collect::<Vec<_>>().join("; ");
            return (Lack::Devices, format!("{asked}, and {those} have {have}"));
        }

        let need = &bare.needs[0];
        let capacity = |node: &Node| need.capacity(node, &node.whole);
        let able = nodes().filter(|node| capacity(node) > 0).count() as u64;
        let most = nodes().map(|node| node.cores).max().unwrap_or(0);
        let all: u64 = nodes().map(|node| u64::from(node.cores)).sum();
        let is_by_node = matches!(group.shape, Shape::Nodes { .. });
        let (lack, have) = if able == 0 {
            (Lack::Cores, format!("the largest of {those} has {}", counted(most, "core")))
        } else if group.within.is_some() {
            (Lack::Nodes, format!("{those} are not grouped that way"))
        } else if is_by_node || able < need.least_nodes.into() {
            let such = if able == need.nodes.count().into() { "" } else { " that large" };
            (
                Lack::Nodes,
                format!("it may use only {}{such} in {}", counted(able, "node"), self.whose),
            )
        } else if need.nodes.count() == 1 {
            (Lack::Cores, format!("the largest of {those} has {}", counted(most, "core")))
        } else {
            (Lack::Cores, format!("{those} have {all} cores in all, and at most {most} each"))
        };
        (lack, format!("{asked}, and {have}"))
    }
}
