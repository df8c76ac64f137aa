//! The collectives that only move data.
//!
//! A gather or a scatter goes straight between each rank and the root. On one node a large block is
//! copied once that way, where a tree would copy it at each level.

use super::Plan;
use super::agreement::check_own;
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Error, Result, count};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Barrier => blocking(barrier),
    MPI_Ibarrier => immediate(barrier),
    MPI_Bcast => blocking(broadcast),
    MPI_Ibcast => immediate(broadcast),
    MPI_Gather => blocking(gather),
    MPI_Igather => immediate(gather),
    MPI_Gatherv => blocking(gather_varied),
    MPI_Igatherv => immediate(gather_varied),
    MPI_Scatter => blocking(scatter),
    MPI_Iscatter => immediate(scatter),
    MPI_Scatterv => blocking(scatter_varied),
    MPI_Iscatterv => immediate(scatter_varied),
    MPI_Allgather => blocking(all_gather),
    MPI_Iallgather => immediate(all_gather),
    MPI_Allgatherv => blocking(all_gather_varied),
    MPI_Iallgatherv => immediate(all_gather_varied),
    MPI_Alltoall => blocking(all_to_all),
    MPI_Ialltoall => immediate(all_to_all),
    MPI_Alltoallv => blocking(all_to_all_varied),
    MPI_Ialltoallv => immediate(all_to_all_varied),
    MPI_Alltoallw => blocking(all_to_all_typed),
    MPI_Ialltoallw => immediate(all_to_all_typed),
};

/// From this many bytes for each rank on, an allgather or an allreduce goes round a ring.
pub(super) const RING_BLOCK_BYTES: usize = 16 << 10;

/// A rank's part in a collective that has a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Root,
    /// It deals with this member, the root.
    Leaf(usize),
    /// It is in the root's group of an intercommunicator.
    Idle,
}

/// The three arguments that describe a buffer.
type Given = (u32, i32, i32);

pub(super) fn is_in_place(address: u32) -> bool {
    address.cast_signed() == abi::IN_PLACE
}

impl Call<'_> {
    #[inline]
    pub(super) fn plan_on(&mut self, comm: i32) -> Result<Plan> {
        let comm = self.comm(comm)?;
        Ok(Plan::new(self, &comm))
    }

    /// This rank's own block, unless it is in place.
    fn own_block(
        &mut self,
        plan: &Plan,
        (address, items, datatype): Given,
    ) -> Result<Option<Buffer>> {
        if is_in_place(address) && !plan.comm.is_inter() {
            return Ok(None);
        }
        self.buffer(address, items, datatype).map(Some)
    }
}

impl Plan {
    pub fn rooted_at(&mut self, root: i32) -> Result<Role> {
        let inter = self.comm.is_inter();
        match root {
            abi::ROOT if inter => return Ok(Role::Root),
            abi::PROC_NULL if inter => return Ok(Role::Idle),
            _ => {}
        }
        let member = self.comm.peer(root, "root").map_err(|error| error.of_class(abi::ERR_ROOT))?;
        if !inter {
            self.terms.root = member.try_into().unwrap_or_default();
        }
        Ok(if member == self.comm.me() { Role::Root } else { Role::Leaf(member) })
    }

    fn copy_own(&mut self, from: &Buffer, to: &Buffer) -> Result<()> {
        check_own(from, to).map(|()| self.copy(from, to))
    }
}

fn barrier(call: &mut Call<'_>, comm: i32) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    plan.barrier(call.job.is_crowded());
    Ok(plan)
}

fn broadcast(
    call: &mut Call<'_>,
    data: u32,
    items: i32,
    datatype: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let role = plan.rooted_at(root)?;
    if role == Role::Idle {
        return Ok(plan);
    }
    let buffer = call.buffer(data, items, datatype)?;
    match (role, plan.comm.is_inter()) {
        (Role::Leaf(root), true) => plan.receive(root, &buffer),
        (_, true) => plan.comm.peers().for_each(|peer| plan.send(peer, &buffer)),
        (_, false) => {
            plan.terms.bytes = buffer.wire_bytes();
            plan.broadcast(&buffer, plan.terms.root.into());
        }
    }
    Ok(plan)
}

/// A gather, or a scatter. Only the root has `blocks`.
fn fan<const INWARDS: bool>(
    call: &mut Call<'_>,
    own: Given,
    blocks: impl FnOnce(&mut Call<'_>, usize) -> Result<Vec<Buffer>>,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    match plan.rooted_at(root)? {
        Role::Idle => {}
        Role::Leaf(root) if INWARDS => plan.send(root, &call.buffer(own.0, own.1, own.2)?),
        Role::Leaf(root) => plan.receive(root, &call.buffer(own.0, own.1, own.2)?),
        Role::Root => {
            let (me, peers) = (plan.comm.me(), plan.comm.peers());
            let blocks = blocks(call, peers.len())?;
            for (peer, block) in peers.clone().zip(&blocks).filter(|(peer, _)| *peer != me) {
                if INWARDS { plan.receive(peer, block) } else { plan.send(peer, block) }
            }
            if peers.contains(&me)
                && let Some(own) = call.own_block(&plan, own)?
            {
                if INWARDS {
                    plan.copy_own(&own, &blocks[me])?
                } else {
                    plan.copy_own(&blocks[me], &own)?
                }
            }
        }
    }
    Ok(plan)
}

fn gather(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    items: i32,
    datatype: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    fan::<true>(
        call,
        (sent, sent_items, sent_type),
        |call, n| call.even_blocks(n, data, items, datatype),
        root,
        comm,
    )
}

fn gather_varied(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    counts: u32,
    offsets: u32,
    datatype: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    let blocks = |call: &mut Call<'_>, n| call.varied_blocks(n, data, counts, offsets, datatype);
    fan::<true>(call, (sent, sent_items, sent_type), blocks, root, comm)
}

fn scatter(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    items: i32,
    datatype: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    fan::<false>(
        call,
        (data, items, datatype),
        |call, n| call.even_blocks(n, sent, sent_items, sent_type),
        root,
        comm,
    )
}

fn scatter_varied(
    call: &mut Call<'_>,
    sent: u32,
    counts: u32,
    offsets: u32,
    sent_type: i32,
    data: u32,
    items: i32,
    datatype: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    let blocks = |call: &mut Call<'_>, n| call.varied_blocks(n, sent, counts, offsets, sent_type);
    fan::<false>(call, (data, items, datatype), blocks, root, comm)
}

fn all_gather(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    items: i32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let (me, size) = (plan.comm.me(), plan.comm.peers().len());
    let blocks = call.even_blocks(size, data, items, datatype)?;
    if !plan.comm.is_inter() {
        plan.terms.bytes = blocks[me].wire_bytes();
    }
    if plan.comm.is_inter() || blocks[me].bytes() >= RING_BLOCK_BYTES {
        return gather_blocks(call, plan, (sent, sent_items, sent_type), &blocks, true);
    }
    if let Some(own) = call.own_block(&plan, (sent, sent_items, sent_type))? {
        plan.copy_own(&own, &blocks[me])?;
    }
    let items = count(items)?;
    plan.gather_everywhere(&blocks[0].items(0, size * items), items, call.job.is_crowded());
    Ok(plan)
}

fn all_gather_varied(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    counts: u32,
    offsets: u32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let blocks = call.varied_blocks(plan.comm.peers().len(), data, counts, offsets, datatype)?;
    let bytes: usize = blocks.iter().map(Buffer::bytes).sum();
    if !plan.comm.is_inter() {
        plan.terms.bytes = bytes.try_into().unwrap_or(u32::MAX);
    }
    gather_blocks(
        call,
        plan,
        (sent, sent_items, sent_type),
        &blocks,
        bytes >= blocks.len() * RING_BLOCK_BYTES,
    )
}

fn gather_blocks(
    call: &mut Call<'_>,
    mut plan: Plan,
    own: Given,
    blocks: &[Buffer],
    large: bool,
) -> Result<Plan> {
    let me = plan.comm.me();
    match call.own_block(&plan, own)? {
        Some(own) if plan.comm.is_inter() => {
            plan.trade(|_| &own, blocks);
            return Ok(plan);
        }
        Some(own) => plan.copy_own(&own, &blocks[me])?,
        None => {}
    }
    if large {
        plan.pass_round(me, |rank| blocks[rank].clone())
    } else {
        plan.trade(|_| &blocks[me], blocks)
    }
    plan.synchronizes = true;
    Ok(plan)
}

/// The blocks to send are not read if their `address` says that they are in place.
fn trade_blocks(
    call: &mut Call<'_>,
    comm: i32,
    address: u32,
    sent: impl FnOnce(&mut Call<'_>, usize) -> Result<Vec<Buffer>>,
    received: impl FnOnce(&mut Call<'_>, usize) -> Result<Vec<Buffer>>,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let (me, peers) = (plan.comm.me(), plan.comm.peers());
    let received = received(call, peers.len())?;
    let sent = match is_in_place(address) && peers.contains(&me) {
        true => received.iter().map(|block| call.snapshot(block)).collect::<Result<_, Error>>()?,
        false => sent(call, peers.len())?,
    };
    plan.trade(|rank| &sent[rank], &received);
    if peers.contains(&me) {
        plan.copy_own(&sent[me], &received[me])?;
    }
    Ok(plan)
}

fn all_to_all(
    call: &mut Call<'_>,
    sent: u32,
    sent_items: i32,
    sent_type: i32,
    data: u32,
    items: i32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    trade_blocks(
        call,
        comm,
        sent,
        |call, n| call.even_blocks(n, sent, sent_items, sent_type),
        |call, n| call.even_blocks(n, data, items, datatype),
    )
}

fn all_to_all_varied(
    call: &mut Call<'_>,
    sent: u32,
    sent_counts: u32,
    sent_offsets: u32,
    sent_type: i32,
    data: u32,
    counts: u32,
    offsets: u32,
    datatype: i32,
    comm: i32,
) -> Result<Plan> {
    trade_blocks(
        call,
        comm,
        sent,
        |call, n| call.varied_blocks(n, sent, sent_counts, sent_offsets, sent_type),
        |call, n| call.varied_blocks(n, data, counts, offsets, datatype),
    )
}

fn all_to_all_typed(
    call: &mut Call<'_>,
    sent: u32,
    sent_counts: u32,
    sent_offsets: u32,
    sent_types: u32,
    data: u32,
    counts: u32,
    offsets: u32,
    datatypes: u32,
    comm: i32,
) -> Result<Plan> {
    trade_blocks(
        call,
        comm,
        sent,
        |call, n| call.typed_blocks(n, sent, sent_counts, sent_offsets, sent_types),
        |call, n| call.typed_blocks(n, data, counts, offsets, datatypes),
    )
}
