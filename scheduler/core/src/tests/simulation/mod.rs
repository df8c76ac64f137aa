//! Seeded runs of users, agents, reloads and crashes, with messages that are delayed, lost and
//! repeated, tasks that overrun, and pilots that come and go.
//!
//! Beside the audit after each event, it checks that no attempt at a task starts twice or where it
//! cannot run, that no dependency is passed over, and that every job ends.

mod agent;
mod calm;
mod machines;
mod random;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use wasq_task::{Outcome, Verdict};

use self::agent::Agent;
use self::random::{USERS, one_in};
use super::audit::audit_classes;
use super::harness::*;
use crate::*;

/// `WASQ_SEEDS=0..500` runs others.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(seeds) = std::env::var("WASQ_SEEDS") else { return 0..usual };
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

struct World {
    h: Harness,
    random: Rng,
    /// By their ids: two that stay, and then the pilots, of which only the last has not gone.
    agents: Vec<Agent>,
    started: BTreeSet<(JobId, u32)>,
    old_reports: Vec<(AgentId, LeaseReport)>,
    /// What has come up, so that the test can tell that it tries everything.
    seen: BTreeSet<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let h = Harness::unjoined(random::policy_at(&mut random, at(0)), Vec::new());
        let (started, old_reports, seen) = Default::default();
        let agents = std::iter::repeat_with(Agent::default).take(3).collect();
        Self { h, random, agents, started, old_reports, seen }
    }

    fn note(&mut self, what: &impl std::fmt::Debug) {
        self.seen
            .insert(format!("{what:?}").chars().take_while(char::is_ascii_alphabetic).collect());
    }

    /// Passes on the orders of the last event.
    fn deliver(&mut self) {
        for (agent, order) in std::mem::take(&mut self.h.orders) {
            if let Order::Start(lease) = &order {
                self.check_dependencies(lease);
                self.check_nodes(lease);
            }
            self.note(&order);
            self.agents[agent.0 as usize].inbox.push_back(order);
        }
    }

    fn check_dependencies(&self, lease: &Lease) {
        let (disk, job) = (&self.h.disk, &self.h.disk.jobs[&lease.job]);
        let results = |on: Selector, index: Option<u32>| {
            let (id, target) = disk.jobs.range(..=on.id).next_back().unwrap();
            let same = index.zip(target.array.as_ref()).map(|(index, array)| array.task_at(index));
            let task = target.select(on).unwrap().map(Some).or(same);
            let tasks =
                task.map_or(0..target.tasks(), |task| task.map_or(0..0, |task| task..task + 1));
            let all = disk.results.get(id).map(Vec::as_slice).unwrap_or_default();
            let is_ok = |task| all.iter().find(|one| one.tasks.contains(&task));
            let is_ok = |task| is_ok(task).map(|one| one.outcome.verdict == Verdict::Completed);
            tasks.map(is_ok).collect::<Option<Vec<_>>>().map(|oks| oks.into_iter().all(|ok| ok))
        };
        let is_met = |condition: &Condition| match *condition {
            Condition::Ok(on) => results(on, None) == Some(true),
            Condition::NotOk(on) => results(on, None) == Some(false),
            Condition::Ended(on) => results(on, None).is_some(),
            Condition::Corresponding(on) => {
                results(on, job.index_of(lease.tasks.start)) == Some(true)
            }
            Condition::Started(..) | Condition::Singleton => true,
        };
        let mut conditions = job.dependencies.conditions.iter();
        let may_start = match job.dependencies.any && conditions.len() > 0 {
            true => conditions.any(is_met),
            false => conditions.all(is_met),
        };
        assert!(may_start, "job {} starts before {:?}", job.id, job.dependencies);
    }

    fn handle(&mut self, event: Event) {
        self.h.handle(event).unwrap();
        self.deliver();
    }

    /// Some requests can never run, and some changes come too late.
    fn user_acts(&mut self) {
        let (random, h) = (&mut self.random, &mut self.h);
        if random.bool() {
            let (by, request) = (USERS[random.usize(..3)], random::request(random, h));
            if one_in(random, 10)
                && let Ok(trial) = h.state.trial(h.submission(by, request.clone()), h.now)
            {
                trial.snapshot.plan();
            }
            _ = h.try_submit(by, request);
        } else if let Some(job) = random::selector(random, h) {
            let owner = h.state.job(job.id).map(|job| job.user.clone()).filter(|_| random.bool());
            let control = random::control(random, h);
            _ = h.control_as(owner.as_deref().unwrap_or("root"), job, control);
        }
        self.deliver();
    }

    fn agent_acts(&mut self, id: AgentId) {
        let (now, agent) = (self.h.now, &mut self.agents[id.0 as usize]);
        for _ in 0..if agent.connected { 3 } else { 0 } {
            agent.inbox.pop_front().into_iter().for_each(|order| agent.obey(order, now));
        }
        for held in agent.leases.values_mut().filter(|held| held.is_active() && !held.is_suspended)
        {
            let before = held.report.clone();
            match (held.running_since, self.random.u8(..30)) {
                // Its other machines did not answer.
                (None, 0) if held.report.ended.is_empty() => held.hand_back(),
                (None, _) => {
                    let task = self.h.disk.jobs[&held.lease.job].task_id(held.next_task());
                    assert!(self.started.insert((task, held.lease.restarts)), "a task ran twice");
                    held.running_since = Some(now);
                }
                (Some(since), 0..15) if since + held.lease.walltime <= now => {
                    held.end(Outcome::new(Verdict::Timeout, "ran past its limit"), now);
                }
                (Some(_), 0) => held.hand_back(),
                (Some(_), 1) => held.end(Outcome::exited(1), now),
                (Some(_), 2..7) => held.end(Outcome::exited(0), now),
                _ => {}
            }
            agent.outbox.extend((held.report != before).then(|| held.report.clone()));
        }
        for _ in 0..3 {
            let agent = &mut self.agents[id.0 as usize];
            if let Some(report) = agent.outbox.pop_front().filter(|_| agent.connected) {
                self.old_reports.push((id, report.clone()));
                self.handle(Event::Report { agent: id, report });
            }
        }
    }

    fn pass_time(&mut self, time: Duration) {
        self.h.now = self.h.now + time;
        if self.h.state.next_wake().is_some_and(|wake| wake <= self.h.now) {
            self.handle(Event::Tick);
            assert!(
                self.h.state.next_wake().is_none_or(|wake| wake > self.h.now),
                "it never rests"
            );
        }
    }

    fn step(&mut self) {
        let time = Duration::from_secs(self.random.u64(..40));
        self.pass_time(time);
        self.check_absences();
        audit_classes(&self.h.state);
        let agent = [AgentId(0), AgentId(1), self.pilot()][self.random.usize(..3)];
        match self.random.u8(..100) {
            0..35 => self.user_acts(),
            35 | 36 => self.fault(agent),
            37 => {
                let policy = Arc::new(random::policy_at(&mut self.random, self.h.now));
                let offers = vec![(AGENT, random::offers(&mut self.random, AGENT, false))];
                self.handle(Event::Configure { policy, offers });
            }
            38 | 39 => {
                _ = self
                    .h
                    .drain(&format!("n{}", self.random.u8(1..6)), one_in(&mut self.random, 3));
                self.deliver();
            }
            40..70 if !self.agents[agent.0 as usize].connected => self.connect(agent, false),
            70..73 => {
                if let Some((agent, report)) = self.random.choice(&self.old_reports).cloned() {
                    self.handle(Event::Report { agent, report });
                }
            }
            73 => self.h.state.adopt(self.h.state.snapshot(self.h.now).plan()),
            74 => self.replace_pilot(),
            75 => {
                let prospects = random::prospects(&mut self.random);
                self.handle(Event::Expect(prospects));
            }
            76 => assert!(self.h.state.demand("grid", self.h.now) <= 3),
            _ => self.agent_acts(agent),
        }
        for id in self.h.state.jobs.keys().copied().collect::<Vec<_>>() {
            self.h.status(id).waiting.iter().for_each(|reason| self.note(reason));
        }
    }

    /// Lifts every limit and hold. Only jobs that say that they can never run are cancelled.
    fn run_to_the_end(&mut self) {
        self.handle(Event::Configure {
            policy: Arc::new(random::open_policy()),
            offers: Vec::new(),
        });
        self.replace_pilot();
        self.handle(Event::Expect(Vec::new()));
        (0..2).for_each(|agent| self.connect(AgentId(agent), true));
        for node in 1..6 {
            self.h.drain(&format!("n{node}"), false).unwrap();
            self.deliver();
        }
        for _ in 0..5000 {
            for id in self.h.state.jobs.keys().copied().collect::<Vec<_>>() {
                let (job, runs) =
                    (self.h.disk.jobs[&id].clone(), self.h.state.task_runs(id, 0, self.h.now));
                for (tasks, status) in runs.collect::<Vec<_>>() {
                    let control = match status.waiting {
                        Some(WaitReason::Held | WaitReason::HeldByAdministrator) => {
                            Control::Release
                        }
                        Some(WaitReason::SuspendedByAdministrator) => Control::Resume,
                        Some(
                            WaitReason::DependencyFailed { .. } | WaitReason::Impossible { .. },
                        ) => Control::Cancel,
                        _ => continue,
                    };
                    _ = self.h.control_as("root", job.selector_of(tasks.start), control);
                    self.deliver();
                }
            }
            self.pass_time(minutes(2));
            (0..2).for_each(|agent| self.agent_acts(AgentId(agent)));
            if self.h.state.jobs.is_empty() && self.agents.iter().all(|one| one.leases.is_empty()) {
                return;
            }
        }
        let left: Vec<_> =
            self.h.state.jobs.keys().map(|&id| (id, self.h.status(id).waiting)).collect();
        panic!("these never end: {left:?}");
    }
}

#[test]
fn every_task_gets_one_result_whatever_fails() {
    let mut seen = BTreeSet::new();
    for seed in seeds(12) {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..2).for_each(|agent| world.connect(AgentId(agent), true));
        (0..500).for_each(|_| world.step());
        world.run_to_the_end();
        let results = world.h.disk.results.values().flatten();
        seen.extend(results.map(|result| format!("{:?}", result.outcome.verdict)));
        seen.extend(world.seen);
    }
    let expected = "Completed Failed Timeout Cancelled Preempted NodeLost \
        Recall Suspend Resume Signal Walltime \
        Held HeldByAdministrator Cores Memory Behind Throttle NodeDown NodeDrained Impossible Dependency \
        DependencyFailed StartTime Reservation Limit Preempting GaveWay SuspendedByAdministrator \
        NodeExpected NodeLifetime StartFailed StaleLease LostFollower";
    let missing: Vec<_> = expected.split_whitespace().filter(|&one| !seen.contains(one)).collect();
    assert!(missing.is_empty(), "never came up: {missing:?}");
}
