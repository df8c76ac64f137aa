//! Collects, while a job stops, why it does and where each rank was.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Account, Awaited};
use crate::call::Call;
use crate::error::Mistake;
use crate::link::FunctionId;
use crate::sync::lock;

/// How long the other ranks may run on after a mistake, to reach their own next wait. It lets rank 0
/// print why it is about to abort, and a report say where the others were.
const GRACE: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Cause {
    /// The runner stopped the job.
    Outside,
    /// These ranks can never return from their calls.
    Deadlock(Vec<u16>),
    /// It names its culprit.
    Mistake(Box<Mistake>),
    Abort {
        rank: u16,
        code: i32,
    },
}

impl Cause {
    /// Whether it names only the ranks of a job that has so many.
    pub fn is_sound(&self, ranks: usize) -> bool {
        let exists = |rank: u16| usize::from(rank) < ranks;
        match self {
            Self::Outside => true,
            Self::Deadlock(dead) => dead.len() <= ranks && dead.iter().copied().all(exists),
            Self::Mistake(mistake) => {
                mistake.culprit.iter().chain(&mistake.other).all(|party| exists(party.rank))
            }
            Self::Abort { rank, .. } => exists(*rank),
        }
    }
}

pub(crate) struct Ending {
    begun: AtomicBool,
    record: Mutex<Record>,
    changed: Condvar,
}

pub(super) struct Record {
    pub cause: Option<Cause>,
    /// MPI found the cause on this machine, and the others have yet to hear of it.
    is_untold: bool,
    pub ranks: Vec<Last>,
    /// What other machines have said of their ranks.
    pub given: HashMap<u16, Account>,
    /// When the ranks that are at rest stop waiting for the others.
    deadline: Option<Instant>,
}

/// The last that is known of a rank.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Last {
    /// The call that it was stopped in, and its place.
    pub call: Option<(FunctionId, Option<String>)>,
    pub awaited: Option<Awaited>,
    pub had_threads: bool,
    pub exit_code: Option<i32>,
}

impl Ending {
    pub fn new(ranks: usize) -> Self {
        let ranks = (0..ranks).map(|_| Last::default()).collect();
        let given = HashMap::new();
        let record =
            Mutex::new(Record { cause: None, is_untold: false, ranks, given, deadline: None });
        Self { begun: AtomicBool::new(false), record, changed: Condvar::new() }
    }

    pub fn has_begun(&self) -> bool {
        self.begun.load(SeqCst)
    }

    pub fn begin(&self, cause: Cause, is_news: bool) {
        let mut record = self.record();
        if matches!(cause, Cause::Outside) {
            record.deadline = None;
            self.changed.notify_all();
        } else if record.cause.is_none() {
            record.deadline = Some(Instant::now() + GRACE);
            record.is_untold = is_news;
        }
        record.cause.get_or_insert(cause);
        self.begun.store(true, SeqCst);
    }

    pub fn take_untold(&self) -> Option<Cause> {
        let mut record = self.record();
        std::mem::take(&mut record.is_untold).then(|| record.cause.clone())?
    }

    pub fn exited(&self, rank: u16, code: i32) {
        self.record().ranks[usize::from(rank)].exit_code.get_or_insert(code);
        self.changed.notify_all();
    }

    pub fn was_waiting(&self, rank: u16, awaited: Awaited) {
        let last = &mut self.record().ranks[usize::from(rank)];
        if last.call.is_none() {
            last.awaited = Some(awaited);
        }
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.record)
    }
}

impl Call<'_> {
    /// Notes where the rank is, in a call that will not return, and gives the others time to stop.
    pub fn come_to_rest(&mut self) {
        self.unlock();
        if self.rank.has_exited() {
            return;
        }
        let (ending, place) = (&self.job.ending, self.place());
        let mut record = ending.record();
        let last = &mut record.ranks[usize::from(self.rank.number)];
        last.call.get_or_insert((self.function, place));
        last.had_threads = self.rank.has_threads();
        let runs = |last: &Last| last.call.is_none() && last.exit_code.is_none();
        if !record.ranks.iter().any(runs) {
            ending.changed.notify_all();
        } else if let Some(deadline) = record.deadline.filter(|_| self.job.network.is_none()) {
            let time = deadline.saturating_duration_since(Instant::now());
            let goes_on =
                |record: &mut Record| record.deadline.is_some() && record.ranks.iter().any(runs);
            drop(ending.changed.wait_timeout_while(record, time, goes_on));
        }
    }
}
