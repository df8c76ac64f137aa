//! What a lease holds on its nodes, in the sums and in the ledger, from its start to its close.

use std::time::Duration;

use wasq_task::{Allotment, Placement};

use crate::board::{Ask, Claim, Hold, Placed, level_of};
use crate::{
    Change, Granted, Lease, LeaseId, Mark, Milestone, MilestoneKind, NodeUse, Order, Preemption,
    Scheduler, Share, Timestamp,
};

/// A suspended task is planned to have at least this long left, since it must first be resumed.
const LEAST_LEFT: Duration = Duration::from_secs(1);

impl Scheduler {
    /// Starts the next tasks of a job on what is free now.
    pub(crate) fn grant(&mut self, ask: &Ask, placed: &Placed) {
        let (id, now, cluster) = (ask.job, self.now, &self.board.cluster);
        let live = self.jobs.get_mut(&id).expect("only a live job is placed");
        let (ready, mark) = live.marks.first_ready().expect("a job in line has a ready task");
        let (mark, all_ready) = (mark.clone(), live.marks.counts().ready);
        let lanes = ask.needs.lanes.min(live.job.throttle().unwrap_or(u32::MAX));
        let size = Lease::size(live.pace, all_ready, lanes).min(ready.end - ready.start);
        let first_node = &cluster.nodes[placed.parts[0].node as usize].record;

        self.counters.last_lease += 1;
        let lease = Lease {
            id: LeaseId(self.counters.last_lease),
            job: id,
            agent: first_node.agent,
            alternative: placed.alternative,
            walltime: placed.walltime,
            shares: placed.parts.iter().map(|part| cluster.share_of(part)).collect(),
            tasks: ready.start..ready.start + size,
            since: now,
            paused: Duration::ZERO,
            suspension: None,
            retimed: false,
            restarts: mark.restarts,
            last: size == all_ready,
        };
        if live.job.mail_on.start
            && (live.job.array.is_none() || live.progress.started_at.is_none())
        {
            self.out
                .milestones
                .push(Milestone { job: live.job.clone(), kind: MilestoneKind::Started });
        }
        let leased = Some(Mark { leased: true, ..mark });
        live.marks.set(id, lease.tasks.clone(), leased, &mut self.out.changes);
        live.progress.start(&live.job, &first_node.offer.name, now);
        live.leases.push(lease.id);
        (live.last_start, live.is_preempting) = (now, false);
        self.ledger.settle(live.payer, now);
        self.overtaken.remove(&id);
        self.forecast.forget(id);

        self.occupy(&lease);
        self.board.cluster.refresh();
        self.out.touched.insert(id);
        self.out.changes.push(Change::Lease(lease.clone()));
        self.out.orders.push((lease.agent, Order::Start(lease.clone())));
        self.leases.insert(lease.id, lease);
        self.tell_of_tasks(id, ready.start..ready.start + 1, now, None);
        self.tell_waiters(id);
        self.index(id);
    }

    /// Changes a lease, and records that. If it then holds no tasks, it is closed.
    pub(crate) fn change_lease(&mut self, id: LeaseId, change: impl FnOnce(&mut Lease)) {
        let Some(mut lease) = self.leases.remove(&id) else { return };
        self.ledger.settle(self.jobs[&lease.job].payer, self.now);
        self.vacate(&lease);
        change(&mut lease);
        self.touch(lease.job);
        if lease.tasks.is_empty() {
            self.job_mut(lease.job).leases.retain(|other| *other != id);
            let followers = self.followers(&lease).into_iter();
            self.out.orders.extend(followers.map(|agent| (agent, Order::Forget(id))));
            return self.out.changes.push(Change::LeaseClosed(id));
        }
        self.occupy(&lease);
        self.out.changes.push(Change::Lease(lease.clone()));
        self.leases.insert(id, lease);
    }

    /// Follows a change to what a lease's holds depend on, such as its marks or its agent's state.
    pub(crate) fn reseat(&mut self, id: LeaseId) {
        let lease = self.leases[&id].clone();
        self.vacate(&lease);
        self.occupy(&lease);
    }

    pub(crate) fn occupy(&mut self, lease: &Lease) {
        let (hold, cores) = (self.hold_of(lease), lease.cores());
        let live = self.jobs.get_mut(&lease.job).expect("a job stays while it has a lease");
        if !lease.is_lookup() {
            self.board.sums.charge(live.payer, cores, lease.walltime, (hold.end, lease.id));
        }
        if lease.suspension.is_some() {
            live.suspended_leases += 1;
            self.suspended.insert(lease.id);
        } else {
            live.running_cores += cores;
            self.ledger.count_running(live.payer, cores, u32::saturating_add);
        }
        for share in lease.shares.iter() {
            let room = self.board.cluster.part_of(share).room;
            self.board.cluster.hold(share.node.0, Hold { room, ..hold.clone() });
        }
    }

    fn vacate(&mut self, lease: &Lease) {
        let (cluster, cores) = (&mut self.board.cluster, lease.cores());
        let holds = lease.shares.iter().filter_map(|share| cluster.release(share.node.0, lease.id));
        let end = holds.fold(Timestamp::NEVER, |_, hold| hold.end);
        let live = self.jobs.get_mut(&lease.job).expect("a job stays while it has a lease");
        self.board.sums.discharge(live.payer, (end, lease.id));
        if lease.suspension.is_some() {
            live.suspended_leases -= 1;
            self.suspended.remove(&lease.id);
        } else {
            live.running_cores -= cores;
            self.ledger.count_running(live.payer, cores, u32::saturating_sub);
        }
        self.loosened = true;
    }

    /// What a lease's holds have in common. The room is left empty.
    pub(crate) fn hold_of(&self, lease: &Lease) -> Hold {
        let live = &self.jobs[&lease.job];
        let stopping = live.marks.get(lease.tasks.start).is_some_and(|mark| mark.stop.is_some());
        let is_reachable = self.connected.contains(&lease.agent);
        let claim = match lease.suspension {
            None => Claim::Running,
            Some(suspension) if suspension.by_administrator || stopping => Claim::Parked,
            Some(_) => Claim::Resuming,
        };
        let end = match claim {
            _ if !is_reachable => Timestamp::NEVER,
            _ if stopping => Timestamp(0),
            Claim::Running => lease.since + lease.paused + lease.walltime,
            Claim::Parked => Timestamp::NEVER,
            Claim::Resuming => {
                let ends = self.usurpers(lease).map(|hold| hold.end);
                let left = lease.walltime.saturating_sub(lease.elapsed(self.now)).max(LEAST_LEFT);
                ends.fold(self.now, Timestamp::max) + left
            }
        };
        let queue =
            self.policy.queues.get(live.payer.queue).filter(|queue| match queue.preemption {
                Preemption::Never => false,
                Preemption::Kill => is_reachable,
                // After that much standstill it keeps its cores, so that it cannot starve.
                Preemption::Suspend => {
                    is_reachable && lease.standstill(self.now) < self.policy.priority.max_age
                }
            });
        let yields =
            queue.map(|queue| (level_of(&self.policy, queue.priority) + 1, queue.preemption));
        let room = Default::default();
        Hold { lease: lease.id, job: lease.job, end, room, claim, yields, stopping }
    }

    /// What runs on the cores of a suspended lease.
    pub(crate) fn usurpers(&self, lease: &Lease) -> impl Iterator<Item = &Hold> {
        lease.shares.iter().flat_map(|share| {
            let holds = self.board.cluster.node(share.node).holds.iter();
            holds.filter(|hold| hold.claim == Claim::Running && hold.room.cores.meets(&share.cores))
        })
    }

    /// What the supervisor of a lease is told of it, but for the site's name and whether its nodes
    /// are virtual. The lease's job must not have ended.
    pub fn placement(&self, lease: &Lease) -> Placement {
        let job = &self.jobs[&lease.job].job;
        let allotment = |share: &Share| {
            let node = self.board.cluster.node(share.node);
            Allotment {
                node: node.record.offer.name.clone(),
                topology: node.layout,
                properties: node.properties.clone(),
                group: share.group,
                pieces: share.pieces,
                cores: share.cores.iter().collect(),
                memory_bytes: share.memory_bytes,
                devices: share.devices.clone(),
            }
        };
        Placement {
            name: job.name.clone(),
            user: job.user.to_string(),
            queue: job.queue.to_string(),
            project: job.project.as_deref().map(str::to_owned),
            alternative: lease.alternative,
            allotments: lease.shares.iter().map(allotment).collect(),
            ..Placement::default()
        }
    }

    pub(crate) fn granted(&self, lease: &Lease) -> Granted {
        let mut nodes: Vec<NodeUse> = Vec::with_capacity(lease.shares.len());
        for share in lease.shares.iter() {
            let name = &self.board.cluster.node(share.node).record.offer.name;
            let mut earlier = nodes.iter_mut().take_while(|_| share.group > 0);
            let Some(known) = earlier.find(|known| known.node == *name) else {
                let Share { cores, memory_bytes, devices, .. } = share.clone();
                nodes.push(NodeUse { node: name.clone(), cores, memory_bytes, devices });
                continue;
            };
            known.cores.add(&share.cores);
            known.memory_bytes += share.memory_bytes;
            for (kind, numbers) in &share.devices {
                let all = known.devices.entry(kind.clone()).or_default();
                all.extend(numbers);
                all.sort_unstable();
            }
        }
        Granted { alternative: lease.alternative, walltime: lease.walltime, nodes }
    }
}
