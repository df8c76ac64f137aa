//! When to submit a pilot, cancel one, or ask the site about them.
//!
//! The caller says what it [sees](Pool::observe), does the [next step](Pool::next_step), and reports
//! how that went. A pilot counts against the cap from before its submission until the site has said
//! that it is over.

mod backoff;
mod pilot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;
use wasq_protocol::pilot::{PilotState, PilotView, PoolSpec, PoolView};

use self::backoff::{Backoff, Polling};
use self::pilot::Pilot;
use crate::{Epitaph, Listing};

/// How long a pilot's token lasts. One that waits longer at the site is replaced.
pub const TOKEN_VALIDITY: Duration = Duration::from_secs(14 * 86_400);
/// The longest that a pilot keeps its place in the site's queue with no demand for it.
const LINGER: Duration = Duration::from_secs(30);

/// Tells a pool's pilots apart, for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Serial(pub u64);

/// What the controller sees of a pilot's node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// It has not joined.
    Absent,
    /// It has, and is not up.
    Away,
    /// It is up, with no job.
    Idle,
    /// It runs a job.
    Busy,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// [Begin](Pool::begin) a pilot, submit it, and say [how that went](Pool::submitted).
    Submit,
    /// Withdraw its token. Unless that was spent, end its job and [say so](Pool::cancelled).
    Cancel(Serial, String),
    /// Ask the site about these jobs, and [pass on the answer](Pool::listed).
    List(Vec<String>),
    /// Remove its token, node and files, and [say so](Pool::cleared).
    Clear(Serial),
}

/// One pool and its pilots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    spec: PoolSpec,
    paused: bool,
    pilots: BTreeMap<Serial, Pilot>,
    begun: u64,
    submitted: u64,
    backoff: Backoff,
    #[serde(skip)]
    wanted: u32,
    #[serde(skip)]
    surplus_since: Option<Timestamp>,
    #[serde(skip)]
    polling: Polling,
}

impl Pool {
    /// With no pilot yet.
    pub fn new(spec: PoolSpec) -> Self {
        let (paused, pilots, begun, submitted, backoff) = Default::default();
        let (wanted, surplus_since, polling) = Default::default();
        Self { spec, paused, pilots, begun, submitted, backoff, wanted, surplus_since, polling }
    }

    /// What it was made with.
    pub fn spec(&self) -> &PoolSpec {
        &self.spec
    }

    /// For a pool that was read back after a restart, whose nodes have yet to rejoin.
    pub fn restart(&mut self, now: Timestamp) {
        self.pilots.values_mut().for_each(|pilot| pilot.restart(now));
    }

    /// Either way, failures so far are forgiven.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        self.backoff = Backoff::default();
    }

    /// Takes in how many more nodes the waiting jobs could use, and how each pilot's node stands.
    pub fn observe(&mut self, now: Timestamp, wanted: u32, sight: impl Fn(Serial) -> Sight) {
        let wanted_before = std::mem::replace(&mut self.wanted, wanted);
        for (&serial, pilot) in &mut self.pilots {
            if pilot.see(now, sight(serial), wanted_before) && pilot.state == PilotState::Away {
                self.polling.hasten(now);
            }
            match pilot.judge(now, wanted) {
                Some(Ok(())) => self.backoff = Backoff::default(),
                Some(Err(cause)) => self.backoff.fail(now, pilot.begun_at, cause),
                None => {}
            }
        }
        let has_surplus = self.count(Pilot::is_coming) > wanted;
        self.surplus_since = has_surplus.then(|| self.surplus_since.unwrap_or(now));
    }

    /// What is to be done now, if anything.
    pub fn next_step(&self, now: Timestamp) -> Option<Step> {
        if let Some((&serial, _)) =
            self.pilots.iter().find(|(_, pilot)| pilot.is_over(now, &self.spec))
        {
            return Some(Step::Clear(serial));
        }
        let linger = self.spec.idle.min(LINGER);
        let sheds = self.paused || self.surplus_since.is_some_and(|it| now.since(it) >= linger);
        // The youngest has least to lose.
        let unwanted = self.pilots.iter().rfind(|(_, pilot)| pilot.is_to_be_cancelled(now, sheds));
        if let Some((&serial, Pilot { job: Some(job), .. })) = unwanted {
            return Some(Step::Cancel(serial, job.clone()));
        }
        if self.needs_another(now) {
            return Some(Step::Submit);
        }
        let unseen = self.pilots.values().filter(|pilot| !pilot.is_up());
        let jobs: Vec<_> = unseen.filter_map(|pilot| pilot.job.clone()).collect();
        (!jobs.is_empty() && self.polling.is_due(now)).then_some(Step::List(jobs))
    }

    fn needs_another(&self, now: Timestamp) -> bool {
        let coming = self.count(|pilot| pilot.is_coming() || pilot.may_return(now));
        // After a failure, one pilot at a time finds out whether the fault is gone.
        let wanted = if self.backoff.failures > 0 { self.wanted.min(1) } else { self.wanted };
        !self.paused
            && coming < wanted
            && self.count(|_| true) < self.spec.most
            && self.count(Pilot::is_on_trial) == 0
            && self.backoff.retry_at(now).is_none()
    }

    fn count(&self, counts: impl Fn(&Pilot) -> bool) -> u32 {
        self.pilots.values().map(|pilot| u32::from(counts(pilot))).sum()
    }

    /// Adds a pilot that is about to be submitted, and gives the name of its node.
    pub fn begin(&mut self, now: Timestamp, is_taken: impl Fn(&str) -> bool) -> (Serial, String) {
        let is_used = |name: &str| self.pilots.values().any(|pilot| pilot.node == name);
        let mut names = (1_u32..).map(|number| format!("{}-{number}", self.spec.name));
        let node = names.find(|name| !is_used(name) && !is_taken(name)).unwrap_or_default();
        self.begun += 1;
        self.pilots.insert(Serial(self.begun), Pilot::new(node.clone(), now));
        (Serial(self.begun), node)
    }

    /// Takes in the id that the site gave, or why it gave none.
    pub fn submitted(&mut self, now: Timestamp, serial: Serial, job: Result<String, String>) {
        let Some(pilot) = self.pilots.get_mut(&serial) else { return };
        match job {
            Ok(job) => {
                pilot.job = Some(job);
                self.submitted += 1;
                self.polling.hasten(now);
            }
            Err(cause) => self.backoff.fail(now, now, cause),
        }
    }

    /// Notes that a pilot can no longer join, and that the site has been told.
    pub fn cancelled(&mut self, now: Timestamp, serial: Serial) {
        if let Some(pilot) = self.pilots.get_mut(&serial) {
            // One that the site keeps is told again after each listing, so those must slow down.
            if pilot.cancel(now) {
                self.polling.hasten(now);
            }
        }
    }

    /// Takes in the site's answer, or why there was none.
    pub fn listed(&mut self, now: Timestamp, listing: Result<Listing, String>) {
        self.polling.done(now, listing.as_ref().err().cloned());
        for pilot in self.pilots.values_mut() {
            if let Some(state) = listing.as_ref().ok().and_then(|all| all.get(pilot.job.as_ref()?))
            {
                pilot.hear(now, state);
            }
        }
    }

    /// Drops a pilot of which nothing is left.
    pub fn cleared(&mut self, now: Timestamp, serial: Serial, epitaph: &Epitaph) {
        let Some(pilot) = self.pilots.remove(&serial) else { return };
        if let Some(cause) = pilot.fault(epitaph, &self.spec) {
            self.backoff.fail(now, pilot.begun_at, cause);
        }
    }

    /// Every pilot that the site has accepted, with its id there.
    pub fn jobs(&self) -> impl Iterator<Item = (Serial, &str)> {
        self.pilots.iter().filter_map(|(&serial, pilot)| Some((serial, pilot.job.as_deref()?)))
    }

    /// How it stands.
    pub fn view(&self, now: Timestamp) -> PoolView {
        let mut spec = self.spec.clone();
        spec.commands.env.clear();
        let view = |pilot: &Pilot| {
            let Pilot { node, job, state, since, reason, .. } = pilot.clone();
            PilotView { node, job, state, since, reason }
        };
        PoolView {
            spec,
            paused: self.paused,
            wanted: self.wanted,
            pilots: self.pilots.values().map(view).collect(),
            submitted: self.submitted,
            failures: self.backoff.failures,
            trouble: self.backoff.cause.clone().or_else(|| self.polling.trouble.clone()),
            retry_at: self.backoff.retry_at(now),
        }
    }
}
