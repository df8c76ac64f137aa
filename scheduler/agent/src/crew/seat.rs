//! This machine's place in one crew, and its part of the task that is running.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use wasq_core::LeaseId;
use wasq_protocol::node::Crew;
use wasq_task::Profile;
use wasq_task::supervision::Job;
use wasq_task::switchboard::Purpose;
use wasq_trust::Credentials;

use super::followers::Heard;
use super::link::Link;
use super::message::ToFollower;
use super::port::Peer;
use super::{Crews, lock};
use crate::bridge::Door;

/// How many connections a lease may have through this agent: so many, and so many for each machine.
const LINES: usize = 256;
const LINES_FOR_EACH: usize = 8;
/// How long a connection outlives its task, so that the last of what was sent arrives.
const LINGER: Duration = Duration::from_secs(10);
/// How many messages of a crew may wait for the lead before their senders are held up.
const INBOX: usize = 64;

pub(super) struct Seat {
    pub lease: LeaseId,
    pub crew: Crew,
    pub credentials: Credentials,
    /// The only process that may dial for this lease.
    pub supervisor: u32,
    pub lines: Semaphore,
    /// On the lead: each follower's link, once it has come. A follower comes only once.
    pub links: watch::Sender<HashMap<usize, Option<Link<ToFollower>>>>,
    pub inbox: mpsc::Sender<Heard>,
    shift: Mutex<Option<Arc<Shift>>>,
    vacated: CancellationToken,
}

/// One task's time on this machine.
pub(super) struct Shift {
    pub door: Door,
    /// Its native code is kept from the network, so it must never hold a socket of the host's.
    pub is_offline: bool,
    /// Those here who wait for a machine, by its place in the crew, to dial them.
    claims: watch::Sender<HashMap<(usize, Purpose), oneshot::Sender<Peer>>>,
    over: CancellationToken,
}

/// Holds a seat.
pub struct Seated {
    crews: Crews,
    pub(super) seat: Arc<Seat>,
    pub(super) heard: mpsc::Receiver<Heard>,
}

impl Seated {
    pub(super) fn new(
        crews: Crews,
        lease: LeaseId,
        crew: Crew,
        credentials: Credentials,
        supervisor: u32,
    ) -> Self {
        let lines = Semaphore::new(LINES + LINES_FOR_EACH * crew.members.len());
        let (inbox, heard) = mpsc::channel(INBOX);
        let (links, shift, vacated) = Default::default();
        let seat =
            Seat { lease, crew, credentials, supervisor, lines, links, inbox, shift, vacated };
        Self { crews, seat: Arc::new(seat), heard }
    }

    /// With the addresses by which this machine reaches the others.
    pub fn crew(&self) -> &Crew {
        &self.seat.crew
    }

    /// Connects this task from now on, and no earlier one.
    pub(super) fn begin(&self, job: &Job, door: Door) {
        let is_offline = job.launch.profile == Profile::Strict || job.stage.is_some();
        let (claims, over) = Default::default();
        self.change_shift(Some(Arc::new(Shift { door, is_offline, claims, over })));
    }

    pub(super) fn end(&self) {
        self.change_shift(None);
    }

    fn change_shift(&self, next: Option<Arc<Shift>>) {
        if let Some(last) = std::mem::replace(&mut *lock(&self.seat.shift), next) {
            last.over.cancel();
        }
    }
}

impl Drop for Seated {
    fn drop(&mut self) {
        self.end();
        self.seat.vacated.cancel();
        self.seat.links.send_modify(|links| links.values_mut().for_each(|link| *link = None));
        self.crews.leave(self.seat.lease);
    }
}

impl Seat {
    pub(super) fn shift(&self) -> Option<Arc<Shift>> {
        lock(&self.shift).clone()
    }

    /// Does `work` until a little after the lease has ended here.
    pub(super) async fn lingering(&self, work: impl Future<Output = ()>) {
        until_after(&self.vacated, work).await;
    }

    pub(super) fn node(&self, member: usize) -> &str {
        &self.crew.members[member].node
    }
}

impl Shift {
    /// Waits for `member` to dial. `None` if someone here is waiting for the same already.
    pub(super) async fn claim(&self, member: usize, purpose: Purpose) -> Option<Peer> {
        let (claim, peer) = oneshot::channel();
        self.claims.send_modify(|claims| {
            claims.retain(|_, claim| !claim.is_closed());
            claims.entry((member, purpose)).or_insert(claim);
        });
        peer.await.ok()
    }

    /// Waits until someone here wants the connection that `member` has dialled.
    pub(super) async fn claimant(&self, member: usize, purpose: Purpose) -> oneshot::Sender<Peer> {
        let (mut changes, mut found) = (self.claims.subscribe(), None);
        loop {
            self.claims.send_if_modified(|claims| {
                found = claims.remove(&(member, purpose));
                false
            });
            match found.take() {
                Some(claim) if !claim.is_closed() => return claim,
                // The sender is this shift's own.
                _ => drop(changes.changed().await),
            }
        }
    }

    /// Does `work` unless the task ends first.
    pub(super) async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.over.run_until_cancelled(work).await
    }

    /// Does `work` until a little after that.
    pub(super) async fn lingering(&self, work: impl Future<Output = ()>) {
        until_after(&self.over, work).await;
    }
}

async fn until_after(end: &CancellationToken, work: impl Future<Output = ()>) {
    let cut = async {
        end.cancelled().await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        () = work => {}
        () = cut => {}
    }
}
