//! `-l` and `-p` together, as what the job asks of the nodes.

use wasq_core::{Alternative, Filter, Group, Labels, NodeState, NodeStatus, Resources};
use wasq_task::printable;

use super::grammar::{self, Count, Wanted};
use super::options::{Sub, Written};
use super::shapes;
use crate::common::Notices;
use crate::oar::OarError;
use crate::oar::kept::label;

const MAX_ALTERNATIVES: usize = Resources::MAX_ALTERNATIVES;

impl Sub {
    /// Whether the request is read against the site's nodes.
    pub fn depends_on_nodes(&self) -> bool {
        !self.resources.is_empty() || self.property.is_some()
    }

    /// Also gives the labels from which `oarstat` shows the request as it was written.
    pub(super) fn resources(
        &self,
        nodes: &[NodeStatus],
        notices: &mut Notices,
    ) -> Result<(Resources, Labels), OarError> {
        let too_many = || OarError::BadRequest {
            cause: format!("it comes to more than {MAX_ALTERNATIVES} alternatives"),
        };
        if self.resources.len() > MAX_ALTERNATIVES {
            return Err(too_many());
        }
        let all = self.resources.iter().map(grammar::parse).collect::<Result<Vec<_>, _>>()?;
        let (mut resources, mut labels) = (Resources::default(), Labels::new());
        if let Some(Written { text, origin }) =
            self.property.as_ref().filter(|it| !it.text.is_empty())
        {
            let filter = text.parse::<Filter>().map_err(|error| OarError::BadRequest {
                cause: format!("{origin}in -p {:.300}, {error}", printable(text)),
            })?;
            resources.filter = shapes::on_nodes(&filter, nodes)?;
            labels.insert(label::PROPERTY.into(), text.clone());
        }
        let mut levels = all.iter().flat_map(|it| &it.groups).flat_map(|group| &group.levels);
        if levels.any(|level| level.count == Count::Best) {
            let idle = nodes.iter().filter(|it| it.state != NodeState::Up || it.drained.is_some());
            resources.excluded_nodes = idle.map(|node| node.name.clone()).collect();
        }
        let is_usable = |node: &&NodeStatus| {
            resources.filter.as_ref().is_none_or(|filter| filter.matches(&node.properties))
                && !resources.excluded_nodes.contains(&node.name)
        };
        let usable: Vec<_> = nodes.iter().filter(is_usable).collect();

        for (wanted, written) in all.iter().zip(&self.resources) {
            warn(wanted, written, all.len(), notices);
            let mut ways: Vec<Vec<Group>> = vec![Vec::new()];
            for hierarchy in &wanted.groups {
                let filter = hierarchy.filter.as_ref().map(|(_, it)| shapes::on_nodes(it, nodes));
                let choices = shapes::choices(hierarchy, filter.transpose()?.flatten(), &usable)?;
                if resources.alternatives.len() + ways.len() * choices.len() > MAX_ALTERNATIVES {
                    return Err(too_many());
                }
                let longer = |way: Vec<Group>| {
                    choices.iter().map(move |next| [&way[..], std::slice::from_ref(next)].concat())
                };
                ways = ways.into_iter().flat_map(longer).collect();
            }
            let spelled: Vec<_> = wanted.groups.iter().map(ToString::to_string).collect();
            for groups in ways {
                if !groups.is_empty() {
                    labels.insert(label::wanted(resources.alternatives.len()), spelled.join("+"));
                }
                let walltime = wanted.walltime;
                resources.alternatives.push(Alternative { groups, walltime, apart: false });
            }
        }
        Ok((resources, labels))
    }
}

/// Two habits from other schedulers give a valid request that is not the one meant.
fn warn(wanted: &Wanted, written: &Written, alternatives: usize, notices: &mut Notices) {
    if wanted.adds_by_comma {
        let meant = "for cores within nodes, write nodes=1/core=4";
        notices.add(written.origin, format_args!("in -l a comma adds, as + does; {meant}"));
    }
    if alternatives > 1 && wanted.groups.is_empty() {
        let meant = "to set the walltime of another, write -l nodes=1,walltime=2";
        notices.add(written.origin, format_args!("each -l is an alternative of its own; {meant}"));
    }
}
