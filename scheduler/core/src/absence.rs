//! Agents that stay away or go for good, and what becomes of their leases.
//!
//! Absence is not recorded, so it counts only while a controller runs. The local agent is never given
//! up: the controller starts it again, and its journal then says what has happened.

use std::collections::{BTreeMap, BTreeSet};

use wasq_task::printable;
use wasq_task::units::Time;

use crate::clock::Jump;
use crate::marks::Stop;
use crate::{AgentId, Change, Mark, Scheduler, Timestamp};

/// The agents that are away and have not been given up, and since when.
#[derive(Debug, Default)]
pub(crate) struct Absences {
    since: BTreeMap<AgentId, Timestamp>,
    in_order: BTreeSet<(Timestamp, AgentId)>,
}

impl Absences {
    /// An absence that has begun goes on.
    pub fn begin(&mut self, agent: AgentId, now: Timestamp) {
        if agent != AgentId::LOCAL {
            self.in_order.insert((*self.since.entry(agent).or_insert(now), agent));
        }
    }

    pub fn carry(&mut self, jump: Jump) {
        for (agent, mut since) in std::mem::take(self).since {
            jump.carry(&mut since);
            self.begin(agent, since);
        }
    }

    pub fn end(&mut self, agent: AgentId) {
        if let Some(since) = self.since.remove(&agent) {
            self.in_order.remove(&(since, agent));
        }
    }
}

impl Scheduler {
    /// For the first event after a restore.
    pub(crate) fn miss_agents(&mut self) {
        for &agent in self.journals.keys().filter(|agent| !self.connected.contains(agent)) {
            self.absences.begin(agent, self.now);
        }
    }

    /// The next agent to be given up, and when.
    pub(crate) fn next_loss(&self) -> Option<(Timestamp, AgentId)> {
        let &(since, agent) = self.absences.in_order.first()?;
        Some((since + self.policy.lost_after, agent))
    }

    pub(crate) fn give_up_absent(&mut self) {
        while let Some((_, agent)) = self.next_loss().filter(|(due, _)| *due <= self.now) {
            self.absences.end(agent);
            self.lose_leases(
                agent,
                &format!("did not answer for {}", Time(self.policy.lost_after)),
            );
            let cluster = &self.board.cluster;
            let own = cluster.of_agent(agent);
            match cluster.among(&own).map(|node| node.until).max() {
                None | Some(Timestamp::NEVER) => {}
                Some(end) if end <= self.now => self.retire(agent, "came to the end of its time"),
                Some(end) => self.absences.begin(agent, end),
            }
        }
    }

    /// Forgets an agent and its nodes. Their numbers go to later nodes, once nothing is left on them.
    pub(crate) fn retire(&mut self, agent: AgentId, cause: &str) {
        if self.journals.remove(&agent).is_none() {
            return;
        }
        self.out.changes.push(Change::AgentGone(agent));
        self.set_connected(agent, false);
        self.absences.end(agent);
        self.lose_leases(agent, &printable(&format!("{cause:.100}")));
        self.configure(self.policy.clone(), vec![(agent, Vec::new())]);
    }

    /// `cause` says what its node did.
    fn lose_leases(&mut self, agent: AgentId, cause: &str) {
        for id in self.leases_at(agent) {
            let lease = &self.leases[&id];
            let mut nodes = lease.shares.iter().map(|share| self.board.cluster.node(share.node));
            let Some(node) = nodes.find(|node| node.record.agent == agent) else { continue };
            let message = format!("was lost: node {} {cause}", node.record.offer.name);
            if lease.agent == agent {
                self.lost(id, message);
                continue;
            }
            // The lead's cores are free only once it has stopped the task.
            let (job, stop) = (lease.job, Stop::Lost { message: message.into() });
            for (tasks, mark) in self.jobs[&job].marks.within(&lease.tasks) {
                if mark.stop.is_none() {
                    self.mark(job, tasks, Mark { stop: Some(stop.clone()), ..mark });
                }
            }
            self.recall(id);
        }
    }
}
