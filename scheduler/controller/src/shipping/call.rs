//! One call of a node, as its own thread sees it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tonic::{Status, Streaming};
use wasq_core::{AgentId, LeaseId};
use wasq_protocol::Refusal;
use wasq_protocol::node::shipping::Failure;
use wasq_task::Account;

use super::Shared;
use super::scope::Scope;
use crate::clients::as_account;
use crate::engine::{Held, Views};

/// How long a node may keep a call waiting.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a lease is taken to stand before the engine is asked again.
const RECHECK: Duration = Duration::from_millis(20);

/// Why a call ends early.
pub enum Halt {
    /// For good.
    Failed(Failure),
    /// The node may call again.
    Cut(Status),
}

pub struct Call<T> {
    pub shared: Arc<Shared>,
    pub agent: AgentId,
    inbound: Streaming<T>,
    runtime: Handle,
    /// The lease that it is about, and when that was last seen to be this node's.
    lease: Option<(LeaseId, Instant)>,
}

pub fn broken(cause: impl fmt::Display) -> Halt {
    Halt::Failed(Failure::Broken(cause.to_string()))
}

pub fn out_of_turn() -> Halt {
    broken("the node sent a message out of turn")
}

impl<T: Send> Call<T> {
    pub fn new(shared: Arc<Shared>, agent: AgentId, inbound: Streaming<T>) -> Self {
        Self { shared, agent, inbound, runtime: Handle::current(), lease: None }
    }

    pub fn receive(&mut self) -> Result<T, Halt> {
        let message = wait(&self.runtime, self.inbound.message())?.map_err(Halt::Cut)?;
        self.check_lease()?;
        message.ok_or_else(|| Halt::Cut(Status::aborted("the call was cut short")))
    }

    pub fn patiently<F: Future>(&self, work: F) -> Result<F::Output, Halt> {
        wait(&self.runtime, work)
    }

    /// Ties the call to `lease`, if this node is one of its machines.
    pub fn hold(&mut self, lease: LeaseId) -> Result<Held, Halt> {
        let agent = self.agent;
        let held = self.ask(move |views| views.held_by(agent, lease))?;
        self.lease = Some((lease, Instant::now()));
        held.ok_or(Halt::Failed(Failure::Stale))
    }

    /// A node that shares the files has no need of them, nor any right to write them as this does.
    pub fn scope(&self, held: Held) -> Result<Scope, Halt> {
        if !held.apart {
            return Err(broken("the controller takes its node to share the files"));
        }
        Scope::new(held, &self.shared.home, self.shared.private_output).map_err(broken)
    }

    /// Fails once the lease has gone.
    pub fn check_lease(&mut self) -> Result<(), Halt> {
        let Some((lease, _)) = self.lease.filter(|(_, seen)| seen.elapsed() > RECHECK) else {
            return Ok(());
        };
        let agent = self.agent;
        let stands = self.ask(move |views| Ok(views.scheduler.lease_at(agent, lease).is_some()))?;
        self.lease = Some((lease, Instant::now()));
        stands.then_some(()).ok_or(Halt::Failed(Failure::Stale))
    }

    /// Goes on with the rights of `owner` and no others.
    pub fn as_owner<R: Send>(
        &mut self,
        owner: Account,
        work: impl FnOnce(&mut Self) -> Result<R, Halt> + Send,
    ) -> Result<R, Halt> {
        let acted = as_account(owner, || Ok(work(self)));
        acted.map_err(|cause| broken(format_args!("cannot act as the job's owner: {cause}")))?
    }

    fn ask<R: Send + 'static>(
        &self,
        question: impl FnOnce(&Views<'_>) -> Result<R, Refusal> + Send + 'static,
    ) -> Result<R, Halt> {
        let answer = self.patiently(self.shared.engine.ask(question))?;
        answer.map_err(|refusal| Halt::Cut(Status::unavailable(refusal.to_string())))
    }
}

fn wait<F: Future>(runtime: &Handle, work: F) -> Result<F::Output, Halt> {
    let done = runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await });
    done.map_err(|_| Halt::Cut(Status::deadline_exceeded("the transfer stalled")))
}
