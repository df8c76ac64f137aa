//! Whether a job stands in line, worked out again whenever something about it changes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use wasq_task::Verdict;

use crate::board::{Cluster, Payer};
use crate::dependency::Gate;
use crate::line::{ClassKey, LaneKey, Place};
use crate::live::{LiveJob, Standing};
use crate::progress::Age;
use crate::{
    Change, Holder, Job, JobId, JobState, Mark, Milestone, MilestoneKind, QueueCounts, Rejection,
    Scheduler, Start, TaskResult, Timestamp, WaitReason,
};

/// What keeps all of a job out of the line.
pub(crate) struct Barrier {
    pub reason: WaitReason,
    /// When it lifts by itself.
    pub until: Option<Timestamp>,
}

impl Job {
    pub(crate) fn class_key(&self, cluster: &Cluster) -> ClassKey<'_> {
        let (reservation, owner) = (self.reservation.as_deref(), cluster.owner(self.owner.uid));
        ClassKey { queue: &self.queue, reservation, resources: &self.resources, owner }
    }
}

impl LiveJob {
    pub fn lane(&self) -> LaneKey {
        let (user, project) = (self.payer.user.unwrap_or(0), self.payer.project);
        LaneKey { class: self.class, user, project, nice: self.job.nice }
    }
}

impl Scheduler {
    /// Gives a job its class and its payer, and makes it known to those it waits for.
    pub(crate) fn enrol(&mut self, id: JobId) {
        let live = self.jobs.get_mut(&id).expect("only a live job is enrolled");
        let job = &live.job;
        let cluster = &self.board.cluster;
        live.class = self.line.class_for(&self.policy, cluster, job.class_key(cluster));
        let class = &mut self.line.classes[live.class as usize];
        (class.resources, class.asked) = (job.resources.clone(), job.asked.resources.clone());
        class.jobs += 1;
        live.payer = Payer {
            queue: self.line.pools[class.pool as usize].queue,
            user: Some(self.ledger.find_or_open(Holder::User, &job.user)),
            project: job
                .project
                .as_ref()
                .map(|name| self.ledger.find_or_open(Holder::Project, name)),
        };
        self.ledger.count_job(live.payer, 1);
        self.watch(id);
    }

    /// Undoes [`enrol`](Self::enrol) and [`index`](Self::index).
    pub(crate) fn withdraw(&mut self, id: JobId) {
        self.stand(id, Standing::Out, None, None);
        self.line.classes[self.jobs[&id].class as usize].jobs -= 1;
        self.booked.remove(&id);
        self.throttled.remove(&id);
        self.ledger.count_job(self.jobs[&id].payer, -1);
        self.unwatch(id);
    }

    /// Draws the consequences of a change to a job.
    pub(crate) fn settle(&mut self, id: JobId) {
        let Some(live) = self.jobs.get(&id) else { return };
        let (has_dependencies, is_booked) =
            (!live.progress.answers.is_empty(), live.progress.booking.is_some());
        if has_dependencies {
            self.review_dependencies(id);
        }
        if is_booked {
            self.review_booking(id);
        }
        self.tell_waiters(id);
        let live = &self.jobs[&id];
        let counts = live.marks.counts();
        if counts.all == 0 {
            return self.finish(id);
        }
        let is_free = counts.ready + counts.leased > 0 && self.barrier(live).is_none();
        let age = match (live.progress.age, is_free) {
            (Age::Unborn, true) => Age::Since(self.now),
            (Age::Stopped(waited), true) => Age::Since(self.now - waited),
            (Age::Since(since), false) => Age::Stopped(self.now.since(since)),
            (same, _) => same,
        };
        if age != live.progress.age {
            self.job_mut(id).progress.age = age;
            self.out.touched.insert(id);
        }
        self.index(id);
    }

    fn finish(&mut self, id: JobId) {
        self.withdraw(id);
        self.overtaken.remove(&id);
        let Some(live) = self.jobs.remove(&id) else { return };
        let LiveJob { job, mut progress, .. } = *live;
        (progress.answers, progress.booking) = Default::default();
        let wants_mail = job.mail_on.end || (job.mail_on.failure && progress.has_failure());
        if let Some(outcome) = wants_mail.then(|| progress.outcome(&job)).flatten() {
            self.out.milestones.push(Milestone { job, kind: MilestoneKind::Ended(outcome) });
        }
        let at = progress.last_ended_at().unwrap_or(self.now);
        self.out.changes.push(Change::Progress { job: id, progress });
        self.out.changes.push(Change::Ended { job: id, at });
        self.out.touched.insert(id);
    }

    /// Puts a job where it belongs in the line, among the alarms and in the counts.
    pub(crate) fn index(&mut self, id: JobId) {
        let live = &self.jobs[&id];
        let counts = live.marks.counts();
        let barrier = if counts.all > counts.leased { self.barrier(live) } else { None };
        let booked = live.progress.booking.as_ref().map(|booking| booking.start + booking.walltime);
        let overdue_at = self.overtaken.get(&id).map(|overtaken| overtaken.due);
        let alarms = [barrier.as_ref().and_then(|barrier| barrier.until), booked, overdue_at];
        let alarms = alarms.into_iter().flatten().chain(live.released_at());
        let mut alarm = alarms.filter(|&at| at > self.now).min();
        let standing = match live.progress.age {
            _ if counts.ready == 0 || barrier.is_some() || live.is_at_throttle() => Standing::Out,
            _ if booked.is_some() || live.is_preempting => Standing::InFront,
            _ if overdue_at.is_some_and(|at| at <= self.now) => Standing::InFront,
            Age::Since(since) => {
                let walltime = live.job.limits.walltime;
                Standing::InLine(Place { lane: live.lane(), since, job: id, walltime })
            }
            // Another policy has freed it, and its age must be recorded first.
            Age::Unborn | Age::Stopped(_) => {
                alarm = Some(self.now);
                Standing::Out
            }
        };
        let counted = (live.state(), live.running_cores);
        let is_throttled = counts.ready > 0 && live.is_at_throttle();
        for (set, is_in) in
            [(&mut self.booked, booked.is_some()), (&mut self.throttled, is_throttled)]
        {
            _ = if is_in { set.insert(id) } else { set.remove(&id) };
        }
        self.stand(id, standing, alarm, Some(counted));
        self.consider_lookup(id);
    }

    fn stand(
        &mut self,
        id: JobId,
        standing: Standing,
        alarm: Option<Timestamp>,
        counted: Option<(JobState, u32)>,
    ) {
        let live = self.jobs.get_mut(&id).expect("only a live job has a standing");
        if standing != live.standing || live.last_start == self.now {
            match std::mem::replace(&mut live.standing, standing) {
                Standing::InLine(place) => self.line.remove(place, live.last_start),
                Standing::InFront => _ = self.in_front.remove(&id),
                Standing::Out => {}
            }
            match standing {
                Standing::InLine(place) => self.line.insert(place, live.last_start),
                Standing::InFront => _ = self.in_front.insert(id),
                Standing::Out => live.is_preempting = false,
            }
        }
        if alarm != live.alarm {
            if let Some(at) = std::mem::replace(&mut live.alarm, alarm) {
                self.alarms.remove(&(at, id));
            }
            self.alarms.extend(alarm.map(|at| (at, id)));
        }
        if counted != live.counted {
            let counts = self.counts.entry(live.job.queue.clone()).or_default();
            counts.count(std::mem::replace(&mut live.counted, counted), u64::wrapping_sub);
            counts.count(counted, u64::wrapping_add);
        }
    }

    pub(crate) fn barrier(&self, live: &LiveJob) -> Option<Barrier> {
        let closed = |reason| Some(Barrier { reason, until: None });
        match live.gate() {
            Gate::Failed(condition) => return closed(WaitReason::DependencyFailed { condition }),
            Gate::Waiting(condition) => return closed(WaitReason::Dependency { condition }),
            Gate::OpensAt(at, condition) if at > self.now => {
                let reason = WaitReason::Dependency { condition };
                return Some(Barrier { reason, until: Some(at) });
            }
            Gate::OpensAt(..) | Gate::Open => {}
        }
        if let Start::NotBefore(at) | Start::At(at) = live.job.start
            && at > self.now
        {
            return Some(Barrier { reason: WaitReason::StartTime, until: Some(at) });
        }
        if let Some(setback) = live.setback.as_ref().filter(|setback| setback.until > self.now) {
            return Some(Barrier { reason: setback.reason(), until: Some(setback.until) });
        }
        self.outgrown_limit(live)
            .and_then(|explanation| closed(WaitReason::Impossible { explanation }))
    }

    /// A limit that has been lowered below what the job alone asks for.
    fn outgrown_limit(&self, live: &LiveJob) -> Option<String> {
        let (job, class) = (&live.job, self.line.class(live.class));
        let limit =
            self.policy.queues.get(live.payer.queue).and_then(|queue| queue.limits.walltime);
        let walltimes =
            job.resources.alternatives.iter().map(|one| one.walltime.unwrap_or_default());
        if let Some((asked, most)) = walltimes.clone().max().zip(limit).filter(|(a, most)| a > most)
        {
            let queue = job.queue.to_string();
            return Some(Rejection::WalltimeOverLimit { queue, asked, most }.to_string());
        }
        let sizes = class.sizes.as_ref().ok()?.iter().zip(walltimes);
        let mut excess = None;
        for (size, walltime) in sizes.filter_map(|(size, walltime)| Some(((*size)?, walltime))) {
            excess = Some(self.board.sums.excess(live.payer, size.cores, walltime, true)?);
        }
        Some(format!("even alone it would be {}", self.limit_reason(job, &excess?)))
    }

    /// Gives tasks a new mark.
    pub(crate) fn mark(&mut self, id: JobId, tasks: Range<u32>, mark: Mark) {
        let live = self.jobs.get_mut(&id).expect("only a live job has marks");
        live.marks.set(id, tasks, Some(mark), &mut self.out.changes);
        self.touch(id);
    }

    /// Gives tasks their result.
    pub(crate) fn end(&mut self, id: JobId, result: TaskResult) {
        let (live, result) =
            (self.jobs.get_mut(&id).expect("only a live job ends"), Arc::new(result));
        live.marks.set(id, result.tasks.clone(), None, &mut self.out.changes);
        live.progress.count(&live.job, &result);
        if result.started_at.is_some() {
            let tasks = result.tasks.end - result.tasks.start;
            self.ledger.count_ended(live.payer, tasks, result.outcome.cpu_seconds);
            if result.outcome.cached || live.job.resources.platform.cached {
                self.ledger.count_lookups(live.payer, tasks, result.outcome.cached);
            }
        }
        let (started, ok) = (result.started_at, result.outcome.verdict == Verdict::Completed);
        self.tell_of_tasks(id, result.tasks.clone(), started.unwrap_or(result.ended_at), Some(ok));
        self.out.changes.push(Change::Result { job: id, result });
        self.touch(id);
    }
}

impl QueueCounts {
    fn count(&mut self, job: Option<(JobState, u32)>, step: fn(u64, u64) -> u64) {
        let Some((state, cores)) = job else { return };
        let jobs = match state {
            JobState::Held => &mut self.held,
            JobState::Running => &mut self.running,
            JobState::Suspended => &mut self.suspended,
            JobState::Pending | JobState::Ended => &mut self.pending,
        };
        *jobs = step(*jobs, 1);
        self.cores = step(self.cores, cores.into());
    }
}

impl Age {
    pub fn waited(self, now: Timestamp) -> Duration {
        match self {
            Self::Unborn => Duration::ZERO,
            Self::Since(since) => now.since(since),
            Self::Stopped(waited) => waited,
        }
    }
}
