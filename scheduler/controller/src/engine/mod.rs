//! The one thread that holds the scheduler and writes the store.
//!
//! It works in rounds: apply every command that is waiting, commit once, and only then send orders
//! and answers. A lone command is committed at once, and under load many share one sync. Questions
//! are answered after the commit too, so nobody sees what a crash could undo.

mod agents;
mod clock;
mod commands;
mod dispatch;
mod forecasts;
mod handle;
mod held;
mod hosting;
mod listing;
mod news;
mod payloads;
mod space;
mod survey;
#[cfg(test)]
mod tests;
mod views;
mod watchers;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::Notify;
use wasq_core::{AgentId, Event, Job, JobId, Milestone, Rejection, Scheduler, Timestamp};
use wasq_protocol::Refusal;
use wasq_site::Site;
use wasq_store::{Batch, Store, StoreError};
use wasq_task::units::Time;

use self::agents::Agent;
pub use self::agents::Contact;
use self::clock::Clock;
use self::dispatch::Dispatch;
use self::forecasts::Forecasts;
pub use self::handle::{AgentLink, Command, EngineHandle, EngineThread, Setup};
pub use self::held::Held;
pub use self::listing::Listing;
pub use self::news::{News, Overview, Run};
use self::payloads::{Payloads, Variables};
use self::space::{Room, Space};
pub use self::space::{make_room, require_room};
pub use self::survey::Surveyed;
pub use self::views::{LogSource, Views};
use self::watchers::Watchers;
use crate::mail::{Letter, Postbox};

/// The most commands in one round, which bounds how long the first of them waits.
const MAX_ROUND: usize = 256;
/// The longest sleep towards a time on the wall clock, which may be set, or run on while a laptop
/// is closed.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
/// How often a full disk is looked at.
const ROOM_PATIENCE: Duration = Duration::from_millis(500);

/// Runs after a round's commit, with its failure if it failed.
type Deferred = Box<dyn FnOnce(Result<&Views<'_>, Refusal>) + Send>;

/// The job that an event submitted, and what the rules had to say of it.
type Handled = Result<(Option<Arc<Job>>, Vec<String>), Rejection>;

/// What a round has gathered for after its commit.
#[derive(Default)]
struct Round {
    batch: Batch,
    touched: BTreeSet<JobId>,
    dispatches: Vec<Dispatch>,
    milestones: Vec<Milestone>,
    answers: Vec<Deferred>,
    new_watchers: Vec<watchers::Watcher>,
}

struct Engine<S> {
    scheduler: Scheduler,
    store: S,
    site: Arc<Site>,
    payloads: Payloads,
    space: Space,
    clock: Clock,
    private_output: bool,
    agents: HashMap<AgentId, Agent>,
    watchers: Watchers,
    forecasts: Forecasts,
    postbox: Postbox,
    /// Set once the dashboard has asked for news.
    gathered: Option<news::Gathered>,
    agent_joined: Arc<Notify>,
    round: Round,
    stopping: bool,
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// What jobs and listings call the cluster.
pub fn site_name(site: &Site) -> &str {
    site.name.as_deref().unwrap_or("wasq")
}

impl<S: Store> Engine<S> {
    fn run(mut self, commands: &Receiver<Command>) -> Result<(), StoreError> {
        self.space.measure();
        if self.space.room != Room::Full {
            self.observe(Event::Tick);
        }
        while !self.stopping {
            let first = match self.patience() {
                Some(patience) => commands.recv_timeout(patience).ok(),
                None => commands.recv().ok(),
            };
            self.space.measure();
            let has_room = self.space.room != Room::Full;
            let parked = if has_room { std::mem::take(&mut self.space.parked) } else { Vec::new() };
            let new = first.into_iter().chain(commands.try_iter()).take(MAX_ROUND);
            for command in parked.into_iter().chain(new) {
                self.if_room(command).map_or(Ok(()), |command| self.apply(command))?;
            }
            if has_room {
                let now = self.read_clock();
                if self.scheduler.next_wake().is_some_and(|wake| wake <= now) {
                    self.observe(Event::Tick);
                }
            }
            self.conclude()?;
            self.forecasts.advance(&mut self.scheduler);
        }
        Ok(())
    }

    /// How long to wait for a command before there is something else to do.
    fn patience(&self) -> Option<Duration> {
        if self.space.room == Room::Full {
            return Some(ROOM_PATIENCE);
        }
        // What the last round could not dispatch is committed without waiting for more.
        if !self.round.batch.changes.is_empty() {
            return Some(Duration::ZERO);
        }
        let wake = self.scheduler.next_wake().map(|wake| wake.since(now()).min(LONGEST_SLEEP));
        let forecast = self.forecasts.due_at(&self.scheduler);
        let forecast = forecast.map(|due| due.saturating_duration_since(Instant::now()));
        wake.into_iter().chain(forecast).min()
    }

    /// The time, after the scheduler has been told of any jump to it.
    fn read_clock(&mut self) -> Timestamp {
        let (now, unset) = self.clock.read();
        if let Some(from) = unset {
            let way = if from < now { "forward" } else { "back" };
            let by = now.since(from).max(from.since(now)) + Duration::from_millis(500);
            let by = Time(Duration::from_secs(by.as_secs()));
            tracing::warn!("the clock has jumped {way} by {by}");
            self.handle_at(Event::ClockSet { from }, now).expect("it is no user's request");
        }
        now
    }

    /// Applies an event that is no user's request.
    fn observe(&mut self, event: Event) {
        self.handle(event).expect("only a user's request can be rejected");
    }

    fn handle(&mut self, event: Event) -> Handled {
        let now = self.read_clock();
        self.handle_at(event, now)
    }

    fn handle_at(&mut self, event: Event, now: Timestamp) -> Handled {
        let actions = self.scheduler.handle(event, now)?;
        self.round.batch.changes.extend(actions.changes);
        self.round.touched.extend(actions.touched);
        self.round.milestones.extend(actions.milestones);
        // An order belongs to the stream that the agent has now. If the agent joins again before the
        // commit, the scheduler takes back the leases that it has not seen, and they must not reach
        // it after all.
        for (agent, order) in actions.orders {
            let dispatch = self.dispatch(agent, order);
            self.round.dispatches.extend(dispatch);
        }
        Ok((actions.accepted, actions.messages))
    }

    /// Commits the round and acts on it. The next round starts with what could not be dispatched.
    fn conclude(&mut self) -> Result<(), StoreError> {
        let round = std::mem::take(&mut self.round);
        if let Err(error) = self.store.commit(&round.batch) {
            tracing::error!(%error, "a commit failed, so the controller must stop");
            round.answers.into_iter().for_each(|answer| answer(Err(views::storage(&error))));
            return Err(error);
        }
        if let Some(gathered) = &mut self.gathered {
            gathered.add(&round.batch.changes, &round.touched);
        }
        let (scheduler, store, payloads) = (&self.scheduler, &self.store, &self.payloads);
        let views = Views { scheduler, now: now(), site: &self.site, store, payloads };
        let undeliverable: Vec<_> = (round.dispatches.into_iter())
            .filter_map(|dispatch| dispatch.send(&views, self.private_output).err())
            .collect();
        self.watchers.notify(&round.touched, &views);
        round.answers.into_iter().for_each(|answer| answer(Ok(&views)));
        round.new_watchers.into_iter().for_each(|watcher| self.watchers.add(watcher, &views));
        for milestone in round.milestones.iter().filter(|_| self.site.mail_command.is_some()) {
            if let Ok(payload) = views.payload(&milestone.job, 0..0, Variables::Without) {
                self.postbox.post(Letter::about(milestone, payload.mail_to, &self.site));
            }
        }
        for (agent, report) in undeliverable {
            self.observe(Event::Report { agent, report });
        }
        Ok(())
    }
}
