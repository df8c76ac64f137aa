//! The tasks that `srun` starts in a job: where they go, what they are told, and how they ended.

mod layout;
mod programs;
mod report;

use std::path::PathBuf;
use std::time::Duration;

use wasq_core::hostlist;
use wasq_task::{Environment, Identity, OsText, Placement};

pub use layout::{Layout, Needs};
pub use programs::programs;
pub use report::{TaskEnd, report};

use super::files::{self, TaskNames};
use super::surroundings::{self, Variables};
use super::values::ids::counts_text;
use super::{Asked, Error};
use crate::common::Notices;

/// What a job has on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// The job's cores there.
    pub cores: u32,
    /// The tasks that they were asked for.
    pub tasks: u32,
}

/// A running job, as its steps see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// Its nodes, each once. There is at least one.
    pub nodes: Vec<Node>,
    /// Its names.
    pub placement: Placement,
    /// Its id.
    pub identity: Identity,
}

/// What a task's stdin is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A copy of `srun`'s.
    Shared,
    /// Nothing.
    Empty,
    /// A file.
    File(PathBuf),
}

/// One task of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Where it runs.
    pub node: String,
    /// The variables that are its own.
    pub env: Environment,
    /// Its stdin.
    pub input: Input,
    /// Its stdout, if not `srun`'s.
    pub output: Option<PathBuf>,
    /// Its stderr, if not `srun`'s.
    pub errors: Option<PathBuf>,
}

impl Allocation {
    /// A job with `slots` for its tasks. One that runs outside the queue has no placement.
    pub fn new(
        placement: Option<&Placement>,
        identity: Identity,
        slots: &[(String, u32)],
        cores_each: u32,
    ) -> Self {
        let mut all = Self::of_placement(placement.unwrap_or(&Placement::default()), identity);
        all.nodes.iter_mut().for_each(|node| node.tasks = 0);
        for (name, tasks) in slots {
            match all.nodes.iter_mut().find(|node| node.name == *name) {
                Some(node) => node.tasks += tasks,
                None => all.nodes.push(Node {
                    name: name.clone(),
                    cores: tasks * cores_each,
                    tasks: *tasks,
                }),
            }
        }
        all
    }

    pub(super) fn of_placement(placement: &Placement, identity: Identity) -> Self {
        let mut nodes: Vec<Node> = Vec::new();
        for allotment in &placement.allotments {
            let cores = u32::try_from(allotment.cores.len()).unwrap_or(u32::MAX);
            match nodes.iter_mut().find(|node| node.name == allotment.node) {
                Some(node) => {
                    (node.cores, node.tasks) = (node.cores + cores, node.tasks + allotment.pieces)
                }
                None => nodes.push(Node {
                    name: allotment.node.clone(),
                    cores,
                    tasks: allotment.pieces,
                }),
            }
        }
        Self { nodes, placement: placement.clone(), identity }
    }

    /// Deals `tasks` out evenly, whatever the cores.
    pub(super) fn overcommit(&mut self, tasks: u32) {
        let nodes = u32::try_from(self.nodes.len()).unwrap_or(u32::MAX);
        for (number, node) in (0..).zip(&mut self.nodes) {
            node.tasks = tasks / nodes + u32::from(number < tasks % nodes);
        }
    }

    /// Gives each node as many tasks of `cpus_each` as it has room for.
    pub(super) fn fill(&mut self, cpus_each: u32, whole_cores: bool) {
        for node in &mut self.nodes {
            let there = self.placement.allotments.iter().find(|it| it.node == node.name);
            let threads =
                there.filter(|_| whole_cores).map_or(1, |it| it.topology.threads_per_core);
            node.tasks = node.tasks.max(node.cores / cpus_each.saturating_mul(threads).max(1));
        }
    }

    pub(super) fn tasks(&self) -> u32 {
        self.nodes.iter().map(|node| node.tasks).sum()
    }

    /// Adds the job's variables to `env`, where they are missing or are those of another job.
    pub fn complete(&self, env: &mut Environment) {
        if env.get(&"SLURM_JOB_ID".into()) != Some(&self.identity.id.to_string().into()) {
            env.retain(|name, _| !surroundings::describes_a_job(name));
            env.extend(surroundings::of_foreign_job(self));
        }
    }
}

pub(super) fn describe_node(env: &mut Variables, node: &Node, number: usize) {
    env.set(&["SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR"], &node.name);
    env.set(&["SLURM_TOPOLOGY_ADDR_PATTERN"], "node");
    env.set(&["SLURM_NODEID"], number);
    env.set(&["SLURM_CPUS_ON_NODE"], node.cores);
    env.set(&["SLURM_PRIO_PROCESS"], 0);
}

impl Layout {
    /// The variables that all tasks of step number `step` have.
    pub fn variables(&self, allocation: &Allocation, step: u32, umask: u32) -> Environment {
        let mut env = Variables(Environment::new());
        let names = self.shares.iter().map(|&(node, _)| &allocation.nodes[node].name);
        let counts = self.shares.iter().map(|&(_, tasks)| tasks);
        env.set(&["SLURM_STEP_ID", "SLURM_STEPID"], step);
        env.set(&["SLURM_STEP_NODELIST"], hostlist::compress(names));
        env.set(&["SLURM_STEP_NUM_NODES", "SLURM_NNODES"], self.shares.len());
        env.set(
            &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"],
            counts.clone().sum::<u32>(),
        );
        env.set(&["SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"], counts_text(counts));
        env.set(&["SLURM_LAUNCH_NODE_IPADDR"], "127.0.0.1");
        env.set(&["SLURM_UMASK"], format_args!("{umask:04o}"));
        env.0
    }
}

impl Asked {
    /// The tasks of step number `step`, in order.
    pub fn tasks(
        &self,
        layout: &Layout,
        allocation: &Allocation,
        step: u32,
        notices: &mut Notices,
    ) -> Vec<Task> {
        let order = layout.order();
        let mut neighbours = vec![Vec::new(); layout.shares.len()];
        (0..)
            .zip(&order)
            .for_each(|(task, &share): (u32, _)| neighbours[share].push(task.to_string()));
        let mut seen = vec![0; layout.shares.len()];
        let tasks = (0..).zip(order).map(|(task, node_number): (u32, usize)| {
            let node = &allocation.nodes[layout.shares[node_number].0];
            let mut env = Variables(Environment::new());
            describe_node(&mut env, node, node_number);
            env.set(&["SLURM_PROCID"], task);
            env.set(&["SLURM_LOCALID"], seen[node_number]);
            env.set(&["SLURM_GTIDS"], neighbours[node_number].join(","));
            seen[node_number] += 1;

            let Allocation { placement, identity, .. } = allocation;
            let names = TaskNames {
                placement,
                identity: *identity,
                step,
                task,
                node: &node.name,
                node_number,
            };
            let mut file = |pattern: &Option<std::ffi::OsString>| {
                let pattern = pattern.as_deref().filter(|pattern| *pattern != "all")?;
                match pattern.to_str().and_then(|text| text.parse::<u32>().ok()) {
                    Some(only) => (only != task).then(|| PathBuf::from("/dev/null")),
                    None => Some(files::of_task(pattern, &names, notices)),
                }
            };
            let input = match file(&self.input) {
                None => Input::Shared,
                Some(path) if path.as_os_str() == "/dev/null" => Input::Empty,
                Some(path) => Input::File(path),
            };
            let output = file(&self.output);
            let errors = if self.errors.is_some() { file(&self.errors) } else { output.clone() };
            Task { node: node.name.clone(), env: env.0, input, output, errors }
        });
        tasks.collect()
    }

    /// What a step's tasks all get of `own`, which are `srun`'s variables.
    pub fn step_environment(
        &self,
        own: &Environment,
        layout: &Layout,
        notices: &mut Notices,
    ) -> Environment {
        let mut env = if self.switches.own_job {
            own.clone()
        } else {
            self.exported(own.clone(), own, notices)
        };
        if layout.tasks() > 1 {
            env.entry("SLURM_DISTRIBUTION".into()).or_insert("block".into());
        }
        env.extend(
            self.cpus_per_task
                .map(|cpus| (OsText::from("SLURM_CPUS_PER_TASK"), cpus.to_string().into())),
        );
        env
    }

    /// The step's own time limit.
    pub fn step_limit(&self) -> Option<Duration> {
        self.time.filter(|_| !self.switches.own_job)
    }

    /// Warns of what a step cannot be given apart from its job.
    pub fn warn_in_job(&self, allocation: &Allocation, notices: &mut Notices) -> Result<(), Error> {
        let placement = &allocation.placement;
        let elsewhere = !self.partitions.is_empty() && !self.partitions.contains(&placement.queue);
        let of_the_job = [
            ("--partition", elsewhere),
            ("--account", self.account.is_some() && self.account != placement.project),
            ("--constraint", !self.features.is_empty()),
            ("--begin", self.begin.is_some()),
            ("--dependency", !self.dependencies.conditions.is_empty()),
            ("--hold", self.hold),
            ("--nice", self.nice != 0),
            ("--signal", self.warning.is_some()),
            ("--mail-type", self.mail_on != wasq_core::MailEvents::default()),
            ("--job-name", self.name.is_some()),
        ];
        for (option, _) in of_the_job.into_iter().filter(|&(_, is_given)| is_given) {
            notices.note(format_args!(
                "{option} is ignored: this is a step of job {}",
                allocation.identity.id
            ));
        }
        if self.memory.is_some() {
            notices.note("a step has no memory limit of its own, and shares the job's");
        }
        let gpus = [&self.gpus, &self.gpus_per_node, &self.gpus_per_task].into_iter().flatten();
        let has = |kind: &String| {
            placement.allotments.iter().any(|there| there.devices.contains_key(kind))
        };
        match gpus.chain(&self.gres).find(|devices| !has(&devices.kind)) {
            Some(devices) => Err(layout::refusal(
                allocation,
                "Invalid generic resource (gres) specification",
                format_args!("the job has no {}", devices.kind),
            )),
            None => Ok(()),
        }
    }
}
