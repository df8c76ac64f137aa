//! The leases that this node holds, from their start until the controller says to forget them.
//!
//! When an array's lease ends, its supervisor stays with it. The controller sends the next lease for
//! those cores before the order to forget the last, so the supervisor is either taken over or known
//! to be unwanted, with no timer.

use std::collections::HashMap;
use std::io;

use tokio::sync::mpsc::{self, UnboundedSender};
use wasq_core::{Cancellation, CoreSet, JobId, LeaseId, LeaseReport};
use wasq_protocol::node::Assignment;
use wasq_task::Verdict;

use crate::journal::Journal;
use crate::lease::{Run, Stop, Update, not_started};
use crate::pool::Pool;
use crate::supervisor::Supervisor;

/// A lease whose tasks are being run.
struct Running {
    recalls: UnboundedSender<Vec<Stop>>,
    job: JobId,
    cores: CoreSet,
    /// Its last task tells the supervisor that no more follow.
    last: bool,
}

/// A supervisor between two leases of one array.
struct Warm {
    lease: LeaseId,
    job: JobId,
    cores: CoreSet,
    supervisor: Supervisor,
}

pub struct Leases {
    pub journal: Journal,
    pub pool: Pool,
    cpus: Vec<usize>,
    updates: UnboundedSender<Update>,
    /// The latest report on each lease, to be sent again on every new connection.
    reports: HashMap<LeaseId, LeaseReport>,
    running: HashMap<LeaseId, Running>,
    warm: Vec<Warm>,
}

impl Leases {
    pub fn new(
        journal: Journal,
        recovered: Vec<LeaseReport>,
        pool: Pool,
        cpus: Vec<usize>,
        updates: UnboundedSender<Update>,
    ) -> Self {
        let reports = recovered.into_iter().map(|report| (report.lease, report)).collect();
        Self { journal, pool, cpus, updates, reports, running: HashMap::new(), warm: Vec::new() }
    }

    pub fn reports(&self) -> impl ExactSizeIterator<Item = &LeaseReport> {
        self.reports.values()
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Starts a lease, unless it is known already. Its reports arrive as updates.
    pub fn start(&mut self, assignment: Box<Assignment>, node: &str) {
        let lease = assignment.lease.clone();
        if self.reports.contains_key(&lease.id) || self.running.contains_key(&lease.id) {
            return;
        }
        let report =
            LeaseReport { lease: lease.id, ended: Vec::new(), returned_from: lease.tasks.end };
        self.reports.insert(lease.id, report.clone());
        if let Err(cause) = self.launch(assignment, node, report) {
            let report = not_started(lease.id, lease.tasks.start, cause);
            // The receiver lives as long as this does.
            let _ = self.updates.send(Update::Final(report, None));
        }
    }

    fn launch(
        &mut self,
        assignment: Box<Assignment>,
        node: &str,
        report: LeaseReport,
    ) -> io::Result<()> {
        let context = |what| move |cause| io::Error::other(format!("{what}: {cause}"));
        let lease = &assignment.lease;
        let cpus = lease.cores.iter().map(|core| self.cpus.get(core as usize).copied());
        let cpus = cpus.collect::<Option<_>>();
        let cpus = cpus.ok_or_else(|| io::Error::other("the node has no such core"))?;
        let file = self.journal.begin(lease.id);
        let file = file.map_err(context("the agent cannot write its journal"))?;

        let warm = self.warm.iter().position(|w| w.job == lease.job && w.cores == lease.cores);
        let warm = warm.map(|found| self.warm.swap_remove(found).supervisor);
        let supervisor = self.pool.take(warm).map_err(context("no supervisor would start"))?;

        let (sender, recalls) = mpsc::unbounded_channel();
        let (job, cores, last) = (lease.job, lease.cores.clone(), lease.last);
        self.running.insert(lease.id, Running { recalls: sender, job, cores, last });
        let (node, updates) = (node.to_owned(), self.updates.clone());
        let run = Run { assignment, node, cpus, recalls, updates, report };
        tokio::spawn(run.run(supervisor, file));
        Ok(())
    }

    /// Takes in news of a lease, and gives the report to pass on, unless the lease is forgotten.
    pub fn update(&mut self, update: Update) -> Option<LeaseReport> {
        let report = match update {
            Update::Interim(report) => report,
            Update::Final(report, supervisor) => {
                let lease = report.lease;
                match (self.running.remove(&lease), supervisor.map(|boxed| *boxed)) {
                    (Some(Running { job, cores, last: false, .. }), Some(supervisor))
                        if self.reports.contains_key(&lease) =>
                    {
                        self.warm.push(Warm { lease, job, cores, supervisor });
                    }
                    (_, Some(supervisor)) => self.pool.retire(supervisor),
                    (_, None) => {}
                }
                report
            }
        };
        self.reports.get_mut(&report.lease)?.clone_from(&report);
        Some(report)
    }

    pub fn recall(&self, lease: LeaseId, cancel: Vec<Cancellation>) {
        let stop =
            |Cancellation { tasks, message }| Stop { tasks, verdict: Verdict::Cancelled, message };
        if let Some(running) = self.running.get(&lease) {
            running.recall(cancel.into_iter().map(stop).collect());
        }
    }

    /// Ends every running task as lost, and hands back the others.
    pub fn stop_all(&self, message: &str) {
        self.running.values().for_each(|running| running.stop(message));
    }

    pub fn forget(&mut self, lease: LeaseId) {
        self.reports.remove(&lease);
        self.journal.forget(lease);
        if let Some(running) = self.running.get(&lease) {
            running.stop("was stopped: the controller has no record of it");
        }
        for unwanted in self.warm.extract_if(.., |warm| warm.lease == lease) {
            self.pool.retire(unwanted.supervisor);
        }
    }

    /// Returns once every supervisor has gone. No lease may be running.
    pub async fn close(mut self) {
        self.warm.into_iter().for_each(|warm| self.pool.retire(warm.supervisor));
        self.pool.close().await;
    }
}

impl Running {
    fn recall(&self, stops: Vec<Stop>) {
        // A lease that has just finished no longer listens, and has nothing to hand back.
        let _ = self.recalls.send(stops);
    }

    fn stop(&self, message: &str) {
        let (verdict, message) = (Verdict::NodeLost, message.to_owned());
        self.recall(vec![Stop { tasks: 0..u32::MAX, verdict, message }]);
    }
}
