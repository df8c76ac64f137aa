//! Which of a job's nodes the tasks of a step go to.

use std::fmt::Display;

use wasq_task::{Environment, OsText, printable};

use super::Allocation;
use crate::common::Notices;
use crate::slurm::{Asked, Error};

/// The most tasks in one step that has more tasks than cores.
const MAX_OVERCOMMITTED: u32 = 65_536;
/// The same for each of its nodes. Every task is told its neighbours, so their cost is a square.
const MAX_OVERCOMMITTED_A_NODE: u32 = 512;
const TOO_MANY: &str = "More processors requested than permitted";
const NO_SUCH_NODES: &str = "Requested node configuration is not available";

/// What a step asks of its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needs {
    tasks: u32,
    cores_each: u32,
    /// The numbers of the nodes that it may use, best first.
    candidates: Vec<usize>,
    /// How many of the first of those it must use.
    required: usize,
    least_nodes: usize,
    most_nodes: usize,
    most_per_node: u32,
    overcommit: bool,
    plane: Option<u32>,
}

/// Where a step's tasks are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The numbers of its nodes in the job, rising, each with how many tasks it has.
    pub shares: Vec<(usize, u32)>,
    /// The cores of each task.
    pub cores_each: u32,
    plane: Option<u32>,
}

pub(super) fn refusal(allocation: &Allocation, summary: &str, cause: impl Display) -> Error {
    let (id, cause) = (allocation.identity.id, printable(&cause.to_string()));
    Error::Unusable(format!("{cause}\nUnable to create step for job {id}: {summary}"))
}

impl Asked {
    /// What the step needs. Where the options are silent, the job's variables in `env` speak.
    pub fn needs(
        &self,
        allocation: &Allocation,
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Needs, Error> {
        let text = |name: &str| env.get(&OsText::from(name)).and_then(|value| value.to_str());
        let number = |name: &str| text(name)?.parse::<u32>().ok().filter(|&count| count > 0);
        let (candidates, required) = self.candidates(allocation)?;
        let (least, most) =
            self.nodes.map_or((0, usize::MAX), |(least, most)| (least as usize, most as usize));
        if least > candidates.len() {
            return Err(Error::unusable(format_args!(
                "Only allocated {} nodes asked for {least}",
                candidates.len()
            )));
        }
        let most_nodes = match self.nodes {
            None if required > 0 => required,
            _ => most.max(required).min(candidates.len()),
        };
        let chosen = || candidates[..most_nodes].iter().map(|&node| &allocation.nodes[node]);
        let count = u32::try_from(most_nodes).unwrap_or(u32::MAX);
        let asked_there = chosen().map(|node| node.tasks).sum::<u32>().max(count);
        let is_narrowed = most_nodes < allocation.nodes.len();
        let tasks = match (self.tasks, self.tasks_per_node, number("SLURM_NTASKS")) {
            (Some(tasks), ..) => tasks,
            (None, Some(each), _) => each.saturating_mul(count),
            (None, None, Some(tasks)) if is_narrowed => tasks.min(asked_there),
            (None, None, tasks) => tasks.unwrap_or(count),
        };
        if (tasks as usize) < least {
            notices.note(format_args!(
                "can't run {tasks} processes on {least} nodes, setting nnodes to {tasks}"
            ));
        }
        let most_overcommitted = (chosen().map(|node| node.cores.max(MAX_OVERCOMMITTED_A_NODE)))
            .fold(0, u32::saturating_add)
            .min(MAX_OVERCOMMITTED);
        let most_nodes = most_nodes.min(tasks as usize);
        let plane = match text("SLURM_DISTRIBUTION") {
            Some("cyclic") => Some(1),
            _ => number("SLURM_DIST_PLANESIZE"),
        };
        let mut needs = Needs {
            tasks,
            cores_each: self.cpus_per_task.or(number("SLURM_CPUS_PER_TASK")).unwrap_or(1),
            required: required.min(most_nodes),
            least_nodes: least.max(required).clamp(1, most_nodes),
            most_nodes,
            candidates,
            most_per_node: self.tasks_per_node.unwrap_or(u32::MAX),
            overcommit: self.overcommit || text("SLURM_OVERCOMMIT").is_some(),
            plane: self.plane.or(plane),
        };
        if needs.overcommit && tasks > most_overcommitted {
            return Err(refusal(
                allocation,
                TOO_MANY,
                format_args!("a step on these nodes may have {most_overcommitted} tasks"),
            ));
        }
        // The job's own count is only a default, which more tasks than it asked for may share.
        if self.cpus_per_task.is_none() && needs.lay_out(allocation, &[]).is_none() {
            needs.cores_each = 1;
        }
        if needs.lay_out(allocation, &[]).is_none() {
            let (each, cores) = (
                needs.cores_each,
                needs.candidates[..most_nodes]
                    .iter()
                    .map(|&node| allocation.nodes[node].cores)
                    .sum::<u32>(),
            );
            let cause = format_args!(
                "{tasks} tasks of {each} CPUs do not fit in the job's {cores} CPUs on {most_nodes} nodes"
            );
            return Err(refusal(allocation, TOO_MANY, cause));
        }
        Ok(needs)
    }

    /// The nodes that the step may use, and how many of them, which come first, it must.
    fn candidates(&self, allocation: &Allocation) -> Result<(Vec<usize>, usize), Error> {
        let mut named = Vec::new();
        for name in &self.required_nodes {
            let number = allocation.nodes.iter().position(|node| node.name == *name);
            let cause = || {
                refusal(
                    allocation,
                    NO_SUCH_NODES,
                    format_args!("{name} is not one of the job's nodes"),
                )
            };
            named.push(number.ok_or_else(cause)?);
        }
        let others = allocation.nodes.iter().enumerate().skip(self.relative.unwrap_or(0) as usize);
        let others = others.filter(|(number, node)| {
            !named.contains(number) && !self.excluded_nodes.contains(&node.name)
        });
        let candidates: Vec<usize> =
            named.iter().copied().chain(others.map(|(number, _)| number)).collect();
        if candidates.is_empty() {
            return Err(refusal(allocation, NO_SUCH_NODES, "none of the job's nodes is left"));
        }
        Ok((candidates, named.len()))
    }
}

impl Needs {
    /// Whether its tasks take no cores from other steps.
    pub fn is_overcommitted(&self) -> bool {
        self.overcommit
    }

    /// Places the tasks beside other steps, which hold `busy` cores of each node. `None` means to wait.
    pub fn lay_out(&self, allocation: &Allocation, busy: &[u32]) -> Option<Layout> {
        let room = |node: usize| {
            let free =
                allocation.nodes[node].cores.saturating_sub(busy.get(node).copied().unwrap_or(0));
            if self.overcommit { self.tasks } else { free / self.cores_each }
                .min(self.most_per_node)
        };
        let (required, others) = self.candidates.split_at(self.required);
        let mut others: Vec<usize> =
            others.iter().copied().filter(|&node| room(node) > 0).collect();
        let wanted = self.most_nodes - self.required;
        let holds_all = |others: &[usize]| {
            let nodes = required.iter().chain(others.iter().take(wanted));
            nodes.map(|&node| u64::from(room(node))).sum::<u64>() >= self.tasks.into()
        };
        if !holds_all(&others) {
            others.sort_by_key(|&node| std::cmp::Reverse(room(node)));
        }
        let mut nodes: Vec<usize> =
            required.iter().chain(others.iter().take(wanted)).copied().collect();
        if !holds_all(&others)
            || nodes.len() < self.least_nodes
            || nodes.iter().any(|&node| room(node) == 0)
        {
            return None;
        }
        nodes.sort_unstable();

        // Tasks are dealt out in turn: first as far as the job asked for them on each node, then beyond.
        let mut shares: Vec<(usize, u32)> = nodes.into_iter().map(|node| (node, 0)).collect();
        let mut left = self.tasks;
        for as_asked in [true, false] {
            let mut before = u32::MAX;
            while 0 < left && left < before {
                before = left;
                for (node, tasks) in &mut shares {
                    let asked =
                        if as_asked { allocation.nodes[*node].tasks.max(1) } else { u32::MAX };
                    if left > 0 && *tasks < room(*node).min(asked) {
                        (*tasks, left) = (*tasks + 1, left - 1);
                    }
                }
            }
        }
        Some(Layout { shares, cores_each: self.cores_each, plane: self.plane })
    }
}

impl Layout {
    /// One task on the first node.
    pub(in crate::slurm) fn single() -> Self {
        Self { shares: vec![(0, 1)], cores_each: 1, plane: None }
    }

    /// How many tasks there are.
    pub fn tasks(&self) -> u32 {
        self.shares.iter().map(|&(_, tasks)| tasks).sum()
    }

    /// For each task in order, which of the shares it is in.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut left: Vec<u32> = self.shares.iter().map(|&(_, tasks)| tasks).collect();
        let mut order = Vec::new();
        while left.iter().any(|&tasks| tasks > 0) {
            for (share, tasks) in left.iter_mut().enumerate() {
                let taken = self.plane.unwrap_or(u32::MAX).min(*tasks);
                order.extend(std::iter::repeat_n(share, taken as usize));
                *tasks -= taken;
            }
        }
        order
    }
}
