//! Changing a job. New resources, a new queue or project and a new walltime go through admission again.

use std::sync::Arc;
use std::time::Duration;

use wasq_task::printable;

use crate::control::for_administrators;
use crate::submit::printable_labels;
use crate::{
    Amendment, Asked, Change, Job, JobId, JobRequest, Order, Past, Rejection, RequestedLimits,
    Scheduler, SpecError, Start, Submitter,
};

/// The request that would give `job` with `change` made.
fn request_for(job: &Job, change: &Amendment) -> JobRequest {
    let mut resources = change.resources.clone().unwrap_or_else(|| (*job.resources).clone());
    resources.platform = job.resources.platform.clone();
    if change.walltime.is_some() {
        resources.alternatives.iter_mut().for_each(|one| one.walltime = change.walltime);
    }
    let mut labels = job.labels.clone();
    labels.extend(printable_labels(&change.labels));
    JobRequest {
        // A name may have grown past the limit when its control characters were spelled out.
        name: change.name.clone().unwrap_or_else(|| {
            job.name[..job.name.floor_char_boundary(crate::JobSpec::MAX_NAME_BYTES)].to_owned()
        }),
        dialect: job.dialect,
        queues: vec![change.queue.clone().unwrap_or_else(|| job.queue.to_string())],
        project: change.project.clone().or(job.project.as_deref().map(str::to_owned)),
        types: job.types.clone(),
        labels,
        resources,
        limits: RequestedLimits {
            walltime: change.walltime.or(Some(job.limits.walltime)),
            fuel: job.limits.fuel,
            disk_bytes: job.limits.disk_bytes,
            processes: job.asked_processes(),
        },
        array: match (job.array.clone(), change.throttle) {
            (Some(array), Some(most)) => Some(array.with_throttle(most)),
            (array, _) => array,
        },
        requeue: change.requeue.unwrap_or(job.requeue),
        held: false,
        start: change.start.unwrap_or(job.start),
        reservation: job.reservation.as_deref().map(str::to_owned),
        dependencies: change.dependencies.clone().unwrap_or_else(|| job.dependencies.clone()),
        nice: 0,
        mail_on: change.mail_on.unwrap_or(job.mail_on),
    }
}

impl Scheduler {
    pub(crate) fn amend(
        &mut self,
        by: &Submitter,
        id: JobId,
        change: Amendment,
        past: &[Past],
    ) -> Result<(), Rejection> {
        let job = self.amended(by, id, &change)?;
        let answers = change.dependencies.is_some().then(|| self.first_answers(&job, past));
        let answers = answers.transpose()?;
        if let Some(answers) = &answers {
            self.check_for_circle(&job, answers)?;
        }

        self.withdraw(id);
        let (job, live) = (Arc::new(job), self.job_mut(id));
        let leases = live.leases.clone();
        live.job = job.clone();
        if change.start.is_some() {
            live.progress.booking = None;
        }
        if let Some(answers) = answers {
            live.progress.answers = answers;
            self.await_by_task(id, past);
        }
        self.enrol(id);
        self.out.changes.push(Change::Job(job));
        self.promises.retain(|promise| promise.job != id);
        self.overtaken.remove(&id);
        self.forecast.forget(id);
        self.loosened = true;
        self.touch(id);
        if let Some(walltime) = change.walltime {
            for lease in leases {
                self.change_lease(lease, |lease| {
                    (lease.walltime, lease.retimed) = (walltime, true)
                });
                self.out
                    .orders
                    .push((self.leases[&lease].agent, Order::Walltime { lease, walltime }));
            }
        }
        Ok(())
    }

    fn amended(&self, by: &Submitter, id: JobId, change: &Amendment) -> Result<Job, Rejection> {
        let live = &self.jobs[&id];
        let (old, is_running) = (&*live.job, !live.leases.is_empty());
        let contradiction =
            |cause: &str| Err(SpecError::Contradiction { cause: cause.into() }.into());
        let moves =
            change.queue.is_some() || change.project.is_some() || change.resources.is_some();
        if is_running && (moves || change.start.is_some() || change.dependencies.is_some()) {
            let action = "have its queue, project, resources, start or dependencies changed".into();
            return Err(Rejection::WrongState { selector: id.into(), state: live.state(), action });
        }
        if matches!(change.start, Some(Start::At(_))) {
            return contradiction(
                "a job can become an advance reservation only when it is submitted",
            );
        }
        let resizes = moves || change.walltime.is_some();
        if resizes && live.progress.booking.is_some() && change.start.is_none() {
            return contradiction("an advance reservation keeps its queue, resources and walltime");
        }
        if change.throttle.is_some() && old.array.is_none() {
            return contradiction("only an array has a limit on its tasks at once");
        }
        if change.nice.is_some_and(|nice| nice < old.nice.min(0)) {
            for_administrators(by, "raise a job's priority")?;
        }
        let least = self.leases_of(live).map(|lease| lease.walltime).min().unwrap_or(Duration::MAX);
        if change.walltime.is_some_and(|walltime| walltime > least) {
            for_administrators(by, "raise the walltime of a running job")?;
        }

        let request = request_for(old, change);
        let asked = old.as_asked(request.clone(), change);
        let job = if resizes && !is_running {
            // What a queue and its rules have added stays for as long as the job is in that queue.
            let leaves = change.queue.as_deref().is_some_and(|queue| queue != &*old.queue);
            let request = if leaves { asked.clone() } else { request };
            let admitted = self.admitted(&as_owner(by, old), request, self.now)?.0;
            let Job { id, copy_of, submitted_at, .. } = old.clone();
            Job { id, copy_of, submitted_at, ..admitted }
        } else {
            request.validate()?;
            let mut job = old.clone();
            if let Some(walltime) = change.walltime {
                (job.resources, job.limits.walltime) = (Arc::new(request.resources), walltime);
            }
            let JobRequest { labels, array, requeue, start, dependencies, mail_on, .. } = request;
            Job { labels, array, requeue, start, dependencies, mail_on, ..job }
        };
        let name = change.name.as_deref().map_or_else(|| old.name.clone(), printable);
        let asked = Asked::of(&asked, &job.resources, old.asked.resources.as_ref());
        Ok(Job { name, asked, nice: change.nice.unwrap_or(old.nice), ..job })
    }
}

/// The owner, for admission. Whoever makes a change, it comes with the owner's groups.
fn as_owner(by: &Submitter, job: &Job) -> Submitter {
    Submitter { account: job.owner, user: job.user.clone(), profile: job.profile, ..by.clone() }
}
