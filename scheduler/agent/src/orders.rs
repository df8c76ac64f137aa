//! What a supervisor is told of a lease's job and of each of its tasks.

use wasq_core::{OutputPattern, hostlist};
use wasq_protocol::node::Assignment;
use wasq_task::supervision::{Errors, Job, Task};
use wasq_task::{Environment, Identity, OsText, Placement};

/// Variables that not every job has. One submitted from inside another must not inherit them.
const OPTIONAL_VARIABLES: [&str; 3] = ["WASQ_ARRAY_ID", "WASQ_ARRAY_INDEX", "WASQ_PROJECT"];

pub fn job(assignment: &Assignment, cpus: Vec<usize>) -> Job {
    let Assignment { lease, job, payload, placement, hardware, private_output } = assignment;
    let mut launch = payload.launch.clone();
    for name in OPTIONAL_VARIABLES {
        launch.env.remove(&name.into());
    }
    Job {
        account: job.owner,
        launch,
        limits: lease.limits(job),
        cpus,
        private_output: *private_output,
        conduct: payload.conduct.clone(),
        placement: Some(placement.clone()),
        devices: hardware.devices.clone(),
        withheld_devices: hardware.withheld_devices.clone(),
        shared_memory_bytes: hardware.shared_memory_bytes,
    }
}

/// The variables that all the tasks of a lease have alike.
pub fn shared_variables(assignment: &Assignment) -> Environment {
    let Placement { name, queue, project, allotments, .. } = &assignment.placement;
    let mut nodes: Vec<&str> = allotments.iter().map(|part| part.node.as_str()).collect();
    let mut seen = std::collections::HashSet::new();
    nodes.retain(|node| seen.insert(*node));
    let mut variables = vec![
        ("WASQ_JOB_NAME", name.clone()),
        ("WASQ_QUEUE", queue.clone()),
        ("WASQ_NODE", first_node(assignment).to_owned()),
        ("WASQ_NODES", hostlist::compress(nodes)),
        ("WASQ_RESTARTS", assignment.lease.restarts.to_string()),
    ];
    variables.extend(project.clone().map(|project| ("WASQ_PROJECT", project)));
    variables.into_iter().map(variable).chain(assignment.hardware.env.clone()).collect()
}

pub fn task(assignment: &Assignment, shared_variables: &Environment, task: u32) -> Task {
    let Assignment { lease, job, payload, .. } = assignment;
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
    Task {
        env: own_variables(identity).chain(shared_variables.clone()).collect(),
        identity,
        arguments: arguments.cloned().unwrap_or_default(),
        input: payload.input.as_ref().map(file),
        output: payload.output.as_ref().map(file),
        errors,
        append: payload.append || lease.restarts > 0 || shares_file,
        more_follow: !(lease.last && task + 1 == lease.tasks.end),
    }
}

fn own_variables(identity: Identity) -> impl Iterator<Item = (OsText, OsText)> {
    let of_array = identity.array.into_iter().flat_map(|array| {
        [("WASQ_ARRAY_ID", array.id.to_string()), ("WASQ_ARRAY_INDEX", array.index.to_string())]
    });
    of_array.chain([("WASQ_JOB_ID", identity.id.to_string())]).map(variable)
}

fn variable((name, value): (&str, String)) -> (OsText, OsText) {
    (name.into(), value.into())
}

fn first_node(assignment: &Assignment) -> &str {
    assignment.placement.allotments.first().map_or("", |first| &first.node)
}
