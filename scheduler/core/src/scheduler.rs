//! The state of the queue, and the steps that every event goes through.
//!
//! Between events: no core, byte or device is allotted twice; each task is either marked or has
//! exactly one result; and a task is marked as leased exactly when one lease holds it. A job is held
//! here only while it has marks. What is not recorded follows from what is, and
//! [`rebuild`](Scheduler::rebuild) works it out.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::absence::Absences;
use crate::board::{Board, Cluster, Sums};
use crate::clock::Jump;
use crate::dependency::Waits;
use crate::ledger::Ledger;
use crate::line::{Line, Scale};
use crate::live::LiveJob;
use crate::lookup::Lookups;
use crate::marks::Marks;
use crate::pass::{Overtaken, Promise};
use crate::{
    Actions, AgentId, Change, Counters, Event, Forecast, JobId, JobRecords, JournalId, Lease,
    LeaseId, NodeRecord, Order, Policy, QueueCounts, Records, Rejection, Timestamp,
};

/// Classes that no job has any more are kept, in case one comes again, up to about this many.
const SPARE_CLASSES: usize = 1024;

/// The jobs that have not ended, the nodes, and the leases that join them.
#[derive(Debug)]
pub struct Scheduler {
    pub(crate) policy: Arc<Policy>,
    pub(crate) counters: Counters,
    pub(crate) jobs: BTreeMap<JobId, Box<LiveJob>>,
    pub(crate) leases: BTreeMap<LeaseId, Lease>,
    pub(crate) journals: BTreeMap<AgentId, JournalId>,
    pub(crate) ledger: Ledger,

    pub(crate) connected: BTreeSet<AgentId>,
    pub(crate) absences: Absences,
    pub(crate) shutting_down: bool,
    pub(crate) board: Board,
    pub(crate) line: Line,
    pub(crate) waits: Waits,
    pub(crate) counts: BTreeMap<Arc<str>, QueueCounts>,
    pub(crate) alarms: BTreeSet<(Timestamp, JobId)>,
    pub(crate) in_front: BTreeSet<JobId>,
    pub(crate) throttled: BTreeSet<JobId>,
    pub(crate) booked: BTreeSet<JobId>,
    pub(crate) suspended: BTreeSet<LeaseId>,
    pub(crate) lookups: Lookups,
    /// In the order in which they were made.
    pub(crate) promises: Vec<Promise>,
    pub(crate) overtaken: BTreeMap<JobId, Overtaken>,
    /// Something has become free since the promises were made, so they may move.
    pub(crate) loosened: bool,
    most_classes: usize,

    /// Counts the events.
    pub(crate) version: u64,
    pub(crate) forecast: Forecast,
    pub(crate) keeps_plans: bool,
    /// For listings, with the version and the time that it is of.
    pub(crate) scale: RefCell<Option<(u64, Timestamp, Scale)>>,

    // The event at hand.
    pub(crate) now: Timestamp,
    pub(crate) out: Actions,
    /// Jobs whose standing may have changed.
    pub(crate) unsettled: Vec<JobId>,
}

impl Scheduler {
    /// An empty queue with no nodes.
    pub fn new(policy: Arc<Policy>) -> Self {
        Self::restore(Records::default(), policy)
    }

    /// Carries on from records. Every agent is down until it joins.
    ///
    /// # Panics
    /// If a lease names a job or node that the records lack, which whole commits never cause.
    pub fn restore(records: Records, policy: Arc<Policy>) -> Self {
        let Records { counters, agents, nodes, usage, jobs, leases } = records;
        let (journals, ledger) = (agents.into_iter().collect(), Ledger::restore(usage));
        let mut state = Self {
            policy,
            counters,
            jobs: Default::default(),
            leases: Default::default(),
            journals,
            ledger,
            connected: Default::default(),
            absences: Default::default(),
            shutting_down: Default::default(),
            board: Default::default(),
            line: Default::default(),
            waits: Default::default(),
            counts: Default::default(),
            alarms: Default::default(),
            in_front: Default::default(),
            throttled: Default::default(),
            booked: Default::default(),
            suspended: Default::default(),
            lookups: Default::default(),
            promises: Default::default(),
            overtaken: Default::default(),
            loosened: Default::default(),
            most_classes: Default::default(),
            version: Default::default(),
            forecast: Default::default(),
            keeps_plans: false,
            scale: Default::default(),
            now: Default::default(),
            out: Default::default(),
            unsettled: Default::default(),
        };
        for JobRecords { job, progress, marks } in jobs {
            let marks = Marks::new(job.tasks(), marks);
            state.jobs.insert(job.id, LiveJob::new(job, progress, marks));
        }
        for lease in leases {
            state.job_mut(lease.job).leases.push(lease.id);
            state.leases.insert(lease.id, lease);
        }
        state.rebuild(nodes.into_iter().map(Arc::new).collect());
        state
    }

    /// The policy in force.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Applies an event, then starts whatever can start. Only a user's request can be rejected.
    pub fn handle(&mut self, event: Event, now: Timestamp) -> Result<Actions, Rejection> {
        let (counters, earlier) = (self.counters, std::mem::replace(&mut self.now, now));
        let settled = self.apply(event).inspect_err(|_| self.now = earlier)?;
        self.version += 1;
        if self.version == 1 {
            self.miss_agents();
        }
        self.give_up_absent();
        if self.line.classes.len() > self.most_classes {
            self.rebuild(self.node_records());
        }
        while let Some(&(at, job)) = self.alarms.first().filter(|(at, _)| *at <= now) {
            self.alarms.remove(&(at, job));
            self.job_mut(job).alarm = None;
            self.unsettled.push(job);
        }
        // A start can meet a dependency, and so let another job start.
        loop {
            while let Some(job) = self.unsettled.pop() {
                self.settle(job);
            }
            self.schedule();
            if self.unsettled.is_empty() {
                break;
            }
        }
        self.look_up();
        let mut out = std::mem::take(&mut self.out);
        // This follows any new lease, so an agent that hears it knows that a runner is not needed again.
        out.orders.extend(settled);
        for (job, live) in out.touched.iter().filter_map(|job| self.jobs.get_key_value(job)) {
            out.changes.push(Change::Progress { job: *job, progress: live.progress.clone() });
        }
        self.ledger.write(&mut out.changes);
        if self.counters != counters {
            out.changes.push(Change::Counters(self.counters));
        }
        Ok(out)
    }

    /// Gives the order, if any, that must come last.
    fn apply(&mut self, event: Event) -> Result<Option<(AgentId, Order)>, Rejection> {
        self.out.changes.reserve(8);
        match event {
            Event::Submit(submission) => self.submit(*submission)?,
            Event::Control { by, selector, control, past } => {
                let (job, done) = (self.job(selector.id).cloned(), control.participle());
                self.control(&by, selector, control, &past)?;
                if let Some(job) = job {
                    let task = job.select(selector).unwrap_or_default();
                    self.note(job.id, task, format_args!("{done} by {}", by.user));
                }
            }
            Event::Configure { policy, offers } => self.configure(policy, offers),
            Event::Drain { nodes, drain } => self.drain(&nodes, drain)?,
            Event::AgentJoined { agent, journal, nodes, leases } => {
                self.agent_joined(agent, journal, nodes, &leases);
            }
            Event::AgentLeft { agent } => self.set_connected(agent, false),
            Event::AgentRetired { agent, cause } => self.retire(agent, &cause),
            Event::Expect(prospects) => self.expect(prospects),
            Event::Report { agent, report } => {
                let lease = report.lease;
                return Ok((!self.report(agent, report)).then_some((agent, Order::Forget(lease))));
            }
            Event::Tick => {}
            Event::ClockSet { from } => self.follow_clock(Jump { from, to: self.now }),
            Event::Shutdown => {
                self.shutting_down = true;
                self.out.orders.extend(self.journals.keys().map(|&agent| (agent, Order::Shutdown)));
            }
        }
        Ok(None)
    }

    /// When something may change with no event. Send [`Event::Tick`] then.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let (cluster, soon) = (&self.board.cluster, self.now.next());
        let next = |times: &Vec<_>| times.get(times.partition_point(|&at| at <= self.now)).copied();
        let edges = [&cluster.closings, &cluster.openings].into_iter().filter_map(next);
        let promised = self.promises.iter().map(|promise| promise.placed.start);
        let suspended = self.suspended.iter().map(|lease| &self.leases[lease]);
        let patience_ends = suspended.filter_map(|lease| {
            Some(lease.suspension?.since + self.policy.priority.max_age.checked_sub(lease.paused)?)
        });
        let future = edges.chain(patience_ends).filter(|&at| at > self.now);
        let alarm = self.alarms.first().map(|(at, _)| *at);
        let loss = self.next_loss().map(|(at, _)| at);
        future.chain(promised.filter(|&at| at > soon)).chain(alarm).chain(loss).min()
    }

    pub(crate) fn node_records(&self) -> Vec<Arc<NodeRecord>> {
        self.board.cluster.nodes.iter().map(|node| node.record.clone()).collect()
    }

    /// Works out every index again, for these nodes and the present policy. It records nothing.
    pub(crate) fn rebuild(&mut self, nodes: Vec<Arc<NodeRecord>>) {
        let nodes = nodes.into_iter().map(|node| {
            let up = self.connected.contains(&node.agent);
            (node, up)
        });
        let cluster = Cluster::new(nodes, &self.policy);
        self.ledger.reset(&self.policy.priority);
        let sums = Sums::new(&self.policy, |holder, name| self.ledger.find_or_open(holder, name));
        self.board = Board { cluster, sums, ..Board::default() };
        self.line = Line::new(&self.policy);
        (self.waits, self.counts, self.alarms) = Default::default();
        (self.in_front, self.throttled, self.booked, self.suspended) = Default::default();

        let jobs: Vec<_> = self.jobs.keys().copied().collect();
        for &job in &jobs {
            self.job_mut(job).forget_indices();
            self.enrol(job);
        }
        for lease in self.leases.values().cloned().collect::<Vec<_>>() {
            self.occupy(&lease);
        }
        jobs.into_iter().for_each(|job| self.index(job));
        self.board.cluster.refresh();
        self.most_classes = SPARE_CLASSES + 2 * self.line.classes.len() + self.jobs.len() / 16;
        self.loosened = true;
    }

    /// The job whose run of ids holds `id`.
    pub(crate) fn covering(&self, id: JobId) -> Option<&LiveJob> {
        let (_, live) = self.jobs.range(..=id).next_back()?;
        live.job.covers(id).then_some(live)
    }

    pub(crate) fn job_mut(&mut self, id: JobId) -> &mut LiveJob {
        self.jobs.get_mut(&id).expect("a job stays while a lease or an index names it")
    }

    /// Notes that a job's records have changed.
    pub(crate) fn touch(&mut self, job: JobId) {
        self.out.touched.insert(job);
        if self.unsettled.last() != Some(&job) {
            self.unsettled.push(job);
        }
    }
}
