//! Collectives over several machines. The members on one machine are a team, and only its leader
//! uses the wires, so data crosses to each machine once.

use std::sync::Arc;

use super::Plan;
use super::everywhere::reduce_everywhere;
use super::reduction::climb;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;

/// The members of a communicator, by machine. All members find the same.
pub(crate) struct Teams(Vec<Vec<usize>>);

/// One member's place under a root.
struct Standpoint {
    /// Its leader comes first.
    team: Vec<usize>,
    /// The root comes first.
    leaders: Vec<usize>,
}

impl Teams {
    /// From the machine of each member. `None` if that makes one team, or only teams of one.
    pub fn of(machines: impl Iterator<Item = usize>) -> Option<Arc<Self>> {
        let mut teams = std::collections::BTreeMap::<_, Vec<_>>::new();
        machines
            .enumerate()
            .for_each(|(member, machine)| teams.entry(machine).or_default().push(member));
        let mut teams: Vec<_> = teams.into_values().collect();
        teams.sort_unstable();
        (teams.len() > 1 && teams.iter().any(|team| team.len() > 1)).then(|| Arc::new(Self(teams)))
    }

    /// The root leads its own team.
    fn standpoint(&self, me: usize, root: usize) -> Standpoint {
        let team_of = |member| self.0.iter().position(|team| team.contains(&member)).unwrap_or(0);
        let mut leaders: Vec<usize> = self.0.iter().map(|team| team[0]).collect();
        leaders[team_of(root)] = root;
        let (mut team, leader) = (self.0[team_of(me)].clone(), leaders[team_of(me)]);
        team.sort_by_key(|&member| member != leader);
        leaders.rotate_left(team_of(root));
        Standpoint { team, leaders }
    }

    pub(super) fn broadcast(&self, plan: &mut Plan, buffer: &Buffer, root: usize) {
        let Standpoint { team, leaders } = self.standpoint(plan.comm.me(), root);
        for members in [leaders, team] {
            plan.among(&members, |plan| plan.broadcast(buffer, 0));
        }
    }

    pub(super) fn barrier(&self, plan: &mut Plan) {
        let (me, nothing) = (plan.comm.me(), Buffer::empty());
        let Standpoint { team, leaders } = self.standpoint(me, 0);
        if me != team[0] {
            plan.send(team[0], &nothing);
            return plan.receive(team[0], &nothing);
        }
        team[1..].iter().for_each(|&member| plan.receive(member, &nothing));
        plan.wait();
        plan.among(&leaders, Plan::barrier);
        team[1..].iter().for_each(|&member| plan.send(member, &nothing));
    }

    /// As [`climb`] over all members, for an operation that commutes.
    pub(super) fn climb(
        &self,
        call: &mut Call<'_>,
        plan: &mut Plan,
        root: usize,
        mine: &Buffer,
        sum: Option<&Buffer>,
    ) -> Result<Buffer> {
        let Standpoint { team, leaders } = self.standpoint(plan.comm.me(), root);
        let held = climb_among(call, plan, &team, mine, sum)?;
        climb_among(call, plan, &leaders, &held, sum)
    }

    /// For an operation that commutes.
    pub(super) fn reduce_everywhere(
        &self,
        call: &mut Call<'_>,
        plan: &mut Plan,
        mine: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        let Standpoint { team, leaders } = self.standpoint(plan.comm.me(), 0);
        let held = climb_among(call, plan, &team, mine, Some(result))?;
        plan.among(&leaders, |plan| reduce_everywhere(call, plan, &held, result, true))
            .transpose()?;
        plan.wait();
        plan.among(&team, |plan| plan.broadcast(result, 0));
        Ok(())
    }

    /// Brings each member's block to the first member. `blocks` gives so many from one on.
    pub(super) fn gather(&self, plan: &mut Plan, blocks: impl Fn(usize, usize) -> Buffer) {
        let me = plan.comm.me();
        let team = self.standpoint(me, 0).team;
        if me != team[0] {
            return plan.send(team[0], &blocks(me, 1));
        }
        team[1..].iter().for_each(|&member| plan.receive(member, &blocks(member, 1)));
        if me > 0 {
            plan.wait();
        }
        for other in self.0[1..].iter().filter(|other| me == 0 || me == other[0]) {
            for row in other.chunk_by(|a, b| a + 1 == *b) {
                let row = blocks(row[0], row.len());
                if me == 0 { plan.receive(other[0], &row) } else { plan.send(0, &row) }
            }
        }
    }

    /// All members, in the order of a ring that enters each machine once.
    pub(super) fn ring(&self) -> Vec<usize> {
        self.0.concat()
    }
}

fn climb_among(
    call: &mut Call<'_>,
    plan: &mut Plan,
    members: &[usize],
    mine: &Buffer,
    sum: Option<&Buffer>,
) -> Result<Buffer> {
    match members.iter().position(|&member| member == plan.comm.me()) {
        Some(place) => climb(call, plan, (place, members.len()), |at| members[at], mine, sum),
        None => Ok(mine.clone()),
    }
}
