//! Drives a scheduler as the controller would, and keeps its records as the store would.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use wasq_task::{Outcome, Verdict};

use super::audit::audit;
pub use super::build::*;
use super::starts::audit_starts;
use crate::*;

pub const AGENT: AgentId = AgentId::LOCAL;
const DAWN: Timestamp = Timestamp::from_secs(1_800_000_000);

/// The time so many minutes after a test began.
pub fn at(minute: u64) -> Timestamp {
    DAWN + minutes(minute)
}

/// The records, under the names that [`Change`] gives them.
#[derive(Default)]
pub struct Disk {
    counters: Counters,
    agents: BTreeMap<AgentId, JournalId>,
    nodes: BTreeMap<NodeId, NodeRecord>,
    usage: BTreeMap<u32, UsageRecord>,
    pub jobs: BTreeMap<JobId, Arc<Job>>,
    pub progress: BTreeMap<JobId, Progress>,
    marks: BTreeMap<(JobId, u32), (Range<u32>, Mark)>,
    leases: BTreeMap<LeaseId, Lease>,
    pub results: BTreeMap<JobId, Vec<TaskResult>>,
    pub ended: BTreeMap<JobId, Timestamp>,
}

impl Disk {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Counters(counters) => self.counters = counters,
            Change::Agent { agent, journal } => _ = self.agents.insert(agent, journal),
            Change::AgentGone(agent) => assert!(self.agents.remove(&agent).is_some()),
            Change::Node { node, record } => _ = self.nodes.insert(node, (*record).clone()),
            Change::Usage(usage) => _ = self.usage.insert(usage.number(), usage),
            Change::Job(job) => _ = self.jobs.insert(job.id, job),
            Change::Progress { job, progress } => _ = self.progress.insert(job, progress),
            Change::Marked { job, tasks, mark } => {
                self.marks.insert((job, tasks.end), (tasks, mark));
            }
            Change::Unmarked { job, end } => assert!(self.marks.remove(&(job, end)).is_some()),
            Change::Lease(lease) => _ = self.leases.insert(lease.id, lease),
            Change::LeaseClosed(lease) => assert!(self.leases.remove(&lease).is_some()),
            Change::Result { job, result } => {
                self.results.entry(job).or_default().push((*result).clone());
            }
            Change::Ended { job, at } => assert!(self.ended.insert(job, at).is_none()),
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
            agents: self.agents.clone().into_iter().collect(),
            nodes: self.nodes.values().cloned().collect(),
            usage: self.usage.values().cloned().collect(),
            jobs: marks.into_iter().map(job).collect(),
            leases: self.leases.values().cloned().collect(),
        }
    }

    fn past(&self, dependencies: &Dependencies) -> Vec<Past> {
        let named = dependencies.conditions.iter().filter_map(Condition::selector);
        let found = named.filter_map(|on| self.jobs.range(..=on.id).next_back());
        let past = |(id, job): (&JobId, &Arc<Job>)| {
            let results = self.results.get(id).cloned().unwrap_or_default();
            let failed = results.iter().filter(|one| one.outcome.verdict != Verdict::Completed);
            let failed = failed.map(|result| result.tasks.clone()).collect();
            Past { job: job.clone(), progress: self.progress[id].clone(), results, failed }
        };
        found.map(past).collect()
    }
}

pub struct Harness {
    pub state: Scheduler,
    pub disk: Disk,
    pub now: Timestamp,
    pub offers: Vec<NodeOffer>,
    /// What the last event gave.
    pub orders: Vec<(AgentId, Order)>,
    pub changes: usize,
    pub messages: Vec<String>,
    /// All so far.
    pub milestones: Vec<Milestone>,
}

impl Harness {
    pub fn unjoined(policy: Policy, offers: Vec<NodeOffer>) -> Self {
        let (disk, orders, changes, messages, milestones) = Default::default();
        let state = Scheduler::new(Arc::new(policy));
        Self { state, disk, now: DAWN, offers, orders, changes, messages, milestones }
    }

    pub fn with(policy: Policy, offers: Vec<NodeOffer>) -> Self {
        let mut harness = Self::unjoined(policy, offers);
        harness.join(1, &[]);
        harness
    }

    pub fn new(cores: &[u32]) -> Self {
        Self::with(Policy::default(), nodes(cores))
    }

    pub fn handle(&mut self, event: Event) -> Result<Option<JobId>, Rejection> {
        self.orders.clear();
        let accepted = self.state.handle(event, self.now).map(|actions| {
            (self.orders, self.changes) = (actions.orders, actions.changes.len());
            self.messages = actions.messages;
            self.milestones.extend(actions.milestones);
            actions.changes.into_iter().for_each(|change| self.disk.apply(change));
            audit_starts(&self.state, &self.orders);
            actions.accepted.map(|job| job.id)
        });
        audit(&self.state, &self.disk);
        accepted
    }

    /// Lets time pass, with a tick whenever the scheduler asks for one.
    pub fn wait_until(&mut self, time: Timestamp) {
        while let Some(wake) = self.state.next_wake().filter(|&wake| wake <= time) {
            self.now = self.now.max(wake);
            self.handle(Event::Tick).unwrap();
            assert!(self.state.next_wake().is_none_or(|next| next > self.now), "it never rests");
        }
        self.now = time;
    }

    pub fn restart(&mut self) {
        self.state = Scheduler::restore(self.disk.records(), self.state.policy().clone());
        audit(&self.state, &self.disk);
    }

    pub fn join(&mut self, journal: u64, leases: &[LeaseId]) {
        let (journal, nodes, leases) = (JournalId(journal), self.offers.clone(), leases.to_vec());
        self.handle(Event::AgentJoined { agent: AGENT, journal, nodes, leases }).unwrap();
    }

    /// Another machine joins, with the journal that it always has.
    pub fn attach(&mut self, agent: AgentId, node: NodeOffer, leases: &[LeaseId]) {
        let (journal, nodes, leases) = (JournalId(1), vec![node], leases.to_vec());
        self.handle(Event::AgentJoined { agent, journal, nodes, leases }).unwrap();
    }

    /// The controller is killed and comes back, and the agent has kept everything.
    pub fn restart_and_rejoin(&mut self) {
        self.restart();
        self.join(1, &self.state.leases.keys().copied().collect::<Vec<_>>());
    }

    pub fn reload(&mut self, policy: Policy) {
        let offers = vec![(AGENT, self.offers.clone())];
        self.handle(Event::Configure { policy: Arc::new(policy), offers }).unwrap();
    }

    pub fn drain(&mut self, node: &str, drained: bool) -> Result<(), Rejection> {
        let drain =
            drained.then(|| Drain { reason: "fan".into(), by: "root".into(), since: self.now });
        self.handle(Event::Drain { nodes: vec![node.into()], drain }).map(drop)
    }

    pub fn submission(&self, by: &str, request: JobRequest) -> Submission {
        Submission { by: user(by), past: self.disk.past(&request.dependencies), request }
    }

    pub fn try_submit(&mut self, by: &str, request: JobRequest) -> Result<JobId, Rejection> {
        self.handle(Event::Submit(Box::new(self.submission(by, request)))).map(Option::unwrap)
    }

    pub fn submit_as(&mut self, by: &str, request: JobRequest) -> JobId {
        self.try_submit(by, request).unwrap()
    }

    pub fn submit(&mut self, request: JobRequest) -> JobId {
        self.submit_as("ada", request)
    }

    pub fn refusal(&mut self, request: JobRequest) -> String {
        self.try_submit("ada", request).unwrap_err().to_string()
    }

    pub fn control_as(
        &mut self,
        by: &str,
        job: impl ToString,
        control: Control,
    ) -> Result<(), Rejection> {
        let dependencies = match &control {
            Control::Amend(change) => change.dependencies.clone().unwrap_or_default(),
            _ => Dependencies::default(),
        };
        let (selector, past) = (job.to_string().parse().unwrap(), self.disk.past(&dependencies));
        self.handle(Event::Control { by: user(by), selector, control, past }).map(drop)
    }

    pub fn control(&mut self, job: impl ToString, control: Control) -> Result<(), Rejection> {
        self.control_as("ada", job, control)
    }

    pub fn amend(&mut self, by: &str, job: JobId, change: Amendment) -> Result<(), Rejection> {
        self.control_as(by, job, Control::Amend(Box::new(change)))
    }

    /// The oldest open lease of `job`.
    pub fn lease(&self, job: JobId) -> Lease {
        self.state.leases.values().find(|lease| lease.job == job).expect("it runs").clone()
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
        self.handle(Event::Report { agent: lease.agent, report }).unwrap();
    }

    /// Ends the first task of the oldest lease of `job` now, and hands back the others.
    pub fn end(&mut self, job: JobId, outcome: Outcome) {
        let Lease { id, agent, tasks, since, .. } = self.lease(job);
        let ended =
            vec![TaskEnd { task: tasks.start, started_at: since, ended_at: self.now, outcome }];
        let report = LeaseReport { lease: id, ended, returned_from: tasks.start + 1 };
        self.handle(Event::Report { agent, report }).unwrap();
    }

    pub fn finish(&mut self, job: JobId) {
        self.end(job, Outcome::exited(0));
    }

    pub fn finish_at(&mut self, minute: u64, job: JobId) {
        self.wait_until(at(minute));
        self.finish(job);
    }

    /// The agent stops a task as it has been told to.
    pub fn obey(&mut self, job: JobId) {
        let task = self.lease(job).tasks.start;
        let stop =
            self.state.jobs[&job].marks.get(task).unwrap().stop.clone().expect("it must stop");
        self.end(job, Outcome::new(stop.verdict(), stop.message()));
    }

    pub fn status(&self, id: JobId) -> Status {
        let ended = || Status::of_ended_job(&self.disk.jobs[&id], &self.disk.progress[&id]);
        self.state.job_status(id, self.now).unwrap_or_else(ended)
    }

    pub fn is_running(&self, id: JobId) -> bool {
        self.status(id).state == JobState::Running
    }

    pub fn reason(&self, id: JobId) -> WaitReason {
        self.status(id).waiting.expect("it waits")
    }

    pub fn outcome(&self, id: JobId) -> Outcome {
        self.status(id).outcome.expect("it has ended")
    }

    pub fn estimate(&mut self, id: JobId) -> Option<Estimate> {
        if self.state.wants_forecast() {
            self.state.adopt(self.state.snapshot(self.now).plan());
        }
        self.status(id).estimate.map(|estimate| *estimate)
    }

    /// The minute at which a job should start.
    pub fn expected(&mut self, id: JobId) -> Option<u64> {
        self.estimate(id).map(|estimate| estimate.start.since(DAWN).as_secs() / 60)
    }

    /// Such as `n1:0-3 n2:0`.
    pub fn place(&self, id: JobId) -> String {
        let nodes = self.status(id).granted.expect("it has started").nodes;
        nodes.iter().map(|one| format!("{}:{}", one.node, one.cores)).collect::<Vec<_>>().join(" ")
    }

    pub fn submit_and_place(&mut self, request: JobRequest) -> String {
        let id = self.submit(request);
        self.place(id)
    }
}
