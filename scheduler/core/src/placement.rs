//! The policy: jobs start in order of arrival, on the first node with room.
//!
//! Only jobs that could use cores now stand in line, so held jobs and arrays at their throttle block
//! nobody. An event looks at the front of the line and no further.

use std::collections::BTreeSet;

use crate::job::LiveJob;
use crate::node::Node;
use crate::{
    Actions, Change, Job, JobId, Lease, LeaseId, Mark, NodeId, Order, Scheduler, Timestamp,
    WaitReason,
};

/// The jobs that want cores. Ids rise with arrival, so the order of ids is the order of service.
#[derive(Debug, Default)]
pub(crate) struct Line {
    pub waiting: BTreeSet<JobId>,
    /// Jobs too large for every node that is up. They get their place back when a node joins.
    pub set_aside: BTreeSet<JobId>,
}

impl Line {
    pub fn update(&mut self, live: &LiveJob) {
        self.set_aside.remove(&live.job.id);
        if live.wants_cores() {
            self.waiting.insert(live.job.id);
        } else {
            self.waiting.remove(&live.job.id);
        }
    }

    pub fn reconsider_set_aside(&mut self) {
        self.waiting.extend(std::mem::take(&mut self.set_aside));
    }
}

/// The nodes that are up and could run `job` if they were empty.
fn candidates<'a>(state: &'a Scheduler, job: &Job) -> impl Iterator<Item = (NodeId, &'a Node)> {
    let nodes = state.nodes.iter().map(|(&id, node)| (id, node));
    nodes.filter(|(_, node)| node.up && node.offer.could_hold(job))
}

pub(crate) fn start_what_fits(state: &mut Scheduler, now: Timestamp, actions: &mut Actions) {
    if state.shutting_down || !state.nodes.values().any(|node| node.up) {
        return;
    }
    while let Some(&first) = state.line.waiting.first() {
        let job = &state.jobs[&first].job;
        let with_room = candidates(state, job)
            .find(|(_, node)| node.has_cores_for(job) && node.has_memory_for(job));
        if let Some((node, _)) = with_room {
            grant(state, first, node, now, actions);
        } else if candidates(state, job).next().is_none() {
            state.line.waiting.remove(&first);
            state.line.set_aside.insert(first);
        } else {
            break;
        }
    }
}

fn grant(state: &mut Scheduler, id: JobId, node: NodeId, now: Timestamp, actions: &mut Actions) {
    let LiveJob { job, marks, pace, .. } = &*state.jobs[&id];
    let (ready, mark) = marks.first_ready().expect("a job in line has a ready task");
    let lanes: u32 = candidates(state, job).map(|(_, node)| node.offer.cores / job.cores).sum();
    let lanes = lanes.min(job.throttle().unwrap_or(u32::MAX));
    let size = Lease::size(*pace, marks.ready_tasks(), lanes).min(ready.end - ready.start);

    state.counters.last_lease += 1;
    let lease = Lease {
        id: LeaseId(state.counters.last_lease),
        job: id,
        node,
        cores: state.nodes[&node].free_cores().take(job.cores as usize).collect(),
        tasks: ready.start..ready.start + size,
        since: now,
        rerun: mark.rerun,
        last: size == marks.ready_tasks(),
    };
    let (live, host) = state.parties_to(&lease);
    live.mark(lease.tasks.clone(), Mark { leased: true, ..mark }, actions);
    live.progress.start(&live.job, &host.offer.name, now);
    actions.changes.push(Change::Lease(lease.clone()));
    actions.orders.push((node, Order::Start(lease.clone())));
    state.add_lease(lease);
    state.line.update(&state.jobs[&id]);
}

/// Why the ready tasks of a job have not started.
pub(crate) fn why_waiting(state: &Scheduler, live: &LiveJob) -> WaitReason {
    let job = &live.job;
    if let Some(most) = job.throttle().filter(|_| live.at_throttle()) {
        return WaitReason::Throttle { most };
    }
    if !state.nodes.values().any(|node| node.offer.could_hold(job)) {
        return WaitReason::TooLarge;
    }
    if state.shutting_down || candidates(state, job).next().is_none() {
        return WaitReason::NodeDown;
    }
    match state.line.waiting.first() {
        Some(&first) if first != job.id => WaitReason::Behind { job: first },
        _ if candidates(state, job).any(|(_, node)| node.has_cores_for(job)) => WaitReason::Memory,
        _ => WaitReason::Cores,
    }
}
