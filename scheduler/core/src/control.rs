//! Cancel, hold, release, suspend, resume, requeue and signal.
//!
//! Only an agent knows whether a leased task has started. So such a task is marked, its lease is
//! recalled, and the mark takes effect when the agent answers. Marks are recorded, and the recall is
//! repeated whenever the agent joins.

use std::ops::Range;

use wasq_task::Outcome;

use crate::live::LiveJob;
use crate::marks::{HeldBy, Stop};
use crate::{
    Cancellation, Control, JobId, JobState, Lease, LeaseId, Mark, Order, Past, Rejection,
    Scheduler, Selector, Submitter, Suspension, TaskResult,
};

pub(crate) fn for_administrators(by: &Submitter, action: &str) -> Result<(), Rejection> {
    match by.is_administrator {
        true => Ok(()),
        false => Err(Rejection::ForAdministrators { action: action.into() }),
    }
}

impl Scheduler {
    pub(crate) fn control(
        &mut self,
        by: &Submitter,
        selector: Selector,
        control: Control,
        past: &[Past],
    ) -> Result<(), Rejection> {
        let live = self.covering(selector.id).ok_or(Rejection::NoSuchJob { id: selector.id })?;
        let (id, task) = (live.job.id, live.job.select(selector)?);
        let tasks = task.map_or(0..live.job.tasks(), |task| task..task + 1);
        let marks = live.marks.within(&tasks);
        let overlaps =
            |lease: &&Lease| lease.tasks.start < tasks.end && tasks.start < lease.tasks.end;
        let leases: Vec<Lease> = self.leases_of(live).filter(overlaps).cloned().collect();
        let started = || leases.iter().filter(|lease| tasks.contains(&lease.tasks.start));
        let unended: usize = marks.iter().map(|(range, _)| range.len()).sum();
        let state = match started().map(|lease| lease.suspension.is_some()).min() {
            _ if unended == 0 => return Err(Rejection::AlreadyEnded { selector }),
            Some(false) => JobState::Running,
            Some(true) => JobState::Suspended,
            None if marks.iter().all(|(_, mark)| mark.held.is_some()) => JobState::Held,
            None => JobState::Pending,
        };
        let require = |is_possible: bool, action: &str| match is_possible {
            true => Ok(()),
            false => Err(Rejection::WrongState { selector, state, action: action.into() }),
        };
        let is_other = by.is_administrator && by.account.uid != live.job.owner.uid;
        let holder = Some(if is_other { HeldBy::Administrator } else { HeldBy::Owner });
        let is_parked = |lease: &Lease| lease.suspension.is_some_and(|why| why.by_administrator);

        match control {
            Control::Amend(amendment) if task.is_none() || live.job.tasks() == 1 => {
                return self.amend(by, id, *amendment, past);
            }
            Control::Amend(_) => require(false, "be changed apart from the rest of its array")?,
            Control::Cancel => {
                let stop = Stop::Cancel { by: by.user.clone() };
                for (tasks, mark) in marks.into_iter().filter(|(_, mark)| !mark.is_cancelled()) {
                    if mark.leased {
                        self.mark(id, tasks, Mark { stop: Some(stop.clone()), held: None, ..mark });
                    } else {
                        self.end_unstarted(id, tasks, &mark, &stop);
                    }
                }
            }
            Control::Hold if unended == started().count() => {
                return Err(Rejection::AlreadyRunning { selector });
            }
            Control::Hold => {
                for (tasks, mark) in marks.into_iter().filter(|(_, mark)| !mark.is_cancelled()) {
                    self.mark(id, tasks, Mark { held: mark.held.max(holder), ..mark });
                }
            }
            Control::Release => {
                match marks.iter().filter_map(|(_, mark)| mark.held).max() {
                    None => return Err(Rejection::NotHeld { selector }),
                    Some(HeldBy::Owner) => {}
                    Some(HeldBy::Administrator) => {
                        for_administrators(by, "release a job that an administrator has held")?;
                    }
                }
                for (tasks, mark) in marks {
                    self.mark(id, tasks, Mark { held: None, ..mark });
                }
                return Ok(());
            }
            Control::Requeue { hold } => {
                require(started().next().is_some(), "be queued again")?;
                if started().any(is_parked) {
                    for_administrators(by, "requeue a job that an administrator has suspended")?;
                }
                let stop = Some(Stop::Requeue { by: by.user.clone() });
                for (tasks, mark) in marks.into_iter().filter(|(_, mark)| !mark.is_cancelled()) {
                    let held = if hold { mark.held.max(holder) } else { mark.held };
                    let stop = stop.clone().filter(|_| mark.leased);
                    self.mark(id, tasks, Mark { held, stop, ..mark });
                }
            }
            Control::Signal(signal) => {
                require(started().next().is_some(), "be signalled")?;
                let tasks = tasks.clone();
                let order =
                    |lease: &Lease| Order::Signal { lease: lease.id, tasks: tasks.clone(), signal };
                self.out.orders.extend(leases.iter().map(|lease| (lease.agent, order(lease))));
                return Ok(());
            }
            Control::Suspend => {
                for_administrators(by, "suspend a job")?;
                require(started().any(|lease| !is_parked(lease)), "be suspended")?;
                started().for_each(|lease| self.suspend(lease.id, true));
                return Ok(());
            }
            Control::Resume => {
                for_administrators(by, "resume a job")?;
                require(started().any(|lease| lease.suspension.is_some()), "be resumed")?;
                started().filter(|one| is_parked(one)).for_each(|one| self.suspend(one.id, false));
                return Ok(());
            }
        }
        leases.iter().for_each(|lease| self.recall(lease.id));
        Ok(())
    }

    pub(crate) fn end_unstarted(&mut self, id: JobId, tasks: Range<u32>, mark: &Mark, stop: &Stop) {
        let outcome = Outcome::new(stop.verdict(), stop.message());
        let result = TaskResult::unstarted(tasks, outcome, self.now);
        self.end(id, TaskResult { restarts: mark.restarts, ..result });
    }

    /// Suspends a lease, or says anew what ends its suspension.
    pub(crate) fn suspend(&mut self, id: LeaseId, by_administrator: bool) {
        let lease = &self.leases[&id];
        let since = lease.suspension.map_or(self.now, |suspension| suspension.since);
        if lease.suspension.is_none() {
            self.out.orders.push((lease.agent, Order::Suspend(id)));
            if !by_administrator {
                self.note(lease.job, Some(lease.tasks.start), "suspended for another job");
            }
        }
        self.change_lease(id, |lease| {
            lease.suspension = Some(Suspension { since, by_administrator })
        });
    }

    /// Gives the order that the marks on a lease's tasks call for, if any.
    pub(crate) fn recall(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        let marks = self.jobs[&lease.job].marks.within(&lease.tasks);
        let is_held = marks.iter().any(|(_, mark)| mark.held.is_some());
        let cancellation = |(tasks, mark): (Range<u32>, Mark)| {
            let stop = mark.stop?;
            Some(Cancellation { tasks, verdict: stop.verdict(), message: stop.message() })
        };
        let cancel: Vec<_> = marks.into_iter().filter_map(cancellation).collect();
        if is_held || !cancel.is_empty() {
            self.out.orders.push((lease.agent, Order::Recall { lease: id, cancel }));
            self.reseat(id);
        }
    }

    pub(crate) fn leases_of(&self, live: &LiveJob) -> impl Iterator<Item = &Lease> {
        live.leases.iter().map(|id| &self.leases[id])
    }

    /// The lease in which `task` counts as running.
    pub(crate) fn lease_running(&self, live: &LiveJob, task: u32) -> Option<&Lease> {
        live.marks.get(task).filter(|mark| mark.leased)?;
        self.leases_of(live).find(|lease| lease.tasks.start == task)
    }
}
