//! Finds deadlocks, exactly.
//!
//! A rank is stuck while it sleeps on a bell that has not rung. Starting from the ranks that are not
//! stuck, the monitor frees every rank whose need they could meet, and so on. A rank that is left over
//! can never return from its call, whatever the others do and however long they take.
//!
//! A sleeper takes the monitor's lock before it acts again, and it rang for all that it sent before it
//! slept. So under the lock, what is known of the stuck ranks is true and stays true. With several
//! machines it takes a [`Survey`](super::Survey) to know as much.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use serde::{Deserialize, Serialize};

use super::{Cause, Need};
use crate::sync::{Ticket, lock};
use crate::world::{Job, Rank};

/// The sleeping threads of each rank.
pub(crate) struct Monitor(Mutex<Vec<Vec<Sleeper>>>);

type Sleeper = (ThreadId, Arc<Wait>);

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wait {
    ticket: Ticket,
    need: Need,
    /// Lets the rank send more, though its call goes on.
    relays: Need,
}

/// What a rank may yet do for others. One that is the same at two times was so all the time between.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Standing {
    Acts,
    Exited,
    Stuck { waits: Vec<Arc<Wait>>, has_finished: bool },
}

impl Standing {
    pub fn is_sound(&self, ranks: usize) -> bool {
        let is_sound = |wait: &Arc<Wait>| wait.need.is_sound(ranks) && wait.relays.is_sound(ranks);
        !matches!(self, Self::Stuck { waits, .. } if !waits.iter().all(is_sound))
    }

    fn has_finished(&self) -> bool {
        matches!(self, Self::Exited | Self::Stuck { has_finished: true, .. })
    }
}

impl Monitor {
    pub fn new(ranks: usize) -> Self {
        Self(Mutex::new((0..ranks).map(|_| Vec::new()).collect()))
    }

    /// Calls `wait`, which sleeps until the rank's bell rings. That is at once if it closes a deadlock.
    pub fn sleep(
        &self,
        job: &Job,
        rank: &Rank,
        ticket: Ticket,
        need: Need,
        relays: Need,
        wait: impl FnOnce(),
    ) {
        let (thread, index) = (thread::current().id(), usize::from(rank.number));
        lock(&self.0)[index].push((thread, Arc::new(Wait { ticket, need, relays })));
        self.look(job);
        wait();
        lock(&self.0)[index].retain(|(sleeper, _)| *sleeper != thread);
    }

    /// Stops a job on one machine if it has a deadlock.
    pub fn look(&self, job: &Job) {
        if job.fabric.is_none() {
            let dead = deadlocked(&self.standings(job.ranks.iter()));
            if !dead.is_empty() {
                job.stop(Cause::Deadlock(dead));
            }
        }
    }

    pub(super) fn standings<'a>(&self, ranks: impl Iterator<Item = &'a Rank>) -> Vec<Standing> {
        let sleepers = lock(&self.0);
        // These are read first, because a rank is rung before its sender exits or its transfer ends.
        let ranks: Vec<_> =
            ranks.map(|rank| (rank, rank.has_exited(), rank.transfers.load(SeqCst) > 0)).collect();
        let standing = |(rank, has_exited, transfers): (&Rank, bool, bool)| {
            // Only one thread at a time may call MPI, unless the rank has asked for more.
            let callers =
                if rank.concurrent.load(SeqCst) { rank.threads.load(SeqCst).max(1) } else { 1 };
            let waits = sleepers[usize::from(rank.number)].iter().map(|(_, wait)| wait);
            let waits: Vec<_> =
                waits.filter(|one| !rank.bell.has_rung(one.ticket)).cloned().collect();
            match has_exited {
                _ if transfers => Standing::Acts,
                true => Standing::Exited,
                false if waits.len() < callers => Standing::Acts,
                false => Standing::Stuck { waits, has_finished: rank.has_finished() },
            }
        };
        ranks.into_iter().map(standing).collect()
    }
}

/// The ranks that can never return, given the standing of every rank.
pub(super) fn deadlocked(standings: &[Standing]) -> Vec<u16> {
    let mut can_act: Vec<bool> =
        standings.iter().map(|one| matches!(one, Standing::Acts)).collect();
    let mut stuck: Vec<(u16, &[Arc<Wait>])> = Vec::new();
    for (rank, standing) in (0..).zip(standings) {
        if let Standing::Stuck { waits, .. } = standing {
            stuck.push((rank, waits));
        }
    }
    let mut changed = true;
    while changed {
        changed = false;
        stuck.retain(|&(rank, waits)| {
            let returns = waits.iter().any(|one| is_met(&one.need, standings, &can_act));
            let acts = returns || waits.iter().any(|one| is_met(&one.relays, standings, &can_act));
            if acts && !can_act[usize::from(rank)] {
                (can_act[usize::from(rank)], changed) = (true, true);
            }
            !returns
        });
    }
    stuck.into_iter().map(|(rank, _)| rank).collect()
}

fn is_met(need: &Need, standings: &[Standing], can_act: &[bool]) -> bool {
    match need {
        Need::Rank(rank) => can_act[usize::from(*rank)],
        Need::All(needs) => needs.iter().all(|need| is_met(need, standings, can_act)),
        Need::Any(needs) => needs.iter().any(|need| is_met(need, standings, can_act)),
        Need::Unfinished => {
            standings.iter().zip(can_act).all(|(standing, &acts)| acts || standing.has_finished())
        }
    }
}
