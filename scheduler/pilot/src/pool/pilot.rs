//! One pilot's course, from what the controller sees and what the site says.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;
use wasq_protocol::pilot::PilotState::{self, Away, Busy, Cancelled, Idle, Queued, Starting};
use wasq_protocol::pilot::PoolSpec;

use super::{Sight, TOKEN_VALIDITY};
use crate::{Epitaph, JobState};

/// How long a node that is away is waited for, before another is submitted in its place.
const RETURN_WAIT: Duration = Duration::from_secs(60);
/// How long a new node has to take work or lessen the demand.
const TRIAL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pilot {
    pub node: String,
    /// `None` after the submission is one that failed, or was cut off by a crash.
    pub job: Option<String>,
    pub state: PilotState,
    pub since: Timestamp,
    /// The site's word on why it waits, or on how it ended.
    pub reason: Option<String>,
    pub begun_at: Timestamp,
    joined_at: Option<Timestamp>,
    proof: Proof,
    /// The site has said that it is over.
    has_ended: bool,
    /// It was cancelled, and the site has listed it since.
    lingers: bool,
}

/// Whether a pilot is what the waiting jobs need. Its node may turn out to have another architecture
/// or less time, and further ones would then idle away the site's hours without end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Proof {
    /// It has not joined, or it has been of use.
    Settled,
    /// It joined when this many nodes were wanted.
    Due(u32),
    /// That was too long ago.
    Overdue(u32),
}

impl Pilot {
    pub fn new(node: String, now: Timestamp) -> Self {
        let (job, reason, joined_at, has_ended, lingers) = Default::default();
        let (state, since, begun_at, proof) = (Queued, now, now, Proof::Settled);
        Self { node, job, state, since, reason, begun_at, joined_at, proof, has_ended, lingers }
    }

    fn enter(&mut self, state: PilotState, now: Timestamp) -> bool {
        let is_new = std::mem::replace(&mut self.state, state) != state;
        if is_new {
            (self.since, self.reason) = (now, None);
        }
        is_new
    }

    pub fn restart(&mut self, now: Timestamp) {
        if self.joined_at.is_some() && self.state != Cancelled {
            (self.state, self.since, self.proof) = (Away, now, Proof::Settled);
        }
    }

    /// Says whether its state has changed.
    pub fn see(&mut self, now: Timestamp, sight: Sight, wanted_before: u32) -> bool {
        if sight != Sight::Absent && self.joined_at.is_none() {
            (self.joined_at, self.proof) = (Some(now), Proof::Due(wanted_before));
        }
        match sight {
            Sight::Busy => self.enter(Busy, now),
            Sight::Idle => self.enter(Idle, now),
            Sight::Absent if self.joined_at.is_none() || self.state == Cancelled => false,
            Sight::Away | Sight::Absent => self.enter(Away, now),
        }
    }

    /// What it has just shown itself to be: of use, or not.
    pub fn judge(&mut self, now: Timestamp, wanted: u32) -> Option<Result<(), String>> {
        let (Proof::Due(before) | Proof::Overdue(before)) = self.proof else { return None };
        if self.state == Busy || wanted < before.max(1) {
            self.proof = Proof::Settled;
            return Some(Ok(()));
        }
        if !self.is_on_trial() || now.since(self.joined_at?) < TRIAL {
            return None;
        }
        self.proof = Proof::Overdue(before);
        Some(Err(self.useless()))
    }

    fn useless(&self) -> String {
        format!(
            "node {} joined and took none of the waiting jobs; it may lack the time, memory, \
             architecture or sandbox that they need",
            self.node
        )
    }

    pub fn hear(&mut self, now: Timestamp, state: &JobState) {
        self.lingers = self.state == Cancelled;
        match state {
            JobState::Ended(word) => (self.has_ended, self.reason) = (true, word.clone()),
            JobState::Queued(reason) if self.is_coming() => {
                self.enter(Queued, now);
                self.reason = reason.clone();
            }
            JobState::Running if self.is_coming() => drop(self.enter(Starting, now)),
            JobState::Queued(_) | JobState::Running => {}
        }
    }

    /// Says whether this is the first time.
    pub fn cancel(&mut self, now: Timestamp) -> bool {
        self.lingers = false;
        self.enter(Cancelled, now)
    }

    pub fn is_coming(&self) -> bool {
        matches!(self.state, Queued | Starting)
    }

    pub fn is_up(&self) -> bool {
        matches!(self.state, Idle | Busy)
    }

    pub fn may_return(&self, now: Timestamp) -> bool {
        self.state == Away && now.since(self.since) < RETURN_WAIT
    }

    pub fn is_on_trial(&self) -> bool {
        matches!(self.proof, Proof::Due(_))
    }

    pub fn is_to_be_cancelled(&self, now: Timestamp, is_surplus: bool) -> bool {
        let has_expired = self.is_coming() && now.since(self.begun_at) > TOKEN_VALIDITY;
        (self.state == Queued && is_surplus)
            || has_expired
            || (self.state == Cancelled && self.lingers)
    }

    /// A node that is up is never over, whatever the site says. And one that is past its walltime is,
    /// even if the site says nothing.
    pub fn is_over(&self, now: Timestamp, spec: &PoolSpec) -> bool {
        let has_outlived = self.joined_at.is_some_and(|it| now.since(it) > spec.walltime);
        !self.is_up() && (self.job.is_none() || self.has_ended || has_outlived)
    }

    /// What went wrong with a pilot that is over, unless that has been told already.
    pub fn fault(&self, epitaph: &Epitaph, spec: &PoolSpec) -> Option<String> {
        let job = self.job.as_ref().filter(|_| self.state != Cancelled)?;
        let word = self.reason.as_ref().map(|word| format!(" ({word})")).unwrap_or_default();
        let when = if self.joined_at.is_some() { "badly" } else { "before it joined" };
        let ended = format!("the site's job {job} ended{word} {when}");
        match (epitaph, self.joined_at) {
            (Epitaph::Abrupt(words), _) if !words.is_empty() => Some(format!("{ended}: {words}")),
            (Epitaph::Missing, None) => Some(format!(
                "{ended}, and left no log: it was cancelled, or its node cannot see {}",
                spec.folder
            )),
            (Epitaph::Abrupt(_), _) | (Epitaph::Orderly, None) => Some(ended),
            (_, Some(_)) => self.is_on_trial().then(|| self.useless()),
        }
    }
}
