//! Drives a scheduler as the controller would, and keeps its records as the store would.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use wasq_task::{Account, Launch, Outcome, Program};

use super::audit::audit;
use crate::*;

pub const GIB: u64 = 1 << 30;
pub const NODE: NodeId = NodeId::LOCAL;

pub fn spec(cores: u32) -> JobSpec {
    JobSpec { cores, ..JobSpec::new("job", Launch::new(Program::Binary, "/bin/true", "/")) }
}

pub fn array(indices: &str) -> JobSpec {
    JobSpec { array: Some(indices.parse().unwrap()), ..spec(1) }
}

pub fn with_memory(mut spec: JobSpec, bytes: u64) -> JobSpec {
    spec.limits.memory_bytes = Some(bytes);
    spec
}

pub fn offer(cores: u32, memory_bytes: u64) -> NodeOffer {
    NodeOffer { name: "node".into(), cores, memory_bytes, journal: JournalId(1) }
}

pub fn cancel() -> Control {
    Control::Cancel { by: "ada".into() }
}

/// The records, under the names that [`Change`] gives them.
#[derive(Default)]
pub struct Disk {
    counters: Counters,
    nodes: BTreeMap<NodeId, NodeOffer>,
    pub jobs: BTreeMap<JobId, Arc<Job>>,
    pub progress: BTreeMap<JobId, Progress>,
    marks: BTreeMap<(JobId, u32), (Range<u32>, Mark)>,
    leases: BTreeMap<LeaseId, Lease>,
    pub results: BTreeMap<JobId, Vec<TaskResult>>,
}

impl Disk {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Counters(counters) => self.counters = counters,
            Change::Node { node, offer } => drop(self.nodes.insert(node, offer)),
            Change::Job(job) => assert!(self.jobs.insert(job.id, job).is_none()),
            Change::Progress { job, progress } => drop(self.progress.insert(job, progress)),
            Change::Marked { job, tasks, mark } => {
                self.marks.insert((job, tasks.end), (tasks, mark));
            }
            Change::Unmarked { job, end } => assert!(self.marks.remove(&(job, end)).is_some()),
            Change::Lease(lease) => drop(self.leases.insert(lease.id, lease)),
            Change::LeaseClosed(lease) => assert!(self.leases.remove(&lease).is_some()),
            Change::Result { job, result } => self.results.entry(job).or_default().push(result),
        }
    }

    pub fn records(&self) -> Records {
        let mut marks = BTreeMap::<_, Vec<_>>::new();
        for (&(job, _), range) in &self.marks {
            marks.entry(job).or_default().push(range.clone());
        }
        let job = |(id, marks)| JobRecords {
            job: self.jobs[&id].clone(),
            progress: self.progress[&id].clone(),
            marks,
        };
        Records {
            counters: self.counters,
            nodes: self.nodes.clone().into_iter().collect(),
            jobs: marks.into_iter().map(job).collect(),
            leases: self.leases.values().cloned().collect(),
        }
    }
}

#[derive(Default)]
pub struct Harness {
    pub state: Scheduler,
    pub disk: Disk,
    pub now: Timestamp,
    /// What the last event gave.
    pub orders: Vec<(NodeId, Order)>,
    pub changes: usize,
}

impl Harness {
    pub fn with_node(cores: u32, memory_bytes: u64) -> Self {
        let mut harness = Self::default();
        harness.join(offer(cores, memory_bytes), &[]);
        harness
    }

    pub fn handle(&mut self, event: Event) -> Result<Option<JobId>, Rejection> {
        self.now.0 += 1;
        self.orders.clear();
        let accepted = self.state.handle(event, self.now).map(|actions| {
            (self.orders, self.changes) = (actions.orders, actions.changes.len());
            actions.changes.into_iter().for_each(|change| self.disk.apply(change));
            actions.accepted
        });
        audit(&self.state, &self.disk);
        accepted
    }

    pub fn restart(&mut self) {
        self.state = Scheduler::restore(self.disk.records());
        audit(&self.state, &self.disk);
    }

    pub fn join(&mut self, offer: NodeOffer, leases: &[LeaseId]) {
        self.handle(Event::NodeJoined { node: NODE, offer, leases: leases.to_vec() }).unwrap();
    }

    pub fn try_submit(&mut self, spec: JobSpec) -> Result<JobId, Rejection> {
        let (owner, request) = (Account { uid: 1, gid: 1 }, spec.split().unwrap().0);
        self.handle(Event::Submit { owner, request }).map(Option::unwrap)
    }

    pub fn submit(&mut self, spec: JobSpec) -> JobId {
        self.try_submit(spec).unwrap()
    }

    pub fn control(&mut self, selector: impl ToString, control: Control) -> Result<(), Rejection> {
        let selector = selector.to_string().parse().unwrap();
        self.handle(Event::Control { selector, control }).map(drop)
    }

    /// The oldest open lease of `job`.
    pub fn lease(&self, job: JobId) -> Lease {
        self.state.leases.values().find(|lease| lease.job == job).unwrap().clone()
    }

    /// Reports that a lease's first tasks took a millisecond each, and that it keeps `more` others.
    pub fn report(&mut self, lease: &Lease, outcomes: &[Outcome], more: u32) {
        let mut ended = Vec::new();
        let mut task = lease.tasks.start;
        for outcome in outcomes {
            let started_at = self.now;
            self.now.0 += 1000;
            ended.push(TaskEnd { task, started_at, ended_at: self.now, outcome: outcome.clone() });
            task += 1;
        }
        let report = LeaseReport { lease: lease.id, ended, returned_from: task + more };
        self.handle(Event::Report { node: lease.node, report }).unwrap();
    }

    /// Completes the oldest lease of `job`.
    pub fn finish(&mut self, job: JobId) {
        let lease = self.lease(job);
        self.report(&lease, &vec![Outcome::exited(0); lease.tasks.len()], 0);
    }

    pub fn status(&self, id: JobId) -> Status {
        let ended = || Status::of_ended_job(&self.disk.jobs[&id], &self.disk.progress[&id]);
        self.state.job_status(id).unwrap_or_else(ended)
    }

    pub fn is_running(&self, id: JobId) -> bool {
        self.status(id).state == JobState::Running
    }

    pub fn outcome(&self, id: JobId) -> Outcome {
        self.status(id).outcome.unwrap()
    }
}
