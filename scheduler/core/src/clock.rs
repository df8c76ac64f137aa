//! A wall clock that is set while the controller runs.
//!
//! Dates that somebody named, and those of the past, stay. A moment that is kept only to measure a
//! length from, such as the start of a running task, moves with the clock.

use std::sync::Arc;

use crate::dependency::Answer;
use crate::progress::Age;
use crate::{Change, Lifetime, NodeId, Scheduler, Timestamp};

/// The clock read `from`, and then at once `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jump {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Jump {
    /// Keeps `moment` as far from the present as it was.
    pub fn carry(self, moment: &mut Timestamp) {
        // These two stand for always and never.
        if ![Timestamp(0), Timestamp::NEVER].contains(moment) {
            let moved = *moment + self.to.since(self.from) - self.from.since(self.to);
            *moment = moved.max(Timestamp(1));
        }
    }
}

impl Scheduler {
    pub(crate) fn follow_clock(&mut self, jump: Jump) {
        self.ledger.carry(jump);
        self.absences.carry(jump);
        self.overtaken.values_mut().for_each(|overtaken| jump.carry(&mut overtaken.due));
        for lease in self.leases.values_mut() {
            jump.carry(&mut lease.since);
            lease.suspension.iter_mut().for_each(|suspension| jump.carry(&mut suspension.since));
            self.out.changes.push(Change::Lease(lease.clone()));
        }
        for (&id, live) in &mut self.jobs {
            jump.carry(&mut live.last_start);
            live.setback.iter_mut().for_each(|setback| jump.carry(&mut setback.until));
            live.progress.carry_span(jump);
            if let Age::Since(since) = &mut live.progress.age {
                jump.carry(since);
            }
            for answer in &mut live.progress.answers {
                if let Answer::Met(at) = answer {
                    jump.carry(at);
                }
            }
            self.out.touched.insert(id);
            self.unsettled.push(id);
        }
        let mut nodes = self.node_records();
        for (id, record) in (0..).zip(&mut nodes) {
            if let Lifetime::Until(mut end) = record.offer.traits.lifetime {
                jump.carry(&mut end);
                Arc::make_mut(record).offer.traits.lifetime = Lifetime::Until(end);
                self.out.changes.push(Change::Node { node: NodeId(id), record: record.clone() });
            }
        }
        self.promises.clear();
        self.forecast = Default::default();
        self.rebuild(nodes);
    }
}
