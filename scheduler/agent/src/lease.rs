//! Running the tasks of one lease, one after another, on one supervisor.
//!
//! A report is made at the end, and earlier only if the lease runs past its budget, is recalled or
//! is suspended. Each hands back every task that has not started, while the running one stays.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use wasq_core::{Lease, LeaseId, LeaseReport, TaskEnd};
use wasq_protocol::node::{Assignment, Steering};
use wasq_task::supervision::{Job, Task};
use wasq_task::{Outcome, Verdict};

use crate::bridge::Door;
use crate::crew::{Followers, Hitch};
use crate::journal::{Entry, LeaseFile};
use crate::staging::{Staged, Staging};
use crate::steering::{Running, Unanswered};
use crate::supervisor::Supervisor;
use crate::{now, orders};

/// From a running lease to the agent.
#[derive(Debug)]
pub enum Update {
    /// Tasks were handed back, and one still runs.
    Interim(LeaseReport),
    /// Nothing runs any more. The supervisor comes back, unless it has died.
    Final(LeaseReport, Option<Box<Supervisor>>),
    /// This machine's part in a lease that another leads is over.
    Followed(LeaseId),
}

/// A lease and its channels to the agent.
pub struct Run {
    pub assignment: Box<Assignment>,
    pub steering: UnboundedReceiver<Steering>,
    pub updates: UnboundedSender<Update>,
    pub report: LeaseReport,
    /// Set if this machine leads others.
    pub followers: Option<Followers>,
    /// That of the latest task.
    pub door: watch::Sender<Option<Door>>,
    /// What came between two tasks, and is for the second.
    pub early: VecDeque<Steering>,
    /// Set once it is no longer the one that the supervisor was started with.
    pub walltime: Option<Duration>,
}

/// The report on a lease whose first task could not be started. The others get another chance.
pub fn not_started(lease: LeaseId, task: u32, cause: impl fmt::Display) -> LeaseReport {
    let outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    let ended = vec![TaskEnd { task, started_at: now(), ended_at: now(), outcome }];
    LeaseReport { lease, ended, returned_from: task + 1 }
}

impl Run {
    pub fn new(
        assignment: Box<Assignment>,
        steering: UnboundedReceiver<Steering>,
        updates: UnboundedSender<Update>,
    ) -> Self {
        let Lease { id, tasks, .. } = &assignment.lease;
        let report = LeaseReport { lease: *id, ended: Vec::new(), returned_from: tasks.end };
        let (followers, door, early, walltime) = Default::default();
        Self { assignment, steering, updates, report, followers, door, early, walltime }
    }

    pub async fn run(
        mut self,
        supervisor: Supervisor,
        cpus: Vec<usize>,
        mut journal: LeaseFile,
        staging: Staging,
    ) {
        let first = self.assignment.lease.tasks.start;
        let crew = self.followers.as_ref().map(|followers| followers.seated().crew());
        let mut job = orders::job(&self.assignment, cpus, crew);
        let prepare = async { staging.prepare(&self.assignment).await.map_err(Hitch::Failed) };
        let prepared = unless_stopped(first, &mut self.steering, &mut self.early, prepare);
        let mut staged = match prepared.await {
            Ok(staged) => staged,
            Err(hitch) => {
                let next = self.give_up(first, hitch, None, &mut journal).await;
                return self.finish(next, Some(supervisor));
            }
        };
        staged.adjust(&mut job);
        let (next, mut supervisor) = self.run_tasks(supervisor, &job, &mut staged, journal).await;
        // Its stage, or its place in a crew, is this lease's alone.
        if let Some(used) = supervisor.take_if(|_| !staged.is_in_place() || job.part.is_some()) {
            self.followers = None;
            if let Err(cause) = used.retire().await {
                tracing::warn!(%cause, "cannot wait for a supervisor");
            }
        }
        drop(staged);
        self.finish(next, supervisor);
    }

    /// Returns the first task that was not started, and the supervisor unless it has died.
    async fn run_tasks(
        &mut self,
        mut supervisor: Supervisor,
        job: &Job,
        staged: &mut Staged,
        mut journal: LeaseFile,
    ) -> (u32, Option<Supervisor>) {
        let tasks = self.assignment.lease.tasks.clone();
        let mut budget = (tasks.len() > 1).then(|| Instant::now() + Lease::BUDGET);
        let mut task = tasks.start;
        let mut written = journal.add(&Entry::Supervisor(supervisor.process));

        while written.is_ok() && task < self.report.returned_from && self.may_start(task) {
            let mut order = orders::task(&self.assignment, task);
            let door = Door { task_id: order.identity.id, account: job.account };
            if let Err((hitch, has_logs)) = self.set_up(task, &mut order, job, door, staged).await {
                let next = self.give_up(task, hitch, has_logs.then_some(staged), &mut journal);
                return (next.await, Some(supervisor));
            }
            let began = Instant::now();
            written = journal.add(&Entry::Started { task, at: now() });
            if written.is_err() {
                break;
            }
            supervisor.run(job, order, self.walltime).await;
            self.door.send_replace(Some(door));
            let end = |outcome| end_now(task, began, outcome);
            match Running::new(self, &mut supervisor, task).outcome(&mut budget).await {
                Ok(None) => return (task, Some(supervisor)),
                Ok(Some(outcome)) => {
                    written = self.record(end(staged.after(task, outcome).await), &mut journal);
                }
                Err(Unanswered(stop)) => {
                    let mut outcome = unanswered(stop, supervisor.retire().await);
                    if let Some(followers) = &mut self.followers {
                        followers.disband(&outcome).await;
                    }
                    outcome = staged.after(task, outcome).await;
                    // Nothing follows this entry, so a failure to write it harms nothing.
                    let _ = self.record(end(outcome), &mut journal);
                    return (task + 1, None);
                }
            }
            task += 1;
        }
        if let Err(cause) = written
            && task == tasks.start
        {
            // Handing everything back would only bring the same lease here again.
            let cause = format!("the agent cannot write its journal: {cause}");
            self.report = not_started(self.report.lease, task, cause);
            task += 1;
        }
        (task, Some(supervisor))
    }

    /// Gets a task ready on all its machines. An error says whether its logs have been opened.
    async fn set_up(
        &mut self,
        task: u32,
        order: &mut Task,
        job: &Job,
        door: Door,
        staged: &mut Staged,
    ) -> Result<(), (Hitch, bool)> {
        let mut has_logs = false;
        let set_up = async {
            staged.before(task, order).await.map_err(Hitch::Failed)?;
            has_logs = true;
            match &mut self.followers {
                Some(followers) => followers.line_up(job, door).await,
                None => Ok(()),
            }
        };
        let done = unless_stopped(task, &mut self.steering, &mut self.early, set_up).await;
        done.map_err(|hitch| (hitch, has_logs))
    }

    /// Ends the lease at a task that did not start. Returns the first one that is handed back.
    async fn give_up(
        &mut self,
        task: u32,
        hitch: Hitch,
        logs: Option<&mut Staged>,
        journal: &mut LeaseFile,
    ) -> u32 {
        if let Some(mut followers) = self.followers.take() {
            followers.hurry(Verdict::NodeLost, Duration::ZERO);
            followers.disband(&Outcome::exited(0)).await;
        }
        let Hitch::Failed(mut outcome) = hitch else { return task };
        if let Some(staged) = logs {
            outcome = staged.after(task, outcome).await;
        }
        // Without this entry the next agent hands the task back, and it fails once more.
        let _ = self.record(TaskEnd { task, started_at: now(), ended_at: now(), outcome }, journal);
        task + 1
    }

    /// The controller counts the first task as running, so a suspension is for that one to undergo.
    fn may_start(&mut self, task: u32) -> bool {
        self.early.extend(std::iter::from_fn(|| self.steering.try_recv().ok()));
        self.early.iter().all(|steering| match steering {
            Steering::Recall(_) => false,
            Steering::Suspend => task == self.assignment.lease.tasks.start,
            _ => true,
        })
    }

    pub fn hand_back_after(&mut self, task: u32) {
        self.report.returned_from = task + 1;
        // The agent listens for as long as any lease runs.
        let _ = self.updates.send(Update::Interim(self.report.clone()));
    }

    fn record(
        &mut self,
        end: TaskEnd,
        journal: &mut LeaseFile,
    ) -> Result<(), wasq_task::codec::CodecError> {
        self.report.ended.push(end.clone());
        journal.add(&Entry::Ended(end))
    }

    fn finish(mut self, first_unstarted: u32, supervisor: Option<Supervisor>) {
        self.report.returned_from = first_unstarted;
        let _ = self.updates.send(Update::Final(self.report, supervisor.map(Box::new)));
    }
}

/// Does what comes before a task's start. Any other steering is kept for the task, in `early`.
async fn unless_stopped<T>(
    task: u32,
    steering: &mut UnboundedReceiver<Steering>,
    early: &mut VecDeque<Steering>,
    work: impl Future<Output = Result<T, Hitch>>,
) -> Result<T, Hitch> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return done,
            Some(steering) = steering.recv() => match steering {
                Steering::Recall(stops) if stops.iter().any(|stop| stop.tasks.contains(&task)) => {
                    return Err(Hitch::HandedBack);
                }
                other => early.push_back(other),
            },
        }
    }
}

fn unanswered(stop: Option<Outcome>, exit: io::Result<std::process::ExitStatus>) -> Outcome {
    let how = exit.map_or_else(|cause| cause.to_string(), |status| status.to_string());
    stop.unwrap_or_else(|| {
        Outcome::new(Verdict::Error, format_args!("lost its supervisor ({how})"))
    })
}

/// The start is counted back from the end, since the wall clock may have been set in between.
pub fn end_now(task: u32, began: Instant, outcome: Outcome) -> TaskEnd {
    let (length, ended_at) = (began.elapsed(), now());
    TaskEnd { task, started_at: ended_at - length, ended_at, outcome }
}

/// Sleeps until `deadline`, or for ever if there is none.
pub async fn at(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
