//! Plays the controller and the agent, on the trace's clock.
//!
//! Every arrival and every end is an event of its own. Within one second the arrivals come first, and
//! then the ends in the order that those jobs started.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use wasq_core::{
    AgentId, Backfill, Event, Group, JobId, JobRequest, JournalId, LeaseId, LeaseReport, NodeOffer,
    Order, Policy, PriorityWeights, Rejection, RequestedLimits, Scheduler, Shape, Submitter,
    TaskEnd, Timestamp,
};
use wasq_task::{Account, Limits, Outcome, Profile, Topology};

use crate::{Trace, TraceJob};

/// The core did not run the whole trace, which is a fault of wasq's.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// It refused a job that fits the machine.
    #[error("the scheduler refused a job: {0}")]
    Refused(#[from] Rejection),
    /// It left jobs waiting on an idle machine.
    #[error("the scheduler never started {jobs} jobs")]
    Stalled {
        /// How many.
        jobs: usize,
    },
}

/// The second at which each of the trace's jobs starts. Users are named by their numbers.
pub fn replay(
    trace: &Trace,
    priority: &PriorityWeights,
    backfill: Backfill,
) -> Result<Vec<u64>, ReplayError> {
    let policy = Policy { priority: priority.clone(), backfill, ..Policy::default() };
    let mut machine = Machine {
        scheduler: Scheduler::new(Arc::new(policy)),
        jobs: &trace.jobs,
        ids: Vec::with_capacity(trace.jobs.len()),
        starts: vec![None; trace.jobs.len()],
        ends: BinaryHeap::new(),
    };
    let (nodes, leases) = (nodes(trace.processors), Vec::new());
    let joined = Event::AgentJoined { agent: AgentId::LOCAL, journal: JournalId(1), nodes, leases };
    machine.handle(joined, 0)?;

    let mut users = HashMap::new();
    for job in &trace.jobs {
        machine.end_jobs_before(job.submit)?;
        let by = users.entry(job.user).or_insert_with(|| submitter(job.user));
        machine.handle(Event::submit(by.clone(), request(job)), job.submit)?;
    }
    machine.end_jobs_before(u64::MAX)?;
    let stalled =
        || ReplayError::Stalled { jobs: machine.starts.iter().filter(|it| it.is_none()).count() };
    machine.starts.iter().copied().collect::<Option<_>>().ok_or_else(stalled)
}

struct Machine<'a> {
    scheduler: Scheduler,
    jobs: &'a [TraceJob],
    /// Of the jobs that have arrived. They rise.
    ids: Vec<JobId>,
    starts: Vec<Option<u64>>,
    ends: BinaryHeap<Reverse<End>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct End {
    second: u64,
    lease: LeaseId,
    job: usize,
}

impl Machine<'_> {
    fn handle(&mut self, event: Event, second: u64) -> Result<(), Rejection> {
        let actions = self.scheduler.handle(event, Timestamp::from_secs(second))?;
        self.ids.extend(actions.accepted.map(|job| job.id));
        for (_, order) in actions.orders {
            if let Order::Start(lease) = order
                && let Ok(job) = self.ids.binary_search(&lease.job)
            {
                self.starts[job] = Some(second);
                self.ends.push(Reverse(End {
                    second: second + self.jobs[job].run,
                    lease: lease.id,
                    job,
                }));
            }
        }
        Ok(())
    }

    fn end_jobs_before(&mut self, second: u64) -> Result<(), Rejection> {
        while self.ends.peek().is_some_and(|Reverse(end)| end.second < second)
            && let Some(Reverse(end)) = self.ends.pop()
        {
            let job = &self.jobs[end.job];
            let wall_seconds = job.run as f64;
            let cpu_seconds = wall_seconds * f64::from(job.processors);
            let ended = vec![TaskEnd {
                task: 0,
                started_at: Timestamp::from_secs(end.second - job.run),
                ended_at: Timestamp::from_secs(end.second),
                outcome: Outcome { wall_seconds, cpu_seconds, ..Outcome::exited(0) },
            }];
            let report = LeaseReport { lease: end.lease, ended, returned_from: 1 };
            self.handle(Event::Report { agent: AgentId::LOCAL, report }, end.second)?;
        }
        Ok(())
    }
}

/// As few nodes as can hold the processors, each with the default memory for all of them.
fn nodes(processors: u32) -> Vec<NodeOffer> {
    let node = |first: u32| {
        let cores = (processors - first).min(NodeOffer::MAX_CORES);
        let memory = u64::from(cores) * Limits::DEFAULT_MEMORY_PER_CORE;
        NodeOffer::new(format!("from-{first}"), Topology::flat(cores), memory)
    };
    (0..processors).step_by(NodeOffer::MAX_CORES as usize).map(node).collect()
}

fn submitter(user: Option<u32>) -> Submitter {
    let id = user.unwrap_or(u32::MAX);
    Submitter {
        account: Account { uid: id, gid: id },
        user: user.map_or("unknown".into(), |number| number.to_string().into()),
        groups: Vec::new(),
        is_administrator: false,
        profile: Profile::Account,
    }
}

fn request(job: &TraceJob) -> JobRequest {
    let walltime = Some(Duration::from_secs(job.limit));
    JobRequest {
        name: "traced".into(),
        resources: Group::from(Shape::anywhere(job.processors, 1)).into(),
        limits: RequestedLimits { walltime, ..RequestedLimits::default() },
        ..JobRequest::default()
    }
}
