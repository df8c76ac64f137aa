//! What a supervisor is told of a lease's job and of each of its tasks.

use std::collections::HashSet;

use wasq_core::{OutputPattern, hostlist};
use wasq_protocol::node::{Assignment, Crew};
use wasq_task::supervision::{Errors, Job, Part, Task};
use wasq_task::{Identity, Limits, OsText, Placement};

/// Variables that not every job has. One submitted from inside another must not inherit them.
const OPTIONAL_VARIABLES: [&str; 3] = ["WASQ_ARRAY_ID", "WASQ_ARRAY_INDEX", "WASQ_PROJECT"];

/// `crew` is the assignment's, with the addresses by which this machine reaches the others.
pub fn job(assignment: &Assignment, cpus: Vec<usize>, crew: Option<&Crew>) -> Job {
    let Assignment { job, payload, placement, hardware, private_output, .. } = assignment;
    let mut launch = payload.launch.clone();
    for name in OPTIONAL_VARIABLES {
        launch.env.remove(&name.into());
    }
    launch.env.extend(placement_variables(placement));
    let mut conduct = payload.conduct.clone();
    conduct.attended &= !follows(assignment);
    Job {
        account: job.owner,
        owner: job.owner.uid,
        launch,
        limits: limits(assignment),
        cpus,
        private_output: *private_output,
        conduct,
        placement: Some(placement.clone()),
        devices: hardware.devices.clone(),
        withheld_devices: hardware.withheld_devices.clone(),
        shared_memory_bytes: hardware.shared_memory_bytes,
        part: crew.map(|crew| Part {
            node: own_node(assignment).to_owned(),
            addresses: crew.members.iter().map(|it| (it.node.clone(), it.address.ip())).collect(),
            shares_files: crew.members.iter().all(|member| !member.apart),
            joins_streams: !payload.conduct.attended && payload.errors == Errors::WithOutput,
        }),
        stage: None,
    }
}

/// What this machine holds a task to. Fuel and disk are also summed by the lead.
pub fn limits(assignment: &Assignment) -> Limits {
    let Assignment { lease, job, placement, crew, .. } = assignment;
    let whole = lease.limits(job);
    if crew.is_none() {
        return whole;
    }
    let here = || placement.allotments.iter().filter(|it| it.node == own_node(assignment));
    let cores = u32::try_from(here().map(|it| it.cores.len()).sum::<usize>()).unwrap_or(u32::MAX);
    let by_cores = cores.saturating_mul(Limits::DEFAULT_PROCESSES_PER_CORE);
    Limits {
        memory_bytes: here().map(|it| it.memory_bytes).sum(),
        processes: job.asked_processes().unwrap_or(by_cores),
        ..whole
    }
}

pub fn follows(assignment: &Assignment) -> bool {
    assignment.crew.as_ref().is_some_and(|crew| crew.own > 0)
}

/// These go to a supervisor once, which keeps each task's order small.
fn placement_variables(placement: &Placement) -> impl Iterator<Item = (OsText, OsText)> {
    let Placement { name, queue, project, allotments, .. } = placement;
    let mut seen = HashSet::new();
    let nodes = allotments.iter().map(|part| part.node.as_str()).filter(|node| seen.insert(*node));
    let nodes = hostlist::compress(nodes);
    let always =
        [("WASQ_JOB_NAME", name.clone()), ("WASQ_QUEUE", queue.clone()), ("WASQ_NODES", nodes)];
    always.into_iter().chain(project.clone().map(|project| ("WASQ_PROJECT", project))).map(variable)
}

pub fn task(assignment: &Assignment, task: u32) -> Task {
    let Assignment { lease, job, payload, hardware, .. } = assignment;
    let identity = job.identity(task, lease.restarts);
    let file = |pattern: &OutputPattern| pattern.expand(job, task, first_node(assignment));
    let (errors, error_pattern) = match &payload.errors {
        Errors::WithOutput => (Errors::WithOutput, None),
        Errors::Discarded => (Errors::Discarded, None),
        Errors::To(pattern) => (Errors::To(file(pattern)), Some(pattern)),
    };
    let mut patterns = payload.output.iter().chain(error_pattern);
    let has_siblings = identity.array.is_some_and(|array| array.tasks > 1);
    let shares_file = has_siblings && patterns.any(|pattern| !pattern.differs_by_task());
    let arguments = payload.task_arguments.get((task - lease.tasks.start) as usize);
    let task = Task {
        env: own_variables(identity, own_node(assignment)).chain(hardware.env.clone()).collect(),
        identity,
        arguments: arguments.cloned().unwrap_or_default(),
        input: payload.input.as_ref().map(file),
        output: payload.output.as_ref().map(file),
        errors,
        append: payload.append || lease.restarts > 0 || shares_file,
        more_follow: !(lease.last && task + 1 == lease.tasks.end),
        lookup: lease.is_lookup(),
    };
    match follows(assignment) {
        // The lead has the job's streams.
        true => Task { input: None, output: None, errors: Errors::Discarded, ..task },
        false => task,
    }
}

fn own_variables(identity: Identity, node: &str) -> impl Iterator<Item = (OsText, OsText)> {
    let of_array = identity.array.into_iter().flat_map(|array| {
        [("WASQ_ARRAY_ID", array.id.to_string()), ("WASQ_ARRAY_INDEX", array.index.to_string())]
    });
    let always = [
        ("WASQ_JOB_ID", identity.id.to_string()),
        ("WASQ_NODE", node.to_owned()),
        ("WASQ_RESTARTS", identity.restarts.to_string()),
    ];
    of_array.chain(always).map(variable)
}

fn variable((name, value): (&str, String)) -> (OsText, OsText) {
    (name.into(), value.into())
}

fn own_node(assignment: &Assignment) -> &str {
    let own = assignment.crew.as_ref().and_then(|crew| crew.members.get(crew.own));
    own.map_or_else(|| first_node(assignment), |member| &member.node)
}

fn first_node(assignment: &Assignment) -> &str {
    assignment.placement.allotments.first().map_or("", |first| &first.node)
}
