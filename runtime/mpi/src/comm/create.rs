//! Makes communicators from others, and frees them.

use std::sync::Arc;

use super::{Comm, Member};
use crate::abi;
use crate::call::Call;
use crate::collective::Plan;
use crate::error::{Error, Result, int};
use crate::exchange::check_tag;
use crate::link::{Import, imports};
use crate::transport::Channel;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Comm_dup => blocking(duplicate),
    MPI_Comm_idup => immediate(duplicate),
    MPI_Comm_dup_with_info => blocking(|call: &mut Call<'_>, comm: i32, info: i32, new: u32| {
        call.check_info(info).and_then(|()| duplicate(call, comm, new))
    }),
    MPI_Comm_split => plain(split),
    MPI_Comm_split_type => plain(split_by_node),
    MPI_Comm_create => plain(create),
    MPI_Comm_create_group => plain(create_among),
    MPI_Comm_free => plain(free),
};

impl Comm {
    /// The same ranks, under the numbers that each has chosen.
    fn renumbered(&self, call: &Call<'_>, numbers: &[i32]) -> Result<Self> {
        let member = |(old, number): (&Member, &i32)| Member {
            rank: old.rank,
            number: number.cast_unsigned(),
        };
        let comm = Self::of(call, self.members.iter().zip(numbers).map(member).collect())?;
        Ok(Self { local: self.local.clone(), peers: self.peers.clone(), ..comm })
    }
}

impl Call<'_> {
    /// The same ranks under no handle, for the collectives of a window or a file.
    pub fn private_copy(&mut self, comm: &Arc<Comm>) -> Result<Arc<Comm>> {
        comm.check_intra()?;
        let number = self.new_number()?;
        let numbers = self.exchange(comm, &[number])?;
        comm.renumbered(self, &numbers).map(Arc::new)
    }

    /// Drops what the rank keeps for a communicator that it is done with.
    pub fn forget(&mut self, comm: &Comm) {
        self.state().queues.forget(comm.context(Channel::User).comm());
    }

    /// The communicator of the ranks that give the same colour, in the order of their keys.
    pub fn split(
        &mut self,
        comm: &Arc<Comm>,
        color: Option<i32>,
        key: i32,
    ) -> Result<Option<Comm>> {
        let number = self.new_number()?;
        let all = self.exchange(comm, &[color.unwrap_or(abi::UNDEFINED), key, number])?;
        let (all, _) = all.as_chunks::<3>();
        let first_group =
            if comm.is_inter() { comm.local.start.max(comm.peers.start) } else { all.len() };
        let mut chosen: Vec<usize> =
            (0..all.len()).filter(|&at| Some(all[at][0]) == color).collect();
        chosen.sort_by_key(|&at| (at >= first_group, all[at][1]));
        let in_first = chosen.partition_point(|&at| at < first_group);
        if in_first == 0 || (comm.is_inter() && in_first == chosen.len()) {
            return Ok(None);
        }
        let member =
            |&at: &usize| Member { rank: comm.world_rank(at), number: all[at][2].cast_unsigned() };
        let new = Comm::of(self, chosen.iter().map(member).collect())?;
        Ok(Some(if comm.is_inter() { new.divided(in_first) } else { new }))
    }
}

fn duplicate(call: &mut Call<'_>, handle: i32, new: u32) -> Result<Plan> {
    let (comm, number) = (call.comm(handle)?, call.new_number()?);
    // The handle and the attributes are given at once. The others' numbers come when they do.
    let mut own = vec![0; comm.members()];
    own[comm.me] = number;
    let copy = call.put_comm(new, Some(comm.renumbered(call, &own)?), handle)?;
    call.copy_topology(handle, copy)?;
    call.copy_attributes(handle, copy)?;
    let (mut plan, numbers) = call.plan_exchange(&comm, &[number])?;
    plan.then(move |call| {
        let whole = comm.renumbered(call, &call.integers_in(&numbers)?)?;
        call.state().comms.made.get_mut(copy).map(|made| *made = Arc::new(whole))
    });
    Ok(plan)
}

fn split(call: &mut Call<'_>, handle: i32, color: i32, key: i32, new: u32) -> Result<()> {
    let comm = call.comm(handle)?;
    if color < 0 && color != abi::UNDEFINED {
        return Err(Error::argument(format_args!("the colour is negative: {color}")));
    }
    let part = call.split(&comm, (color >= 0).then_some(color), key)?;
    call.put_comm(new, part, handle).map(drop)
}

/// A node's colour is the number of its first rank.
fn split_by_node(
    call: &mut Call<'_>,
    comm: i32,
    kind: i32,
    key: i32,
    info: i32,
    new: u32,
) -> Result<()> {
    call.comm(comm)?;
    call.check_info(info)?;
    let node = call.job.host_name(call.rank.number);
    let is_there = |rank| call.job.host_name(rank) == node && call.job.link_to(rank).is_none();
    let first_there = (0..call.rank.number).find(|&rank| is_there(rank));
    let color = first_there.unwrap_or(call.rank.number).into();
    match kind {
        abi::COMM_TYPE_SHARED => split(call, comm, color, key, new),
        abi::UNDEFINED => split(call, comm, abi::UNDEFINED, key, new),
        _ => Err(Error::argument("the type is not MPI_COMM_TYPE_SHARED or MPI_UNDEFINED")),
    }
}

/// The members of `comm` that a group holds, in the group's order.
fn members_in(call: &mut Call<'_>, comm: &Comm, group: i32) -> Result<Vec<Member>> {
    let local = &comm.members[comm.local.clone()];
    let find = |&rank: &u16| {
        local.iter().find(|member| member.rank == rank).copied().ok_or_else(|| {
            Error::new(
                abi::ERR_GROUP,
                format_args!("the group holds rank {rank}, which the communicator does not"),
            )
        })
    };
    call.group(group)?.ranks.iter().map(find).collect()
}

fn create(call: &mut Call<'_>, handle: i32, group: i32, new: u32) -> Result<()> {
    let comm = call.comm(handle)?;
    let members = members_in(call, &comm, group)?;
    let place = members.iter().position(|member| member.rank == call.rank.number);
    // Ranks may give different groups, which then share no rank.
    let color = place.map(|_| if comm.is_inter() { 0 } else { members[0].rank.into() });
    let part = call.split(&comm, color, int(place.unwrap_or(0)))?;
    let wanted = members.iter().map(|member| member.rank);
    if part.as_ref().is_some_and(|part| !wanted.eq(part.ranks(&part.local))) {
        return Err(Error::new(
            abi::ERR_GROUP,
            "the ranks of the group do not all give the same group",
        ));
    }
    call.put_comm(new, part, handle).map(drop)
}

fn create_among(call: &mut Call<'_>, handle: i32, group: i32, tag: i32, new: u32) -> Result<()> {
    let comm = call.comm(handle)?;
    comm.check_intra()?;
    let members = members_in(call, &comm, group)?;
    if !members.iter().any(|member| member.rank == call.rank.number) {
        return call.put(new, abi::COMM_NULL);
    }
    let (among, number) = (Comm::of(call, members)?.for_setup(check_tag(tag)?), call.new_number()?);
    let numbers = call.exchange(&among, &[number])?;
    call.put_comm(new, Some(among.renumbered(call, &numbers)?), handle).map(drop)
}

fn free(call: &mut Call<'_>, address: u32) -> Result<()> {
    call.free(address, |call, handle| {
        call.concern(handle);
        call.state().comms.made.get(handle)?;
        call.retire(handle)?;
        let comm = call.state().comms.made.remove(handle)?;
        call.forget(&comm);
        Ok(())
    })
}
