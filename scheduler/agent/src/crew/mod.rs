//! A lease on several machines.
//!
//! The controller tells each machine who the others are, and from then on they need it no more. Each
//! follower holds a link to the lead, which starts a task only when all are ready, steers them, and
//! sums up their outcomes. A job reaches its other machines through its agent's switchboard.
//!
//! Every connection is mutual TLS, and a machine is let in only to the leases whose crew names its
//! certificate. Even then it is not trusted with more than the job itself.

mod followers;
mod following;
mod link;
mod message;
mod port;
mod relay;
mod seat;
mod switchboard;
mod tally;
#[cfg(test)]
mod tests;

use wasq_task::lock;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasq_core::LeaseId;
use wasq_protocol::node::Crew;
use wasq_trust::Credentials;

use crate::uplink::Uplink;
use crate::{Config, open_files};

pub use followers::{Followers, Hitch};
pub use following::follow;
pub use seat::Seated;

use seat::Seat;

/// How long the machines of a lease have to find each other.
const MUSTER: Duration = Duration::from_secs(20);
/// How many past leases are remembered, so that a follower that comes late gives up at once.
const REMEMBERED: usize = 1024;

/// This agent's places in crews.
#[derive(Clone)]
pub struct Crews(Arc<Shared>);

struct Shared {
    config: Config,
    register: Mutex<Register>,
}

#[derive(Default)]
struct Register {
    seats: HashMap<LeaseId, Arc<Seat>>,
    past: VecDeque<LeaseId>,
    has_switchboard: bool,
}

impl Crews {
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Shared { config, register: Mutex::default() }))
    }

    /// Answers at the peer port, from when that is open.
    pub fn listen(&self, uplink: Uplink) {
        let crews = self.clone();
        tokio::spawn(async move {
            let (listener, credentials) = uplink.peer_port().await;
            port::serve(crews, listener, credentials).await;
        });
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Lets the lease's other machines in, and its supervisor out, until what is returned is dropped.
    pub fn join(
        &self,
        uplink: &Uplink,
        lease: LeaseId,
        crew: &Crew,
        supervisor: u32,
    ) -> io::Result<Seated> {
        let credentials = uplink.credentials();
        let credentials = credentials.ok_or_else(|| io::Error::other("it has no certificate"))?;
        let mut crew = crew.clone();
        for member in crew.members.iter_mut().filter(|it| it.address.ip().is_unspecified()) {
            member.address.set_ip(uplink.controller_host());
        }
        self.seat(lease, crew, credentials, supervisor)
    }

    fn seat(
        &self,
        lease: LeaseId,
        crew: Crew,
        credentials: Credentials,
        supervisor: u32,
    ) -> io::Result<Seated> {
        let mut register = lock(&self.0.register);
        if !register.has_switchboard {
            switchboard::open(self)?;
            open_files::allow_many();
            register.has_switchboard = true;
        }
        let seated = Seated::new(self.clone(), lease, crew, credentials, supervisor);
        register.seats.insert(lease, seated.seat.clone());
        Ok(seated)
    }

    fn leave(&self, lease: LeaseId) {
        let mut register = lock(&self.0.register);
        register.seats.remove(&lease);
        register.past.truncate(REMEMBERED - 1);
        register.past.push_front(lease);
    }
}
