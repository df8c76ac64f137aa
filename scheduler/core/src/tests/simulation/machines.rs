//! Agents that join, fail and go, and what must hold of the nodes that they bring.

use std::collections::BTreeSet;

use super::agent::Agent;
use super::{World, random};
use crate::booking::LEEWAY;
use crate::marks::Stop;
use crate::*;

impl World {
    pub(super) fn pilot(&self) -> AgentId {
        AgentId(u32::try_from(self.agents.len()).unwrap() - 1)
    }

    pub(super) fn connect(&mut self, id: AgentId, whole: bool) {
        let nodes = match id == self.pilot() {
            true => vec![random::pilot(&mut self.random, id, self.h.now)],
            false => random::offers(&mut self.random, id, whole),
        };
        let agent = &mut self.agents[id.0 as usize];
        (agent.connected, agent.away_since) = (true, None);
        agent.inbox.clear();
        agent.outbox = agent.leases.values().map(|held| held.report.clone()).collect();
        for held in agent.leases.values_mut().filter(|held| held.is_active()) {
            held.is_stale = !self.h.state.leases.contains_key(&held.lease.id);
            self.seen.extend(held.is_stale.then(|| "StaleLease".into()));
        }
        let (journal, leases) = (JournalId(agent.journal), agent.leases.keys().copied().collect());
        self.handle(Event::AgentJoined { agent: id, journal, nodes, leases });
    }

    pub(super) fn fault(&mut self, id: AgentId) {
        let (now, agent) = (self.h.now, &mut self.agents[id.0 as usize]);
        agent.connected = false;
        agent.away_since.get_or_insert(now);
        match self.random.u8(..4) {
            0 => {
                for agent in &mut self.agents {
                    (agent.connected, agent.away_since) = (false, Some(now));
                }
                self.h.restart();
                return self.handle(Event::Tick);
            }
            1 => agent.crash(now),
            2 => {
                agent.leases.clear();
                agent.journal += 1;
            }
            _ => {}
        }
        self.handle(Event::AgentLeft { agent: id });
    }

    pub(super) fn replace_pilot(&mut self) {
        self.handle(Event::AgentRetired { agent: self.pilot(), cause: "was revoked".into() });
        self.agents.pop();
        self.agents.extend([Agent::default(), Agent::default()]);
    }

    /// Nothing waits for a machine that has been away for too long, and past ones take no room.
    pub(super) fn check_absences(&mut self) {
        let state = &self.h.state;
        assert!(state.board.cluster.nodes.len() <= 5 + 3 + 3);
        for lease in state.leases.values() {
            let stop = &state.jobs[&lease.job].marks.get(lease.tasks.start).unwrap().stop;
            self.seen
                .extend(matches!(stop, Some(Stop::Lost { .. })).then(|| "LostFollower".into()));
            for (agent, _) in state.crew(lease).into_iter().filter(|(id, _)| *id != AgentId::LOCAL)
            {
                let since = self.agents[agent.0 as usize].away_since;
                let is_lost = since.is_some_and(|at| at + state.policy.lost_after <= self.h.now);
                assert!(!is_lost || (agent != lease.agent && stop.is_some()), "{lease:?}");
            }
        }
    }

    pub(super) fn check_nodes(&self, lease: &Lease) {
        let (state, job) = (&self.h.state, &self.h.disk.jobs[&lease.job]);
        let Platform { native, architecture, one_machine, .. } = &job.resources.platform;
        let nodes: BTreeSet<_> = lease.shares.iter().map(|share| share.node).collect();
        assert!(!one_machine || nodes.len() == 1);
        for record in nodes.into_iter().map(|node| &state.board.cluster.node(node).record) {
            let traits = &record.offer.traits;
            assert!(self.agents[record.agent.0 as usize].connected);
            assert!(!(*native && traits.wasm_only));
            assert!(architecture.is_none() || *architecture == traits.architecture);
            assert!(traits.only_for.is_none_or(|uid| uid == job.owner.uid));
            let leeway =
                if matches!(job.start, Start::At(_)) { LEEWAY } else { Default::default() };
            assert!(
                lease.is_lookup() || lease.since + lease.walltime <= traits.lifetime.end() + leeway
            );
        }
    }
}
