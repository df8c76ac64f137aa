//! Starts a task's threads, counts them, and stops them when their time is up.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use wasq_mpi::World;
use wasq_task::{Outcome, Verdict};

use super::{Failure, Job, Remains, ThreadName};
use crate::exact::ActorId;
use crate::lock;
use crate::program::{TICK, guest_thread};

impl Job {
    /// Calls `run` for each rank of this machine on a new thread, and returns when every thread has
    /// ended.
    pub fn run_ranks<F>(self: &Arc<Self>, run: F)
    where
        F: Fn(&Arc<Self>, u32) -> Option<Remains> + Clone + Send + 'static,
    {
        for rank in (0..).take(self.ranks.len()).filter(|&rank| self.rank(rank).is_here) {
            let (run, name) = (run.clone(), ThreadName::main_of(rank));
            self.running.fetch_add(1, Relaxed);
            if let Err(error) =
                self.start_counted(name, ActorId::main_of(rank), move |job| run(job, rank))
            {
                self.fail_with_error(name, format_args!("cannot start a thread: {error}"));
                break;
            }
        }
        self.keep_time();
        self.outlast_others();
        let remains = std::mem::take(&mut lock(&self.progress).remains);
        drop(remains);
    }

    /// Starts one more thread of a rank, if the task's limit has room for it.
    pub fn spawn(
        self: &Arc<Self>,
        name: ThreadName,
        run: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let one_more = |running| (running < self.limits.processes).then(|| running + 1);
        self.running
            .try_update(Relaxed, Relaxed, one_more)
            .or(Err(io::ErrorKind::QuotaExceeded))?;
        let actor = self.turns.as_ref().map_or(ActorId::current(), |turns| turns.add_thread());
        self.start_counted(name, actor, |_| {
            run();
            None
        })
    }

    fn start_counted(
        self: &Arc<Self>,
        name: ThreadName,
        actor: ActorId,
        run: impl FnOnce(&Arc<Self>) -> Option<Remains> + Send + 'static,
    ) -> io::Result<()> {
        let job = Arc::clone(self);
        let started = guest_thread().spawn(move || {
            job.turns.iter().for_each(|turns| turns.adopt(actor));
            let remains =
                panic::catch_unwind(AssertUnwindSafe(|| run(&job))).unwrap_or_else(|_| {
                    job.fail_with_error(name, "the wasm runner crashed");
                    None
                });
            job.count_out(actor, remains);
        });
        started.map(drop).inspect_err(|_| self.count_out(actor, None))
    }

    fn count_out(&self, actor: ActorId, remains: Option<Remains>) {
        let mut progress = lock(&self.progress);
        progress.remains.extend(remains);
        if self.running.fetch_sub(1, Relaxed) == 1 {
            self.changed.notify_all();
        }
        self.turns.iter().for_each(|turns| turns.retire(actor));
    }

    fn fail_with_error(&self, name: ThreadName, message: impl std::fmt::Display) {
        self.turns.iter().for_each(|turns| turns.abandon());
        self.fail(Failure {
            name,
            outcome: Outcome::new(Verdict::Error, message),
            backtrace: None,
        });
    }

    /// Ticks all along: each tick has the threads report their fuel, and one that was starting or
    /// just looking when it was halted would miss a single tick.
    fn keep_time(&self) {
        let mut stopped = false;
        let mut progress = lock(&self.progress);
        while self.running.load(Relaxed) > 0 {
            let left = self.time_left(progress.stop_at);
            if left.is_zero() && !stopped {
                stopped = true;
                drop(progress);
                self.halt_all();
                progress = lock(&self.progress);
                continue;
            }
            self.engine.increment_epoch();
            let patience = if stopped { TICK } else { left.min(TICK) };
            let woken = self.changed.wait_timeout(progress, patience);
            progress = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Other machines may still need this one. Its time and its failures go on counting for them.
    fn outlast_others(&self) {
        let Some(world) = self.world.as_ref().filter(|_| self.machine.is_some()) else { return };
        let stop_at = lock(&self.progress).stop_at;
        while !world.all_have_ended(self.time_left(stop_at).min(TICK)) {
            if self.time_left(stop_at).is_zero() {
                return self.halt_all();
            }
        }
    }

    /// Until the ranks must be halted, or the next tick if nothing but the deadline will halt them.
    fn time_left(&self, stop_at: Option<Instant>) -> Duration {
        if self.world.as_ref().is_some_and(World::is_halted) {
            return Duration::ZERO;
        }
        let to_stop = stop_at.map(|at| at.saturating_duration_since(Instant::now()));
        self.rank(0).host.clock.deadline().left().unwrap_or_default().min(to_stop.unwrap_or(TICK))
    }

    fn halt_all(&self) {
        let deadline = self.rank(0).host.clock.deadline();
        if self.world.as_ref().is_some_and(World::has_timed_out) {
            deadline.expire();
        }
        self.turns.iter().for_each(|turns| turns.abandon());
        self.ranks.iter().for_each(super::Rank::halt);
        match &self.world {
            Some(world) if deadline.left().is_none() => world.time_out(),
            Some(world) => world.stop(),
            None => {}
        }
    }
}
