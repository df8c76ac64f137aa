//! The collectives that move data to or from a root.
//!
//! A gather or a scatter goes straight between each rank and the root. On one node a large block is
//! copied once that way, where a tree would copy it at each level.

use super::Plan;
use super::blocks::Given;
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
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
};

/// A rank's part in a collective that has a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Root,
    /// It deals with this member, the root.
    Leaf(usize),
    /// It is in the root's group of an intercommunicator.
    Idle,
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
