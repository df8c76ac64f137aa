//! The daemon that owns the queue.
//!
//! One thread, the engine, holds the scheduler and the store. Another serves the client and node
//! sockets and passes on what they ask. Nothing is answered or dispatched before the commit that it
//! depends on has reached the disk, and a failed commit stops the controller.

mod backup;
mod clients;
mod daemon;
mod engine;
mod error;
mod folders;
mod load;
mod local_agent;
mod mail;
mod nodes;
mod peer;
mod pilots;
mod shipping;
mod site;
mod storage;
mod upkeep;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

pub use backup::{BackupError, back_up, is_backup, restore};
pub use clients::{Exchange, Portal, ServeWeb, Session, as_account, open_plain};
pub use engine::{News, Overview, Run};
pub use error::ControllerError;
pub use nodes::Listen;
pub use site::SiteChoice;
pub use storage::{Charge, Count, Storage};
pub use wasq_protocol::Mode;
use wasq_protocol::lock::{DaemonLock, LockError};
use wasq_task::Home;

/// What a controller is started with.
#[derive(Clone, Debug)]
pub struct Config {
    /// The instance's folders, as absolute paths. They are made if need be.
    pub home: Home,
    /// Whom it serves.
    pub mode: Mode,
    /// Its site. `None` is the one that the instance last ran with.
    pub site: Option<SiteChoice>,
    /// Where it listens for nodes.
    pub listen: Listen,
    /// Where it serves the dashboard. With `None` it does so only if the last one did, and was not
    /// told to stop.
    pub web: Option<SocketAddr>,
    /// What serves it.
    pub serve_web: ServeWeb,
    /// The program that starts the local agent.
    pub agent_program: PathBuf,
    /// That program's arguments.
    pub agent_args: Vec<OsString>,
}

/// Runs the controller, and calls `on_ready` once clients are answered.
///
/// It returns after a client's shutdown, on SIGTERM or SIGINT, or when the state folder is deleted.
/// A signal stops the controller alone: the agent and its jobs go on, and wait for the next one.
/// SIGHUP reloads the site.
pub fn run(config: Config, on_ready: impl FnOnce()) -> Result<(), ControllerError> {
    if config.mode == Mode::System && !rustix::process::geteuid().is_root() {
        return Err(ControllerError::NeedsRoot);
    }
    folders::make_state_folder(&config.home)?;
    let lock = DaemonLock::take(&config.home.controller_lock()).map_err(|error| match error {
        LockError::Held { pid, .. } => {
            ControllerError::AlreadyRunning { state: config.home.state.clone(), pid }
        }
        other => other.into(),
    })?;
    let site = site::ActiveSite::load(config.site.clone(), &config.home)?;
    folders::prepare(&config.home, config.mode)?;
    site.publish(&config.home)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(error::system("start the async runtime"))?;
    let result = runtime.block_on(daemon::serve(config, site, lock, on_ready));
    // A read of some user's log may be stuck on a dead file server.
    runtime.shutdown_background();
    result
}
