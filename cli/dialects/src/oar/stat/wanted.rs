//! A job's request in the words of `-l` and `-p`.

use wasq_core::{Chunk, Group, Job, NodePart, Shape};

use crate::oar::kept::{self, label};

/// Each alternative as an `-l`, with a blank after it.
pub(super) fn resources(job: &Job) -> String {
    let mut options: Vec<_> = (job.resources.alternatives.iter().enumerate())
        .map(|(number, alternative)| {
            let derived = || alternative.groups.iter().map(levels).collect::<Vec<_>>().join("+");
            let groups = job.labels.get(&label::wanted(number)).cloned().unwrap_or_else(derived);
            let walltime = kept::walltime(alternative.walltime.unwrap_or(job.limits.walltime));
            format!("-l \"{groups},walltime={walltime}\" ")
        })
        .collect();
    options.dedup();
    options.concat()
}

pub(super) fn properties(job: &Job) -> String {
    let written = job.labels.get(label::PROPERTY).cloned();
    let own = written.or_else(|| job.resources.filter.as_ref().map(ToString::to_string));
    let is_besteffort = job.types.iter().any(|kind| kind == "besteffort");
    let terms = own.into_iter().chain(is_besteffort.then(|| "besteffort = 'YES'".to_owned()));
    let terms = terms.chain(["desktop_computing = 'NO'".into(), "drain='NO'".into()]);
    terms.reduce(|all, term| format!("({all}) AND {term}")).unwrap_or_default()
}

/// The nearest that OAR has to a group that no `-l` describes.
fn levels(group: &Group) -> String {
    let chunks = |count: u32, each| match each {
        Chunk::Cores(cores) => format!("/resource_id={}", count.saturating_mul(cores)),
        Chunk::PhysicalCores(cores) => format!("/core={}", count.saturating_mul(cores)),
        Chunk::Socket(None) => format!("/cpu={count}"),
        Chunk::Socket(Some(cores)) => format!("/cpu={count}/core={cores}"),
    };
    let mut text = match &group.filter {
        Some(filter) => format!("{{({filter}) AND type = 'default'}}"),
        None => "{type = 'default'}".to_owned(),
    };
    text.extend(group.within.iter().map(|set| format!("/{}={}", set.property, set.count)));
    match group.shape {
        Shape::Chunks { count, each, .. } => text.push_str(&chunks(count, each)),
        Shape::Nodes { count, each } => {
            text.push_str("/network_address=");
            text.push_str(&count.map_or("ALL".into(), |count| count.to_string()));
            if let NodePart::Chunks { count, each } = each {
                text.push_str(&chunks(count, each));
            }
        }
    }
    text.extend(group.devices.iter().map(|need| format!("/{}={}", need.kind, need.count)));
    text
}
