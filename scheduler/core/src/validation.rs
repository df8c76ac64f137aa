//! What is wrong with a request, whatever the state of the queue.

use std::time::Duration;

use wasq_task::{Limits, printable};

use crate::{
    Chunk, Condition, Dependencies, Group, JobRequest, JobSpec, Memory, NodePart, Resources, Shape,
    SpecError, Start,
};

impl Resources {
    /// The most alternatives.
    pub const MAX_ALTERNATIVES: usize = 16;
    /// The most groups in one of them.
    pub const MAX_GROUPS: usize = 32;
    /// The most nodes that a job may name, to have or to avoid.
    pub const MAX_NAMED_NODES: usize = 10_000;
}

impl Dependencies {
    /// The most conditions.
    pub const MAX_CONDITIONS: usize = 10_000;
    /// The most that are [`Condition::Corresponding`].
    pub const MAX_CORRESPONDING: usize = 8;
}

pub(crate) const MAX_WORDS: usize = 64;
const MAX_LABEL_BYTES: usize = 64 << 10;

impl JobRequest {
    /// Checks everything that does not depend on the queue or its nodes.
    pub fn validate(&self) -> Result<(), SpecError> {
        name("job", &self.name)?;
        at_most("queues", self.queues.len(), MAX_WORDS)?;
        at_most("types", self.types.len(), MAX_WORDS)?;
        self.queues.iter().try_for_each(|queue| name("queue", queue))?;
        self.types.iter().try_for_each(|word| name("type", word))?;
        self.project.iter().try_for_each(|project| name("project", project))?;
        self.reservation.iter().try_for_each(|reservation| name("reservation", reservation))?;
        at_most("labels", self.labels.len(), MAX_WORDS)?;
        let label_bytes = self.labels.iter().map(|(key, text)| key.len() + text.len()).sum();
        at_most("bytes of comments and other labels", label_bytes, MAX_LABEL_BYTES)?;

        walltime(self.limits.walltime)?;
        positive("fuel", self.limits.fuel)?;
        positive("disk limit", self.limits.disk_bytes)?;
        positive("number of processes", self.limits.processes)?;
        if self.array.is_some() && matches!(self.start, Start::At(_)) {
            return Err(contradiction("an array cannot be an advance reservation"));
        }
        let conditions = &self.dependencies.conditions;
        at_most("dependencies", conditions.len(), Dependencies::MAX_CONDITIONS)?;
        let by_task = conditions.iter().filter(|one| matches!(one, Condition::Corresponding(_)));
        at_most("task-by-task dependencies", by_task.count(), Dependencies::MAX_CORRESPONDING)?;
        resources(&self.resources)
    }
}

fn resources(resources: &Resources) -> Result<(), SpecError> {
    at_most("alternatives", resources.alternatives.len(), Resources::MAX_ALTERNATIVES)?;
    for nodes in [&resources.required_nodes, &resources.excluded_nodes] {
        at_most("named nodes", nodes.len(), Resources::MAX_NAMED_NODES)?;
        nodes.iter().try_for_each(|node| word("node", node))?;
    }
    for alternative in &resources.alternatives {
        walltime(alternative.walltime)?;
        at_most("groups of resources", alternative.groups.len(), Resources::MAX_GROUPS)?;
        alternative.groups.iter().try_for_each(group)?;
    }
    Ok(())
}

fn group(group: &Group) -> Result<(), SpecError> {
    let chunks = match group.shape {
        Shape::Chunks { count, each, spread } => {
            for bound in [spread.min_nodes, spread.max_nodes] {
                positive("number of nodes", bound)?;
            }
            positive("number of tasks on a node", spread.max_per_node)?;
            if spread.min_nodes > spread.max_nodes.or(spread.min_nodes) {
                return Err(contradiction("the job's fewest nodes are more than its most"));
            }
            Some((count, each))
        }
        Shape::Nodes { count, each } => {
            positive("number of nodes", count)?;
            match each {
                NodePart::Whole => None,
                NodePart::Chunks { count, each } => Some((count, each)),
            }
        }
    };
    if let Some((count, each)) = chunks {
        let cores = match each {
            Chunk::Cores(cores) | Chunk::PhysicalCores(cores) => Some(cores),
            Chunk::Socket(cores) => cores,
        };
        positive("number of cores", cores.min(Some(count)).or(Some(count)))?;
    }
    match group.memory {
        Some(
            Memory::PerCore(bytes)
            | Memory::UpToPerCore(bytes)
            | Memory::PerChunk(bytes)
            | Memory::PerNode(bytes)
            | Memory::Total(bytes),
        ) => positive("memory", Some(bytes))?,
        Some(Memory::All) | None => {}
    }
    if let Some(within) = &group.within {
        word("property", &within.property)?;
        positive(&format!("number of {}", within.property), Some(within.count))?;
    }
    at_most("kinds of device", group.devices.len(), MAX_WORDS)?;
    for (place, devices) in group.devices.iter().enumerate() {
        word("device", &devices.kind)?;
        devices.model.iter().try_for_each(|model| word("device model", model))?;
        positive("number of devices", Some(devices.count))?;
        if group.devices[..place].iter().any(|other| other.kind.eq_ignore_ascii_case(&devices.kind))
        {
            return Err(contradiction(&format!("the job asks for {} twice", devices.kind)));
        }
    }
    Ok(())
}

fn name(of: &str, text: &str) -> Result<(), SpecError> {
    let fits = (1..=JobSpec::MAX_NAME_BYTES).contains(&text.len()) && !text.contains('\0');
    fits.then_some(()).ok_or_else(|| SpecError::BadName { of: of.into() })
}

/// A name that is matched as it is, and so cannot have its control characters spelled out.
fn word(of: &str, text: &str) -> Result<(), SpecError> {
    name(of, text)?;
    let plain = printable(text) == text;
    plain.then_some(()).ok_or_else(|| SpecError::ControlCharacter { of: of.into() })
}

fn walltime(time: Option<Duration>) -> Result<(), SpecError> {
    if time > Some(Limits::MAX_WALLTIME) {
        return Err(SpecError::WalltimeTooLong);
    }
    positive("walltime", time.map(|time| time.as_micros()))
}

fn positive(limit: &str, value: Option<impl Into<u128>>) -> Result<(), SpecError> {
    match value.map(Into::into) {
        Some(0) => Err(SpecError::Zero { limit: limit.into() }),
        _ => Ok(()),
    }
}

pub(crate) fn at_most(what: &str, count: usize, most: usize) -> Result<(), SpecError> {
    (count <= most).then_some(()).ok_or_else(|| SpecError::TooMany { what: what.into(), most })
}

fn contradiction(cause: &str) -> SpecError {
    SpecError::Contradiction { cause: cause.into() }
}
