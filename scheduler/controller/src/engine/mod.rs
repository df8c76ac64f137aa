//! The one thread that holds the scheduler and writes the store.
//!
//! It works in rounds: apply every command that is waiting, commit once, and only then send orders
//! and answers. A lone command is committed at once, and under load many share one sync. Questions
//! are answered after the commit too, so nobody sees what a crash could undo.

mod dispatch;
mod handle;
#[cfg(test)]
mod tests;
mod views;
mod watchers;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::SystemTime;

use tokio::sync::Notify;
use wasq_core::{Control, Event, JobId, NodeId, Rejection, Scheduler, Selector};
use wasq_protocol::Refusal;
use wasq_protocol::node::ToAgent;
use wasq_store::{Batch, Store, StoreError};

use self::dispatch::Dispatch;
pub use self::handle::{Command, EngineHandle, EngineThread, NodeLink};
pub use self::views::{LogSource, Views};
use self::watchers::Watchers;
use crate::peer::Caller;

/// The most commands in one round, which bounds how long the first of them waits.
const MAX_ROUND: usize = 256;

/// Runs after a round's commit, with its failure if it failed.
type Deferred = Box<dyn FnOnce(Result<&Views<'_>, Refusal>) + Send>;

/// What a round has gathered for after its commit.
#[derive(Default)]
struct Round {
    batch: Batch,
    touched: BTreeSet<JobId>,
    dispatches: Vec<Dispatch>,
    answers: Vec<Deferred>,
    new_watchers: Vec<watchers::Watcher>,
    stop: bool,
}

struct Engine<S> {
    scheduler: Scheduler,
    store: S,
    content: PathBuf,
    private_output: bool,
    links: HashMap<NodeId, NodeLink>,
    watchers: Watchers,
    node_joined: Arc<Notify>,
}

impl<S: Store> Engine<S> {
    fn run(mut self, commands: &Receiver<Command>) -> Result<(), StoreError> {
        let mut round = Round::default();
        while !round.stop {
            // What the last round could not dispatch is committed without waiting for more.
            let idle = round.batch.changes.is_empty();
            let first = if idle { Some(commands.recv().unwrap_or(Command::Stop)) } else { None };
            for command in first.into_iter().chain(commands.try_iter()).take(MAX_ROUND) {
                self.apply(command, &mut round);
            }
            round = self.conclude(round)?;
        }
        Ok(())
    }

    fn apply(&mut self, command: Command, round: &mut Round) {
        match command {
            Command::Submit { owner, request, payload, reply } => {
                let accepted = self.handle(Event::Submit { owner, request: *request }, round);
                let id =
                    accepted.map(|id| id.expect("a submission that is not rejected has an id"));
                if let Ok(id) = id {
                    tracing::debug!(job = %id, owner = owner.uid, "accepted a job");
                    round.batch.payloads.push((id, payload));
                }
                round.answers.push(reply.after_commit(|_| Ok(id?)));
            }
            Command::Control { caller, selector, control, reply } => {
                let answer = match self.control(caller, selector, control, round) {
                    // It may have ended in this very round, so only the committed store can tell.
                    Err(Refusal::Queue(Rejection::NoSuchJob { .. })) => {
                        reply.after_commit(move |views| Err(views.why_not_live(caller, selector)))
                    }
                    done => reply.after_commit(|_| done),
                };
                round.answers.push(answer);
            }
            Command::Ask(question) => round.answers.push(question),
            Command::Watch(watcher) => round.new_watchers.push(watcher),
            Command::Unwatch(job) => self.watchers.prune(job),
            Command::NodeJoined { node, link, offer, leases } => {
                tracing::info!(node = offer.name, cores = offer.cores, "a node has joined");
                let welcome = ToAgent::Welcome { name: offer.name.clone() };
                round.dispatches.push(Dispatch::Plain(link.clone(), welcome));
                self.links.insert(node, link);
                self.observe(Event::NodeJoined { node, offer, leases }, round);
                self.node_joined.notify_one();
            }
            Command::NodeLeft { node, link } if self.is_current(node, &link) => {
                self.observe(Event::NodeLeft { node }, round);
            }
            Command::Report { node, link, report } if self.is_current(node, &link) => {
                self.observe(Event::Report { node, report }, round);
            }
            Command::NodeLeft { .. } | Command::Report { .. } => {}
            Command::Shutdown => self.observe(Event::Shutdown, round),
            Command::Stop => round.stop = true,
        }
    }

    fn is_current(&self, node: NodeId, link: &NodeLink) -> bool {
        self.links.get(&node).is_some_and(|current| current.same_channel(link))
    }

    fn control(
        &mut self,
        caller: Caller,
        selector: Selector,
        control: Control,
        round: &mut Round,
    ) -> Result<(), Refusal> {
        if self.scheduler.job(selector.id).is_some_and(|job| !caller.controls(job)) {
            return Err(Refusal::NotOwner { id: selector.id });
        }
        self.handle(Event::Control { selector, control }, round)?;
        Ok(())
    }

    /// Applies an event that is no user's request.
    fn observe(&mut self, event: Event, round: &mut Round) {
        self.handle(event, round).expect("only a user's request can be rejected");
    }

    fn handle(&mut self, event: Event, round: &mut Round) -> Result<Option<JobId>, Rejection> {
        let actions = self.scheduler.handle(event, SystemTime::now().into())?;
        round.batch.changes.extend(actions.changes);
        round.touched.extend(actions.touched);
        // An order belongs to the stream that the node has now. If the node joins again before the
        // commit, the scheduler takes back the leases that it has not seen, and they must not reach
        // it after all.
        for (node, order) in actions.orders {
            if let Some(link) = self.links.get(&node) {
                round.dispatches.push(Dispatch::new(link.clone(), order, &self.scheduler));
            }
        }
        Ok(actions.accepted)
    }

    /// Commits a round and acts on it. The next round starts with what could not be dispatched.
    fn conclude(&mut self, round: Round) -> Result<Round, StoreError> {
        if let Err(error) = self.store.commit(&round.batch) {
            tracing::error!(%error, "a commit failed, so the controller must stop");
            round.answers.into_iter().for_each(|answer| answer(Err(views::storage(&error))));
            return Err(error);
        }
        let views =
            Views { scheduler: &self.scheduler, store: &self.store, content: &self.content };
        let undeliverable: Vec<_> = (round.dispatches.into_iter())
            .filter_map(|dispatch| dispatch.send(&views, self.private_output).err())
            .collect();
        self.watchers.notify(&round.touched, &views);
        round.answers.into_iter().for_each(|answer| answer(Ok(&views)));
        round.new_watchers.into_iter().for_each(|watcher| self.watchers.add(watcher, &views));

        let mut next = Round { stop: round.stop, ..Round::default() };
        for (node, report) in undeliverable {
            self.observe(Event::Report { node, report }, &mut next);
        }
        Ok(next)
    }
}
