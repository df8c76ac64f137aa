//! Cancel, hold and release.
//!
//! Only a node knows whether a leased task has started. So such a task is marked, its lease is
//! recalled, and the mark takes effect when the node answers. Marks are recorded, and the recall is
//! repeated whenever the node joins.

use std::ops::Range;

use crate::job::LiveJob;
use crate::progress::cancelled_by;
use crate::{
    Actions, Cancellation, Control, Lease, Mark, Order, Rejection, Scheduler, Selector, TaskResult,
    Timestamp,
};

pub(crate) fn apply(
    state: &mut Scheduler,
    selector: Selector,
    control: &Control,
    now: Timestamp,
    actions: &mut Actions,
) -> Result<(), Rejection> {
    let live = state.covering(selector.id).ok_or(Rejection::NoSuchJob { id: selector.id })?;
    let tasks = live.job.select(selector)?.map_or(0..live.job.tasks(), |task| task..task + 1);
    let marks = live.marks.within(&tasks);
    let leases: Vec<Lease> = (live.leases.iter().map(|id| &state.leases[id]))
        .filter(|lease| lease.tasks.start < tasks.end && tasks.start < lease.tasks.end)
        .cloned()
        .collect();

    let running = leases.iter().filter(|lease| tasks.contains(&lease.tasks.start)).count();
    let unended: usize = marks.iter().map(|(range, _)| range.len()).sum();
    match control {
        _ if unended == 0 => return Err(Rejection::AlreadyEnded { selector }),
        Control::Hold if unended == running => return Err(Rejection::AlreadyRunning { selector }),
        Control::Release if !marks.iter().any(|(_, mark)| mark.held) => {
            return Err(Rejection::NotHeld { selector });
        }
        _ => {}
    }

    let live = state.job_mut(live.job.id);
    for (range, mark) in marks {
        change(live, range, mark, control, now, actions);
    }
    if *control != Control::Release {
        actions.orders.extend(leases.iter().filter_map(|l| Some((l.node, recall(live, l)?))));
    }
    Ok(())
}

fn change(
    live: &mut LiveJob,
    tasks: Range<u32>,
    mark: Mark,
    control: &Control,
    now: Timestamp,
    actions: &mut Actions,
) {
    match control {
        _ if mark.cancelled_by.is_some() => {}
        Control::Cancel { by } if mark.leased => {
            let mark = Mark { cancelled_by: Some(by.clone()), held: false, ..mark };
            live.mark(tasks, mark, actions);
        }
        Control::Cancel { by } => live.end(TaskResult::cancelled(tasks, by, now), actions),
        Control::Hold => live.mark(tasks, Mark { held: true, ..mark }, actions),
        Control::Release => live.mark(tasks, Mark { held: false, ..mark }, actions),
    }
}

/// The order that the marks on a lease's tasks call for, if any.
pub(crate) fn recall(live: &LiveJob, lease: &Lease) -> Option<Order> {
    let marks = live.marks.within(&lease.tasks);
    let held = marks.iter().any(|(_, mark)| mark.held);
    let cancellation = |(tasks, mark): (Range<u32>, Mark)| {
        Some(Cancellation { tasks, message: cancelled_by(&mark.cancelled_by?) })
    };
    let cancel: Vec<_> = marks.into_iter().filter_map(cancellation).collect();
    (held || !cancel.is_empty()).then_some(Order::Recall { lease: lease.id, cancel })
}
