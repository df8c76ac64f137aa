//! The leases that this agent holds, from their start until the controller says to forget them.
//!
//! When an array's lease ends, its supervisor stays with it. The controller sends the next lease for
//! those cores before the order to forget the last, so the supervisor is either taken over or known
//! to be unwanted, with no timer.

use std::collections::HashMap;
use std::io;

use tokio::net::UnixStream;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;
use tokio::time::Instant;
use wasq_core::{Cancellation, JobId, LeaseId, LeaseReport};
use wasq_protocol::node::{Assignment, Hardware, Steering};
use wasq_task::{Limits, Placement, Verdict};

use crate::bridge::{self, Door};
use crate::crew::{self, Crews, Followers};
use crate::journal::{Entry, Journal};
use crate::lease::{Run, Update, not_started};
use crate::line::Line;
use crate::pool::Pool;
use crate::processors::Processors;
use crate::staging::Staging;
use crate::supervisor::Supervisor;
use crate::uplink::Uplink;
use crate::{Config, machine, orders, pretend};

/// What must be the same for a supervisor to go on with another lease.
#[derive(PartialEq)]
struct Setting {
    job: JobId,
    limits: Limits,
    hardware: Hardware,
    placement: Placement,
}

/// A lease whose final report has not come yet.
struct Open {
    steering: UnboundedSender<Steering>,
    door: watch::Receiver<Option<Door>>,
    setting: Setting,
    /// Its last task tells the supervisor that no more follow.
    last: bool,
    /// It has come through the line, and has a place there to give up.
    has_place: bool,
}

/// A supervisor between two leases of one array.
struct Warm {
    lease: LeaseId,
    setting: Setting,
    supervisor: Supervisor,
}

pub struct Leases {
    pub pool: Pool,
    pub line: Line<Run>,
    journal: Journal,
    processors: Processors,
    staging: Staging,
    uplink: Uplink,
    crews: Crews,
    updates: UnboundedSender<Update>,
    /// The latest report on each lease, to be sent again on every new connection.
    reports: HashMap<LeaseId, LeaseReport>,
    open: HashMap<LeaseId, Open>,
    warm: Vec<Warm>,
}

impl Leases {
    pub fn new(
        (journal, recovered): (Journal, Vec<LeaseReport>),
        config: Config,
        processors: Processors,
        memory_bytes: u64,
        uplink: Uplink,
        updates: UnboundedSender<Update>,
    ) -> Self {
        let reports = recovered.into_iter().map(|report| (report.lease, report)).collect();
        let line = Line::new(processors.cpus.len(), memory_bytes, Instant::now());
        let staging = Staging::new(&config.home, &uplink);
        let (crews, pool) = (Crews::new(config.clone()), Pool::new(config));
        crews.listen(uplink.clone());
        let (open, warm) = Default::default();
        Self {
            pool,
            line,
            journal,
            processors,
            staging,
            uplink,
            crews,
            updates,
            reports,
            open,
            warm,
        }
    }

    pub fn reports(&self) -> impl ExactSizeIterator<Item = &LeaseReport> {
        self.reports.values()
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// A byte stream to a bridge at the door of the task that a lease runs, or is about to.
    pub fn bridge(&self, lease: LeaseId) -> io::Result<UnixStream> {
        let open = self.open.get(&lease).ok_or_else(|| io::Error::other("the job has ended"))?;
        bridge::start_when_known(self.crews.config(), open.door.clone())
    }

    /// Starts a lease or this machine's part in it, unless it is known already. Its reports arrive as updates.
    pub fn start(&mut self, assignment: Box<Assignment>) {
        let Assignment { lease, job, payload, placement, hardware, .. } = &*assignment;
        if self.reports.contains_key(&lease.id) || self.open.contains_key(&lease.id) {
            return;
        }
        let (limits, hardware, placement) =
            (orders::limits(&assignment), hardware.clone(), placement.clone());
        // Someone sits and waits for an attended job, and a pretended one takes no room.
        let lines_up =
            placement.is_virtual && !payload.conduct.attended && payload.pretend.is_none();
        let setting = Setting { job: job.id, limits, hardware, placement };
        let (steering, inbox) = mpsc::unbounded_channel();
        let (lease, last) = (lease.id, lease.last);
        let run = Run::new(assignment, inbox, self.updates.clone());
        let door = run.door.subscribe();
        self.open.insert(lease, Open { steering, door, setting, last, has_place: false });
        if !orders::follows(&run.assignment) {
            self.reports.insert(lease, run.report.clone());
        }
        if lines_up {
            self.line.join(run.assignment.job.id, run);
            self.let_in();
        } else {
            self.launch(run);
        }
    }

    /// Starts the leases in line that the machine has room for.
    pub fn let_in(&mut self) {
        let processors = self.processors.cpus.len();
        let has_idle_processor = || machine::has_idle_processor(processors);
        while let Some(run) = self.line.next(Instant::now(), has_idle_processor) {
            self.open.entry(run.report.lease).and_modify(|open| open.has_place = true);
            self.launch(run);
        }
    }

    fn launch(&mut self, run: Run) {
        let (lease, first_task) = (run.report.lease, run.assignment.lease.tasks.start);
        let follows = orders::follows(&run.assignment);
        match self.try_launch(run) {
            Ok(()) => {}
            // The lead will miss this machine, and hand the tasks back.
            Err(cause) if follows => {
                tracing::warn!(lease = lease.0, "cannot join a job: {cause}");
                self.update(Update::Followed(lease));
            }
            Err(cause) => self.conclude(not_started(lease, first_task, cause)),
        }
    }

    fn try_launch(&mut self, mut run: Run) -> io::Result<()> {
        let context = |what| move |cause| io::Error::other(format!("{what}: {cause}"));
        let lease = run.report.lease;
        let cpus = match &run.assignment.hardware.cores {
            Some(cores) => self.processors.of(cores),
            None => Some(self.processors.cpus.clone()),
        };
        let cpus = cpus.ok_or_else(|| io::Error::other("the node has no such core"))?;
        let file = self.journal.begin(lease);
        let mut file = file.map_err(context("the agent cannot write its journal"))?;
        if let Some(length) = run.assignment.payload.pretend {
            tokio::spawn(pretend::run(run, length, file));
            return Ok(());
        }
        let setting = self.open.get(&lease).map(|open| &open.setting);
        let warm = self.warm.iter().position(|warm| Some(&warm.setting) == setting);
        let warm = warm.map(|found| self.warm.swap_remove(found).supervisor);
        let supervisor = self.pool.take(warm).map_err(context("no supervisor would start"))?;
        let staging = self.staging.clone();
        if let Some(crew) = &run.assignment.crew {
            let seated = self.crews.join(&self.uplink, lease, crew, supervisor.process.pid);
            let seated = seated.map_err(context("its node cannot work with others"))?;
            if orders::follows(&run.assignment) {
                file.add(&Entry::Follower(supervisor.process)).map_err(io::Error::other)?;
                tokio::spawn(crew::follow(run, seated, supervisor, cpus, staging));
                return Ok(());
            }
            run.followers = Some(Followers::new(seated, orders::limits(&run.assignment)));
        }
        tokio::spawn(run.run(supervisor, cpus, file, staging));
        Ok(())
    }

    fn conclude(&self, report: LeaseReport) {
        // The receiver lives as long as this does.
        let _ = self.updates.send(Update::Final(report, None));
    }

    /// Takes in news of a lease, and gives the report to pass on, unless the lease is forgotten.
    pub fn update(&mut self, update: Update) -> Option<LeaseReport> {
        let report = match update {
            Update::Interim(report) => report,
            Update::Final(report, supervisor) => {
                if supervisor.is_none() {
                    self.remove_door(report.lease);
                }
                self.close_lease(report.lease, supervisor.map(|boxed| *boxed));
                report
            }
            Update::Followed(lease) => {
                self.remove_door(lease);
                self.open.remove(&lease);
                self.journal.forget(lease);
                return None;
            }
        };
        self.reports.get_mut(&report.lease)?.clone_from(&report);
        Some(report)
    }

    /// A supervisor that was killed has left its socket.
    fn remove_door(&self, lease: LeaseId) {
        if let Some(door) = self.open.get(&lease).and_then(|open| *open.door.borrow()) {
            let doors = self.crews.config().home.doors();
            let _ = std::fs::remove_file(doors.join(door.task_id.to_string()));
        }
    }

    fn close_lease(&mut self, lease: LeaseId, supervisor: Option<Supervisor>) {
        let Some(Open { setting, last, has_place, .. }) = self.open.remove(&lease) else { return };
        let job = setting.job;
        match supervisor {
            Some(supervisor) if !last && self.reports.contains_key(&lease) => {
                self.warm.push(Warm { lease, setting, supervisor });
            }
            Some(supervisor) => self.pool.retire(supervisor),
            None => {}
        }
        if has_place {
            self.line.leave(job, Instant::now());
            self.let_in();
        }
    }

    pub fn steer(&mut self, lease: LeaseId, steering: Steering) {
        let is_it = |run: &Run| run.report.lease == lease;
        match (&steering, self.line.find(is_it)) {
            (Steering::Recall(_), Some(waiting)) => {
                let returned_from = waiting.lease.assignment.lease.tasks.start;
                self.line.remove(is_it);
                self.conclude(LeaseReport { lease, ended: Vec::new(), returned_from });
            }
            (Steering::Suspend, Some(waiting)) => waiting.suspended = true,
            (Steering::Resume, Some(waiting)) => waiting.suspended = false,
            // A lease that has just finished no longer listens, and has nothing to steer.
            _ => drop(self.open.get(&lease).map(|open| open.steering.send(steering))),
        }
    }

    /// Ends every running task as lost, and hands back the others.
    pub fn stop_all(&mut self, message: &str) {
        self.staging.leave();
        let leases: Vec<_> = self.open.keys().copied().collect();
        leases.into_iter().for_each(|lease| self.stop(lease, message));
    }

    fn stop(&mut self, lease: LeaseId, message: &str) {
        let (verdict, message) = (Verdict::NodeLost, message.to_owned());
        let all = Cancellation { tasks: 0..u32::MAX, verdict, message };
        self.steer(lease, Steering::Recall(vec![all]));
    }

    pub fn forget(&mut self, lease: LeaseId) {
        self.reports.remove(&lease);
        self.journal.forget(lease);
        if self.open.contains_key(&lease) {
            self.stop(lease, "was stopped: the controller has no record of it");
        }
        for unwanted in self.warm.extract_if(.., |warm| warm.lease == lease) {
            self.pool.retire(unwanted.supervisor);
        }
    }

    /// Returns once every supervisor has gone. No lease may be open.
    pub async fn close(mut self) {
        self.warm.into_iter().for_each(|warm| self.pool.retire(warm.supervisor));
        self.pool.close().await;
    }
}
