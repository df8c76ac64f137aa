//! The `SLURM_*` variables of a job, and its last line when it is stopped.

use std::ffi::OsStr;
use std::fmt::Display;

use wasq_core::{Timestamp, hostlist};
use wasq_task::supervision::Job;
use wasq_task::{Environment, Identity, OsText, Outcome, Placement, Surroundings, Verdict};

use super::Kind;
use super::step::{self, Allocation, Layout};
use super::values::ids::counts_text;
use super::values::memory::MIB;
use super::values::time::moment_text;

/// The note that holds the number of tasks, where they are more than the chunks.
pub(super) const OVERCOMMITTED_TASKS: &str = "overcommitted_tasks";
/// The note of a job that takes whole nodes and gives no number of tasks. It says what a CPU is.
pub(super) const FILLED_BY: &str = "filled_by";
pub(super) const WHOLE_CORES: &str = "cores";

/// The starts of the names, after `SLURM_`, of the variables that are set for a job or a step. Others,
/// such as `SLURM_PARTITION`, are a user's own settings.
const JOB_VARIABLES: &[&str] = &[
    "ARRAY_",
    "CLUSTER_NAME",
    "CPUS_",
    "DIST",
    "EXPORT_ENV",
    "GPUS",
    "GTIDS",
    "JOB",
    "LAUNCH_",
    "LOCALID",
    "MEM_PER_",
    "NNODES",
    "NODE",
    "NPROCS",
    "NTASKS",
    "OPEN_MODE",
    "OVERCOMMIT",
    "PRIO_PROCESS",
    "PROCID",
    "RESTART_COUNT",
    "STEP",
    "SUBMIT_",
    "TASK",
    "TOPOLOGY_",
    "UMASK",
];

/// Whether a variable describes the job that a command is typed in, and would be wrong in a new one.
pub(super) fn describes_a_job(name: &OsStr) -> bool {
    let Some(name) = name.to_str() else { return false };
    let is_set = |rest: &str| JOB_VARIABLES.iter().any(|start| rest.starts_with(start));
    name == "SLURMD_NODENAME" || name.strip_prefix("SLURM_").is_some_and(is_set)
}

/// Sets variables to anything that can be shown.
pub(super) struct Variables(pub Environment);

impl Variables {
    pub fn set(&mut self, names: &[&str], value: impl Display) {
        let value = OsText::from(value.to_string());
        self.0.extend(names.iter().map(|&name| (name.into(), value.clone())));
    }
}

/// What a job that was submitted with a Slurm command finds when it starts.
pub fn surroundings(job: &Job, identity: Identity) -> Surroundings {
    let Some(placement) = job.placement.as_ref().filter(|placed| !placed.allotments.is_empty())
    else {
        return Surroundings::default();
    };
    let notes = &job.conduct.notes;
    let note = |name: &str| notes.get(name).and_then(|text| text.to_str());
    let kind = Kind::named(note(Kind::KEY));
    let mut allocation = Allocation::of_placement(placement, identity);
    if let Some(tasks) = note(OVERCOMMITTED_TASKS).and_then(|tasks| tasks.parse().ok()) {
        allocation.overcommit(tasks);
    }
    let known = notes.iter().filter(|(name, _)| name.starts_with("SLURM_"));
    let mut env = Variables(known.map(|(name, value)| (name.into(), value.clone())).collect());
    describe_job(&mut env, placement, identity);

    let first = &placement.allotments[0];
    let (tasks, nodes) = (allocation.tasks() as usize, allocation.nodes.len());
    if note("SLURM_NTASKS").is_some() || tasks > nodes {
        env.set(&["SLURM_NTASKS", "SLURM_NPROCS"], tasks);
    } else if let Some(cpu) = note(FILLED_BY) {
        // `mpirun` then uses every CPU. With no `SLURM_NTASKS`, `srun` stays at one task a node.
        allocation.fill(job.launch.ranks.cores_each, cpu == WHOLE_CORES);
    }
    describe_nodes(&mut env, &allocation);
    match (note("SLURM_MEM_PER_NODE"), note("SLURM_MEM_PER_GPU")) {
        (Some(_), _) => env.set(&["SLURM_MEM_PER_NODE"], first.memory_bytes / MIB),
        (None, None) if kind == Kind::Batch => {
            let cores = first.cores.len().max(1) as u64;
            env.set(&["SLURM_MEM_PER_CPU"], first.memory_bytes / MIB / cores);
        }
        (None, _) => {}
    }
    if let Some(gpus) = first.devices.get("gpu") {
        let numbers: Vec<_> = gpus.iter().map(u32::to_string).collect();
        env.set(&["SLURM_JOB_GPUS"], numbers.join(","));
        env.set(&["SLURM_GPUS_ON_NODE"], gpus.len());
    }
    if kind != Kind::Shell {
        env.set(&["SLURM_JOB_UID"], job.account.uid);
        env.set(&["SLURM_JOB_GID"], job.account.gid);
        env.set(&["SLURM_JOB_USER"], &placement.user);
        step::describe_node(&mut env, &allocation.nodes[0], 0);
        env.set(&["SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"], 0);
    }
    match kind {
        Kind::Batch => {
            env.set(&["ENVIRONMENT"], "BATCH");
            env.set(&["HOSTNAME"], &first.node);
            env.set(&["SLURM_NODE_ALIASES"], "(null)");
            if !job.launch.env.contains_key(&"TMPDIR".into()) {
                env.set(&["TMPDIR"], "/tmp");
            }
        }
        Kind::Shell => env.set(&["SLURM_NODE_ALIASES"], "(null)"),
        Kind::Task => env.0.extend(Layout::single().variables(&allocation, 0, job.launch.umask)),
        Kind::Steps => {}
    }
    let slots = allocation.nodes.into_iter().map(|node| (node.name, node.tasks)).collect();
    Surroundings { env: env.0, files: Vec::new(), slots }
}

fn describe_job(env: &mut Variables, placement: &Placement, identity: Identity) {
    env.set(&["SLURM_JOB_ID", "SLURM_JOBID"], identity.id);
    env.set(&["SLURM_JOB_NAME"], &placement.name);
    env.set(&["SLURM_JOB_PARTITION"], &placement.queue);
    env.set(&["SLURM_CLUSTER_NAME"], &placement.site);
    if let Some(project) = &placement.project {
        env.set(&["SLURM_JOB_ACCOUNT"], project);
    }
    if identity.restarts > 0 {
        env.set(&["SLURM_RESTART_COUNT"], identity.restarts);
    }
    if let Some(array) = identity.array {
        env.set(&["SLURM_ARRAY_JOB_ID"], array.id);
        env.set(&["SLURM_ARRAY_TASK_ID"], array.index);
        env.set(&["SLURM_ARRAY_TASK_COUNT"], array.tasks);
        env.set(&["SLURM_ARRAY_TASK_MIN"], array.first_index);
        env.set(&["SLURM_ARRAY_TASK_MAX"], array.last_index);
        env.set(&["SLURM_ARRAY_TASK_STEP"], array.step);
    }
}

fn describe_nodes(env: &mut Variables, allocation: &Allocation) {
    let nodes = &allocation.nodes;
    env.set(
        &["SLURM_JOB_NODELIST", "SLURM_NODELIST"],
        hostlist::compress(nodes.iter().map(|node| &node.name)),
    );
    env.set(&["SLURM_JOB_NUM_NODES", "SLURM_NNODES"], nodes.len());
    env.set(&["SLURM_JOB_CPUS_PER_NODE"], counts_text(nodes.iter().map(|node| node.cores)));
    env.set(&["SLURM_TASKS_PER_NODE"], counts_text(nodes.iter().map(|node| node.tasks)));
}

/// What a step needs to know of a job that was not submitted with a Slurm command.
pub(super) fn of_foreign_job(allocation: &Allocation) -> Environment {
    let mut env = Variables(Environment::new());
    describe_job(&mut env, &allocation.placement, allocation.identity);
    describe_nodes(&mut env, allocation);
    env.set(&["SLURM_NTASKS", "SLURM_NPROCS"], allocation.tasks());
    env.0
}

/// The line that Slurm leaves in the stderr of a job that it stops.
pub fn farewell(
    job: &Job,
    identity: Identity,
    outcome: &Outcome,
    now: Timestamp,
) -> Option<String> {
    let node = &job.placement.as_ref()?.allotments.first()?.node;
    let id = identity.id;
    let kind = Kind::named(job.conduct.notes.get(Kind::KEY).and_then(|name| name.to_str()));
    let cause = match outcome.verdict {
        Verdict::Timeout => " DUE TO TIME LIMIT",
        Verdict::Preempted => " DUE TO PREEMPTION",
        Verdict::NodeLost => " DUE TO NODE FAILURE",
        Verdict::Cancelled if outcome.message.contains("queued again") => " DUE TO JOB REQUEUE",
        Verdict::Cancelled => "",
        Verdict::OutOfMemory => {
            let step = if kind == Kind::Batch { "batch" } else { "0" };
            return Some(format!(
                "slurmstepd-{node}: error: Detected 1 oom-kill event(s) in StepId={id}.{step}: the job {}",
                outcome.message
            ));
        }
        _ => return None,
    };
    let what = match kind {
        Kind::Task | Kind::Steps => format!("STEP {id}.0"),
        Kind::Batch | Kind::Shell => format!("JOB {id}"),
    };
    Some(format!(
        "slurmstepd-{node}: error: *** {what} ON {node} CANCELLED AT {}{cause} ***",
        moment_text(now)
    ))
}
