//! Jobs that give way: killed, or suspended and later resumed on their own cores.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Pass, Promise, Served};
use crate::board::{Ask, Claim, Hold, Placed};
use crate::fit::{Part, Room};
use crate::marks::Stop;
use crate::{JobId, LeaseId, Mark, Order, Preemption, Scheduler, Timestamp};

/// The leases in the way of a place.
#[derive(Default)]
struct Victims {
    to_kill: BTreeSet<LeaseId>,
    to_suspend: BTreeSet<LeaseId>,
    some_are_stopping: bool,
    some_are_overdue: bool,
}

impl Victims {
    /// Says whether the hold will be gone, memory and all.
    fn add(&mut self, hold: &Hold, level: u8, now: Timestamp) -> bool {
        match hold.yields_to(level) {
            _ if hold.stopping => self.some_are_stopping = true,
            Preemption::Kill => _ = self.to_kill.insert(hold.lease),
            _ if hold.end <= now.next() => self.some_are_overdue = true,
            _ => return false,
        }
        true
    }
}

impl Pass<'_> {
    /// Clears a place that is free but for jobs that give way or are about to end.
    pub(super) fn make_room(&mut self, ask: &Ask, pool: u32, placed: Placed) -> Served {
        let Some(victims) = self.victims(&placed.parts, ask.needs.level) else {
            return Served::NoRoom;
        };
        if victims.to_kill.is_empty() && !victims.some_are_stopping {
            if victims.some_are_overdue {
                return Served::NoRoom;
            }
            victims.to_suspend.into_iter().for_each(|lease| self.state.suspend(lease, false));
            self.launch(ask, &placed);
            self.state.retime_suspended();
            self.state.board.cluster.refresh();
            return Served::Started;
        }
        // What is to be suspended runs on until the rest has gone.
        victims.to_kill.into_iter().for_each(|lease| self.state.kill(lease, ask.job));
        self.state.board.cluster.refresh();
        self.forget_promise(ask);
        self.record(ask, Promise { job: ask.job, pool, placed, is_claim: true });
        self.state.job_mut(ask.job).is_preempting = true;
        self.state.index(ask.job);
        Served::Claimed
    }

    fn victims(&self, parts: &[Part], level: u8) -> Option<Victims> {
        let mut wanted = BTreeMap::<u32, Room>::new();
        parts.iter().for_each(|part| wanted.entry(part.node).or_default().add(&part.room));
        let mut victims = Victims::default();
        for (node, room) in wanted {
            let node = &self.state.board.cluster.nodes[node as usize];
            let mut staying = Vec::new();
            for hold in &node.holds {
                let has_cores = hold.claim == Claim::Running && hold.room.cores.meets(&room.cores);
                let has_devices = hold.room.devices.meets(&room.devices);
                if (has_cores || has_devices) && victims.add(hold, level, self.now) {
                    continue;
                }
                if has_devices || (has_cores && hold.yields_to(level) != Preemption::Suspend) {
                    return None;
                }
                victims.to_suspend.extend(has_cores.then_some(hold.lease));
                staying.push(hold);
            }
            // For memory, what is going anyway is counted on first, and then the lowest and youngest.
            let is_doomed = |hold: &Hold| hold.stopping || victims.to_kill.contains(&hold.lease);
            staying.sort_by_key(|hold| {
                (
                    !is_doomed(hold),
                    hold.yields.map_or(u8::MAX, |(least, _)| least),
                    Reverse(hold.lease),
                )
            });
            let mut held: u64 = staying.iter().map(|hold| hold.room.memory).sum();
            let mut staying = staying.into_iter();
            while held.saturating_add(room.memory) > node.whole.memory {
                let hold = staying.next()?;
                if victims.add(hold, level, self.now) {
                    held -= hold.room.memory;
                }
            }
        }
        Some(victims)
    }
}

impl Scheduler {
    fn kill(&mut self, id: LeaseId, by: JobId) {
        let lease = &self.leases[&id];
        let job = lease.job;
        for (tasks, mark) in self.jobs[&job].marks.within(&lease.tasks) {
            if mark.stop.is_none() {
                self.mark(job, tasks, Mark { stop: Some(Stop::Preempt { by }), ..mark });
            }
        }
        self.recall(id);
    }

    /// A suspended task's planned end follows those of the tasks on its cores.
    pub(super) fn retime_suspended(&mut self) {
        let is_stale = |id: &&LeaseId| {
            let lease = &self.leases[id];
            let (due, holds) =
                (self.hold_of(lease), &self.board.cluster.node(lease.shares[0].node).holds);
            !holds
                .iter()
                .any(|hold| (hold.lease, hold.end, hold.yields) == (due.lease, due.end, due.yields))
        };
        let stale: Vec<_> = self.suspended.iter().filter(is_stale).copied().collect();
        stale.into_iter().for_each(|lease| self.reseat(lease));
    }

    /// Where several have the same cores, the highest queue goes first, and then the oldest lease.
    pub(super) fn resume_what_can(&mut self) {
        let order = |id: &LeaseId| {
            let queue = self.policy.queues.get(self.jobs[&self.leases[id].job].payer.queue);
            (Reverse(queue.map(|queue| queue.priority)), *id)
        };
        let mut suspended: Vec<_> = self.suspended.iter().map(order).collect();
        suspended.sort_unstable();
        for (_, id) in suspended {
            let (lease, now) = (&self.leases[&id], self.now);
            let wants_to = self.connected.contains(&lease.agent)
                && self.hold_of(lease).claim == Claim::Resuming;
            if wants_to && self.usurpers(lease).next().is_none() {
                self.out.orders.push((lease.agent, Order::Resume(id)));
                self.note(lease.job, Some(lease.tasks.start), "got its cores back");
                self.change_lease(id, |lease| {
                    // A pause, however short, shows that the order must be repeated after a rejoin.
                    lease.paused = lease.standstill(now).max(std::time::Duration::from_micros(1));
                    lease.suspension = None;
                });
            }
        }
        self.board.cluster.refresh();
    }
}
