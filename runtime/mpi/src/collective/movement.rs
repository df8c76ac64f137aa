//! The collectives in which every rank hears from every other.

use super::Plan;
use super::blocks::{Given, is_in_place};
use super::patterns::RING_BLOCK_BYTES;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Error, Result, count};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Barrier => blocking(barrier),
    MPI_Ibarrier => immediate(barrier),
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

fn barrier(call: &mut Call<'_>, comm: i32) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    plan.barrier();
    Ok(plan)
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
    plan.gather_everywhere(&blocks[0].items(0, size * items), items);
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
        plan.gather_round_a_ring(blocks)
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
