//! The controller's life: starting up, watching over the agent and the state folder, and stopping.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::UnixListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, Interval};
use wasq_protocol::lock::DaemonLock;
use wasq_protocol::{FrontEndLimits, Mode};
use wasq_store::SledStore;

use crate::clients::{self, Clients, Farewell, Web};
use crate::engine::{Command, EngineThread, Setup, make_room};
use crate::error::system;
use crate::local_agent::LocalAgent;
use crate::nodes::{Gate, NodeService};
use crate::pilots::Pilots;
use crate::shipping::Shipping;
use crate::site::{ActiveSite, Sites};
use crate::{Config, ControllerError, folders, load, nodes, upkeep};

/// How often the state folder is checked, and the lock of an agent that is not our child.
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// How long start-up waits for the local agent, which may first have to see off old supervisors.
const AGENT_WAIT: Duration = Duration::from_secs(10);
/// Enough descriptors for tens of thousands of waiting clients.
const WANTED_OPEN_FILES: u64 = 1 << 16;

pub async fn serve(
    config: Config,
    site: ActiveSite,
    lock: DaemonLock,
    on_ready: impl FnOnce(),
) -> Result<(), ControllerError> {
    let home = config.home.clone();
    // Clients that come early wait in the socket's backlog, and do not start a second controller.
    let listeners = folders::listen(&home, config.mode)?;
    let mut was_ready = false;
    let on_ready = || {
        was_ready = true;
        on_ready();
    };
    let result = operate(config, site, &lock, listeners, on_ready).await;

    // A socket that stays says that the controller failed. And once the state folder has been
    // deleted, a socket at that path is another instance's.
    if (result.is_ok() || !was_ready) && lock.is_in_place() {
        folders::remove_sockets(&home);
        if let Err(cause) = FrontEndLimits::default().publish(&home) {
            tracing::warn!(%cause, "cannot lift the limits of the front end");
        }
    }
    drop(lock);
    for client in result? {
        client.send().await;
    }
    tracing::info!("the controller has stopped");
    Ok(())
}

/// Runs until it is time to stop, and gives the clients that wait to hear of it.
async fn operate(
    config: Config,
    site: ActiveSite,
    lock: &DaemonLock,
    (client_listener, node_listener): (UnixListener, UnixListener),
    on_ready: impl FnOnce(),
) -> Result<Vec<Farewell>, ControllerError> {
    let (given_files, open_files) = raise_open_files();
    let mut watch = Watch::new(lock, LocalAgent::new(config.clone(), given_files))?;
    let hang_ups = signal(SignalKind::hangup()).map_err(system("watch for signals"))?;
    let web_listener = Web::listener(&config).map_err(ControllerError::Web)?;
    make_room(&config.home.database());
    let store = SledStore::open(&config.home.database())?;
    let private_output = config.mode == Mode::System;
    let setup = Setup { site: site.site.clone(), home: config.home.clone(), private_output };
    let engine = EngineThread::start(store, setup)?;
    let sites = Sites::new(config.home.clone(), engine.handle(), site);
    let (gate, port) = Gate::new(config.home.clone(), config.mode, engine.handle(), sites.clone());
    if let Err(cause) = gate.start(config.listen).await {
        engine.stop().await?;
        return Err(ControllerError::Listen(cause));
    }
    let shipping = Shipping::new(config.home.clone(), engine.handle(), private_output);
    let pools = match Pilots::start(&config.home, engine.handle(), gate.clone()).await {
        Ok(pools) => pools,
        Err(error) => return engine.stop().await.and(Err(error)),
    };
    let (relayed, relayed_clients) = mpsc::unbounded_channel();
    let service = NodeService { gate: gate.clone(), relayed, shipping };
    tokio::spawn(nodes::serve_socket(node_listener, service.clone()));

    // A request is judged against the nodes, so clients wait until the local one has spoken.
    let deadline = Instant::now() + AGENT_WAIT;
    let trouble = loop {
        tokio::select! {
            () = engine.agent_joined() => break None,
            () = engine.failed() => return engine.stop().await.map(|()| Vec::new()),
            go_on = watch.step() => if !go_on {
                return engine.stop().await.map(|()| Vec::new());
            },
        }
        if let Some(failure) = watch.agent.keeps_failing() {
            break Some(failure.to_owned());
        }
        if Instant::now() > deadline {
            break Some("it did not connect in time".to_owned());
        }
    };
    if let Some(cause) = trouble {
        if engine.handle().ask(|views| Ok(views.scheduler.nodes().next().is_none())).await
            != Ok(false)
        {
            watch.agent.see_off().await;
            engine.stop().await?;
            return Err(ControllerError::NoAgent { cause, log: config.home.log() });
        }
        tracing::warn!(%cause, "starting without the local agent");
    }

    let (shutdowns, mut asked) = mpsc::unbounded_channel();
    tokio::spawn(nodes::serve_port(port, service, open_files));
    tokio::spawn(reload_on(hang_ups, sites.clone()));
    tokio::spawn(load::keep_busy(engine.handle(), sites.subscribe()));
    let site_changes = sites.subscribe();
    let shared = Clients::new(
        &config,
        sites,
        engine.handle(),
        gate.clone(),
        pools.clone(),
        shutdowns,
        open_files,
    );
    let storage = shared.storage.clone();
    tokio::spawn(upkeep::keep_tidy(config.home.clone(), engine.handle(), site_changes, storage));
    if let Some(Err(cause)) = web_listener.map(|listener| shared.serve_web(listener)) {
        tracing::error!(%cause, "cannot serve the dashboard");
    }
    tokio::spawn(clients::serve(client_listener, relayed_clients, shared));
    tracing::info!(mode = %config.mode, pid = std::process::id(), "the controller is up");
    on_ready();

    let mut farewells = Vec::new();
    loop {
        tokio::select! {
            biased;
            () = engine.failed() => break,
            Some(client) = asked.recv() => {
                farewells.push(client);
                Web::forget(&config.home);
                engine.handle().send(Command::Shutdown);
                watch.agent.see_off().await;
                gate.await_last_reports().await;
                pools.recall().await;
                break;
            }
            go_on = watch.step() => if !go_on {
                break;
            },
        }
    }
    engine.stop().await?;
    if !farewells.is_empty() {
        farewells.extend(std::iter::from_fn(|| asked.try_recv().ok()));
    }
    Ok(farewells)
}

async fn reload_on(mut signal: Signal, sites: Arc<Sites>) {
    while signal.recv().await.is_some() {
        if let Err(cause) = sites.reload(None).await {
            tracing::error!(%cause, "the site was not reloaded, and the old policy stays in force");
        }
    }
}

/// What the controller keeps an eye on at all times.
struct Watch<'a> {
    lock: &'a DaemonLock,
    agent: LocalAgent,
    checks: Interval,
    terminate: Signal,
    interrupt: Signal,
}

impl<'a> Watch<'a> {
    fn new(lock: &'a DaemonLock, agent: LocalAgent) -> Result<Self, ControllerError> {
        let terminate = signal(SignalKind::terminate()).map_err(system("watch for signals"))?;
        let interrupt = signal(SignalKind::interrupt()).map_err(system("watch for signals"))?;
        let checks = tokio::time::interval(CHECK_EVERY);
        Ok(Self { lock, agent, checks, terminate, interrupt })
    }

    /// Deals with the next thing that happens, and says whether to go on. Safe to cancel.
    async fn step(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.terminate.recv() => return false,
            _ = self.interrupt.recv() => return false,
            () = self.agent.needs_attention() => {}
            _ = self.checks.tick() => {}
        }
        if !self.lock.is_in_place() {
            tracing::warn!("the state folder was deleted");
            return false;
        }
        self.agent.ensure_running();
        true
    }
}

/// The limit on open files as it was, and the number that may be open now.
fn raise_open_files() -> (Rlimit, u64) {
    let given = getrlimit(Resource::Nofile);
    let current = given.current.unwrap_or(u64::MAX);
    let wanted = given.maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES).max(current);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..given });
    (given, if raised.is_ok() { wanted } else { current })
}
