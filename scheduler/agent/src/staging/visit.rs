//! A lease on a node that is apart: its stage, and what happens before and after each task.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use wasq_bundle::Change;
use wasq_core::LeaseId;
use wasq_protocol::node::Assignment;
use wasq_protocol::node::shipping::{Delivered, Failure};
use wasq_task::supervision::{Errors, Job, Task};
use wasq_task::{Outcome, Profile, Verdict};

use super::delivery::{Load, Route};
use super::place::Place;
use super::{Remote, blocking, broken, judge, lock, logs};

/// How long outputs may take once the agent is stopping its tasks.
const LAST_CHANCE: Duration = Duration::from_secs(8);
const TIGHTENED: &str = "it ran in the strict sandbox, on copies of its files, because its node \
                         does not share the front end's";

pub struct Visit {
    remote: Arc<Remote>,
    lease: LeaseId,
    /// The number after that of its last task.
    tasks_end: u32,
    place: Arc<Place>,
    /// It writes the logs: it is the first machine, and nobody attends the job.
    has_logs: bool,
    was_tightened: bool,
    leaving: watch::Receiver<()>,
    running: Option<Running>,
    /// The stage holds something that did not reach the front end, and another task follows.
    is_spoiled: bool,
}

struct Running {
    route: Route,
    takes_errors: bool,
    /// Dropping it stops the live log.
    live: JoinSet<()>,
}

impl Visit {
    pub async fn begin(remote: &Arc<Remote>, assignment: &Assignment) -> Result<Self, Failure> {
        let Assignment { lease, job, payload, crew, .. } = assignment;
        let leaving = remote.leaving.subscribe();
        let place = Arc::new(Place::prepare(remote, assignment).await?);
        let is_lead = crew.as_ref().is_none_or(|crew| crew.own == 0);
        Ok(Self {
            remote: remote.clone(),
            lease: lease.id,
            tasks_end: lease.tasks.end,
            place,
            has_logs: is_lead && !payload.conduct.attended,
            was_tightened: is_lead && job.profile == Profile::Account,
            leaving,
            running: None,
            is_spoiled: false,
        })
    }

    pub fn adjust(&self, job: &mut Job) {
        if job.launch.profile == Profile::Account {
            // It names a folder of the front end, and the job has a `/tmp` of its own.
            job.launch.env.remove(&"TMPDIR".into());
        }
        job.launch.profile = Profile::Strict;
        job.launch.hide_work_dir = self.place.layout().hide_work_dir;
        (job.account, job.stage) = (self.place.account, Some((&self.place.folder).into()));
    }

    pub async fn before(&mut self, task: u32, order: &mut Task) -> Result<(), Failure> {
        self.running = None;
        let mut inputs = self.place.layout().inputs.iter();
        if let Some((_, listed)) = inputs.find(|(given, _)| Some(given) == order.input.as_ref()) {
            order.input = Some(listed.clone());
        }
        let route = self.route(task);
        if !self.has_logs {
            return Ok(());
        }
        let (place, mut changed) = (self.place.clone(), order.clone());
        let make = move || {
            let logs = place.on_stage(|stage| logs::make(stage, &mut changed).map_err(broken))?;
            Ok((changed, logs))
        };
        let logs;
        (*order, logs) = blocking(make).await?;
        if logs.is_empty() {
            return Ok(());
        }
        *lock(&route.logs) = logs;
        route.send(Load::Opening).await.failure.map_or(Ok(()), Err)?;
        let mut live = JoinSet::new();
        live.spawn(route.clone().keep_in_step());
        self.running =
            Some(Running { route, takes_errors: order.errors != Errors::Discarded, live });
        Ok(())
    }

    pub async fn after(&mut self, task: u32, outcome: Outcome) -> Outcome {
        let (route, takes_errors) = match self.running.take() {
            Some(Running { route, takes_errors, mut live }) => {
                live.shutdown().await;
                (route, takes_errors)
            }
            None => (self.route(task), false),
        };
        let mut leaving = self.leaving.clone();
        let given_up = async {
            let _ = leaving.changed().await;
            tokio::time::sleep(LAST_CHANCE).await;
        };
        let outcome = tokio::select! {
            outcome = self.send_back(&route, takes_errors, outcome.clone()) => outcome,
            () = given_up => unreturned(outcome, Failure::Stale),
        };
        let (place, is_spoiled) = (self.place.clone(), std::mem::take(&mut self.is_spoiled));
        let tidy = move || {
            let logs = lock(&route.logs);
            place.on_stage(|stage| {
                logs.iter().for_each(|log| stage.remove(&log.path));
                Ok(())
            })?;
            if is_spoiled { place.lay_out() } else { Ok(()) }
        };
        if let Err(failure) = blocking(tidy).await {
            tracing::warn!(?failure, "cannot tidy a stage");
        }
        outcome
    }

    async fn send_back(
        &mut self,
        route: &Route,
        takes_errors: bool,
        mut outcome: Outcome,
    ) -> Outcome {
        let logs: Vec<_> = lock(&route.logs).iter().map(|log| log.path.clone()).collect();
        let place = self.place.clone();
        let last = |changes: Vec<Change>| Load::Final(self.place.folder.clone(), changes.into());
        let Delivered { failure, mut notes } = match blocking(move || place.changes(&logs)).await {
            Ok(changes) => route.send(last(changes)).await,
            Err(failure) => Delivered { failure: Some(failure), notes: Vec::new() },
        };
        if self.was_tightened {
            if self.place.layout().hide_work_dir {
                let folder = &self.place.work_dir;
                notes.push(format!(
                    "{folder} is never shipped, so the job started in an empty folder; submit it \
                     from a folder of its own"
                ));
            }
            if outcome.verdict != Verdict::Completed {
                notes.push(TIGHTENED.into());
            }
            outcome =
                reworded(&outcome, outcome.verdict, format!("{}; {TIGHTENED}", outcome.message));
        }
        self.is_spoiled = failure.is_some() && route.task + 1 < self.tasks_end;
        if let Some(failure) = failure {
            outcome = unreturned(outcome, failure);
            notes.push(format!("the job {}", outcome.message));
        }
        if let Some(log) = lock(&route.logs).last().filter(|_| takes_errors) {
            notes.iter().for_each(|note| log.add_line(note));
        }
        if route.has_news() {
            route.send(last(Vec::new())).await;
        }
        outcome
    }

    fn route(&self, task: u32) -> Route {
        Route { remote: self.remote.clone(), lease: self.lease, task, logs: Arc::default() }
    }
}

/// A task that had gone wrong by itself keeps its verdict.
fn unreturned(outcome: Outcome, failure: Failure) -> Outcome {
    let (verdict, cause) = judge(failure);
    let message = format!("did not get all its outputs back: {cause}; it {}", outcome.message);
    match outcome.verdict {
        Verdict::Completed => Outcome { exit_code: None, ..reworded(&outcome, verdict, message) },
        own => reworded(&outcome, own, message),
    }
}

fn reworded(outcome: &Outcome, verdict: Verdict, message: String) -> Outcome {
    Outcome { verdict, message: Outcome::new(verdict, message).message, ..outcome.clone() }
}
