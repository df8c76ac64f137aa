//! The agent's event loop: orders in, reports out, and dialling again whenever the stream ends.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use wasq_core::JournalId;
use wasq_protocol::PROTOCOL_VERSION;
use wasq_protocol::lock::DaemonLock;
use wasq_protocol::node::{FromAgent, Hello, Machine, ToAgent};

use crate::lease::at;
use crate::leases::Leases;
use crate::link::Link;
use crate::pool::Pool;
use crate::processors::Processors;
use crate::{AgentError, Config, machine, recovery, system};

/// A restarted controller answers no client until the agent is back, so this is kept short.
const REDIAL: Duration = Duration::from_millis(50);
/// The pause after a controller that answered has turned the agent away.
const REDIAL_AFTER_REFUSAL: Duration = Duration::from_secs(2);
/// How often the agent looks whether its state folder is still there.
const STATE_CHECK: Duration = Duration::from_secs(1);
/// How long a stopping agent waits for its last reports to be recorded. They stay in the journal.
const LAST_WORDS: Duration = Duration::from_secs(15);

struct Agent {
    leases: Leases,
    machine: Machine,
    journal: JournalId,
    link: Option<Link>,
    /// The controller has answered the hello on the current stream.
    welcomed: bool,
    /// Set once the agent is stopping: when it stops waiting for the controller.
    leave_by: Option<Instant>,
}

pub async fn serve(config: Config, lock: &DaemonLock) -> Result<(), AgentError> {
    let mut terminate = signal(SignalKind::terminate()).map_err(system("watch for signals"))?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(system("watch for signals"))?;
    let recovered = recovery::recover(&config)?;
    let (journal, processors) = (recovered.0.id, Processors::find()?);
    let machine = machine::describe(processors.topology, config.memory_bytes);
    let (cores, recovered_leases) = (processors.cpus.len(), recovered.1.len());
    tracing::info!(cores, recovered_leases, "the agent is up");

    let socket = config.home.node_socket();
    let (sender, mut updates) = mpsc::unbounded_channel();
    let leases =
        Leases::new(recovered, Pool::new(config), processors, machine.memory_bytes, sender);
    let mut agent = Agent { leases, machine, journal, link: None, welcomed: false, leave_by: None };
    let mut state_check = tokio::time::interval(STATE_CHECK);
    let (mut dialling, mut pause) = (JoinSet::new(), Duration::ZERO);

    while !agent.is_done() {
        if agent.link.is_none() && dialling.is_empty() {
            let (socket, pause) = (socket.clone(), std::mem::replace(&mut pause, REDIAL));
            dialling.spawn(async move {
                sleep(pause).await;
                Link::dial(&socket).await
            });
        }
        tokio::select! {
            Some(update) = updates.recv() => {
                if let Some(report) = agent.leases.update(update) {
                    agent.send(FromAgent::Report(report));
                }
            }
            message = receive(&mut agent.link) => match message {
                Some(message) => agent.obey(message),
                None => {
                    agent.link = None;
                    if !std::mem::take(&mut agent.welcomed) {
                        pause = REDIAL_AFTER_REFUSAL;
                    }
                }
            },
            Some(Ok(dialled)) = dialling.join_next() => match dialled {
                // After the state folder is deleted, whoever listens there is another instance.
                Ok(link) if lock.is_in_place() => agent.greet(link),
                Ok(_) => {}
                Err(cause) => tracing::debug!(%cause, "cannot reach the controller"),
            },
            () = at(agent.leases.pool.refill_at()) => agent.leases.pool.refill(),
            () = at(agent.leases.line.look_at()) => agent.leases.let_in(),
            _ = terminate.recv() => agent.leave("was stopped with its node's agent"),
            _ = interrupt.recv() => agent.leave("was stopped with its node's agent"),
            _ = state_check.tick() => {
                if !lock.is_in_place() {
                    agent.leave("was stopped: wasq's state folder was deleted");
                }
            }
        }
    }
    agent.leases.close().await;
    tracing::info!("the agent has stopped");
    Ok(())
}

async fn receive(link: &mut Option<Link>) -> Option<ToAgent> {
    match link {
        Some(link) => link.receive().await,
        None => std::future::pending().await,
    }
}

impl Agent {
    fn send(&self, message: FromAgent) {
        if let Some(link) = &self.link {
            link.send(message);
        }
    }

    fn greet(&mut self, link: Link) {
        let leases = self.leases.reports().map(|report| report.lease).collect();
        let (machine, journal) = (self.machine.clone(), self.journal);
        link.send(FromAgent::Hello(Hello { protocol: PROTOCOL_VERSION, machine, journal, leases }));
        if self.leave_by.is_some() {
            link.send(FromAgent::Leaving);
        }
        self.leases.reports().for_each(|report| link.send(FromAgent::Report(report.clone())));
        self.link = Some(link);
    }

    fn obey(&mut self, message: ToAgent) {
        match message {
            ToAgent::Welcome => self.welcomed = true,
            // The controller takes back a lease that the next agent has never heard of.
            ToAgent::Start(_) | ToAgent::Follow(_) if self.leave_by.is_some() => {}
            ToAgent::Start(assignment) | ToAgent::Follow(assignment) => {
                self.leases.start(assignment)
            }
            ToAgent::Steer(lease, steering) => self.leases.steer(lease, steering),
            ToAgent::Forget(lease) => {
                self.leases.forget(lease);
                if !self.leases.any_open() && self.leave_by.is_none() {
                    self.leases.pool.refill();
                }
            }
            ToAgent::Shutdown => self.leave("was stopped when wasq was shut down"),
        }
    }

    fn leave(&mut self, message: &str) {
        if self.leave_by.is_none() {
            self.leave_by = Some(Instant::now() + LAST_WORDS);
            self.send(FromAgent::Leaving);
            self.leases.stop_all(message);
        }
    }

    fn is_done(&self) -> bool {
        let Some(deadline) = self.leave_by else { return false };
        let all_recorded = self.leases.reports().len() == 0;
        !self.leases.any_open()
            && (all_recorded || self.link.is_none() || Instant::now() > deadline)
    }
}
