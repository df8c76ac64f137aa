//! What users and projects have used, and the fair share that follows from it.
//!
//! Use is the cores given times how long, and is counted while a task runs. A record and the leases
//! that are open say all there is, so nothing is written while nothing starts or ends.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::board::Payer;
use crate::clock::Jump;
use crate::{Change, Holder, PriorityWeights, Timestamp, Usage};

/// A user with no jobs and less than this part of all recent use takes no part in the shares.
const NEGLIGIBLE: f64 = 1e-4;

/// What a user or a project had used at some time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageRecord {
    number: u32,
    holder: Holder,
    name: Arc<str>,
    ended_tasks: u64,
    core_seconds: f64,
    cpu_seconds: f64,
    recent_core_seconds: f64,
    as_of: Timestamp,
    #[serde(default)]
    cache_hits: u64,
    #[serde(default)]
    cache_misses: u64,
}

impl UsageRecord {
    /// What names the record. No two holders have the same.
    pub fn number(&self) -> u32 {
        self.number
    }
}

#[derive(Debug)]
struct Account {
    record: UsageRecord,
    shares: f64,
    live_jobs: u32,
    running_tasks: u32,
    running_cores: u32,
}

impl Account {
    /// Its use ever and of late, in core-seconds.
    fn used(&self, now: Timestamp, half_life: f64) -> (f64, f64) {
        let (seconds, cores) = (now.since(self.record.as_of).as_secs_f64(), self.running_cores);
        let faded = -(-seconds * LN_2 / half_life).exp_m1();
        let added = f64::from(cores) * half_life / LN_2 * faded;
        let ever = self.record.core_seconds + f64::from(cores) * seconds;
        (ever, self.record.recent_core_seconds * (1.0 - faded) + added)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    accounts: Vec<Account>,
    users: BTreeMap<Arc<str>, u32>,
    projects: BTreeMap<Arc<str>, u32>,
    shares: BTreeMap<String, f64>,
    half_life: f64,
    next_number: u32,
    unwritten: Vec<u32>,
}

impl Ledger {
    pub fn restore(records: Vec<UsageRecord>) -> Self {
        let mut ledger = Self::default();
        records.into_iter().for_each(|record| _ = ledger.open(record));
        ledger
    }

    /// Takes up new weights, and forgets which jobs there are.
    pub fn reset(&mut self, weights: &PriorityWeights) {
        self.shares = weights.shares.clone();
        self.half_life = weights.half_life.as_secs_f64().max(1e-3);
        for account in &mut self.accounts {
            account.shares = self.shares.get(&*account.record.name).copied().unwrap_or(1.0);
            (account.live_jobs, account.running_tasks, account.running_cores) = (0, 0, 0);
        }
    }

    fn open(&mut self, record: UsageRecord) -> u32 {
        let place = u32::try_from(self.accounts.len()).unwrap_or(u32::MAX);
        match record.holder {
            Holder::User => self.users.insert(record.name.clone(), place),
            Holder::Project => self.projects.insert(record.name.clone(), place),
        };
        self.next_number = self.next_number.max(record.number + 1);
        let shares = self.shares.get(&*record.name).copied().unwrap_or(1.0);
        let (live_jobs, running_tasks, running_cores) = Default::default();
        self.accounts.push(Account { record, shares, live_jobs, running_tasks, running_cores });
        place
    }

    pub fn find(&self, holder: Holder, name: &str) -> Option<u32> {
        if holder == Holder::User { &self.users } else { &self.projects }.get(name).copied()
    }

    pub fn find_or_open(&mut self, holder: Holder, name: &str) -> u32 {
        self.find(holder, name).unwrap_or_else(|| {
            self.open(UsageRecord {
                number: self.next_number,
                holder,
                name: name.into(),
                ended_tasks: 0,
                core_seconds: 0.0,
                cpu_seconds: 0.0,
                recent_core_seconds: 0.0,
                as_of: Timestamp(0),
                cache_hits: 0,
                cache_misses: 0,
            })
        })
    }

    fn each(&mut self, payer: Payer, change: impl Fn(&mut Account)) {
        for place in payer.user.into_iter().chain(payer.project) {
            change(&mut self.accounts[place as usize]);
        }
    }

    pub fn count_job(&mut self, payer: Payer, step: i32) {
        self.each(payer, |one| one.live_jobs = one.live_jobs.saturating_add_signed(step));
    }

    /// Brings the payer's records up to `now`, which must come before its running cores change.
    pub fn settle(&mut self, payer: Payer, now: Timestamp) {
        let half_life = self.half_life;
        self.each(payer, |account| {
            let (ever, recent) = account.used(now, half_life);
            let record = &mut account.record;
            (record.core_seconds, record.recent_core_seconds, record.as_of) = (ever, recent, now);
        });
        self.unwritten.extend(payer.user.into_iter().chain(payer.project));
    }

    /// Nothing is used, and no use fades, in the time that a clock skips.
    pub fn carry(&mut self, jump: Jump) {
        for (place, account) in (0..).zip(&mut self.accounts) {
            jump.carry(&mut account.record.as_of);
            self.unwritten.push(place);
        }
    }

    pub fn count_running(&mut self, payer: Payer, cores: u32, step: fn(u32, u32) -> u32) {
        self.each(payer, |account| {
            account.running_tasks = step(account.running_tasks, 1);
            account.running_cores = step(account.running_cores, cores);
        });
    }

    pub fn count_ended(&mut self, payer: Payer, tasks: u32, cpu_seconds: f64) {
        self.each(payer, |account| {
            account.record.ended_tasks += u64::from(tasks);
            account.record.cpu_seconds += cpu_seconds.max(0.0);
        });
        self.unwritten.extend(payer.user.into_iter().chain(payer.project));
    }

    /// Counts ended tasks that the cache served, or could have if it had had them.
    pub fn count_lookups(&mut self, payer: Payer, tasks: u32, were_hits: bool) {
        self.each(payer, |Account { record, .. }| {
            *if were_hits { &mut record.cache_hits } else { &mut record.cache_misses } +=
                u64::from(tasks);
        });
    }

    /// Takes back what was counted between a task's end and the news of it.
    pub fn refund(&mut self, payer: Payer, cores: u32, time: Duration) {
        let amount = f64::from(cores) * time.as_secs_f64();
        self.each(payer, |Account { record, .. }| {
            record.core_seconds = (record.core_seconds - amount).max(0.0);
            record.recent_core_seconds = (record.recent_core_seconds - amount).max(0.0);
        });
    }

    pub fn write(&mut self, changes: &mut Vec<Change>) {
        self.unwritten.sort_unstable();
        self.unwritten.dedup();
        let record = |place: u32| Change::Usage(self.accounts[place as usize].record.clone());
        changes.extend(self.unwritten.drain(..).map(record));
    }

    /// Each holder's factor: 2 to the minus its part of the recent use over its part of the shares.
    pub fn fair_shares(&self, now: Timestamp) -> Vec<f64> {
        let recent = self.accounts.iter().map(|account| account.used(now, self.half_life).1);
        let mut factors: Vec<f64> = recent.collect();
        let (mut used, mut shares) = ([0.0; 2], [0.0; 2]);
        for (account, recent) in self.accounts.iter().zip(&factors) {
            used[account.record.holder as usize] += recent;
        }
        for (account, &recent) in self.accounts.iter().zip(&factors) {
            let kind = account.record.holder as usize;
            if account.live_jobs > 0 || recent > used[kind] * NEGLIGIBLE {
                shares[kind] += account.shares;
            }
        }
        for (account, factor) in self.accounts.iter().zip(&mut factors) {
            let kind = account.record.holder as usize;
            *factor = match *factor > 0.0 {
                _ if account.shares <= 0.0 => 0.0,
                true => (-(*factor / used[kind]) * shares[kind] / account.shares).exp2(),
                false => 1.0,
            };
        }
        factors
    }

    pub fn report(&self, now: Timestamp) -> Vec<Usage> {
        let factors = self.fair_shares(now);
        let usage = |&place: &u32| {
            let account = &self.accounts[place as usize];
            let (core_seconds, recent_core_seconds) = account.used(now, self.half_life);
            let UsageRecord { holder, ref name, ended_tasks, cpu_seconds, .. } = account.record;
            (account.live_jobs > 0 || ended_tasks > 0 || core_seconds > 0.0).then(|| Usage {
                holder,
                name: name.to_string(),
                ended_tasks,
                core_seconds,
                cpu_seconds,
                recent_core_seconds,
                running_tasks: account.running_tasks,
                running_cores: account.running_cores,
                shares: account.shares,
                fair_share: factors[place as usize],
                cache_hits: account.record.cache_hits,
                cache_misses: account.record.cache_misses,
            })
        };
        self.users.values().chain(self.projects.values()).filter_map(usage).collect()
    }
}
