//! What an agent that joins over the network is started with.

use std::time::{Duration, Instant};

use wasq_task::Properties;

use crate::Membership;

/// What an agent that joins over the network is started with.
#[derive(Clone, Debug)]
pub struct Remote {
    /// The controller's, as `HOST` or `HOST:PORT`.
    pub address: String,
    /// What it shows there.
    pub membership: Membership,
    /// The kernel's numbers of the processors that it offers. One that is named twice is two cores.
    pub cpus: Vec<usize>,
    /// Whether it has the controller's files and accounts. With `None`, it finds out.
    pub shares_files: Option<bool>,
    /// What its owner says of it.
    pub properties: Properties,
    /// Where other nodes reach it. 0 is any port.
    pub peer_port: u16,
    /// When it must have stopped.
    pub ends_at: Option<Instant>,
    /// It stops once it has had no job for so long.
    pub idle_exit: Option<Duration>,
}
