//! What a PBS server would say of a job, whichever command submitted it.

use std::time::Duration;

use wasq_core::{JobState, NodeUse, WaitReason};
use wasq_protocol::{JobView, Part};
use wasq_task::Verdict;

use crate::torque::Server;

const SIGNALLED: i32 = 256;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

/// The letter for its state.
pub fn state(view: &JobView, server: &Server) -> char {
    let status = &view.status;
    let is_whole_array = view.job.array.is_some() && view.part == Part::Whole;
    match (status.state, &status.waiting) {
        (JobState::Ended, _) if !server.is_pro() => 'C',
        (JobState::Ended, _) if view.index().is_some() => 'X',
        (JobState::Ended, _) => 'F',
        _ if server.is_pro() && is_whole_array && status.started_at.is_some() => 'B',
        (JobState::Running, _) if status.stopping => 'E',
        (JobState::Running, _) => 'R',
        (JobState::Suspended, _) => 'S',
        (JobState::Held, _) => 'H',
        (_, Some(WaitReason::Dependency { .. } | WaitReason::DependencyFailed { .. })) => 'H',
        (_, Some(WaitReason::StartTime)) => 'W',
        (JobState::Pending, _) => 'Q',
    }
}

/// Its name, which for a member of a Torque array ends in the index.
pub fn name(view: &JobView, server: &Server) -> String {
    match view.index().filter(|_| !server.is_pro()) {
        Some(index) => format!("{}-{index}", view.job.name),
        None => view.job.name.clone(),
    }
}

/// What it has or had on each node.
pub fn granted(view: &JobView) -> &[NodeUse] {
    view.status.granted.as_ref().map_or(&[], |granted| &granted.nodes)
}

pub fn cores(view: &JobView) -> u32 {
    match granted(view) {
        [] => view.job.cores,
        nodes => nodes.iter().map(|node| node.cores.count()).sum(),
    }
}

pub fn nodes(view: &JobView) -> usize {
    match granted(view) {
        [] => view.job.nodes as usize,
        nodes => nodes.len(),
    }
}

pub fn memory(view: &JobView) -> u64 {
    match granted(view) {
        [] => view.job.limits.memory_bytes,
        nodes => nodes.iter().map(|node| node.memory_bytes).sum(),
    }
}

pub fn walltime(view: &JobView) -> Duration {
    view.status.granted.as_ref().map_or(view.job.limits.walltime, |granted| granted.walltime)
}

/// Its processor time. That is known once it has ended, and only to its owner.
pub fn cpu_time(view: &JobView) -> Option<Duration> {
    let outcome = view.status.outcome.as_ref().filter(|_| view.status.started_at.is_some())?;
    Duration::try_from_secs_f64(outcome.cpu_seconds).ok()
}

/// `n002/0-3+n003/0-3`, or in PBS Pro `n002/0*4+n003/0*4`.
pub fn exec_host(view: &JobView, server: &Server) -> Option<String> {
    let one = |node: &NodeUse| match (server.is_pro(), node.cores.count()) {
        (true, 2..) => {
            format!(
                "{}/{}*{}",
                node.node,
                node.cores.iter().next().unwrap_or(0),
                node.cores.count()
            )
        }
        _ => format!("{}/{}", node.node, node.cores),
    };
    let hosts: Vec<_> = granted(view).iter().map(one).collect();
    (!hosts.is_empty()).then(|| hosts.join("+"))
}

/// The script's own code, 256 and the signal that killed it, or less than zero for what PBS did.
pub fn exit_status(view: &JobView, server: &Server) -> Option<i32> {
    let outcome = view.status.outcome.as_ref().filter(|_| view.status.started_at.is_some())?;
    let by_flavour = |torque, pro| if server.is_pro() { pro } else { torque };
    Some(match (outcome.verdict, outcome.exit_code, outcome.signal) {
        (Verdict::Timeout, ..) => by_flavour(-11, -29),
        (Verdict::OutOfMemory, ..) => by_flavour(-10, -27),
        (Verdict::Cancelled | Verdict::Preempted, ..) => SIGNALLED + SIGTERM,
        (_, Some(code), _) => code,
        (_, _, Some(signal)) => SIGNALLED + signal,
        (Verdict::Failed, ..) => -8,
        (Verdict::Error, ..) => -1,
        (Verdict::NodeLost, ..) => -2,
        _ => SIGNALLED + SIGKILL,
    })
}

/// Why it waits, or how it ended.
pub fn comment(view: &JobView) -> Option<String> {
    let status = &view.status;
    match (&status.outcome, &status.waiting) {
        (Some(outcome), _) if outcome.message.is_empty() => {
            Some(format!("Job ended: {}", outcome.verdict))
        }
        (Some(outcome), _) => Some(format!("Job ended: {}", outcome.message)),
        (None, Some(reason)) if status.state != JobState::Running => {
            Some(format!("Not Running: {reason}"))
        }
        _ => None,
    }
}
