//! A reduction whose result goes to every rank: round a ring if it is large, and else by doubling.

use super::Plan;
use super::patterns::{RING_BLOCK_BYTES, powers};
use super::reduction::{check_apart, climb};
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::Result;

pub(super) fn all_reduce(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let result = call.buffer(data, items, datatype)?;
    // Open MPI lets a single value pass, so programs rely on that.
    check_apart(sent, data, items > 1)?;
    let mine = call.contribution(&plan, sent, &result)?;
    let commutes = call.choose(&mut plan, op, datatype, &result)?;
    reduce_everywhere(call, &mut plan, &mine, &result, commutes)?;
    Ok(plan)
}

#[inline]
pub(super) fn reduce_everywhere(
    call: &mut Call<'_>,
    plan: &mut Plan,
    mine: &Buffer,
    result: &Buffer,
    commutes: bool,
) -> Result<()> {
    let size = plan.seat().1;
    plan.synchronizes = true;
    if plan.comm.is_inter() {
        // Both groups send, so each must post all its receives before it waits.
        let peers = plan.comm.peers();
        let all = call.temporary(peers.len() * result.count, &result.datatype)?;
        let blocks: Vec<_> =
            (0..peers.len()).map(|rank| all.items(rank * result.count, result.count)).collect();
        plan.trade(|_| mine, &blocks);
        plan.wait();
        plan.copy(&blocks[0], result);
        blocks[1..].iter().for_each(|block| plan.reduce(result, block, result));
        Ok(())
    } else if size == 1 {
        plan.copy(mine, result);
        Ok(())
    } else if let Some(teams) = plan.teams().filter(|_| commutes) {
        teams.reduce_everywhere(call, plan, mine, result)
    } else if commutes && result.bytes() >= size * RING_BLOCK_BYTES && result.count >= size {
        round_a_ring(call, plan, mine, result)
    } else {
        by_doubling(call, plan, mine, result)
    }
}

/// Each block is reduced on one way round, and handed to all on a second.
fn round_a_ring(
    call: &mut Call<'_>,
    plan: &mut Plan,
    mine: &Buffer,
    result: &Buffer,
) -> Result<()> {
    let (me, size) = plan.seat();
    let start = |block: usize| block * result.count / size;
    let block = |of: &Buffer, block: usize| of.items(start(block), start(block + 1) - start(block));
    let room = call.temporary(result.count.div_ceil(size), &result.datatype)?;
    for step in 0..size - 1 {
        let (leaving, coming) = ((me + size - step) % size, (me + size - step - 1) % size);
        let sum = block(result, coming);
        let theirs = room.items(0, sum.count);
        plan.send((me + 1) % size, &block(if step == 0 { mine } else { result }, leaving));
        plan.receive((me + size - 1) % size, &theirs);
        plan.reduce(&theirs, &block(mine, coming), &sum);
    }
    plan.pass_round((me + 1) % size, |index| block(result, index));
    Ok(())
}

/// The first ranks pair off until a power of two is left, and those double. Where ranks take turns
/// on the processors they use a tree instead, which groups the operands in the same way.
#[inline]
fn by_doubling(call: &mut Call<'_>, plan: &mut Plan, mine: &Buffer, result: &Buffer) -> Result<()> {
    let (me, size) = plan.seat();
    let (places, mut held) = (1 << size.ilog2(), mine);
    let pairs = size - places;
    let member = |place: usize| if place < pairs { 2 * place } else { place + pairs };
    let (paired, by_tree) = (me < 2 * pairs, plan.comm.is_crowded && places > 2);
    if paired && me % 2 == 1 {
        plan.send(me - 1, held);
        plan.wait();
        if by_tree {
            plan.broadcast(result, 0)
        } else {
            plan.receive(me - 1, result)
        }
        return Ok(());
    }
    let place = if paired { me / 2 } else { me - pairs };
    if paired {
        let theirs = call.another(result)?;
        plan.receive(me + 1, &theirs);
        plan.reduce(held, &theirs, result);
        held = result;
    }
    if by_tree {
        climb(call, plan, (place, places), member, held, Some(result))?;
        plan.broadcast(result, 0);
        return Ok(());
    }
    for distance in powers(places) {
        plan.send(member(place ^ distance), held);
        absorb(call, plan, member(place ^ distance), held, result)?;
        held = result;
    }
    if paired {
        plan.send(me + 1, result);
    }
    Ok(())
}

/// Receives what `partner` holds, and reduces it with `held`, the lower rank's first.
pub(super) fn absorb(
    call: &mut Call<'_>,
    plan: &mut Plan,
    partner: usize,
    held: &Buffer,
    result: &Buffer,
) -> Result<()> {
    let theirs = call.another(result)?;
    let (left, right) = if plan.seat().0 < partner { (held, &theirs) } else { (&theirs, held) };
    plan.receive(partner, &theirs);
    plan.reduce(left, right, result);
    Ok(())
}
