//! What nodes say: results, tasks handed back, and what they still know when they join.
//!
//! A task returns to the queue only if its node shows that it never started, or if its job asked
//! for `requeue`.

use std::ops::Range;

use wasq_task::{Outcome, Verdict};

use crate::job::LiveJob;
use crate::node::Node;
use crate::progress::cancelled_by;
use crate::{
    Actions, Change, Lease, LeaseId, LeaseReport, Mark, NodeId, NodeOffer, Order, Scheduler,
    TaskEnd, TaskResult, Timestamp, control,
};

/// Applies a report, and says whether the node still holds the lease.
pub(crate) fn apply(
    state: &mut Scheduler,
    node: NodeId,
    report: LeaseReport,
    now: Timestamp,
    actions: &mut Actions,
) -> bool {
    let Some(old) = state.leases.get(&report.lease).filter(|lease| lease.node == node) else {
        return false;
    };
    let (old, mut lease) = (old.clone(), old.clone());
    let (live, node) = state.parties_to(&lease);

    let mut first_start = None;
    for TaskEnd { task, started_at, ended_at, outcome } in report.ended {
        if task != lease.tasks.start || lease.tasks.is_empty() {
            continue;
        }
        lease.tasks.start += 1;
        lease.since = ended_at;
        first_start.get_or_insert(started_at);
        let (node, started_at) = (Some(node.offer.name.clone()), Some(started_at));
        let outcome = within_bounds(outcome);
        let result = TaskResult { tasks: task..task + 1, node, started_at, ended_at, outcome };
        end_or_requeue(live, result, actions);
    }
    if let Some(start) = first_start {
        live.pace = Some(lease.since.since(start) / (lease.tasks.start - old.tasks.start));
    }
    let kept = report.returned_from.clamp(lease.tasks.start, lease.tasks.end);
    take_back(live, kept..lease.tasks.end, now, actions);
    lease.tasks.end = kept;

    if lease.tasks.is_empty() {
        state.close_lease(&lease, actions);
        return false;
    }
    if lease != old {
        actions.changes.push(Change::Lease(lease.clone()));
        state.leases.insert(lease.id, lease);
    }
    true
}

pub(crate) fn node_joined(
    state: &mut Scheduler,
    id: NodeId,
    offer: NodeOffer,
    known: &[LeaseId],
    now: Timestamp,
    actions: &mut Actions,
) {
    let old_offer = state.nodes.get(&id).map(|node| &node.offer);
    let remembers = old_offer.is_some_and(|old| old.journal == offer.journal);
    if old_offer != Some(&offer) {
        actions.changes.push(Change::Node { node: id, offer: offer.clone() });
    }
    let node = state.nodes.entry(id).or_insert_with(|| Node::new(offer.clone()));
    node.offer = offer;
    node.up = true;

    let leases: Vec<Lease> = node.leases.iter().map(|id| state.leases[id].clone()).collect();
    for lease in leases {
        let (live, node) = state.parties_to(&lease);
        if remembers && known.contains(&lease.id) {
            actions.orders.extend(control::recall(live, &lease).map(|order| (id, order)));
            continue;
        }
        if remembers {
            take_back(live, lease.tasks.clone(), now, actions);
        } else {
            end_or_requeue(live, lost(&lease, &node.offer.name, now), actions);
        }
        state.close_lease(&lease, actions);
    }
    let stale = known.iter().filter(|lease| !state.nodes[&id].leases.contains(lease));
    actions.orders.extend(stale.map(|&lease| (id, Order::Forget(lease))));
    if state.shutting_down {
        actions.orders.push((id, Order::Shutdown));
    }
    state.line.reconsider_set_aside();
}

/// Any task of the lease may have started, so none may run again unasked.
fn lost(lease: &Lease, node: &str, now: Timestamp) -> TaskResult {
    let message = format!("was lost: node {node} restarted and has no record of it");
    TaskResult {
        tasks: lease.tasks.clone(),
        node: Some(node.to_owned()),
        started_at: Some(lease.since),
        ended_at: now,
        outcome: Outcome::new(Verdict::NodeLost, message),
    }
}

/// Records have a bounded size, whatever a node sends.
fn within_bounds(outcome: Outcome) -> Outcome {
    Outcome { message: Outcome::new(outcome.verdict, &outcome.message).message, ..outcome }
}

fn end_or_requeue(live: &mut LiveJob, result: TaskResult, actions: &mut Actions) {
    if result.outcome.verdict != Verdict::NodeLost {
        return live.end(result, actions);
    }
    for (tasks, mark) in live.marks.within(&result.tasks) {
        let outcome = match &mark.cancelled_by {
            Some(by) => Outcome::new(Verdict::Cancelled, cancelled_by(by)),
            None if live.job.requeue => {
                live.mark(tasks, Mark { leased: false, rerun: true, ..mark }, actions);
                continue;
            }
            None => result.outcome.clone(),
        };
        live.end(TaskResult { tasks, outcome, ..result.clone() }, actions);
    }
}

/// Returns tasks that never started to the queue, or ends those that were cancelled meanwhile.
fn take_back(live: &mut LiveJob, tasks: Range<u32>, now: Timestamp, actions: &mut Actions) {
    for (tasks, mark) in live.marks.within(&tasks) {
        if live.job.array.is_none() && !mark.rerun {
            live.progress.unstart();
        }
        match &mark.cancelled_by {
            Some(by) => live.end(TaskResult::cancelled(tasks, by, now), actions),
            None => live.mark(tasks, Mark { leased: false, ..mark }, actions),
        }
    }
}
