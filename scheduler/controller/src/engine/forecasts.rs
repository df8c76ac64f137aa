//! Start estimates, planned from snapshots on a thread of their own.
//!
//! One is under way at a time, and only while the scheduler wants one. Unasked, they take at most
//! a tenth of a processor; for a client that waits, at most half.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use wasq_core::{Forecast, Scheduler};

use super::{Command, EngineHandle, now};

/// The least time between two forecasts that nobody waits for.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Forecasts {
    engine: EngineHandle,
    /// When the one under way began, and who waits for it.
    under_way: Option<(Instant, Vec<oneshot::Sender<()>>)>,
    /// Who waits for the next.
    wanted_by: Vec<oneshot::Sender<()>>,
    last_end: Instant,
    last_cost: Duration,
}

impl Forecasts {
    pub fn new(engine: EngineHandle) -> Self {
        let (last_end, last_cost) = (Instant::now(), Duration::ZERO);
        Self { engine, under_way: None, wanted_by: Vec::new(), last_end, last_cost }
    }

    /// Drops `waiter` once the estimates reflect the queue as it is now.
    pub fn tell_when_fresh(&mut self, waiter: oneshot::Sender<()>) {
        self.wanted_by.retain(|earlier| !earlier.is_closed());
        self.wanted_by.push(waiter);
    }

    /// When the next should begin.
    pub fn due_at(&self, scheduler: &Scheduler) -> Option<Instant> {
        let asked = !self.wanted_by.is_empty();
        let pause = if asked { self.last_cost } else { PAUSE.max(self.last_cost * 9) };
        (self.under_way.is_none() && scheduler.wants_forecast()).then(|| self.last_end + pause)
    }

    /// Begins the next if it is due.
    pub fn advance(&mut self, scheduler: &mut Scheduler) {
        if !scheduler.wants_forecast() {
            match &mut self.under_way {
                Some((_, waiters)) => waiters.append(&mut self.wanted_by),
                None => self.wanted_by.clear(),
            }
        }
        let began = Instant::now();
        if self.due_at(scheduler).is_none_or(|due| due > began) {
            return;
        }
        let (snapshot, engine) = (scheduler.snapshot(now()), self.engine.clone());
        let plan = move || {
            // Estimates are a courtesy, so a fault in them must not stop later ones or the queue.
            let planned =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| snapshot.plan()));
            engine.send(Command::Planned(planned.ok().map(Box::new)));
        };
        self.under_way = Some((began, std::mem::take(&mut self.wanted_by)));
        if let Err(cause) = std::thread::Builder::new().name("planner".into()).spawn(plan) {
            tracing::warn!(%cause, "cannot start the planner");
            self.finish(None, scheduler);
        }
    }

    pub fn finish(&mut self, forecast: Option<Box<Forecast>>, scheduler: &mut Scheduler) {
        if let Some(forecast) = forecast {
            scheduler.adopt(*forecast);
        }
        self.last_end = Instant::now();
        if let Some((began, _waiters)) = self.under_way.take() {
            self.last_cost = self.last_end - began;
        }
    }
}
