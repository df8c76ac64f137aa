//! Entering a queue that runs jobs: its defaults fill the request, and its limits judge it.

use std::time::Duration;

use wasq_task::units::Time;
use wasq_task::{Limits, Profile};

use super::limits::{self, Charged};
use super::{Admitted, Context};
use crate::{Alternative, Group, JobRequest, Lack, Memory, Queue, Rejection, Resources, Shape};

pub(super) fn enter(
    context: &Context<'_>,
    queue: &Queue,
    request: &JobRequest,
) -> Result<Admitted, Rejection> {
    let mut resources = complete(context, queue, request);
    limits::check_walltimes(queue, &resources)?;
    check_time_left(context, &resources)?;

    let sizes = context.nodes.check(queue, context.reservation, &resources)?;
    let project = request.project.as_deref();
    let charged = Charged { user: &context.submitter.user, project, queue: &queue.name };
    let mut first = None;
    for (alternative, size) in resources.alternatives.iter_mut().zip(sizes) {
        let (Some(size), Some(walltime)) = (size, alternative.walltime) else { continue };
        limits::check_size(queue, size.cores, size.nodes)?;
        for quota in &context.policy.quotas {
            limits::check_quota(quota, &charged, size.cores, walltime)?;
        }
        if let Some(most) = queue.limits.nodes_per_job {
            bound_spread(alternative, most);
        }
        first = first.or(Some((size, walltime)));
    }
    let (size, walltime) = first.ok_or_else(|| Rejection::NeverFits {
        lack: Lack::Nodes,
        explanation: format!("the nodes of queue {} cannot hold the job", queue.name),
    })?;

    // A queue may tighten the sandbox, but never loosens it.
    let forced = queue.sandbox.filter(|&profile| profile == Profile::Strict);
    let profile = forced.unwrap_or(context.submitter.profile);
    let asked = request.limits;
    let default_disk = (profile == Profile::Strict).then_some(Limits::DEFAULT_STRICT_DISK);
    let default_processes = Limits::DEFAULT_PROCESSES_PER_CORE.saturating_mul(size.cores);
    Ok(Admitted {
        queue: queue.name.clone(),
        project: request.project.clone(),
        resources,
        cores: size.cores,
        nodes: size.nodes,
        limits: Limits {
            walltime,
            memory_bytes: size.memory_bytes,
            fuel: asked.fuel,
            disk_bytes: asked.disk_bytes.or(default_disk),
            processes: asked.processes.unwrap_or(default_processes),
        },
        profile,
        messages: Vec::new(),
    })
}

/// The request's resources, with the queue's defaults wherever it is silent.
pub(super) fn complete(context: &Context<'_>, queue: &Queue, request: &JobRequest) -> Resources {
    let defaults = queue.defaults;
    let bounds = queue.limits.walltime.into_iter().chain(time_left(context));
    let walltime = request.limits.walltime.unwrap_or(bounds.fold(defaults.walltime, Duration::min));
    let shape = if defaults.whole_node { Shape::whole_nodes(1) } else { Shape::anywhere(1, 1) };

    let mut resources = request.resources.clone();
    if resources.alternatives.is_empty() {
        resources.alternatives.push(Alternative::default());
    }
    for alternative in &mut resources.alternatives {
        alternative.walltime.get_or_insert(walltime);
        if alternative.groups.is_empty() {
            alternative.groups.push(shape.into());
        }
        for group in &mut alternative.groups {
            group.memory.get_or_insert(Memory::UpToPerCore(defaults.memory_per_core));
        }
    }
    resources
}

fn time_left(context: &Context<'_>) -> Option<Duration> {
    context.reservation.map(|held| held.end.since(context.earliest_start))
}

fn check_time_left(context: &Context<'_>, resources: &Resources) -> Result<(), Rejection> {
    let asked = limits::longest_walltime(resources);
    match context.reservation.zip(time_left(context)) {
        Some((held, left)) if asked > left => {
            let (asked, left) = (Time(asked), Time(Duration::from_secs(left.as_secs())));
            let explanation =
                format!("the job asks for {asked}, and reservation {} has {left} left", held.name);
            Err(Rejection::Reservation { explanation })
        }
        _ => Ok(()),
    }
}

/// Cores that may lie anywhere would otherwise pass the limit on a busy cluster.
fn bound_spread(alternative: &mut Alternative, most: u32) {
    if let [Group { shape: Shape::Chunks { spread, .. }, within: None, .. }] =
        &mut alternative.groups[..]
    {
        spread.max_nodes = Some(spread.max_nodes.map_or(most, |own| own.min(most)));
    }
}
