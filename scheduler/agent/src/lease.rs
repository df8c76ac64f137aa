//! Running the tasks of one lease, one after another, on one supervisor.
//!
//! A report is made at the end, and earlier only if the lease runs past its budget or is recalled.
//! Both hand back every task that has not started, while the running one goes on.

use std::fmt;
use std::io;
use std::ops::Range;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until};
use wasq_core::{Lease, LeaseId, LeaseReport, TaskEnd};
use wasq_protocol::node::Assignment;
use wasq_task::supervision::{self, Order};
use wasq_task::{Environment, Outcome, Verdict};

use crate::journal::{Entry, LeaseFile};
use crate::now;
use crate::supervisor::{GRACE, Supervisor};

/// Tasks to end if one of them is running.
#[derive(Clone, Debug)]
pub struct Stop {
    pub tasks: Range<u32>,
    pub verdict: Verdict,
    pub message: String,
}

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
    pub node: String,
    pub cpus: Vec<usize>,
    /// Each message recalls the tasks that have not started.
    pub recalls: UnboundedReceiver<Vec<Stop>>,
    pub updates: UnboundedSender<Update>,
    pub report: LeaseReport,
}

/// The report on a lease whose first task could not be started. The others get another chance.
pub fn not_started(lease: LeaseId, task: u32, cause: impl fmt::Display) -> LeaseReport {
    let outcome = Outcome::new(Verdict::Error, format_args!("could not be started: {cause}"));
    let ended = vec![TaskEnd { task, started_at: now(), ended_at: now(), outcome }];
    LeaseReport { lease, ended, returned_from: task + 1 }
}

impl Run {
    pub async fn run(mut self, mut supervisor: Supervisor, mut journal: LeaseFile) {
        let tasks = self.assignment.lease.tasks.clone();
        let mut budget = (tasks.len() > 1).then(|| Instant::now() + Lease::BUDGET);
        let mut task = tasks.start;
        let mut written = journal.add(&Entry::Supervisor(supervisor.process));

        while written.is_ok() && task < self.report.returned_from && self.recalls.is_empty() {
            let started_at = now();
            written = journal.add(&Entry::Started { task, at: started_at });
            if written.is_err() {
                break;
            }
            self.start(&mut supervisor, task).await;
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

    async fn start(&self, supervisor: &mut Supervisor, task: u32) {
        let Assignment { lease, job, payload, private_output } = &*self.assignment;
        let mut orders = Vec::new();
        if !std::mem::replace(&mut supervisor.adopted, true) {
            orders.push(Order::Adopt(Box::new(supervision::Job {
                account: job.owner,
                launch: payload.launch.clone(),
                limits: job.limits,
                cpus: self.cpus.clone(),
                private_output: *private_output,
            })));
        }
        let output = payload.output.as_ref();
        let shares_file = job.tasks() > 1 && output.is_some_and(|file| !file.differs_by_task());
        orders.push(Order::Run(supervision::Task {
            env: self.environment(task),
            output: output.map(|pattern| pattern.expand(job, task)),
            append: lease.rerun || shares_file,
            more_follow: !(lease.last && task + 1 == lease.tasks.end),
        }));
        supervisor.send(&orders).await;
    }

    fn environment(&self, task: u32) -> Environment {
        let job = &self.assignment.job;
        let mut variables = vec![
            ("WASQ_JOB_ID", job.task_id(task).to_string()),
            ("WASQ_JOB_NAME", job.name.clone()),
            ("WASQ_NODE", self.node.clone()),
        ];
        if let Some(index) = job.index_of(task) {
            variables.push(("WASQ_ARRAY_ID", job.id.to_string()));
            variables.push(("WASQ_ARRAY_INDEX", index.to_string()));
        }
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Waits for the running task. If the supervisor gives no outcome, the error holds the stop
    /// that it was asked for, if any.
    async fn outcome(
        &mut self,
        supervisor: &mut Supervisor,
        task: u32,
        budget: &mut Option<Instant>,
    ) -> Result<Outcome, Option<Stop>> {
        let mut stopping: Option<Stop> = None;
        let mut give_up_at = None;
        loop {
            tokio::select! {
                biased;
                outcome = supervisor.outcome() => return outcome.ok_or(stopping),
                Some(stops) = self.recalls.recv() => {
                    self.hand_back_after(task);
                    let stop = stops.into_iter().find(|stop| stop.tasks.contains(&task));
                    if let Some(stop) = stop.filter(|_| stopping.is_none()) {
                        let (verdict, message) = (stop.verdict, stop.message.clone());
                        supervisor.send(&[Order::Stop { verdict, message }]).await;
                        (stopping, give_up_at) = (Some(stop), Some(Instant::now() + GRACE));
                    }
                }
                () = at(*budget) => {
                    *budget = None;
                    self.hand_back_after(task);
                }
                () = at(give_up_at) => {
                    supervisor.kill();
                    return Err(stopping);
                }
            }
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

fn unanswered(stop: Option<Stop>, exit: io::Result<std::process::ExitStatus>) -> Outcome {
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
