//! How the queue stands, as far as pretend users care.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasq_core::{Job, JobId, JobState, LimitKind, Policy, Preemption, WaitReason};

use super::is_pretend;
use super::wishes::Room;
use crate::engine::Views;

/// How many real jobs that do not run are looked at.
const REAL_JOBS_WATCHED: usize = 100;
/// A queue with this many jobs on the sidelines gets no more.
const MOST_SIDELINED: usize = 2;

#[derive(Default)]
pub struct Census {
    pub room: Room,
    /// The cores that pretend jobs hold or wait for, and that others must wait for in turn.
    pub asked_cores: u32,
    /// The pretend jobs that do not run.
    pub waiting: usize,
    /// The real jobs that wait for nothing but room.
    pub crowded_out: Vec<JobId>,
    /// The pretend jobs that a reload has left with no way to run.
    pub hopeless: Vec<Arc<Job>>,
    /// The queue of each waiting pretend job that is in nobody's way: it is at a limit, or gives way.
    sidelined: Vec<Arc<str>>,
}

impl Census {
    pub fn take(views: &Views<'_>, queues: &[String]) -> Self {
        let (scheduler, mut census) = (views.scheduler, Self::default());
        let policy = scheduler.policy();
        let queues = reached_from(policy, queues);
        for node in scheduler.nodes() {
            if node.queues.iter().any(|queue| queues.contains(queue)) {
                census.room.nodes += 1;
                census.room.cores += node.cores;
            }
        }
        let mut real_jobs = 0;
        for job in scheduler.jobs_from(JobId(0)) {
            let runs = || scheduler.job_state(job.id) == Some(JobState::Running);
            let reason = || scheduler.job_status(job.id, views.now)?.waiting;
            if !is_pretend(job) {
                if real_jobs < REAL_JOBS_WATCHED && !runs() {
                    real_jobs += 1;
                    census.crowded_out.extend(reason().is_some_and(is_for_room).then_some(job.id));
                }
                continue;
            }
            if matches!(reason(), Some(WaitReason::Impossible { .. })) {
                census.hopeless.push(job.clone());
            }
            census.waiting += usize::from(!runs());
            let is_at_limit = matches!(reason(), Some(WaitReason::Limit { .. }));
            if is_at_limit || (!runs() && gives_way(job, policy)) {
                census.sidelined.push(job.queue.clone());
            } else {
                census.count_cores(job, policy);
            }
        }
        census
    }

    pub fn count_cores(&mut self, job: &Job, policy: &Policy) {
        if !gives_way(job, policy) {
            self.asked_cores += job.cores;
        }
    }

    pub fn is_clogged(&self, queue: &str) -> bool {
        self.sidelined.iter().filter(|name| ***name == *queue).count() >= MOST_SIDELINED
    }
}

fn gives_way(job: &Job, policy: &Policy) -> bool {
    policy.queue(&job.queue).is_some_and(|queue| queue.preemption != Preemption::Never)
}

/// These queues, and all that they route to.
fn reached_from(policy: &Policy, queues: &[String]) -> BTreeSet<String> {
    let (mut reached, mut left) = (BTreeSet::new(), queues.to_vec());
    while let Some(name) = left.pop() {
        if let Some(queue) = policy.queue(&name).filter(|_| reached.insert(name)) {
            left.extend_from_slice(&queue.routes);
        }
    }
    reached
}

fn is_for_room(reason: WaitReason) -> bool {
    matches!(
        reason,
        WaitReason::Cores
            | WaitReason::Memory
            | WaitReason::Devices { .. }
            | WaitReason::Behind { .. }
            | WaitReason::GaveWay { .. }
            | WaitReason::Limit { kind: LimitKind::QueueCores, .. }
    )
}
