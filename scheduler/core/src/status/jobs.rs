//! How the jobs and tasks that have not ended stand.
//!
//! Of each lease only the first task counts as running, so no more tasks run than there are cores.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{JobState, Status, TaskCounts, WaitReason};
use crate::cores::Bits;
use crate::live::LiveJob;
use crate::{Job, JobId, Lease, Mark, Scheduler, Timestamp};

impl Scheduler {
    /// The job whose run of ids holds `id`, unless it has ended.
    pub fn job(&self, id: JobId) -> Option<&Arc<Job>> {
        self.covering(id).map(|live| &live.job)
    }

    /// The jobs that have not ended, in order of id, starting at `first`.
    pub fn jobs_from(&self, first: JobId) -> impl Iterator<Item = &Arc<Job>> {
        self.jobs.range(first..).map(|(_, live)| &live.job)
    }

    /// The state of the whole of job `id`, unless it has ended.
    pub fn job_state(&self, id: JobId) -> Option<JobState> {
        self.jobs.get(&id).map(|live| live.state())
    }

    /// How the whole of job `id` stands, unless it has ended.
    pub fn job_status(&self, id: JobId, now: Timestamp) -> Option<Status> {
        let live = self.jobs.get(&id)?;
        if live.job.array.is_none() {
            return self.task_status(id, 0, now);
        }
        let (counts, mut nodes) = (live.marks.counts(), Bits::default());
        let mut tasks = TaskCounts {
            total: live.job.tasks(),
            held: counts.held,
            ended: live.progress.ended_tasks(),
            verdicts: live.progress.array.iter().flat_map(|all| all.verdicts.clone()).collect(),
            ..TaskCounts::default()
        };
        let mut stopping = counts.all == counts.leased;
        for lease in self.leases_of(live) {
            let mark = live.marks.get(lease.tasks.start)?;
            *if lease.suspension.is_some() { &mut tasks.suspended } else { &mut tasks.running } +=
                1;
            tasks.held -= u32::from(mark.held.is_some());
            stopping &= mark.stop.is_some();
            lease.shares.iter().for_each(|share| nodes.set(share.node.0, true));
        }
        tasks.pending = counts.all - tasks.held - tasks.running - tasks.suspended;

        let unleased = || live.marks.runs().filter(|(_, mark)| !mark.leased);
        let next =
            live.marks.first_ready().or_else(|| match counts.held == counts.all - counts.leased {
                true => unleased().next(),
                false => unleased().find(|(_, mark)| mark.held.is_none()),
            });
        let state = live.state();
        let mut status =
            next.map_or(Status::bare(state), |(_, mark)| self.waiting(live, mark, true, now));
        if state == JobState::Suspended {
            status.waiting =
                self.leases_of(live).next().and_then(|lease| self.why_suspended(lease));
        }
        let names = self.board.cluster.among(&nodes).map(|node| node.record.offer.name.clone());
        let started_at = live.progress.started_at;
        Some(Status {
            state,
            nodes: names.collect(),
            elapsed: started_at.map(|start| now.since(start)).unwrap_or_default(),
            restarts: 0,
            stopping,
            started_at,
            tasks: Some(tasks),
            ..status
        })
    }

    /// How task number `task` of job `id` stands, unless it has ended.
    pub fn task_status(&self, id: JobId, task: u32, now: Timestamp) -> Option<Status> {
        let live = self.jobs.get(&id)?;
        let mark = live.marks.get(task)?;
        let is_next = live.marks.first_ready().is_some_and(|(ready, _)| ready.start == task);
        Some(match self.lease_running(live, task) {
            Some(lease) => self.started(lease, mark, now),
            None => self.waiting(live, mark, is_next, now),
        })
    }

    /// The tasks of job `id` that have not ended, from number `from` on. One that has started comes
    /// alone, and the others in runs that stand alike. A run's estimate is that of its first task.
    pub fn task_runs(
        &self,
        id: JobId,
        mut from: u32,
        now: Timestamp,
    ) -> impl Iterator<Item = (Range<u32>, Status)> {
        let live = self.jobs.get(&id);
        let leases = live.into_iter().flat_map(|live| self.leases_of(live));
        let leases: BTreeMap<_, _> = leases.map(|lease| (lease.tasks.start, lease)).collect();
        std::iter::from_fn(move || {
            let (live, (mut tasks, mark)) = (live?, live?.marks.run_from(from)?);
            let status = match leases.range(tasks.clone()).next() {
                Some((&first, lease)) if first == tasks.start => {
                    tasks.end = first + 1;
                    self.started(lease, mark, now)
                }
                later => {
                    tasks.end = later.map_or(tasks.end, |(&first, _)| first);
                    let next = live.marks.first_ready().map(|(ready, _)| ready.start);
                    self.waiting(live, mark, next == Some(tasks.start), now)
                }
            };
            from = tasks.end;
            Some((tasks, status))
        })
    }

    fn started(&self, lease: &Lease, mark: &Mark, now: Timestamp) -> Status {
        let granted = self.granted(lease);
        let state =
            if lease.suspension.is_some() { JobState::Suspended } else { JobState::Running };
        Status {
            waiting: self.why_suspended(lease),
            nodes: granted.node_names(),
            granted: Some(Box::new(granted)),
            elapsed: lease.elapsed(now),
            restarts: lease.restarts,
            stopping: mark.stop.is_some(),
            started_at: Some(lease.since),
            ..Status::bare(state)
        }
    }

    /// Only the task that `is_next` of its job has an estimate.
    fn waiting(&self, live: &LiveJob, mark: &Mark, is_next: bool, now: Timestamp) -> Status {
        let reason = self.why_waiting(live, mark, now);
        let has_prospect = !matches!(
            reason,
            WaitReason::DependencyFailed { .. }
                | WaitReason::Impossible { .. }
                | WaitReason::NodeDown
                | WaitReason::NodeDrained
        );
        let estimate = (is_next && has_prospect).then(|| self.estimate(live, now)).flatten();
        Status {
            waiting: Some(reason),
            priority: Some(self.priority(live, now)),
            estimate: estimate.map(Box::new),
            restarts: mark.restarts,
            stopping: mark.is_cancelled(),
            ..Status::bare(if mark.held.is_some() { JobState::Held } else { JobState::Pending })
        }
    }
}
