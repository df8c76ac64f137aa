//! Start estimates for the jobs that have no promise.
//!
//! A snapshot is a copy of the board and the head of the line. Planning it gives each of those jobs in
//! turn the earliest place, as conservative backfill would, and can be done on another thread.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use crate::board::{Ask, Board, Placed};
use crate::dependency::Answer;
use crate::line::{LaneKey, Place, Rank, Scale, Walk};
use crate::live::{LiveJob, Standing};
use crate::submit::Draft;
use crate::{Estimate, Job, JobId, Rejection, Scheduler, Span, Start, Submission, Timestamp};

/// The most jobs of the line in a snapshot, and the most that wait for their start time.
const MAX_IN_LINE: usize = 2000;
const MAX_TIMED: usize = 200;
/// The most tasks that are placed, and the most looks at a node that this may take.
const MAX_TASKS: u32 = 10_000;
const MAX_WORK: u64 = 8_000_000;

/// The next tasks of one job.
#[derive(Debug)]
struct Wish {
    ask: Ask,
    rank: Option<Rank>,
    tasks: u32,
    not_before: Timestamp,
    /// When the tasks that count against its throttle end, and that throttle.
    ends: Vec<Timestamp>,
    throttle: Option<u32>,
    /// Its promise, which is on the board already.
    promised: Option<Placed>,
}

/// All that is needed to estimate starts, apart from the scheduler.
#[derive(Debug)]
pub struct Snapshot {
    version: u64,
    now: Timestamp,
    horizon: Timestamp,
    /// No job passes another.
    is_in_order: bool,
    board: Board,
    wishes: Vec<Wish>,
    known: HashMap<JobId, Estimate>,
    keeps_places: bool,
}

/// When waiting jobs should start.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    version: u64,
    estimates: HashMap<JobId, Estimate>,
    places: Vec<Span>,
}

/// A job that would be accepted, and has not been queued.
#[derive(Debug)]
pub struct Trial {
    /// The job, with the id that it would get.
    pub job: Arc<Job>,
    /// What admission rules have to say.
    pub messages: Vec<String>,
    /// The queue with the job in it.
    pub snapshot: Snapshot,
}

impl Forecast {
    /// When the next task of `job` should start, unless that is beyond what was planned.
    pub fn estimate(&self, job: JobId) -> Option<Estimate> {
        self.estimates.get(&job).cloned()
    }

    /// Where each task was put, if that was kept.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Span> {
        self.places.iter().filter(|span| self.estimates.contains_key(&span.job))
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        if !self.estimates.is_empty() {
            self.estimates.remove(&job);
        }
    }
}

impl Board {
    pub(crate) fn estimate(&self, placed: &Placed, reserved: bool) -> Estimate {
        let nodes = self.cluster.names(&placed.parts);
        Estimate { start: placed.start, nodes, after: placed.after, reserved }
    }
}

impl Snapshot {
    /// Places the waiting jobs. This may take a second or so.
    pub fn plan(self) -> Forecast {
        let Self { version, now, horizon, is_in_order, mut board, wishes, known, keeps_places } =
            self;
        let mut places = Vec::new();
        let (mut estimates, mut tasks_left, mut last_start) = (known, MAX_TASKS, now);
        board.work.set(0);
        for Wish { mut ask, tasks, not_before, ends, throttle, mut promised, .. } in wishes {
            if ask.needs.intrudes {
                Arc::make_mut(&mut ask.needs).intrudes = false;
            }
            let mut ends: BinaryHeap<_> = ends.into_iter().map(Reverse).collect();
            let keeps_order = is_in_order && not_before <= now;
            let mut from = not_before.max(now.next());
            for _ in 0..tasks {
                if tasks_left == 0 || board.work.get() > MAX_WORK {
                    return Forecast { version, estimates, places };
                }
                tasks_left -= 1;
                while throttle.is_some_and(|most| ends.len() >= most as usize) {
                    from = ends.pop().map_or(from, |Reverse(end)| end.max(from));
                }
                from = if keeps_order { from.max(last_start) } else { from };
                let Some(placed) = promised.take().or_else(|| {
                    let placed = board.earliest(&ask, now, from..=horizon, false)?;
                    board.promise(&ask, &placed, now);
                    Some(placed)
                }) else {
                    break;
                };
                estimates.entry(ask.job).or_insert_with(|| board.estimate(&placed, false));
                places.extend(keeps_places.then(|| board.span(ask.job, &placed, false)));
                ends.push(Reverse(placed.end));
                from = from.max(placed.start);
                last_start = if keeps_order && throttle.is_none() { from } else { last_start };
            }
        }
        Forecast { version, estimates, places }
    }
}

impl Scheduler {
    /// Whether a job could get a better estimate from a new forecast than it has.
    pub fn wants_forecast(&self) -> bool {
        let is_promised = self.line.len() + self.in_front.len() <= self.promises.len();
        let has_waiting = !is_promised || !self.alarms.is_empty() || !self.throttled.is_empty();
        has_waiting && self.forecast.version != self.version
    }

    /// Takes up a forecast, unless a later one is in use.
    pub fn adopt(&mut self, forecast: Forecast) {
        if forecast.version >= self.forecast.version {
            self.forecast = forecast;
        }
    }

    /// Copies the nodes, what runs on them and the head of the line.
    pub fn snapshot(&self, now: Timestamp) -> Snapshot {
        let (now, scale) = (now.max(self.now), Scale::new(&self.policy, &self.ledger, now));
        let promises: HashMap<_, _> =
            self.promises.iter().map(|one| (one.job, &one.placed)).collect();
        let wish = |live: &LiveJob, rank, not_before| Wish {
            ask: self.ask_of(live),
            rank,
            tasks: live.marks.counts().ready,
            not_before,
            ends: self.leases_of(live).map(|lease| self.hold_of(lease).end).collect(),
            throttle: live.job.throttle(),
            promised: promises.get(&live.job.id).copied().cloned(),
        };
        let mut wishes: Vec<_> =
            self.in_front.iter().map(|id| wish(&self.jobs[id], None, now)).collect();
        let mut walk = Walk::new(&self.line, &scale, |_| true);
        for _ in 0..MAX_IN_LINE {
            let Some(pick) = walk.next(&self.line, &scale, |_, _, _| true) else { break };
            walk.follow(&self.line, &scale, &pick, false);
            wishes.push(wish(&self.jobs[&pick.place.job], Some(pick.rank), now));
        }
        // These would be planned ahead of jobs that the snapshot has no room for.
        if self.line.len() <= MAX_IN_LINE {
            let timed = self.alarms.iter().map(|(_, id)| id).take(MAX_TIMED);
            let throttled = self.throttled.iter().take(MAX_TIMED);
            for live in throttled.chain(timed).map(|id| &self.jobs[id]) {
                let not_before = self.barrier(live).map_or(Some(now), |barrier| barrier.until);
                if live.standing == Standing::Out && live.progress.booking.is_none() {
                    wishes.extend(not_before.map(|at| wish(live, None, at)));
                }
            }
        }
        Snapshot {
            version: self.version,
            now,
            horizon: now + self.policy.backfill.horizon,
            is_in_order: self.policy.backfill.depth == 0,
            board: self.board.clone(),
            wishes,
            known: HashMap::new(),
            keeps_places: self.keeps_plans,
        }
    }

    /// What a submission would be told, with nothing queued.
    pub fn trial(&self, submission: Submission, now: Timestamp) -> Result<Trial, Rejection> {
        let is_held = submission.request.held;
        let Draft { job, progress, messages } = self.draft(submission, now)?;
        let mut snapshot = self.snapshot(now);
        let (ask, class, pool) = self.ask_of_draft(&job);
        let lane =
            LaneKey { class: 0, user: ask.payer.user.unwrap_or(0), project: None, nice: job.nice };
        let place = Place { lane, since: now, job: job.id, walltime: ask.walltime };
        let base = class.base() - f64::from(job.nice);
        let rank = Scale::new(&self.policy, &self.ledger, now).rank(pool.tier, base, &place, now);

        let is_lower = |wish: &Wish| wish.rank.is_some_and(|other| other < rank);
        let turn = snapshot.wishes.iter().position(is_lower);
        let is_beyond = turn.is_none() && self.line.len() > MAX_IN_LINE;
        let is_dependent = progress.answers.iter().any(|one| !matches!(one, Answer::Met(_)));
        for lower in snapshot.wishes.split_off(turn.unwrap_or(snapshot.wishes.len())) {
            lower
                .promised
                .iter()
                .for_each(|placed| snapshot.board.plan.remove(lower.ask.job, placed));
        }
        if let Some(booking) = &progress.booking {
            snapshot.known.insert(job.id, self.board.estimate(&booking.placed(&self.board), true));
        } else if !is_held && !is_beyond && !is_dependent {
            let not_before = if let Start::NotBefore(at) = job.start { at } else { now };
            let (ends, throttle, promised) = Default::default();
            let rank = Some(rank);
            snapshot.wishes.push(Wish {
                ask,
                rank,
                tasks: 1,
                not_before,
                ends,
                throttle,
                promised,
            });
        }
        Ok(Trial { job: Arc::new(job), messages, snapshot })
    }
}
