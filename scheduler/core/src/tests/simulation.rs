//! Seeded runs of users, nodes and crashes, with messages that are delayed, lost and repeated.
//!
//! Beside the audit after each event, it checks that no task starts twice unless it asked to be
//! queued again, that no node is given more than it has, and that every job ends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use wasq_task::{Outcome, Verdict};

use super::harness::*;
use crate::*;

/// A lease as its node sees it.
struct Held {
    lease: Lease,
    report: LeaseReport,
    running: bool,
}

impl Held {
    fn next_task(&self) -> u32 {
        self.report.ended.last().map_or(self.lease.tasks.start, |end| end.task + 1)
    }

    fn is_active(&self) -> bool {
        self.next_task() < self.report.returned_from
    }

    fn hand_back(&mut self) {
        self.report.returned_from = self.next_task() + u32::from(self.running);
    }

    fn end(&mut self, outcome: Outcome, now: Timestamp) {
        if std::mem::take(&mut self.running) {
            let (task, started_at) = (self.next_task(), Timestamp(now.0.saturating_sub(5000)));
            self.report.ended.push(TaskEnd { task, started_at, ended_at: now, outcome });
        }
    }
}

struct Agent {
    offer: NodeOffer,
    connected: bool,
    inbox: VecDeque<Order>,
    outbox: VecDeque<LeaseReport>,
    leases: BTreeMap<LeaseId, Held>,
}

struct World {
    h: Harness,
    random: Rng,
    agents: BTreeMap<NodeId, Agent>,
    started: BTreeSet<JobId>,
    old_reports: Vec<(NodeId, LeaseReport)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let agent = |(id, cores): (u32, u32)| {
            let (inbox, outbox, leases) = Default::default();
            let offer = offer(cores, u64::from(cores) * GIB);
            (NodeId(id), Agent { offer, connected: false, inbox, outbox, leases })
        };
        let agents = (0..).zip([4, 2, 1]).map(agent).collect();
        let (h, started, old_reports) = Default::default();
        Self { h, random: Rng::with_seed(seed), agents, started, old_reports }
    }

    fn agent(&mut self, node: NodeId) -> &mut Agent {
        self.agents.get_mut(&node).unwrap()
    }

    /// Passes on the orders of the last event.
    fn deliver(&mut self) {
        for (node, order) in std::mem::take(&mut self.h.orders) {
            if let Order::Start(_) = order {
                let status = self.h.state.nodes().nth(node.0 as usize).unwrap();
                assert!(status.used_cores <= status.cores);
                assert!(status.used_memory_bytes <= status.memory_bytes);
            }
            self.agent(node).inbox.push_back(order);
        }
    }

    fn handle(&mut self, event: Event) {
        self.h.handle(event).unwrap();
        self.deliver();
    }

    fn user_acts(&mut self) {
        let random = &mut self.random;
        if random.u8(..3) == 0 {
            let indices = format!("0-{}%{}", random.u32(..60), random.u32(1..6));
            let spec = JobSpec {
                array: random.bool().then(|| indices.parse().unwrap()),
                requeue: random.bool(),
                held: random.u8(..8) == 0,
                ..with_memory(spec(random.u32(1..4)), random.u64(1..7) * GIB / 2)
            };
            // Some are too large, and some changes below come too late.
            let _ = self.h.try_submit(spec);
        } else if let Some((&id, live)) = random.choice(&self.h.state.jobs) {
            let task = if random.u8(..4) == 0 { 0 } else { random.u32(..live.job.tasks()) };
            let control = random.choice([cancel(), Control::Hold, Control::Release]).unwrap();
            let _ = self.h.control(id.0 + u64::from(task), control);
        }
        self.deliver();
    }

    fn node_acts(&mut self, node: NodeId) {
        let now = self.h.now;
        let agent = self.agents.get_mut(&node).unwrap();
        match agent.inbox.pop_front().filter(|_| agent.connected) {
            Some(Order::Start(lease)) => {
                let mut active = agent.leases.values().filter(|held| held.is_active());
                assert!(
                    active.all(|held| !held.lease.cores.iter().any(|c| lease.cores.contains(c)))
                );
                let returned_from = lease.tasks.end;
                let report = LeaseReport { lease: lease.id, ended: Vec::new(), returned_from };
                agent.leases.insert(lease.id, Held { lease, report, running: false });
            }
            Some(Order::Recall { lease, cancel }) => {
                let held = agent.leases.get_mut(&lease).unwrap();
                held.hand_back();
                if let Some(stop) = cancel.iter().find(|c| c.tasks.contains(&held.next_task())) {
                    held.end(Outcome::new(Verdict::Cancelled, &stop.message), now);
                }
                agent.outbox.push_back(held.report.clone());
            }
            Some(Order::Forget(lease)) => {
                assert!(agent.leases.remove(&lease).is_none_or(|held| !held.is_active()));
            }
            Some(Order::Shutdown) | None => {}
        }
        for held in agent.leases.values_mut().filter(|held| held.is_active()) {
            let overdue = held.running && self.random.u8(..10) == 0;
            if overdue {
                held.hand_back();
            } else if held.running {
                held.end(Outcome::exited(self.random.u8(..10).saturating_sub(8).into()), now);
            } else {
                let job = &self.h.disk.jobs[&held.lease.job];
                let first_time = self.started.insert(job.task_id(held.next_task()));
                assert!(first_time || (job.requeue && held.lease.rerun), "a task ran twice");
                held.running = true;
            }
            if overdue || !held.is_active() {
                agent.outbox.push_back(held.report.clone());
            }
        }
        if let Some(report) = agent.outbox.pop_front().filter(|_| agent.connected) {
            self.old_reports.push((node, report.clone()));
            self.handle(Event::Report { node, report });
        }
    }

    fn connect(&mut self, node: NodeId) {
        let agent = self.agent(node);
        agent.connected = true;
        agent.inbox.clear();
        agent.outbox = agent.leases.values().map(|held| held.report.clone()).collect();
        let (offer, leases) = (agent.offer.clone(), agent.leases.keys().copied().collect());
        self.handle(Event::NodeJoined { node, offer, leases });
    }

    fn fault(&mut self, node: NodeId) {
        let (now, kind, cores) = (self.h.now, self.random.u8(..4), self.random.u32(1..5));
        let agent = self.agent(node);
        agent.connected = false;
        match kind {
            0 => {
                self.agents.values_mut().for_each(|agent| agent.connected = false);
                return self.h.restart();
            }
            1 => {
                for held in agent.leases.values_mut() {
                    held.end(Outcome::new(Verdict::NodeLost, "its agent died"), now);
                    held.hand_back();
                }
            }
            2 => {
                agent.leases.clear();
                agent.offer.journal.0 += 1;
            }
            _ => agent.offer.cores = cores,
        }
        self.handle(Event::NodeLeft { node });
    }

    fn step(&mut self) {
        self.h.now.0 += 5000;
        let node = NodeId(self.random.u32(..3));
        match self.random.u8(..100) {
            0..12 => self.user_acts(),
            12..14 => self.fault(node),
            14..30 if !self.agent(node).connected => self.connect(node),
            30..34 => {
                if let Some((node, report)) = self.random.choice(&self.old_reports).cloned() {
                    self.handle(Event::Report { node, report });
                }
            }
            _ => self.node_acts(node),
        }
    }

    fn run_to_the_end(&mut self) {
        for node in (0..3).map(NodeId) {
            self.agent(node).offer.cores = 4;
            self.connect(node);
        }
        for id in self.h.state.jobs.keys().copied().collect::<Vec<_>>() {
            let _ = self.h.control(id, Control::Release);
            self.deliver();
        }
        for node in (0..3).map(NodeId).cycle().take(30_000) {
            self.node_acts(node);
        }
    }
}

#[test]
fn every_task_gets_one_result_whatever_fails() {
    let mut verdicts = BTreeSet::new();
    for seed in 0..30 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..3).for_each(|node| world.connect(NodeId(node)));
        (0..1000).for_each(|_| world.step());
        world.run_to_the_end();

        assert!(world.h.state.jobs.is_empty() && world.h.state.leases.is_empty());
        assert!(world.agents.values().all(|agent| agent.leases.is_empty()));
        verdicts.extend(world.h.disk.jobs.keys().map(|&id| world.h.outcome(id).verdict));
    }
    let expected = [Verdict::Completed, Verdict::Failed, Verdict::Cancelled, Verdict::NodeLost];
    assert_eq!(verdicts, expected.into());
}
