//! Which task has which cores when: now, and in the plan.

use std::collections::HashSet;
use std::sync::Arc;

use crate::board::{Board, Placed};
use crate::live::Standing;
use crate::{Granted, JobId, NodeUse, Scheduler, Timestamp};

/// A task on some cores, for a stretch of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// Whose task it is.
    pub job: JobId,
    /// Its number, once it has started.
    pub task: Option<u32>,
    /// When it started, or should.
    pub start: Timestamp,
    /// When its walltime ends.
    pub end: Timestamp,
    /// The cores are its own, or promised to it.
    pub reserved: bool,
    /// Its nodes and cores.
    pub granted: Arc<Granted>,
}

impl Board {
    pub(crate) fn span(&self, job: JobId, placed: &Placed, reserved: bool) -> Span {
        let mut nodes: Vec<NodeUse> = Vec::with_capacity(placed.parts.len());
        for part in &placed.parts {
            let name = &self.cluster.nodes[part.node as usize].record.offer.name;
            let mut earlier = nodes.iter_mut().take_while(|_| part.group > 0);
            if let Some(known) = earlier.find(|known| known.node == *name) {
                known.cores.add(&part.room.cores);
                known.memory_bytes += part.room.memory;
            } else {
                let (cores, memory_bytes) = (part.room.cores.clone(), part.room.memory);
                let (node, devices) = (name.clone(), Default::default());
                nodes.push(NodeUse { node, cores, memory_bytes, devices });
            }
        }
        let Placed { alternative, walltime, start, end, .. } = *placed;
        let granted = Arc::new(Granted { alternative, walltime, nodes });
        Span { job, task: None, start, end, reserved, granted }
    }
}

impl Scheduler {
    /// From now on, forecasts keep the place of every task, which [`planned`](Self::planned) needs.
    pub fn keep_plans(&mut self) {
        self.keeps_plans = true;
        self.version += 1;
    }

    /// The tasks that have cores.
    pub fn running(&self, now: Timestamp) -> impl Iterator<Item = Span> {
        let leases = self.leases.values();
        leases.filter(|lease| lease.suspension.is_none() && !lease.is_lookup()).map(move |lease| {
            Span {
                job: lease.job,
                task: Some(lease.tasks.start),
                start: lease.since,
                end: (lease.since + lease.paused + lease.walltime).max(now),
                reserved: true,
                granted: Arc::new(self.granted(lease)),
            }
        })
    }

    /// The promises and advance reservations, and then the last forecast's places for the rest.
    pub fn planned(&self, now: Timestamp) -> Vec<Span> {
        let promised = self.promises.iter().filter(|promise| {
            self.jobs.get(&promise.job).is_some_and(|live| live.standing != Standing::Out)
        });
        let mut spans: Vec<_> =
            promised.map(|promise| self.board.span(promise.job, &promise.placed, true)).collect();
        let mut settled: HashSet<_> = spans.iter().map(|span| span.job).collect();
        for &job in &self.booked {
            let booking = self.jobs[&job].progress.booking.as_ref();
            if let Some(booking) = booking.filter(|_| settled.insert(job)) {
                spans.push(self.board.span(job, &booking.placed(&self.board), true));
            }
        }
        let waits = |job| self.jobs.get(&job).is_some_and(|live| live.marks.counts().ready > 0);
        // A job's first place is that of the task that has the promise.
        let forecast = self.forecast.places().filter(|span| !settled.remove(&span.job));
        spans.extend(forecast.filter(|span| waits(span.job)).cloned());
        for span in &mut spans {
            (span.start, span.end) = (span.start.max(now), span.end + now.since(span.start));
        }
        spans
    }
}
