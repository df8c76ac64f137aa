//! Finds deadlocks, exactly.
//!
//! A rank is stuck while it sleeps on a bell that has not rung. Starting from the ranks that are not
//! stuck, the monitor frees every rank whose need they could meet, and so on. A rank that is left over
//! can never return from its call, whatever the others do and however long they take.
//!
//! A sleeper takes the monitor's lock before it acts again, and it rang for all that it sent before it
//! slept. So under the lock, what is known of the stuck ranks is true and stays true.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ThreadId};

use super::{Cause, Need};
use crate::sync::{Ticket, lock};
use crate::world::{Job, Rank};

/// The sleeping threads of each rank.
pub(crate) struct Monitor(Mutex<Vec<Vec<Sleeper>>>);

struct Sleeper {
    thread: ThreadId,
    ticket: Ticket,
    need: Need,
    /// Lets the rank send more, though its call goes on.
    relays: Need,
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
        lock(&self.0)[index].push(Sleeper { thread, ticket, need, relays });
        self.look(job);
        wait();
        lock(&self.0)[index].retain(|sleeper| sleeper.thread != thread);
    }

    /// Stops the job if it has a deadlock.
    pub fn look(&self, job: &Job) {
        let dead = deadlocked(job, &lock(&self.0));
        if !dead.is_empty() {
            job.stop(Cause::Deadlock(dead));
        }
    }
}

fn deadlocked(job: &Job, sleepers: &[Vec<Sleeper>]) -> Vec<u16> {
    let mut stuck = Vec::new();
    let mut can_act = Vec::with_capacity(sleepers.len());
    // An exit is read first, because a rank rings for what it has sent before it exits.
    can_act.extend(job.ranks.iter().map(|rank| !rank.has_exited()));
    for (rank, sleepers) in job.ranks.iter().zip(sleepers) {
        // Only one thread at a time may call MPI, unless the rank has asked for more.
        let callers =
            if rank.concurrent.load(SeqCst) { rank.threads.load(SeqCst).max(1) } else { 1 };
        let asleep: Vec<_> =
            sleepers.iter().filter(|one| !rank.bell.has_rung(one.ticket)).collect();
        let index = usize::from(rank.number);
        if can_act[index] && asleep.len() >= callers {
            can_act[index] = false;
            stuck.push((rank.number, asleep));
        }
    }
    let mut changed = true;
    while changed {
        changed = false;
        stuck.retain(|(rank, asleep)| {
            let returns = asleep.iter().any(|one| is_met(&one.need, job, &can_act));
            let acts = returns || asleep.iter().any(|one| is_met(&one.relays, job, &can_act));
            if acts && !can_act[usize::from(*rank)] {
                (can_act[usize::from(*rank)], changed) = (true, true);
            }
            !returns
        });
    }
    stuck.into_iter().map(|(rank, _)| rank).collect()
}

fn is_met(need: &Need, job: &Job, can_act: &[bool]) -> bool {
    match need {
        Need::Rank(rank) => can_act[usize::from(*rank)],
        Need::All(needs) => needs.iter().all(|need| is_met(need, job, can_act)),
        Need::Any(needs) => needs.iter().any(|need| is_met(need, job, can_act)),
        Need::Unfinished => {
            job.ranks.iter().zip(can_act).all(|(rank, &acts)| acts || rank.has_finished())
        }
    }
}
