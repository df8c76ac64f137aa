//! The scheduling pass, which follows every event.
//!
//! Jobs are served in order of rank. Each starts if it can, and otherwise is promised the earliest
//! place, until as many promises as the depth allows are on all its nodes. The jobs behind then start
//! only where that leaves every promise whole.
//!
//! A promise outlives the pass. When its job's turn comes again it may move earlier, while those
//! behind it stay in place. So only a job of higher rank, or a fault, ever makes one later.

mod backfill;
mod preempt;
mod promise;
mod start;

use std::time::Duration;

use self::promise::Depth;
use self::start::Opening;
use crate::board::{Ask, Payer, Placed};
use crate::booking::LEEWAY;
use crate::line::{Class, Pool, Scale, Walk};
use crate::live::{LiveJob, Standing};
use crate::{Holder, Job, JobId, LimitKind, Scheduler, Timestamp};

/// The most promises, whatever the depth.
const MAX_PROMISES: usize = 1000;
/// After this many looks at a node, a pass makes and moves no more promises. Later passes go on.
const MAX_WORK: u64 = 500_000;

/// A place that is kept for the next task of a job.
#[derive(Clone, Debug)]
pub(crate) struct Promise {
    pub job: JobId,
    pub pool: u32,
    pub placed: Placed,
    /// Jobs are being killed to free it.
    pub is_claim: bool,
}

/// A job that has lost its promise to smaller jobs of higher priority.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overtaken {
    /// From then on it goes first: the time that it was promised, or sooner if `cores_left` run out.
    pub due: Timestamp,
    /// How many more cores smaller jobs of no higher queue may take ahead of it.
    cores_left: u32,
}

/// What has come of a job's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Served {
    Started,
    /// It starts when the jobs that are being killed for it have gone.
    Claimed,
    Promised,
    NoRoom,
    OverLimit,
}

struct Pass<'a> {
    state: &'a mut Scheduler,
    now: Timestamp,
    scale: Scale,
    /// The promises of the last pass that still stand, and whose jobs have not had their turn.
    kept: Vec<Promise>,
    /// The jobs whose promises smaller ones have taken, each with its time and cores.
    displaced: Vec<(JobId, Timestamp, u32)>,
    /// For each pool.
    depths: Vec<Depth>,
    may_move: bool,
    /// What is free now, for some views. Any start or promise empties this.
    openings: Vec<Opening>,
}

impl Scheduler {
    pub(crate) fn schedule(&mut self) {
        self.retime_suspended();
        self.board.cluster.refresh();
        self.board.wipe();
        let former = std::mem::take(&mut self.promises);
        let is_idle = self.line.busy_pools.is_empty() && self.in_front.is_empty();
        if self.shutting_down {
            return;
        }
        self.lay_out_bookings();
        if !is_idle {
            let mut pass = Pass {
                now: self.now,
                scale: Scale::new(&self.policy, &self.ledger, self.now),
                kept: Vec::new(),
                displaced: Vec::new(),
                depths: Vec::new(),
                may_move: std::mem::take(&mut self.loosened),
                openings: Vec::new(),
                state: self,
            };
            pass.keep(former);
            pass.serve_front();
            pass.serve_line();
            pass.backfill();
            pass.note_overtaken();
        }
        self.resume_what_can();
    }

    fn lay_out_bookings(&mut self) {
        for live in self.booked.iter().map(|id| &self.jobs[id]) {
            if let Some(booking) = live.progress.booking.as_ref().filter(|one| one.start > self.now)
            {
                let (ask, placed) = (self.ask_of(live), booking.placed(&self.board));
                self.board.promise(&ask, &placed, self.now);
            }
        }
    }

    pub(crate) fn ask_of(&self, live: &LiveJob) -> Ask {
        let lateness = live.progress.booking.as_ref().map(|booking| self.now.since(booking.start));
        Ask {
            job: live.job.id,
            needs: self.line.class(live.class).needs.clone(),
            payer: live.payer,
            walltime: live.job.limits.walltime,
            slack: lateness.map_or(Duration::ZERO, |lateness| lateness.min(LEEWAY)),
        }
    }

    /// For a job that is not in the queue, with the class and pool that it would have.
    pub(crate) fn ask_of_draft(&self, job: &Job) -> (Ask, Class, Pool) {
        let cluster = &self.board.cluster;
        let (class, pool) = Class::new(&self.policy, cluster, job.class_key(cluster));
        // A holder that is not known yet has nothing in any sum.
        let number = |holder, name| self.ledger.find(holder, name).unwrap_or(u32::MAX);
        let payer = Payer {
            queue: pool.queue,
            user: Some(number(Holder::User, &job.user)),
            project: job.project.as_deref().map(|name| number(Holder::Project, name)),
        };
        let (needs, walltime) = (class.needs.clone(), job.limits.walltime);
        (Ask { job: job.id, needs, payer, walltime, slack: Duration::ZERO }, class, pool)
    }

    /// The sum that keeps every alternative of a task from starting now, if there is one.
    pub(crate) fn excess(&self, ask: &Ask) -> Option<crate::board::Excess> {
        let mut first = None;
        for choice in &ask.needs.choices {
            let (cores, walltime) = (choice.nominal.cores, ask.walltime_of(choice));
            first.get_or_insert(self.board.sums.excess(ask.payer, cores, walltime, false)?);
        }
        first
    }
}

impl Pass<'_> {
    fn ask(&self, job: JobId) -> (Ask, u32) {
        let live = &self.state.jobs[&job];
        (self.state.ask_of(live), self.state.line.class(live.class).pool)
    }

    /// Advance reservations that are due go first, then claims, then overtaken jobs.
    fn serve_front(&mut self) {
        let order = |id: &JobId| {
            let live = &self.state.jobs[id];
            (live.progress.booking.is_none(), !live.is_preempting, *id)
        };
        let mut front: Vec<_> = self.state.in_front.iter().map(order).collect();
        front.sort_unstable();
        for (_, _, job) in front {
            let ((ask, pool), live) = (self.ask(job), &self.state.jobs[&job]);
            let booked = live.progress.booking.as_ref().map(|one| one.placed(&self.state.board));
            let is_overdue = self.state.overtaken.get(&job).is_some_and(|one| one.due <= self.now);
            let may_promise = (booked.is_some() && !live.has_missed_booking()) || is_overdue;
            let booked = booked.filter(|placed| self.state.board.still_suits(&ask, placed));
            let served = self.serve(&ask, pool, booked.as_ref(), may_promise);
            if !matches!(served, Served::Started | Served::Claimed) {
                self.state.job_mut(job).is_preempting = false;
                self.state.index(job);
            }
        }
    }

    fn serve_line(&mut self) {
        let mut walk = Walk::new(&self.state.line, &self.scale, |pool| self.is_open(pool));
        loop {
            if self.state.promises.len() >= MAX_PROMISES || self.state.board.work.get() > MAX_WORK {
                return self.keep_the_rest();
            }
            let takes_seat = |pool, user, idle_since| {
                !self.has_no_room(pool, user)
                    || self.scale.is_long_ago(idle_since)
                    || self.has_kept(user)
            };
            let Some(pick) = walk.next(&self.state.line, &self.scale, takes_seat) else { break };
            let (ask, pool) = self.ask(pick.place.job);
            // A job over its owner's quota holds nothing up, unless it has been passed for too long.
            let is_entitled = self.scale.is_long_ago(pick.idle_since)
                || self.kept.iter().any(|promise| promise.job == ask.job);
            let is_own_limit = |kind| kind != LimitKind::QueueCores;
            if !is_entitled && self.state.excess(&ask).is_some_and(|sum| is_own_limit(sum.kind)) {
                continue;
            }
            let served = self.serve(&ask, pool, None, true);
            if served == Served::Started && !pick.rank.is_starving() {
                self.count_overtaking(&ask, pool);
            }
            if matches!(served, Served::Started | Served::Claimed) {
                walk.follow(&self.state.line, &self.scale, &pick, true);
            } else if served == Served::Promised {
                if self.is_open(pool) {
                    walk.follow(&self.state.line, &self.scale, &pick, false);
                }
                if self.state.promises.len() >= self.state.policy.backfill.depth as usize {
                    walk.keep_pools(|pool| self.is_open(pool));
                }
            }
        }
        self.displace(|_| true);
    }

    /// Whether the next job of a pool could be promised a place.
    fn is_open(&self, pool: u32) -> bool {
        let depth = self.depths.get(pool as usize).map_or(0, |depth| depth.layers);
        self.state.line.pool(pool).gets_promises()
            && depth < self.state.policy.backfill.depth.max(1)
    }

    /// Whether a user's own sums leave room for no job at all in a pool.
    fn has_no_room(&self, pool: u32, user: u32) -> bool {
        let payer =
            Payer { user: Some(user), ..Payer::anyone_in(self.state.line.pool(pool).queue) };
        let excess = self.state.board.sums.excess(payer, 1, Duration::ZERO, false);
        excess.is_some_and(|sum| sum.kind != LimitKind::QueueCores)
    }

    fn has_kept(&self, user: u32) -> bool {
        self.kept.iter().any(|promise| self.state.jobs[&promise.job].payer.user == Some(user))
    }

    /// One job's turn. `booked` is where its advance reservation is.
    fn serve(
        &mut self,
        ask: &Ask,
        pool: u32,
        booked: Option<&Placed>,
        may_promise: bool,
    ) -> Served {
        let former = self.lift(ask, pool);
        let claimed = former.as_ref().filter(|promise| promise.is_claim).map(|claim| &claim.placed);
        let mut served = booked.or(claimed).map_or(Served::NoRoom, |own| self.take(ask, pool, own));
        if served.is_waiting() {
            served = self.try_start(ask, pool);
        }
        if served.is_waiting() && former.is_none() && may_promise && self.make_way_for(ask, pool) {
            served = self.try_start(ask, pool);
        }
        match served.is_waiting() && may_promise {
            true => self.promise(ask, pool, former.map(|promise| promise.placed)),
            false => served,
        }
    }

    fn stands(&self, job: JobId) -> bool {
        self.state.jobs.get(&job).is_some_and(|live| live.standing != Standing::Out)
    }
}

impl Served {
    fn is_waiting(self) -> bool {
        matches!(self, Self::NoRoom | Self::OverLimit)
    }
}
