//! How the rest of the controller talks to the engine.
//!
//! The queue of commands needs no bound of its own: a client has one request open at a time, and the
//! number of clients is bounded.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::{Notify, oneshot, watch};
use wasq_core::{
    AgentId, Control, Drain, Forecast, JobId, JobRequest, LeaseReport, Prospect, Scheduler,
    Selector, Submitter,
};
use wasq_protocol::node::{Hello, ToAgent};
use wasq_protocol::{Accepted, JobView, Refusal};
use wasq_site::Site;
use wasq_store::{PackedPayload, Store, StoreError};
use wasq_task::Home;

use super::clock::Clock;
use super::forecasts::Forecasts;
use super::payloads::Payloads;
use super::space::Space;
use super::watchers::Watcher;
use super::{Contact, Deferred, Engine, News, Views};
use crate::ControllerError;
use crate::error::system;
use crate::mail::Postbox;
use crate::peer::Caller;

/// How long a client waits for fresh estimates before it makes do with the last.
const FORECAST_PATIENCE: Duration = Duration::from_secs(2);

/// One stream to an agent.
pub type AgentLink = tokio::sync::mpsc::UnboundedSender<Result<ToAgent, tonic::Status>>;

pub enum Command {
    Submit {
        by: Submitter,
        request: Box<JobRequest>,
        payload: PackedPayload,
        reply: Replier<Accepted>,
    },
    Control {
        by: Submitter,
        selector: Selector,
        control: Control,
        reply: Replier<()>,
    },
    /// Cancel this job if it still waits, because whoever submitted it has gone.
    Abandon {
        by: Submitter,
        job: JobId,
    },
    Drain {
        nodes: Vec<String>,
        drain: Option<Drain>,
        reply: Replier<()>,
    },
    Configure {
        site: Arc<Site>,
        reply: Replier<()>,
    },
    /// Delete these ended jobs. The answer is whether to send this again, with or without more.
    Forget {
        jobs: Vec<JobId>,
        reply: Replier<bool>,
    },
    /// Compact the database a little. The answer is whether to send this again.
    Compact(Replier<bool>),
    Ask(Deferred),
    /// What has changed since this was last sent. From the first on, it must be sent regularly.
    TakeNews(Replier<News>),
    Watch(Watcher),
    /// Some watcher of this job has gone.
    Unwatch(JobId),
    AwaitForecast(oneshot::Sender<()>),
    /// The planner is done, or has failed.
    Planned(Option<Box<Forecast>>),
    AgentJoined {
        agent: AgentId,
        link: AgentLink,
        hello: Box<Hello>,
        /// Without one it can have no part in a lease on several machines.
        contact: Option<Contact>,
    },
    /// An agent has gone for good. Its leases are lost, and its node's name is free.
    Retire {
        agent: AgentId,
        /// What its node did, such as `was revoked`.
        cause: String,
        reply: Replier<()>,
    },
    /// These are all the nodes that pilots may bring.
    Expect {
        prospects: Vec<Prospect>,
        reply: Replier<()>,
    },
    /// Send this on the stream that the agent has now, after the orders so far.
    Tell {
        agent: AgentId,
        message: ToAgent,
    },
    AgentLeft {
        agent: AgentId,
        link: AgentLink,
    },
    Report {
        agent: AgentId,
        link: AgentLink,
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

    /// Returns once the estimates reflect the queue as it is now, or that has taken too long.
    pub async fn await_forecast(&self) {
        let (waiter, fresh) = oneshot::channel();
        self.send(Command::AwaitForecast(waiter));
        let _ = tokio::time::timeout(FORECAST_PATIENCE, fresh).await;
    }

    /// The latest view of a job or task, from its first change to `Some` until it has ended.
    pub fn watch(&self, caller: Caller, selector: Selector) -> watch::Receiver<Watched> {
        let (updates, receiver) = watch::channel(None);
        self.send(Command::Watch(Watcher { caller, selector, updates }));
        receiver
    }
}

pub type Watched = Option<Result<JobView, Refusal>>;

/// What an engine is started with, beside its store.
pub struct Setup {
    pub site: Arc<Site>,
    pub home: Home,
    pub private_output: bool,
}

/// The engine's thread, as its owner sees it.
pub struct EngineThread {
    handle: EngineHandle,
    agent_joined: Arc<Notify>,
    /// Closed when the thread ends, however it does.
    alive: watch::Sender<()>,
    result: oneshot::Receiver<Result<(), StoreError>>,
}

impl EngineThread {
    pub fn start(store: impl Store + 'static, setup: Setup) -> Result<Self, ControllerError> {
        let Setup { site, home, private_output } = setup;
        let (sender, commands) = mpsc::channel();
        let (handle, agent_joined) = (EngineHandle(sender), Arc::new(Notify::new()));
        let (agents, watchers, round) = Default::default();
        let engine = Engine {
            scheduler: Scheduler::restore(store.records()?, site.policy.clone()),
            store,
            site,
            payloads: Payloads::new(home.content()),
            space: Space::new(home.database()),
            clock: Clock::new(),
            private_output,
            agents,
            watchers,
            forecasts: Forecasts::new(handle.clone()),
            postbox: Postbox::open(),
            gathered: None,
            agent_joined: agent_joined.clone(),
            round,
            stopping: false,
        };
        let (alive, while_alive) = watch::channel(());
        let (finished, result) = oneshot::channel();
        let run = move || {
            let _alive = while_alive;
            drop(finished.send(engine.run(&commands)));
        };
        let thread = std::thread::Builder::new().name("engine".into());
        thread.spawn(run).map_err(system("start the engine's thread"))?;
        Ok(Self { handle, agent_joined, alive, result })
    }

    pub fn handle(&self) -> EngineHandle {
        self.handle.clone()
    }

    /// Returns once the local agent has joined.
    pub async fn agent_joined(&self) {
        self.agent_joined.notified().await;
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
