//! The agents that have joined since the controller started, and the nodes that they make.

use std::net::SocketAddr;
use std::sync::Arc;

use tonic::Status;
use wasq_core::{AgentId, Event, Prospect};
use wasq_protocol::node::{Hello, Machine, ToAgent};
use wasq_site::Site;
use wasq_store::Store;
use wasq_task::ContentHash;

use super::dispatch::Dispatch;
use super::{AgentLink, Engine, hosting, now};

/// How the other machines of a lease reach an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contact {
    pub address: SocketAddr,
    /// The hash of the certificate that it shows them.
    pub certificate: ContentHash,
}

pub struct Agent {
    pub link: AgentLink,
    pub machine: Machine,
    pub contact: Option<Contact>,
}

impl<S: Store> Engine<S> {
    pub(super) fn welcome(
        &mut self,
        agent: AgentId,
        link: AgentLink,
        hello: Hello,
        contact: Option<Contact>,
    ) {
        if agent == AgentId::LOCAL {
            self.make_way_for_virtual_nodes();
        } else if let Err(status) = self.check_newcomer(agent, &hello) {
            tracing::warn!(cause = status.message(), "turned a node away");
            let _ = link.send(Err(status));
            return;
        }
        let Hello { mut machine, journal, leases, .. } = hello;
        hosting::bound(&mut machine);
        let nodes = hosting::offers(&self.site, agent, &machine, now());
        tracing::info!(machine = machine.name, nodes = nodes.len(), "an agent has joined");
        self.round.dispatches.push(Dispatch::Plain(link.clone(), ToAgent::Welcome));
        self.agents.insert(agent, Agent { link, machine, contact });
        self.observe(Event::AgentJoined { agent, journal, nodes, leases });
        if agent == AgentId::LOCAL {
            self.agent_joined.notify_one();
        }
    }

    fn check_newcomer(&self, agent: AgentId, hello: &Hello) -> Result<(), Status> {
        let name = &hello.machine.name;
        if self.site.is_virtual() {
            return Err(no_real_nodes());
        }
        if self.scheduler.agent_named(name).is_some_and(|holder| holder != agent) {
            let cause = format!("there is a node named {name} already; choose another with --name");
            return Err(Status::already_exists(cause));
        }
        Ok(())
    }

    pub(super) fn is_current(&self, agent: AgentId, link: &AgentLink) -> bool {
        self.agents.get(&agent).is_some_and(|current| current.link.same_channel(link))
    }

    pub(super) fn retire(&mut self, agent: AgentId, cause: String) {
        if agent != AgentId::LOCAL {
            self.agents.remove(&agent);
            self.observe(Event::AgentRetired { agent, cause });
        }
    }

    pub(super) fn expect(&mut self, mut prospects: Vec<Prospect>) {
        prospects.retain(|_| !self.site.is_virtual());
        self.observe(Event::Expect(prospects));
    }

    /// The site says nothing of other machines' nodes, so only the local agent's change.
    pub(super) fn configure(&mut self, site: Arc<Site>) {
        self.site = site;
        self.make_way_for_virtual_nodes();
        let id = AgentId::LOCAL;
        let offers = |local: &Agent| (id, hosting::offers(&self.site, id, &local.machine, now()));
        let offers = self.agents.get(&id).map(offers).into_iter().collect();
        self.observe(Event::Configure { policy: self.site.policy.clone(), offers });
    }

    fn make_way_for_virtual_nodes(&mut self) {
        if !self.site.is_virtual() {
            return;
        }
        let remote = self.scheduler.agents().filter(|&agent| agent != AgentId::LOCAL);
        for agent in remote.collect::<Vec<_>>() {
            if let Some(Agent { link, .. }) = self.agents.get(&agent) {
                let _ = link.send(Err(no_real_nodes()));
            }
            self.retire(agent, "made way for virtual nodes".into());
        }
        self.expect(Vec::new());
    }
}

fn no_real_nodes() -> Status {
    Status::failed_precondition(
        "the controller runs a site of virtual nodes, which no machine joins",
    )
}
