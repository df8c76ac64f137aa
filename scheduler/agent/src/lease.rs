//! Running the tasks of one lease, one after another, on one supervisor.
//!
//! A report is made at the end, and earlier only if the lease runs past its budget, is recalled or
//! is suspended. Each hands back every task that has not started, while the running one stays.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until};
use wasq_core::{Cancellation, Lease, LeaseId, LeaseReport, TaskEnd};
use wasq_protocol::node::{Assignment, Steering};
use wasq_task::supervision::Order;
use wasq_task::{Outcome, Verdict};

use crate::journal::{Entry, LeaseFile};
use crate::supervisor::{GRACE, Supervisor};
use crate::{now, orders};

/// From a running lease to the agent.
#[derive(Debug)]
pub enum Update {
    /// Tasks were handed back, and one still runs.
    Interim(LeaseReport),
    /// Nothing runs any more. The supervisor comes back, unless it has died.
    Final(LeaseReport, Option<Box<Supervisor>>),
}

/// A lease and its channels to the agent.
pub struct Run {
    pub assignment: Box<Assignment>,
    pub steering: UnboundedReceiver<Steering>,
    pub updates: UnboundedSender<Update>,
    pub report: LeaseReport,
    /// What came between two tasks, and is for the second.
    early: VecDeque<Steering>,
    /// Set once it is no longer the one that the supervisor was started with.
    walltime: Option<Duration>,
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
        Self { assignment, steering, updates, report, early: VecDeque::new(), walltime: None }
    }

    pub async fn run(
        mut self,
        mut supervisor: Supervisor,
        cpus: Vec<usize>,
        mut journal: LeaseFile,
    ) {
        let tasks = self.assignment.lease.tasks.clone();
        let mut adoption = (!supervisor.adopted)
            .then(|| Order::Adopt(Box::new(orders::job(&self.assignment, cpus))));
        let mut budget = (tasks.len() > 1).then(|| Instant::now() + Lease::BUDGET);
        let mut task = tasks.start;
        let mut written = journal.add(&Entry::Supervisor(supervisor.process));

        while written.is_ok() && task < self.report.returned_from && self.may_start(task) {
            let started_at = now();
            written = journal.add(&Entry::Started { task, at: started_at });
            if written.is_err() {
                break;
            }
            let start = Order::Run(orders::task(&self.assignment, task));
            let orders = [adoption.take(), Some(start), self.walltime.map(Order::Walltime)];
            supervisor.send(orders.iter().flatten()).await;
            let end = |outcome| TaskEnd { task, started_at, ended_at: now(), outcome };
            match self.outcome(&mut supervisor, task, &mut budget).await {
                Ok(outcome) => written = self.record(end(outcome), &mut journal),
                Err(stop) => {
                    let outcome = unanswered(stop, supervisor.retire().await);
                    // Nothing follows this entry, so a failure to write it harms nothing.
                    let _ = self.record(end(outcome), &mut journal);
                    return self.finish(task + 1, None);
                }
            }
            task += 1;
        }
        supervisor.adopted = adoption.is_none();
        if let Err(cause) = written
            && task == tasks.start
        {
            // Handing everything back would only bring the same lease here again.
            let cause = format!("the agent cannot write its journal: {cause}");
            self.report = not_started(self.report.lease, task, cause);
            task += 1;
        }
        self.finish(task, Some(Box::new(supervisor)));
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

    /// Waits for the running task. If the supervisor gives no outcome, the error holds the stop
    /// that it was asked for, if any.
    async fn outcome(
        &mut self,
        supervisor: &mut Supervisor,
        task: u32,
        budget: &mut Option<Instant>,
    ) -> Result<Outcome, Option<Cancellation>> {
        let (mut stopping, mut give_up_at) = (None, None);
        loop {
            let steering = match self.early.pop_front() {
                Some(steering) => steering,
                None => tokio::select! {
                    biased;
                    outcome = supervisor.outcome() => return outcome.ok_or(stopping),
                    Some(steering) = self.steering.recv() => steering,
                    () = at(*budget) => {
                        *budget = None;
                        Steering::Recall(Vec::new())
                    }
                    () = at(give_up_at) => {
                        supervisor.kill();
                        return Err(stopping);
                    }
                },
            };
            if matches!(steering, Steering::Recall(_) | Steering::Suspend) {
                self.hand_back_after(task);
            }
            let order = match steering {
                Steering::Recall(stops) => {
                    let stop = stops.into_iter().find(|stop| stop.tasks.contains(&task));
                    let Some(stop) = stop.filter(|_| stopping.is_none()) else { continue };
                    let grace = GRACE + self.assignment.payload.conduct.bounded_grace();
                    (stopping, give_up_at) = (Some(stop.clone()), Some(Instant::now() + grace));
                    Order::Stop { verdict: stop.verdict, message: stop.message }
                }
                Steering::Suspend => Order::Suspend,
                Steering::Resume => Order::Resume,
                Steering::Signal(tasks, signal) if tasks.contains(&task) => Order::Signal(signal),
                Steering::Signal(..) => continue,
                Steering::Walltime(walltime) => Order::Walltime(*self.walltime.insert(walltime)),
            };
            supervisor.send([&order]).await;
        }
    }

    fn hand_back_after(&mut self, task: u32) {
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

    fn finish(mut self, first_unstarted: u32, supervisor: Option<Box<Supervisor>>) {
        self.report.returned_from = first_unstarted;
        let _ = self.updates.send(Update::Final(self.report, supervisor));
    }
}

fn unanswered(stop: Option<Cancellation>, exit: io::Result<std::process::ExitStatus>) -> Outcome {
    let how = exit.map_or_else(|cause| cause.to_string(), |status| status.to_string());
    match stop {
        Some(stop) => Outcome::new(stop.verdict, stop.message),
        None => Outcome::new(Verdict::Error, format_args!("lost its supervisor ({how})")),
    }
}

/// Sleeps until `deadline`, or for ever if there is none.
pub async fn at(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
