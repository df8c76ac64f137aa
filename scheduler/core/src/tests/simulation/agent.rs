//! An agent that does as it is told, late, and checks what it is told.

use std::collections::{BTreeMap, VecDeque};

use wasq_task::{Outcome, Verdict};

use crate::*;

/// A lease as its agent sees it.
pub struct Held {
    pub lease: Lease,
    pub report: LeaseReport,
    pub running_since: Option<Timestamp>,
    pub is_suspended: bool,
    /// The controller gave it up while the agent was away.
    pub is_stale: bool,
}

impl Held {
    pub fn next_task(&self) -> u32 {
        self.report.ended.last().map_or(self.lease.tasks.start, |end| end.task + 1)
    }

    pub fn is_active(&self) -> bool {
        self.next_task() < self.report.returned_from
    }

    pub fn hand_back(&mut self) {
        self.report.returned_from = self.next_task() + u32::from(self.running_since.is_some());
    }

    pub fn end(&mut self, outcome: Outcome, now: Timestamp) {
        if self.running_since.take().is_some() {
            // Short tasks make for leases of several.
            let (task, started_at) = (self.next_task(), Timestamp(now.0 - 5000));
            self.report.ended.push(TaskEnd { task, started_at, ended_at: now, outcome });
        }
    }
}

#[derive(Default)]
pub struct Agent {
    pub journal: u64,
    pub connected: bool,
    pub away_since: Option<Timestamp>,
    pub inbox: VecDeque<Order>,
    pub outbox: VecDeque<LeaseReport>,
    pub leases: BTreeMap<LeaseId, Held>,
}

impl Agent {
    fn assert_is_alone(&self, lease: &Lease) {
        let others = self.leases.values().filter(|held| held.is_active() && !held.is_suspended);
        for theirs in
            others.filter(|held| held.lease.id != lease.id).flat_map(|held| &*held.lease.shares)
        {
            let meets = |own: &Share| own.node == theirs.node && own.cores.meets(&theirs.cores);
            assert!(!lease.shares.iter().any(meets), "an agent is told to use a core twice");
        }
    }

    pub fn obey(&mut self, order: Order, now: Timestamp) {
        match order {
            Order::Start(lease) => {
                self.assert_is_alone(&lease);
                let returned_from = lease.tasks.end;
                let report = LeaseReport { lease: lease.id, ended: Vec::new(), returned_from };
                let held = Held {
                    lease,
                    report,
                    running_since: None,
                    is_suspended: false,
                    is_stale: false,
                };
                self.leases.insert(held.lease.id, held);
            }
            Order::Recall { lease, cancel } => {
                let held = self.leases.get_mut(&lease).unwrap();
                held.hand_back();
                if let Some(stop) = cancel.iter().find(|one| one.tasks.contains(&held.next_task()))
                {
                    held.end(Outcome::new(stop.verdict, &stop.message), now);
                }
                self.outbox.push_back(held.report.clone());
            }
            Order::Suspend(lease) => {
                let held = self.leases.get_mut(&lease).unwrap();
                held.is_suspended = true;
                held.hand_back();
                self.outbox.push_back(held.report.clone());
            }
            Order::Resume(lease) => self.leases.get_mut(&lease).unwrap().is_suspended = false,
            Order::Forget(lease) => {
                assert!(
                    self.leases
                        .remove(&lease)
                        .is_none_or(|held| held.is_stale || !held.is_active())
                );
            }
            Order::Signal { .. } | Order::Walltime { .. } | Order::Shutdown => {}
        }
    }

    pub fn crash(&mut self, now: Timestamp) {
        for held in self.leases.values_mut() {
            held.end(Outcome::new(Verdict::NodeLost, "its agent died"), now);
            held.hand_back();
        }
    }
}
