//! Admission rules. Each sees the request as the ones before it left it.

use std::borrow::Cow;

use wasq_task::{Dialect, Properties};

use super::{Context, Nominal, limits, queue};
use crate::{ArraySpec, Filter, JobRequest, Queue, Rejection, Rule};

/// What a rule's `when` can ask of a submission. A name that ends in a dot is followed by a word, as
/// in `group.students`. The walltime is in seconds and the memory in MiB.
pub const RULE_FACTS: [&str; 12] = [
    "cores", "dialect", "group.", "memory", "name", "nodes", "project", "queue", "tasks", "type.",
    "user", "walltime",
];

pub(super) fn apply<'r>(
    context: &Context<'_>,
    request: &'r JobRequest,
) -> Result<(Cow<'r, JobRequest>, Vec<String>), Rejection> {
    let (mut request, mut messages) = (Cow::Borrowed(request), Vec::new());
    for rule in &context.policy.rules {
        if !matches(context, rule, &request) {
            continue;
        }
        if rule.refuse {
            let message = rule.message.as_deref().unwrap_or("a rule of the site refuses the job");
            return Err(Rejection::ByRule { message: message.to_owned() });
        }
        change(rule, request.to_mut());
        messages.extend(rule.message.clone());
    }
    Ok((request, messages))
}

fn matches(context: &Context<'_>, rule: &Rule, request: &JobRequest) -> bool {
    rule.dialect.is_none_or(|dialect| dialect == request.dialect)
        && rule
            .job_type
            .as_ref()
            .is_none_or(|wanted| types(request).any(|(kind, _)| kind == wanted))
        && rule.when.as_ref().is_none_or(|when| when.matches(&facts(context, request, when)))
}

/// A type may carry a value, as OAR's `monitor=power` does.
fn types(request: &JobRequest) -> impl Iterator<Item = (&str, &str)> {
    request.types.iter().map(|kind| kind.split_once('=').unwrap_or((kind, "YES")))
}

fn change(rule: &Rule, request: &mut JobRequest) {
    if let Some(queue) = &rule.set_queue {
        request.queues = vec![queue.clone()];
    }
    if let Some(project) = &rule.set_project {
        request.project = Some(project.clone());
    }
    if let Some(walltime) = rule.set_walltime {
        request.limits.walltime = Some(walltime);
        request.resources.alternatives.iter_mut().for_each(|each| each.walltime = None);
    }
    if let Some(added) = rule.add_filter.clone() {
        let filter = &mut request.resources.filter;
        *filter = Some(match filter.take() {
            Some(own) => own.and(added),
            None => added,
        });
    }
}

fn facts(context: &Context<'_>, request: &JobRequest, when: &Filter) -> Properties {
    let queue_name = request.queues.first().unwrap_or(&context.policy.default_queue);
    let dialect = match request.dialect {
        Dialect::Wasq => "wasq",
        Dialect::Slurm => "slurm",
        Dialect::Oar => "oar",
        Dialect::Torque => "torque",
    };
    let mut facts = Properties::new();
    let mut state = |name: &str, value: &dyn ToString| {
        facts.insert(name.to_lowercase(), value.to_string());
    };
    state("user", &context.submitter.user);
    state("queue", queue_name);
    state("name", &request.name);
    state("dialect", &dialect);
    state("tasks", &request.array.as_ref().map_or(1, ArraySpec::tasks));
    request.project.iter().for_each(|project| state("project", project));
    context.submitter.groups.iter().for_each(|group| state(&format!("group.{group}"), &"YES"));
    types(request).for_each(|(kind, value)| state(&format!("type.{kind}"), &value));

    let queues = destinations(context, queue_name);
    if let Some(queue) = queues.first() {
        let resources = queue::complete(context, queue, request);
        state("walltime", &limits::longest_walltime(&resources).as_secs_f64());
    }
    // Sizing a job means fitting it, which is worth doing only for a rule that asks.
    if when.properties().iter().any(|name| ["cores", "nodes", "memory"].contains(name))
        && let Some(size) = queues.iter().find_map(|queue| largest_size(context, queue, request))
    {
        state("cores", &size.cores);
        state("nodes", &size.nodes);
        state("memory", &(size.memory_bytes >> 20));
    }
    facts
}

/// The queues that could run a job that is sent to `name`, in the order of the routes.
fn destinations<'a>(context: &Context<'a>, name: &str) -> Vec<&'a Queue> {
    let mut seen: Vec<&Queue> = Vec::new();
    let mut ahead = Vec::from_iter(context.policy.queue(name));
    while let Some(queue) = ahead.pop() {
        if seen.iter().all(|earlier| earlier.name != queue.name) {
            ahead.extend(queue.routes.iter().rev().filter_map(|name| context.policy.queue(name)));
            seen.push(queue);
        }
    }
    seen.retain(|queue| queue.routes.is_empty());
    seen
}

/// The most that any alternative takes, so that a small first one does not slip a job past a rule.
fn largest_size(context: &Context<'_>, queue: &Queue, request: &JobRequest) -> Option<Nominal> {
    let resources = queue::complete(context, queue, request);
    let sizes = context.nodes.check(queue, context.reservation, &resources).ok()?;
    sizes.into_iter().flatten().reduce(|one, other| Nominal {
        cores: one.cores.max(other.cores),
        nodes: one.nodes.max(other.nodes),
        memory_bytes: one.memory_bytes.max(other.memory_bytes),
    })
}
