//! How the rest of the controller talks to the engine.
//!
//! The queue of commands needs no bound of its own: a client has one request open at a time, and the
//! number of clients is bounded.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use tokio::sync::{Notify, oneshot, watch};
use wasq_core::{
    Control, JobId, JobRequest, LeaseId, LeaseReport, NodeId, NodeOffer, Scheduler, Selector,
};
use wasq_protocol::node::ToAgent;
use wasq_protocol::{JobView, Refusal};
use wasq_store::{PackedPayload, Store, StoreError};
use wasq_task::Account;

use super::watchers::Watcher;
use super::{Deferred, Engine, Views};
use crate::ControllerError;
use crate::error::system;
use crate::peer::Caller;

/// One stream to an agent.
pub type NodeLink = tokio::sync::mpsc::UnboundedSender<Result<ToAgent, tonic::Status>>;

pub enum Command {
    Submit {
        owner: Account,
        request: Box<JobRequest>,
        payload: PackedPayload,
        reply: Replier<JobId>,
    },
    Control {
        caller: Caller,
        selector: Selector,
        control: Control,
        reply: Replier<()>,
    },
    Ask(Deferred),
    Watch(Watcher),
    /// Some watcher of this job has gone.
    Unwatch(JobId),
    NodeJoined {
        node: NodeId,
        link: NodeLink,
        offer: NodeOffer,
        leases: Vec<LeaseId>,
    },
    NodeLeft {
        node: NodeId,
        link: NodeLink,
    },
    Report {
        node: NodeId,
        link: NodeLink,
        report: LeaseReport,
    },
    /// Start nothing more, and tell the nodes to stop.
    Shutdown,
    /// End the engine's thread.
    Stop,
}

/// Where one answer goes. The only way to answer is after a commit.
pub struct Replier<T>(oneshot::Sender<Result<T, Refusal>>);

impl<T: Send + 'static> Replier<T> {
    pub(super) fn after_commit(
        self,
        answer: impl FnOnce(&Views<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Deferred {
        // A client that has hung up needs no answer.
        Box::new(move |views| drop(self.0.send(views.and_then(answer))))
    }
}

#[derive(Clone)]
pub struct EngineHandle(mpsc::Sender<Command>);

impl EngineHandle {
    /// Once the engine has stopped, a command is dropped, and with it any way to answer.
    pub fn send(&self, command: Command) {
        let _ = self.0.send(command);
    }

    pub async fn request<T>(&self, make: impl FnOnce(Replier<T>) -> Command) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        self.send(make(Replier(reply)));
        answer.await.unwrap_or(Err(Refusal::ShuttingDown))
    }

    /// Runs `question` on the engine's thread, so it must be quick.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Views<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.request(|reply| Command::Ask(reply.after_commit(question))).await
    }

    /// The latest view of a job or task, from its first change to `Some` until it has ended.
    pub fn watch(&self, caller: Caller, selector: Selector) -> watch::Receiver<Watched> {
        let (updates, receiver) = watch::channel(None);
        self.send(Command::Watch(Watcher { caller, selector, updates }));
        receiver
    }
}

pub type Watched = Option<Result<JobView, Refusal>>;

/// The engine's thread, as its owner sees it.
pub struct EngineThread {
    handle: EngineHandle,
    node_joined: Arc<Notify>,
    /// Closed when the thread ends, however it does.
    alive: watch::Sender<()>,
    result: oneshot::Receiver<Result<(), StoreError>>,
}

impl EngineThread {
    pub fn start(
        store: impl Store + 'static,
        content: PathBuf,
        private_output: bool,
    ) -> Result<Self, ControllerError> {
        let scheduler = Scheduler::restore(store.records()?);
        let node_joined = Arc::new(Notify::new());
        let (links, watchers) = Default::default();
        let engine = Engine {
            scheduler,
            store,
            content,
            private_output,
            links,
            watchers,
            node_joined: node_joined.clone(),
        };
        let (sender, commands) = mpsc::channel();
        let (alive, while_alive) = watch::channel(());
        let (finished, result) = oneshot::channel();
        let run = move || {
            let _alive = while_alive;
            drop(finished.send(engine.run(&commands)));
        };
        let thread = std::thread::Builder::new().name("engine".into());
        thread.spawn(run).map_err(system("start the engine's thread"))?;
        Ok(Self { handle: EngineHandle(sender), node_joined, alive, result })
    }

    pub fn handle(&self) -> EngineHandle {
        self.handle.clone()
    }

    /// Returns once a node has joined.
    pub async fn node_joined(&self) {
        self.node_joined.notified().await;
    }

    /// Returns if the engine stops by itself. [`stop`](Self::stop) then says why.
    pub async fn failed(&self) {
        self.alive.closed().await;
    }

    /// Commits what has been sent, and closes the store.
    pub async fn stop(self) -> Result<(), ControllerError> {
        self.handle.send(Command::Stop);
        let result = self.result.await;
        // The last answers, above all the refusals after a failed commit, have yet to be written.
        tokio::task::yield_now().await;
        Ok(result.or(Err(ControllerError::Panicked))??)
    }
}
