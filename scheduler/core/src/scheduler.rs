//! The state of the queue, and the steps that every event goes through.
//!
//! Between events: no core or byte is allotted twice; each task is either marked or has exactly one
//! result; a task is marked as leased exactly when one lease holds it; and the first job in line
//! does not fit anywhere. A job is held here only while it has marks.

use std::collections::BTreeMap;

use crate::job::LiveJob;
use crate::marks::Marks;
use crate::node::Node;
use crate::placement::Line;
use crate::{
    Actions, Change, Counters, Event, JobId, JobRecords, Lease, LeaseId, NodeId, Order, Records,
    Rejection, Timestamp, admission, control, placement, reports,
};

/// The jobs that have not ended, the nodes, and the leases that join them.
#[derive(Debug, Default)]
pub struct Scheduler {
    pub(crate) counters: Counters,
    pub(crate) jobs: BTreeMap<JobId, Box<LiveJob>>,
    pub(crate) nodes: BTreeMap<NodeId, Node>,
    pub(crate) leases: BTreeMap<LeaseId, Lease>,
    pub(crate) line: Line,
    pub(crate) shutting_down: bool,
}

impl Scheduler {
    /// Carries on from records. Every node is down until it joins.
    ///
    /// # Panics
    /// If a lease names a job or node that the records lack, which whole commits never cause.
    pub fn restore(records: Records) -> Self {
        let mut state = Self { counters: records.counters, ..Self::default() };
        state.nodes.extend(records.nodes.into_iter().map(|(id, offer)| (id, Node::new(offer))));
        for JobRecords { job, progress, marks } in records.jobs {
            state.jobs.insert(job.id, LiveJob::new(job, progress, Marks::restore(marks)));
        }
        for lease in records.leases {
            state.add_lease(lease);
        }
        state.jobs.values().for_each(|live| state.line.update(live));
        state
    }

    /// Applies an event, then starts whatever can start. Only a user's request can be rejected.
    pub fn handle(&mut self, event: Event, now: Timestamp) -> Result<Actions, Rejection> {
        let mut actions = Actions::default();
        let counters = self.counters;
        let mut settled = None;
        match event {
            Event::Submit { owner, request } => {
                admission::submit(self, owner, request, now, &mut actions)?;
            }
            Event::Control { selector, control } => {
                control::apply(self, selector, &control, now, &mut actions)?;
            }
            Event::NodeJoined { node, offer, leases } => {
                reports::node_joined(self, node, offer, &leases, now, &mut actions);
            }
            Event::NodeLeft { node } => {
                self.nodes.entry(node).and_modify(|node| node.up = false);
            }
            Event::Report { node, report } => {
                let lease = report.lease;
                if !reports::apply(self, node, report, now, &mut actions) {
                    settled = Some((node, Order::Forget(lease)));
                }
            }
            Event::Shutdown => {
                self.shutting_down = true;
                actions.orders.extend(self.nodes.keys().map(|&node| (node, Order::Shutdown)));
            }
        }
        for id in &actions.touched {
            self.line.update(&self.jobs[id]);
        }
        placement::start_what_fits(self, now, &mut actions);
        // This follows any new lease, so a node that hears it knows that a runner is not needed again.
        actions.orders.extend(settled);

        self.record_progress(&mut actions);
        if self.counters != counters {
            actions.changes.push(Change::Counters(self.counters));
        }
        Ok(actions)
    }

    fn record_progress(&mut self, actions: &mut Actions) {
        for &job in &actions.touched {
            let live = &self.jobs[&job];
            actions.changes.push(Change::Progress { job, progress: live.progress.clone() });
            if live.marks.is_empty() {
                self.jobs.remove(&job);
            }
        }
    }

    /// The job whose run of ids holds `id`.
    pub(crate) fn covering(&self, id: JobId) -> Option<&LiveJob> {
        let (_, live) = self.jobs.range(..=id).next_back()?;
        live.job.covers(id).then_some(live)
    }

    pub(crate) fn job_mut(&mut self, id: JobId) -> &mut LiveJob {
        self.jobs.get_mut(&id).expect("a job stays while a lease or the line names it")
    }

    pub(crate) fn add_lease(&mut self, lease: Lease) {
        let (live, node) = self.parties_to(&lease);
        live.leases.insert(lease.id);
        node.allot(&lease, &live.job);
        self.leases.insert(lease.id, lease);
    }

    pub(crate) fn close_lease(&mut self, lease: &Lease, actions: &mut Actions) {
        let (live, node) = self.parties_to(lease);
        live.leases.remove(&lease.id);
        node.free(lease, &live.job);
        self.leases.remove(&lease.id);
        actions.changes.push(Change::LeaseClosed(lease.id));
    }

    pub(crate) fn parties_to(&mut self, lease: &Lease) -> (&mut LiveJob, &mut Node) {
        let live = self.jobs.get_mut(&lease.job).expect("a job stays while it has a lease");
        (live, self.nodes.get_mut(&lease.node).expect("a node is never forgotten"))
    }
}
