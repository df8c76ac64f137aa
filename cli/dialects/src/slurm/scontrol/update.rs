//! `scontrol update`.

use wasq_core::{
    Amendment, Chunk, Dependencies, Group, Job, Memory, Requeue, Resources, Selector, Shape, Start,
    Timestamp, hostlist,
};

use super::{IN_SITE_FILE, Request, hosts, selectors};
use crate::common::{Invalid, Notices};
use crate::slurm::Error;
use crate::slurm::values::time::{Lean, parse_limit, parse_moment};
use crate::slurm::values::{constraint, dependency, memory, words};

/// Changes to some jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobUpdate {
    /// Which.
    pub jobs: Vec<Selector>,
    /// Each change, as its row in [`KEYS`] and its value.
    changes: Vec<(usize, String)>,
}

/// An amendment that is being made for one job.
struct Draft<'a> {
    job: &'a Job,
    now: Timestamp,
    new: Amendment,
}

type Change = fn(&mut Draft<'_>, &str) -> Result<(), Invalid>;

/// A key may be cut short, and then means the first that starts so.
#[rustfmt::skip]
const KEYS: &[(&str, Change)] = &[
    ("TimeLimit", time_limit),
    ("Name", |d, v| some(&mut d.new.name, v.into())),
    ("JobName", |d, v| some(&mut d.new.name, v.into())),
    ("Partition", |d, v| some(&mut d.new.queue, v.into())),
    ("Account", |d, v| some(&mut d.new.project, v.into())),
    ("Comment", |d, v| d.label("comment", v)),
    ("WCKey", |d, v| d.label("wckey", v)),
    ("Nice", |d, v| some(&mut d.new.nice, v.parse()?)),
    ("ArrayTaskThrottle", |d, v| some(&mut d.new.throttle, v.parse()?)),
    ("Requeue", |d, v| some(&mut d.new.requeue, if words::truth(v)? { Requeue::SameId } else { Requeue::Never })),
    ("StartTime", start_time),
    ("EligibleTime", start_time),
    ("Dependency", |d, v| {
        let cancel_if_unmet = d.job.dependencies.cancel_if_unmet;
        some(&mut d.new.dependencies, Dependencies { cancel_if_unmet, ..dependency::parse(v)? })
    }),
    ("NumTasks", |d, v| d.tasks(v, |tasks, _, _| tasks)),
    ("NumCPUs", |d, v| d.tasks(v, |cpus, each, nodes| cpus.div_ceil(each).max(nodes))),
    ("NumNodes", node_counts),
    ("MinMemoryNode", |d, v| d.memory(v, Memory::PerNode)),
    ("MinMemoryCPU", |d, v| d.memory(v, Memory::PerCore)),
    ("Gres", |d, v| {
        let devices = words::gres(v)?;
        d.groups().for_each(|group| group.devices.clone_from(&devices));
        Ok(())
    }),
    ("Features", |d, v| {
        let choices = if v.is_empty() { Vec::new() } else { constraint::parse(v)? };
        if choices.len() > 1 {
            return Err("a choice in brackets can only be submitted".into());
        }
        d.resources().filter = choices.into_iter().next();
        d.label("features", v)
    }),
    ("ReqNodeList", |d, v| names(&mut d.resources().required_nodes, v)),
    ("ExcNodeList", |d, v| names(&mut d.resources().excluded_nodes, v)),
];

fn some<T>(place: &mut Option<T>, value: T) -> Result<(), Invalid> {
    *place = Some(value);
    Ok(())
}

fn names(place: &mut Vec<String>, list: &str) -> Result<(), Invalid> {
    *place = if list.is_empty() { Vec::new() } else { hostlist::expand(list)? };
    Ok(())
}

fn time_limit(draft: &mut Draft<'_>, value: &str) -> Result<(), Invalid> {
    let old = draft.job.limits.walltime;
    let new = match value.split_at_checked(1) {
        Some(("+", more)) => old + parse_limit(more)?,
        Some(("-", less)) => old.checked_sub(parse_limit(less)?).ok_or("no time would be left")?,
        _ => parse_limit(value)?,
    };
    some(&mut draft.new.walltime, new)
}

fn start_time(draft: &mut Draft<'_>, value: &str) -> Result<(), Invalid> {
    let moment = parse_moment(value, draft.now, Lean::Future)?;
    some(
        &mut draft.new.start,
        if moment > draft.now { Start::NotBefore(moment) } else { Start::Soon },
    )
}

fn node_counts(draft: &mut Draft<'_>, value: &str) -> Result<(), Invalid> {
    let (least, most) = words::node_counts(value)?;
    for group in draft.groups() {
        match &mut group.shape {
            Shape::Nodes { count, .. } => *count = Some(least),
            Shape::Chunks { count, spread, .. } => {
                let has_one_on_each = spread.max_nodes == Some(*count);
                *count = if has_one_on_each { least } else { least.max(*count) };
                let per_node =
                    spread.max_per_node.map(|per_node| per_node.max(count.div_ceil(least)));
                *spread = wasq_core::Spread {
                    min_nodes: Some(least),
                    max_nodes: Some(most),
                    max_per_node: per_node,
                };
            }
        }
    }
    Ok(())
}

impl Draft<'_> {
    fn label(&mut self, key: &str, value: &str) -> Result<(), Invalid> {
        self.new.labels.insert(key.into(), value.into());
        Ok(())
    }

    fn resources(&mut self) -> &mut Resources {
        self.new.resources.get_or_insert_with(|| (*self.job.resources).clone())
    }

    fn groups(&mut self) -> impl Iterator<Item = &mut Group> {
        self.resources().alternatives.iter_mut().flat_map(|alternative| &mut alternative.groups)
    }

    fn memory(&mut self, value: &str, per: fn(u64) -> Memory) -> Result<(), Invalid> {
        let memory =
            Some(memory::parse(value)?).filter(|&bytes| bytes > 0).map_or(Memory::All, per);
        self.groups().for_each(|group| group.memory = Some(memory));
        Ok(())
    }

    /// Changes how many tasks there are. `from` is given the value, the CPUs of each and the fewest nodes.
    fn tasks(&mut self, value: &str, from: fn(u32, u32, u32) -> u32) -> Result<(), Invalid> {
        let (asked, _) = words::node_counts(value)?;
        for group in self.groups() {
            let Shape::Chunks {
                count,
                each: Chunk::Cores(each) | Chunk::PhysicalCores(each),
                spread,
            } = &mut group.shape
            else {
                return Err("the job asks for nodes or sockets, not for tasks".into());
            };
            *count = from(asked, *each, spread.min_nodes.unwrap_or(1));
        }
        Ok(())
    }
}

impl JobUpdate {
    /// What the changes come to for `job`.
    pub fn amendment(&self, job: &Job, now: Timestamp) -> Result<Amendment, Error> {
        let mut draft = Draft { job, now, new: Amendment::default() };
        for (row, value) in &self.changes {
            let (key, change) = KEYS[*row];
            change(&mut draft, value)
                .map_err(|cause| Error::unusable(format_args!("Invalid {key} value: {cause}")))?;
        }
        Ok(draft.new)
    }
}

pub(super) fn parse(words: &[String], notices: &mut Notices) -> Result<Request, Error> {
    let mut pairs = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let (key, value) = match word.split_once('=') {
            Some((key, value)) => (key, value.to_owned()),
            None => (word.as_str(), words.next().ok_or_else(|| unsupported(word))?.clone()),
        };
        // `TimeLimit+=5` is `TimeLimit=+5`.
        let bare = key.trim_end_matches(['+', '-']);
        pairs.push((bare.to_ascii_lowercase(), format!("{}{value}", &key[bare.len()..]), word));
    }
    let mut take = |keys: &[&str]| {
        Some(pairs.remove(pairs.iter().position(|pair| keys.contains(&pair.0.as_str()))?).1)
    };
    if let Some(nodes) = take(&["nodename", "node"]) {
        let request = node_update(hosts(&nodes)?, take(&["state"]), take(&["reason"]), notices);
        return pairs.first().map_or(request, |pair| Err(unsupported(pair.2)));
    }
    let Some(ids) = take(&["jobid", "job"]) else {
        return Err(Error::unusable(format_args!(
            "expected JobId=ID or NodeName=NODES; {IN_SITE_FILE}"
        )));
    };
    let row = |key: &str| {
        KEYS.iter()
            .position(|(name, _)| key.len() > 2 && name.to_ascii_lowercase().starts_with(key))
    };
    let changes = pairs
        .into_iter()
        .map(|(key, value, word)| Ok((row(&key).ok_or_else(|| unsupported(word))?, value)));
    let update =
        JobUpdate { jobs: selectors(&ids)?, changes: changes.collect::<Result<_, Error>>()? };
    if update.changes.is_empty() || update.jobs.is_empty() {
        return Err(Error::bare("No changes specified"));
    }
    Ok(Request::UpdateJobs(update))
}

fn unsupported(word: &str) -> Error {
    Error::bare(format_args!("Update of this parameter is not supported: {word}"))
}

fn node_update(
    nodes: Vec<String>,
    state: Option<String>,
    reason: Option<String>,
    notices: &mut Notices,
) -> Result<Request, Error> {
    let state = state.unwrap_or_default().to_ascii_lowercase();
    if state == "down" {
        notices.note("the nodes are drained, and their jobs run on");
    }
    match (state.as_str(), reason.filter(|reason| !reason.is_empty())) {
        ("resume" | "undrain" | "idle", _) => Ok(Request::UpdateNodes(nodes, None)),
        ("drain" | "down", Some(reason)) => Ok(Request::UpdateNodes(nodes, Some(reason))),
        ("drain" | "down", None) => {
            Err(Error::unusable("a node is drained only with a Reason=TEXT"))
        }
        _ => Err(Error::unusable("expected State=DRAIN with a Reason, or State=RESUME")),
    }
}
