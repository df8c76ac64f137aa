//! How the machines of a job end together.
//!
//! Each says when its ranks have ended, and goes on serving until all have. Nothing is on its way
//! then, so each gives the first machine an account of its ranks, and leaves when that has them all.
//! After a lost wire nobody waits for anybody.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::{Fabric, Fault, Link, Message};
use crate::diagnosis::{Account, Cause};
use crate::sync::lock;
use crate::world::Job;

/// How long another machine may take over a step that needs no rank. It is counted in slices, so
/// that the time for which a job is suspended counts as one.
const SLICE: Duration = Duration::from_millis(100);
const PATIENT_SLICES: u32 = 300;

#[derive(Default)]
pub(super) struct Parting {
    has_ended: bool,
    ended: BTreeSet<usize>,
    accounts: BTreeMap<usize, (Vec<Account>, Vec<u8>)>,
    is_dismissed: bool,
    lost: Option<String>,
    /// What a rank of another machine ran into here.
    limit: Option<(u16, wasmtime::Error)>,
}

impl Parting {
    pub fn ended(&mut self, link: &Link) {
        self.ended.insert(link.machine);
    }

    pub fn accounted(&mut self, link: &Link, accounts: Vec<Account>, addition: Vec<u8>) {
        self.accounts.insert(link.machine, (accounts, addition));
    }

    pub fn dismissed(&mut self, link: &Link) {
        self.is_dismissed |= link.machine == 0;
    }

    pub fn met_limit(&mut self, rank: u16, limit: wasmtime::Error) {
        self.limit.get_or_insert((rank, limit));
    }
}

impl Fabric {
    pub(super) fn note(&self, change: impl FnOnce(&mut Parting)) {
        change(&mut lock(&self.parting));
        self.bell.ring();
    }

    pub(super) fn closed(&self, job: &Job, link: &Link, fault: &Fault) {
        let parting = lock(&self.parting);
        let is_needed = match (self.here, link.machine) {
            (0, machine) => !parting.accounts.contains_key(&machine),
            (_, 0) => !parting.is_dismissed,
            (_, machine) => !parting.has_ended || !parting.ended.contains(&machine),
        };
        drop(parting);
        if is_needed {
            let (here, there) = (job.host_name(self.ranks[0]), job.host_name(link.ranks[0]));
            self.lose(job, format!("the connection from {here} to {there} {fault}"));
        }
    }

    pub(super) fn lose(&self, job: &Job, text: String) {
        let mut parting = lock(&self.parting);
        if parting.lost.is_some() {
            return;
        }
        parting.lost = Some(text.clone());
        drop(parting);
        // Ahead of the end of this machine's own wires, which would get the blame.
        self.tell_all(job, &Message::Lost(text));
        self.halted.get_or_init(|| false);
        job.stop_as_told(Cause::Outside);
        self.bell.ring();
    }

    pub fn lost(&self) -> Option<String> {
        lock(&self.parting).lost.clone()
    }

    pub fn take_limit(&self) -> Option<(u16, wasmtime::Error)> {
        lock(&self.parting).limit.take()
    }

    /// Says that this machine's ranks have ended, and waits up to `time` for the others'.
    pub fn await_end(&self, job: &Job, time: Duration) -> bool {
        if !std::mem::replace(&mut lock(&self.parting).has_ended, true) {
            self.tell_cause(job);
            self.tell_all(job, &Message::Ended);
        }
        self.wait_at_most(time, |parting| parting.ended.len() == self.links.len())
    }

    /// Ends the use of the wires. The first machine gets what the others' runners added, and the
    /// accounts of their ranks go to the job's ending.
    pub fn part(&self, job: &Job, addition: Vec<u8>) -> Vec<Vec<u8>> {
        self.await_end(job, Duration::ZERO);
        self.await_each(job, |parting, link| parting.ended.contains(&link.machine));
        match self.link_to_first() {
            _ if self.lost().is_some() => {}
            Some(first) => {
                first.tell(
                    job,
                    &Message::Accounts(job.ending.accounts_of(job, &self.ranks), addition.into()),
                );
                self.await_each(job, |parting, link| parting.is_dismissed || link.machine > 0);
            }
            None => {
                self.await_each(job, |parting, link| parting.accounts.contains_key(&link.machine));
                self.tell_all(job, &Message::Farewell);
            }
        }
        self.courier.dismiss();
        let mut given = std::mem::take(&mut lock(&self.parting).accounts);
        let enter = |link: &Link| {
            let (accounts, addition) = given.remove(&link.machine).filter(|_| self.here == 0)?;
            job.ending.enter(&link.ranks, accounts);
            Some(addition)
        };
        self.links.iter().filter_map(enter).collect()
    }

    fn await_each(&self, job: &Job, is_done: impl Fn(&Parting, &Link) -> bool) {
        let is_late = |parting: &Parting| self.links.iter().find(|link| !is_done(parting, link));
        if (0..PATIENT_SLICES)
            .any(|_| self.wait_at_most(SLICE, |parting| is_late(parting).is_none()))
        {
            return;
        }
        let late = is_late(&lock(&self.parting));
        late.into_iter().for_each(|link| link.close(job, &Fault::Silent));
    }

    /// Whether it is done, or there is no more use in waiting.
    fn wait_at_most(&self, time: Duration, is_done: impl Fn(&Parting) -> bool) -> bool {
        let is_over = || {
            let parting = lock(&self.parting);
            parting.lost.is_some() || is_done(&parting)
        };
        let (_asleep, end) = (self.relieve(), Instant::now() + time);
        loop {
            let ticket = self.bell.arm();
            let left = end.saturating_duration_since(Instant::now());
            if is_over() || left.is_zero() {
                return is_over();
            }
            self.bell.wait_at_most(ticket, left);
        }
    }
}
