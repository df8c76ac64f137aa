//! What the dashboard reads to keep its own picture of the queue, so that a page costs the engine
//! next to nothing. All of it is what any account may see.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasq_core::{
    Change, Granted, Job, JobId, JobState, NodeStatus, Policy, QueueCounts, Span, TaskResult,
    Timestamp, Usage,
};
use wasq_protocol::Refusal;
use wasq_task::Verdict;

use super::Views;
use super::views::stored;

/// How many live jobs, and how many records of the store, one question reads.
const LIVE_AT_ONCE: usize = 4096;
const STORED_AT_ONCE: usize = 128;

/// What has been committed since the last [`News`].
#[derive(Default)]
pub(super) struct Gathered {
    news: News,
    touched: BTreeSet<JobId>,
}

/// Jobs that are new or have changed.
#[derive(Debug, Default)]
pub struct News {
    /// Those that were accepted or amended, in that order.
    pub jobs: Vec<Arc<Job>>,
    /// How those and others stand now.
    pub states: Vec<(JobId, JobState)>,
    /// Tasks that have run to their end.
    pub runs: Vec<Run>,
}

/// A task that had cores, and has ended.
#[derive(Clone, Debug)]
pub struct Run {
    /// Whose task it is.
    pub job: JobId,
    /// Its number.
    pub task: u32,
    /// When it started.
    pub start: Timestamp,
    /// When it ended.
    pub end: Timestamp,
    /// How.
    pub verdict: Verdict,
    /// Its nodes and cores.
    pub granted: Arc<Granted>,
}

/// The cluster at one moment.
#[derive(Debug)]
pub struct Overview {
    /// That moment.
    pub now: Timestamp,
    /// The nodes.
    pub nodes: Vec<NodeStatus>,
    /// The jobs that have not ended.
    pub counts: QueueCounts,
    /// The same for each queue.
    pub queues: Vec<(String, QueueCounts)>,
    /// What users and projects have used.
    pub usage: Vec<Usage>,
    /// The policy in force.
    pub policy: Arc<Policy>,
    /// The tasks that have cores.
    pub running: Vec<Span>,
    /// Where the planner has put those that wait.
    pub planned: Vec<Span>,
}

impl Run {
    fn of(job: JobId, result: &TaskResult) -> Option<Self> {
        let granted = result.granted.clone().filter(|granted| granted.cores() > 0)?;
        let (task, verdict) = (result.tasks.start, result.outcome.verdict);
        Some(Self { job, task, start: result.started_at?, end: result.ended_at, verdict, granted })
    }
}

impl Gathered {
    pub fn add(&mut self, changes: &[Change], touched: &BTreeSet<JobId>) {
        self.touched.extend(touched);
        for change in changes {
            match change {
                Change::Job(job) => self.news.jobs.push(job.clone()),
                Change::Result { job, result } => self.news.runs.extend(Run::of(*job, result)),
                _ => {}
            }
        }
    }

    pub fn into_news(self, views: &Views<'_>) -> News {
        let states = self.touched.into_iter().map(|id| views.state_of(id)).collect();
        News { states, ..self.news }
    }
}

impl Views<'_> {
    fn state_of(&self, id: JobId) -> (JobId, JobState) {
        (id, self.scheduler.job_state(id).unwrap_or(JobState::Ended))
    }

    fn news_of(&self, jobs: Vec<Arc<Job>>) -> News {
        let states = jobs.iter().map(|job| self.state_of(job.id)).collect();
        News { jobs, states, runs: Vec::new() }
    }

    pub fn live_jobs(&self, first: JobId) -> News {
        self.news_of(self.scheduler.jobs_from(first).take(LIVE_AT_ONCE).cloned().collect())
    }

    pub fn earlier_jobs(&self, later: JobId) -> Result<News, Refusal> {
        let jobs = stored(self.store.jobs_before(later, STORED_AT_ONCE))?;
        Ok(self.news_of(jobs.into_iter().map(Arc::new).collect()))
    }

    /// Runs of `jobs`, which each come with the first task that is wanted. What has been read is taken
    /// off their end.
    pub fn earlier_runs(&self, jobs: &mut Vec<(JobId, u32)>) -> Result<Vec<Run>, Refusal> {
        let (mut runs, mut room) = (Vec::new(), STORED_AT_ONCE);
        while let Some((job, task)) = jobs.pop_if(|_| room > 0) {
            let results = stored(self.store.results(job, task, room))?;
            runs.extend(results.iter().filter_map(|result| Run::of(job, result)));
            room -= results.len().max(1);
            jobs.extend(results.last().filter(|_| room == 0).map(|last| (job, last.tasks.end)));
        }
        Ok(runs)
    }

    pub fn overview(&self) -> Overview {
        let Self { scheduler, now, .. } = *self;
        let policy = scheduler.policy().clone();
        let names = policy.queues.iter().map(|queue| &queue.name);
        Overview {
            now,
            nodes: scheduler.nodes().collect(),
            counts: scheduler.queue_counts(),
            queues: names.map(|name| (name.clone(), scheduler.counts_of(name))).collect(),
            usage: scheduler.usage(now),
            running: scheduler.running(now).collect(),
            planned: scheduler.planned(now),
            policy,
        }
    }
}
