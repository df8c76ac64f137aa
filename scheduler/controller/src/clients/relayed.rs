//! Clients on other machines, and the way from a client to a task on another machine.
//!
//! A node could name any account. So it is believed only for the owner of an `account` job that it
//! is running, which it could act for in any case, and only for as long as that job lasts.

use std::io;

use wasq_core::{AgentId, Selector};
use wasq_protocol::{Answer, Refusal, Reply};
use wasq_task::Account;

use super::Clients;
use super::requests::Client;
use super::wire::Wire;
use crate::nodes::Via;

impl Clients {
    /// The account that a node may speak for as `uid`.
    pub(super) async fn vouched_for(&self, via: Via, uid: u32) -> Result<Account, Refusal> {
        let owner = self.engine.ask(move |views| {
            let job = views.scheduler.account_job_at(via.agent, uid);
            job.map(|job| job.owner).ok_or(Refusal::NotRelayed)
        });
        if via.is_shared { owner.await } else { Err(Refusal::NotRelayed) }
    }
}

impl Client {
    /// Turns the connection into a tunnel to a task's door, or gives it back with its answer.
    pub async fn reach(
        &self,
        selector: Selector,
        mut wire: Wire,
    ) -> io::Result<Option<(Wire, Answer)>> {
        let (uid, here) =
            (self.caller.account.uid, self.via.map_or(AgentId::LOCAL, |via| via.agent));
        let far_lease = self.ask(move |views| {
            let lease = views.scheduler.running_lease(selector);
            let Some(lease) = lease.filter(|lease| lease.agent != here) else { return Ok(None) };
            // As at the door itself, to be an administrator is not enough.
            match views.scheduler.job(lease.job).is_some_and(|job| job.owner.uid == uid) {
                true => Ok(Some((lease.agent, lease.id))),
                false => Err(Refusal::NotOwner { id: selector.id }),
            }
        });
        let opened = match far_lease.await {
            Ok(Some((agent, lease))) => self.shared.gate.reach(agent, lease, uid).await,
            Ok(None) => return Ok(Some((wire, Ok(Reply::Done)))),
            Err(refusal) => Err(refusal),
        };
        match opened {
            Ok((tunnel, _place)) => {
                wire.send(&Answer::Ok(Reply::Tunnel)).await?;
                tunnel.carry(wire.into_stream()).await;
                Ok(None)
            }
            Err(refusal) => Ok(Some((wire, Err(refusal)))),
        }
    }
}
