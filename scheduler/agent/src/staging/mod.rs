//! What a remote node does around a lease, because it does not have all that the controller has.
//!
//! Every remote node fetches the captured program. A node that is *apart* also fetches the job's
//! files, runs it `strict` on a stage, and sends its logs and changed files back before its result
//! is recorded. The local agent does none of this.

mod carrier;
mod delivery;
mod fetching;
mod grounds;
mod logs;
mod place;
mod store;
mod throwaway;
mod visit;

use std::sync::Arc;

use tokio::sync::watch;
use wasq_protocol::node::Assignment;
use wasq_protocol::node::shipping::Failure;
use wasq_task::supervision::{Job, Task};
use wasq_task::{Home, Outcome, Verdict, lock};

use self::carrier::Carrier;
use self::grounds::Grounds;
use self::store::{Hold, Store};
use self::visit::Visit;
use crate::uplink::Uplink;

/// The agent's means of staging. The default is the local agent's.
#[derive(Clone, Default)]
pub struct Staging(Option<Arc<Remote>>);

struct Remote {
    carrier: Carrier,
    store: Arc<Store>,
    grounds: Arc<Grounds>,
    /// Changes whenever all tasks are being stopped.
    leaving: watch::Sender<()>,
}

/// What has been prepared for one lease. It must outlive the lease's processes.
#[derive(Default)]
pub struct Staged {
    visit: Option<Visit>,
    _program: Option<Hold>,
}

impl Staging {
    /// Removes the stages of an earlier agent, whose supervisors must have gone.
    pub fn new(home: &Home, uplink: &Uplink) -> Self {
        Self(uplink.is_remote().then(|| {
            Arc::new(Remote {
                carrier: Carrier::new(uplink.clone()),
                store: Arc::new(Store::new(home)),
                grounds: Arc::new(Grounds::new(home)),
                leaving: watch::Sender::new(()),
            })
        }))
    }

    /// Waits out a missing controller, and is safe to cancel. The error is the first task's outcome.
    pub async fn prepare(&self, assignment: &Assignment) -> Result<Staged, Outcome> {
        let Some(remote) = self.0.as_ref().filter(|_| assignment.payload.pretend.is_none()) else {
            return Ok(Staged::default());
        };
        let program = fetching::program(remote, assignment).await.map_err(not_started)?;
        let mut staged = Staged { visit: None, _program: program };
        if remote.carrier.uplink.is_apart() {
            staged.visit = Some(Visit::begin(remote, assignment).await.map_err(not_started)?);
        }
        Ok(staged)
    }

    /// The leases that are open now wait only a little longer for the controller.
    pub fn leave(&self) {
        self.0.iter().for_each(|remote| remote.leaving.send_replace(()));
    }
}

impl Staged {
    /// If not, its supervisor can serve no other lease.
    pub fn is_in_place(&self) -> bool {
        self.visit.is_none()
    }

    /// Gives the job its stage, account and profile.
    pub fn adjust(&self, job: &mut Job) {
        self.visit.iter().for_each(|visit| visit.adjust(job));
    }

    /// Makes the task's logs, here and at the front end, and keeps those in step. Safe to cancel.
    pub async fn before(&mut self, task: u32, order: &mut Task) -> Result<(), Outcome> {
        let Some(visit) = &mut self.visit else { return Ok(()) };
        visit.before(task, order).await.map_err(not_started)
    }

    /// Sends the task's outputs back, and gives its outcome as that leaves it. This waits out a
    /// missing controller, until [`Staging::leave`].
    pub async fn after(&mut self, task: u32, outcome: Outcome) -> Outcome {
        match &mut self.visit {
            Some(visit) => visit.after(task, outcome).await,
            None => outcome,
        }
    }
}

fn not_started(failure: Failure) -> Outcome {
    let (verdict, cause) = judge(failure);
    Outcome::new(verdict, format_args!("could not be started: {cause}"))
}

fn judge(failure: Failure) -> (Verdict, String) {
    match failure {
        Failure::Stale => (Verdict::NodeLost, "its node had lost the controller".into()),
        Failure::NoRoom(cause) => (Verdict::OutOfDisk, cause),
        Failure::Files(cause) => (Verdict::Failed, cause),
        Failure::Broken(cause) => (Verdict::Error, cause),
    }
}

/// A fault of this node's own disk or system.
fn broken(cause: impl std::fmt::Display) -> Failure {
    Failure::Broken(format!("its node failed to handle its files: {cause}"))
}

/// The agent has one thread, which must not wait for a disk.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(broken)?
}
