//! The agent's event loop: orders in, reports out, and dialling again whenever the stream ends.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;
use wasq_core::{JournalId, LeaseId, LeaseReport};
use wasq_protocol::PROTOCOL_VERSION;
use wasq_protocol::lock::DaemonLock;
use wasq_protocol::node::{FromAgent, Hello, Link, Machine, ToAgent};

use crate::dialler::Dialler;
use crate::lease::at;
use crate::leases::Leases;
use crate::processors::Processors;
use crate::uplink::Uplink;
use crate::{AgentError, Config, Remote, machine, recovery, system, tunnels};

/// How often the agent looks whether its state folder is still there.
const STATE_CHECK: Duration = Duration::from_secs(1);
/// How long a stopping agent waits for its last reports to be recorded. They stay in the journal.
const LAST_WORDS: Duration = Duration::from_secs(15);
/// The least that an agent with an idle limit waits for a controller.
const IDLE_WITHOUT_CONTROLLER: Duration = Duration::from_secs(60);

struct Agent {
    leases: Leases,
    machine: Machine,
    journal: JournalId,
    remote: Option<Remote>,
    uplink: Uplink,
    link: Option<Link>,
    /// The controller has answered the hello on the current stream.
    welcomed: bool,
    /// When it last had a lease, or was welcomed.
    busy_at: Instant,
    /// Set once the agent is stopping: when it stops waiting for the controller.
    leave_by: Option<Instant>,
    /// The controller has heard that, and sends no further lease.
    dismissed: bool,
    /// The leases that came too late and were handed back, until that is on record.
    declined: BTreeSet<LeaseId>,
}

pub async fn serve(config: Config, lock: &DaemonLock) -> Result<(), AgentError> {
    let mut signals = StopSignals::new(config.remote.is_some())?;
    let recovered = recovery::recover(&config)?;
    let (journal, remote) = (recovered.0.id, config.remote.clone());
    let processors = match &remote {
        Some(remote) => Processors::chosen(&remote.cpus),
        None => Processors::find()?,
    };
    let machine = machine::describe(processors.topology, &config);
    let (cores, recovered_leases) = (processors.cpus.len(), recovered.1.len());
    tracing::info!(cores, recovered_leases, "the agent is up");

    let uplink = Uplink::new(remote.is_some());
    if remote.is_some() {
        tunnels::relay_queue(&config.home, uplink.clone())
            .map_err(system("open the client socket"))?;
    }
    let mut dialler = Dialler::new(config.home.clone(), remote.clone(), uplink.clone());
    let (sender, mut updates) = mpsc::unbounded_channel();
    let leases =
        Leases::new(recovered, config, processors, machine.memory_bytes, uplink.clone(), sender);
    let mut agent = Agent {
        leases,
        machine,
        journal,
        remote,
        uplink,
        link: None,
        welcomed: false,
        busy_at: Instant::now(),
        leave_by: None,
        dismissed: false,
        declined: BTreeSet::new(),
    };
    let (mut state_check, mut failure) = (tokio::time::interval(STATE_CHECK), None);

    while !agent.is_done() {
        let (must_dial, was_busy) = (agent.link.is_none() && failure.is_none(), agent.is_busy());
        let (ends_at, idle_at) = agent.deadlines();
        tokio::select! {
            Some(update) = updates.recv() => {
                if let Some(report) = agent.leases.update(update) {
                    agent.send(FromAgent::Report(report));
                }
            }
            message = receive(&mut agent.link) => match message {
                Some(message) => agent.obey(message),
                None => dialler.lost(agent.hang_up()),
            },
            dialled = dialler.dial(&mut agent.machine.traits), if must_dial => match dialled {
                // After the state folder is deleted, whoever listens there is another instance.
                Ok(link) if lock.is_in_place() => agent.greet(link),
                Ok(_) => {}
                Err(error) => {
                    failure = Some(error);
                    agent.leave("was stopped: the controller has turned its node away");
                }
            },
            () = at(agent.leases.pool.refill_at()) => agent.leases.pool.refill(),
            () = at(agent.leases.line.look_at()) => agent.leases.let_in(),
            () = at(ends_at) => {
                tracing::info!("the node's lifetime is over");
                agent.leave("was stopped at the end of its node's lifetime");
            }
            () = at(idle_at) => {
                tracing::info!("the node has been idle for long enough");
                agent.leave("was stopped with its node's agent");
            }
            () = signals.next() => agent.leave("was stopped with its node's agent"),
            _ = state_check.tick() => {
                if !lock.is_in_place() {
                    agent.leave("was stopped: wasq's state folder was deleted");
                }
            }
        }
        if was_busy {
            agent.busy_at = Instant::now();
        }
    }
    agent.leases.close().await;
    tracing::info!("the agent has stopped");
    failure.map_or(Ok(()), Err)
}

async fn receive(link: &mut Option<Link>) -> Option<ToAgent> {
    match link {
        Some(link) => link.receive().await,
        None => std::future::pending().await,
    }
}

struct StopSignals(Vec<Signal>);

impl StopSignals {
    /// An agent in the foreground also stops with its terminal, unless `nohup` started it.
    fn new(is_in_foreground: bool) -> Result<Self, AgentError> {
        let hang_up = (is_in_foreground && !machine::ignores_hang_ups()).then(SignalKind::hangup);
        let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hang_up);
        kinds.map(signal).collect::<Result<_, _>>().map(Self).map_err(system("watch for signals"))
    }

    async fn next(&mut self) {
        std::future::poll_fn(|context| {
            let first =
                self.0.iter_mut().map(|one| one.poll_recv(context)).find(|it| it.is_ready());
            first.map_or(std::task::Poll::Pending, |ready| ready.map(drop))
        })
        .await;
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
        let (mut machine, journal) = (self.machine.clone(), self.journal);
        let ends_at = self.remote.as_ref().and_then(|remote| remote.ends_at);
        machine.traits.lifetime = ends_at.map(|end| Instant::from_std(end) - Instant::now());
        link.send(FromAgent::Hello(Hello { protocol: PROTOCOL_VERSION, machine, journal, leases }));
        if self.leave_by.is_some() {
            link.send(FromAgent::Leaving);
        }
        self.leases.reports().for_each(|report| link.send(FromAgent::Report(report.clone())));
        self.link = Some(link);
    }

    /// Drops a stream that has ended, and says whether it had been welcomed.
    fn hang_up(&mut self) -> bool {
        if let Some(link) = self.link.take() {
            tracing::warn!(cause = link.why_ended(), "lost the controller");
        }
        self.uplink.change(|state| state.client = None);
        self.dismissed = false;
        self.declined.clear();
        std::mem::take(&mut self.welcomed)
    }

    fn obey(&mut self, message: ToAgent) {
        match message {
            ToAgent::Welcome => {
                (self.welcomed, self.busy_at) = (true, Instant::now());
                self.uplink.change(|state| state.client = self.link.as_ref().map(Link::client));
                if let Some(Remote { address, membership, .. }) = &self.remote {
                    tracing::info!("joined {address} as {}", membership.name);
                }
            }
            ToAgent::Heartbeat => {}
            ToAgent::Reach { ticket, lease } => {
                tunnels::to_door(self.uplink.clone(), ticket, self.leases.bridge(lease));
            }
            ToAgent::Dismissed => self.dismissed = true,
            // This node may never come back to say that it has not started the lease.
            ToAgent::Start(late) if self.leave_by.is_some() && self.remote.is_some() => {
                let (lease, returned_from) = (late.lease.id, late.lease.tasks.start);
                self.declined.insert(lease);
                self.send(FromAgent::Report(LeaseReport { lease, ended: vec![], returned_from }));
            }
            // The controller takes back a lease that the next agent has never heard of.
            ToAgent::Start(_) | ToAgent::Follow(_) if self.leave_by.is_some() => {}
            ToAgent::Start(assignment) | ToAgent::Follow(assignment) => {
                self.leases.start(assignment)
            }
            ToAgent::Steer(lease, steering) => self.leases.steer(lease, steering),
            ToAgent::Forget(lease) => {
                self.declined.remove(&lease);
                self.leases.forget(lease);
                if !self.leases.any_open() && self.leave_by.is_none() {
                    self.leases.pool.refill();
                }
            }
            // A remote agent waits for the next controller.
            ToAgent::Shutdown if self.remote.is_some() => {
                self.leases.stop_all("was stopped when wasq was shut down");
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

    fn is_busy(&self) -> bool {
        self.leases.any_open()
    }

    /// When its lifetime ends, and when it will have been idle for long enough.
    fn deadlines(&self) -> (Option<Instant>, Option<Instant>) {
        let Some(remote) = self.remote.as_ref().filter(|_| self.leave_by.is_none()) else {
            return (None, None);
        };
        let least = if self.welcomed { Duration::ZERO } else { IDLE_WITHOUT_CONTROLLER };
        let idle_exit = remote.idle_exit.filter(|_| !self.is_busy()).map(|idle| idle.max(least));
        (remote.ends_at.map(Instant::from_std), idle_exit.map(|idle| self.busy_at + idle))
    }

    fn is_done(&self) -> bool {
        let Some(deadline) = self.leave_by else { return false };
        let may_get_more = self.remote.is_some() && !self.dismissed;
        let all_recorded =
            self.leases.reports().len() == 0 && self.declined.is_empty() && !may_get_more;
        !self.leases.any_open()
            && (all_recorded || self.link.is_none() || Instant::now() > deadline)
    }
}
