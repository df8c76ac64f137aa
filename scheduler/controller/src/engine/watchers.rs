//! The clients that wait for jobs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::watch;
use wasq_core::{Job, JobId, JobState, Selector};

use super::Views;
use super::handle::Watched;
use crate::peer::Caller;

pub struct Watcher {
    pub caller: Caller,
    pub selector: Selector,
    pub updates: watch::Sender<Watched>,
}

struct Subscription {
    watcher: Watcher,
    job: Arc<Job>,
    task: Option<u32>,
}

impl Subscription {
    /// Sends the view if it has changed, and says whether more will follow.
    fn update(&mut self, views: &Views<'_>) -> bool {
        if let Some(amended) = views.scheduler.job(self.job.id) {
            self.job = amended.clone();
        }
        let view = views.view(self.watcher.caller, &self.job, self.task, None);
        let goes_on = view.as_ref().is_ok_and(|view| view.status.state != JobState::Ended);
        let view = Some(view);
        if *self.watcher.updates.borrow() != view {
            self.watcher.updates.send_replace(view);
        }
        goes_on && !self.watcher.updates.is_closed()
    }
}

/// Subscriptions by the id of the whole job.
#[derive(Default)]
pub struct Watchers(HashMap<JobId, Vec<Subscription>>);

impl Watchers {
    pub fn add(&mut self, watcher: Watcher, views: &Views<'_>) {
        match views.resolve(watcher.selector) {
            Ok((job, task)) => {
                let mut subscription = Subscription { watcher, job, task };
                if subscription.update(views) {
                    self.0.entry(subscription.job.id).or_default().push(subscription);
                }
            }
            Err(refusal) => drop(watcher.updates.send(Some(Err(refusal)))),
        }
    }

    pub fn notify(&mut self, changed: &BTreeSet<JobId>, views: &Views<'_>) {
        for &job in changed {
            self.keep(job, |subscription| subscription.update(views));
        }
    }

    /// The watched jobs that wait, and whose estimates a forecast may change.
    pub fn waiting_jobs(&self) -> impl Iterator<Item = JobId> {
        let waits = |subscription: &Subscription| {
            let latest = subscription.watcher.updates.borrow();
            matches!(&*latest, Some(Ok(view)) if view.status.state == JobState::Pending)
        };
        self.0.iter().filter(move |(_, all)| all.iter().any(waits)).map(|(&job, _)| job)
    }

    /// Drops the subscriptions to `job` that nobody listens to.
    pub fn prune(&mut self, job: JobId) {
        self.keep(job, |subscription| !subscription.watcher.updates.is_closed());
    }

    fn keep(&mut self, job: JobId, wanted: impl FnMut(&mut Subscription) -> bool) {
        if let Some(subscriptions) = self.0.get_mut(&job) {
            subscriptions.retain_mut(wanted);
            if subscriptions.is_empty() {
                self.0.remove(&job);
            }
        }
    }
}
