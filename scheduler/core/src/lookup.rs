//! Lookups: leases with no cores, in which tasks that wait for room may be answered from the cache.
//!
//! The agent ends the tasks that are hits and hands back the rest, from the first miss on. A lease
//! keeps a task from being started elsewhere meanwhile, and is recalled and recovered like any other.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::live::{LiveJob, Standing};
use crate::{AgentId, Change, JobId, Lease, LeaseId, Mark, NodeId, Order, Scheduler, Share};

/// After this many in a row, the rest of an array is taken to be new work.
const MAX_MISSES: u8 = 32;

#[derive(Debug, Default)]
pub(crate) struct Lookups {
    /// The jobs in line that may have tasks to look up.
    due: BTreeSet<JobId>,
    /// There is one at a time, since no core is set aside for it.
    last: Option<LeaseId>,
}

/// How far a job's tasks have been looked up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    next: u32,
    misses: u8,
}

impl Lease {
    /// Whether its tasks may only be answered from the cache.
    pub fn is_lookup(&self) -> bool {
        self.shares.iter().all(|share| share.cores.is_empty())
    }
}

impl LiveJob {
    fn wants_lookup(&self) -> bool {
        // A throttle may be there to keep the tasks in order.
        let most_misses = if self.job.throttle().is_some() { 1 } else { MAX_MISSES };
        self.job.resources.platform.cached
            && matches!(self.standing, Standing::InLine(_))
            && self.looked_up.next < self.job.tasks()
            && self.looked_up.misses < most_misses
    }
}

impl Scheduler {
    pub(crate) fn consider_lookup(&mut self, id: JobId) {
        if self.jobs[&id].wants_lookup() {
            self.lookups.due.insert(id);
        }
    }

    /// Whether every task that is left of a job is leased to be run, and not only to be looked up.
    pub(crate) fn has_all_started(&self, live: &LiveJob) -> bool {
        let left = live.marks.counts();
        left.all == left.leased && !self.leases_of(live).any(Lease::is_lookup)
    }

    /// For a lookup that has closed with its tasks before `first_left` answered.
    pub(crate) fn note_lookup(&mut self, lease: &Lease, first_left: u32) {
        let cursor = &mut self.job_mut(lease.job).looked_up;
        *cursor = match first_left == lease.tasks.start {
            true => Cursor { next: first_left + 1, misses: cursor.misses.saturating_add(1) },
            false => Cursor { next: first_left, misses: 0 },
        };
    }

    /// Follows a pass, so that only tasks which could not start are looked up.
    pub(crate) fn look_up(&mut self) {
        let is_busy = self.lookups.last.is_some_and(|lease| self.leases.contains_key(&lease));
        if is_busy || self.shutting_down || !self.connected.contains(&AgentId::LOCAL) {
            return;
        }
        while let Some(id) = self.lookups.due.pop_first() {
            if let Some((lease, mark)) = self.next_lookup(id) {
                return self.grant_lookup(lease, mark);
            }
        }
    }

    fn next_lookup(&self, id: JobId) -> Option<(Lease, Mark)> {
        let live = self.jobs.get(&id).filter(|live| live.wants_lookup())?;
        let first = live.marks.first_ready()?.0.start.max(live.looked_up.next);
        let after = |(tasks, _): &(std::ops::Range<u32>, _)| live.marks.run_from(tasks.end);
        let mut runs = std::iter::successors(live.marks.run_from(first), after);
        let (tasks, mark) = runs.find(|(_, mark)| mark.is_ready())?;

        let cluster = &self.board.cluster;
        let open = self.line.class(live.class).needs.nodes.and(&cluster.usable);
        let is_local = |&node: &u32| cluster.nodes[node as usize].record.agent == AgentId::LOCAL;
        let share = Share {
            node: NodeId(open.iter().find(is_local)?),
            group: 0,
            pieces: 1,
            cores: Default::default(),
            memory_bytes: 0,
            devices: Default::default(),
        };
        let lease = Lease {
            id: LeaseId(self.counters.last_lease + 1),
            job: id,
            agent: AgentId::LOCAL,
            alternative: 0,
            walltime: live.job.limits.walltime,
            shares: [share].into(),
            tasks: tasks.start..tasks.end.min(tasks.start + Lease::MAX_TASKS),
            since: self.now,
            paused: Duration::ZERO,
            suspension: None,
            retimed: false,
            restarts: mark.restarts,
            last: live.job.tasks() == 1,
        };
        Some((lease, Mark { leased: true, ..mark.clone() }))
    }

    /// Nothing counts as started: no mail is sent, and no dependency is met.
    fn grant_lookup(&mut self, lease: Lease, mark: Mark) {
        let (id, job) = (lease.id, lease.job);
        self.counters.last_lease = id.0;
        self.lookups.last = Some(id);
        let live = self.jobs.get_mut(&job).expect("only a live job is looked up");
        live.marks.set(job, lease.tasks.clone(), Some(mark), &mut self.out.changes);
        live.leases.push(id);
        self.occupy(&lease);
        self.board.cluster.refresh();
        self.out.touched.insert(job);
        self.out.changes.push(Change::Lease(lease.clone()));
        self.out.orders.push((lease.agent, Order::Start(lease.clone())));
        self.leases.insert(id, lease);
        self.index(job);
    }
}
