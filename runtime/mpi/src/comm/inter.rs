//! Joins two groups in an intercommunicator, and merges one.

use std::sync::Arc;

use super::{Comm, Member};
use crate::abi;
use crate::call::Call;
use crate::collective::Plan;
use crate::error::{Error, Result, int};
use crate::exchange::check_tag;
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Intercomm_create => plain(create),
    MPI_Intercomm_merge => plain(merge),
};

/// In a roll: a rank of the world that is not in the group.
const ABSENT: i32 = -1;

/// A group as its leader sends it: for each rank of the world, its place and its number.
fn roll(world: usize, group: &Comm, numbers: &[i32]) -> Vec<i32> {
    let mut roll = vec![[ABSENT; 2]; world];
    for (place, (member, &number)) in group.members.iter().zip(numbers).enumerate() {
        roll[usize::from(member.rank)] = [int(place), number];
    }
    roll.into_flattened()
}

fn members_of(roll: &[i32]) -> Vec<Member> {
    let mut present: Vec<_> =
        (0..).zip(roll.as_chunks::<2>().0).filter(|(_, entry)| entry[0] != ABSENT).collect();
    present.sort_by_key(|(_, entry)| entry[0]);
    present
        .into_iter()
        .map(|(rank, entry)| Member { rank, number: entry[1].cast_unsigned() })
        .collect()
}

/// Trades rolls with the other group's leader.
fn meet(call: &mut Call<'_>, bridge: i32, other: i32, tag: i32, roll: &[i32]) -> Result<Vec<i32>> {
    let bridge = call.comm(bridge)?;
    let mut leaders =
        vec![bridge.members[bridge.me], bridge.members[bridge.peer(other, "remote leader")?]];
    if leaders[0].rank == leaders[1].rank {
        return Err(Error::new(abi::ERR_RANK, "the remote leader is the local leader itself"));
    }
    leaders.sort_by_key(|leader| leader.rank);
    let leaders: Arc<Comm> = Comm::of(call, leaders)?.for_setup(check_tag(tag)?);
    let both = call.exchange(&leaders, roll)?;
    Ok(both[(1 - leaders.me) * roll.len()..][..roll.len()].to_vec())
}

fn create(
    call: &mut Call<'_>,
    handle: i32,
    leader: i32,
    bridge: i32,
    other: i32,
    tag: i32,
    new: u32,
) -> Result<()> {
    let comm = call.comm(handle)?;
    comm.check_intra()?;
    let (leader, number) = (comm.peer(leader, "local leader")?, call.new_number()?);
    let ours = roll(call.job.ranks.len(), &comm, &call.exchange(&comm, &[number])?);
    let theirs =
        if comm.me == leader { meet(call, bridge, other, tag, &ours)? } else { ours.clone() };
    let (mut plan, theirs) = (Plan::new(call, &comm), call.integers(&theirs)?);
    plan.rooted_at(int(leader))?;
    plan.broadcast(&theirs, leader);
    call.perform(plan)?;

    let mut groups = [members_of(&ours), members_of(&call.integers_in(&theirs)?)];
    if groups[1].is_empty()
        || groups[1].iter().any(|member| ours[2 * usize::from(member.rank)] != ABSENT)
    {
        return Err(Error::new(abi::ERR_COMM, "the two groups have ranks in common"));
    }
    groups.sort_by_key(|group| group[0].rank);
    let joined = Comm::of(call, groups.concat())?.divided(groups[0].len());
    call.put_comm(new, Some(joined), handle).map(drop)
}

fn merge(call: &mut Call<'_>, handle: i32, high: i32, new: u32) -> Result<()> {
    let comm = call.comm(handle)?;
    comm.check_inter()?;
    let number = call.new_number()?;
    let all = call.exchange(&comm, &[(high != 0).into(), number])?;
    let (all, _) = all.as_chunks::<2>();
    let mut order: Vec<usize> = (0..all.len()).collect();
    order.sort_by_key(|&at| all[at][0]);
    let member =
        |&at: &usize| Member { rank: comm.world_rank(at), number: all[at][1].cast_unsigned() };
    let merged = Comm::of(call, order.iter().map(member).collect())?;
    call.put_comm(new, Some(merged), handle).map(drop)
}

impl Comm {
    pub(super) fn check_inter(&self) -> Result<()> {
        if !self.is_inter() {
            return Err(Error::new(abi::ERR_COMM, "the communicator is not an intercommunicator"));
        }
        Ok(())
    }
}
