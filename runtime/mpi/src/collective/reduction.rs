//! The collectives that combine data. Operands stay in rank order unless the operation commutes.

use super::blocks::is_in_place;
use super::everywhere::{all_reduce, reduce_everywhere};
use super::patterns::{powers, tree};
use super::rooted::Role;
use super::{Plan, short};
use crate::abi;
use crate::call::Call;
use crate::datatype::Buffer;
use crate::error::{Error, Result, count};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Reduce => blocking(reduce),
    MPI_Ireduce => immediate(reduce),
    MPI_Allreduce => plain(short::all_reduce),
    MPI_Iallreduce => immediate(all_reduce),
    MPI_Scan => blocking(scan::<true>),
    MPI_Iscan => immediate(scan::<true>),
    MPI_Exscan => blocking(scan::<false>),
    MPI_Iexscan => immediate(scan::<false>),
    MPI_Reduce_scatter_block => blocking(reduce_scatter_evenly),
    MPI_Ireduce_scatter_block => immediate(reduce_scatter_evenly),
    MPI_Reduce_scatter => blocking(reduce_scatter_varied),
    MPI_Ireduce_scatter => immediate(reduce_scatter_varied),
};

impl Call<'_> {
    #[inline]
    pub(super) fn another(&mut self, like: &Buffer) -> Result<Buffer> {
        self.temporary(like.count, &like.datatype)
    }

    /// Sets the plan's operation, and says whether it commutes.
    #[inline]
    pub(super) fn choose(
        &mut self,
        plan: &mut Plan,
        op: i32,
        datatype: i32,
        operand: &Buffer,
    ) -> Result<bool> {
        let op = self.op(op, datatype)?;
        plan.reduces(op, operand.wire_bytes());
        Ok(op.commutes())
    }

    /// A rank's contribution, which may be in place of its `result`.
    #[inline]
    pub(super) fn contribution(
        &mut self,
        plan: &Plan,
        address: u32,
        result: &Buffer,
    ) -> Result<Buffer> {
        if is_in_place(address) && !plan.comm.is_inter() {
            return Ok(result.clone());
        }
        self.buffer_at(address, 0, result.count, result.datatype.clone())
    }
}

pub(super) fn check_apart(sent: u32, data: u32, matters: bool) -> Result<()> {
    if matters && sent == data && sent.cast_signed() != abi::BOTTOM {
        return Err(Error::new(abi::ERR_BUFFER, "the send buffer is also the receive buffer")
            .advise("To reduce in place, give MPI_IN_PLACE as the send buffer."));
    }
    Ok(())
}

/// Reduces up a binomial tree of `size` places, and gives the buffer that then holds this place's
/// part: `mine` or `sum`. Only a place with children needs `sum`.
pub(super) fn climb(
    call: &mut Call<'_>,
    plan: &mut Plan,
    (place, size): (usize, usize),
    member: impl Fn(usize) -> usize,
    mine: &Buffer,
    sum: Option<&Buffer>,
) -> Result<Buffer> {
    let (parent, children) = tree(place, size);
    let (mut held, mut children) = (mine.clone(), children.peekable());
    if children.peek().is_some() {
        let sum = sum.map_or_else(|| call.another(mine), |sum| Ok(sum.clone()))?;
        let theirs = call.another(mine)?;
        for child in children {
            plan.receive(member(child), &theirs);
            plan.reduce(&held, &theirs, &sum);
            held = sum.clone();
        }
    }
    if let Some(parent) = parent {
        plan.send(member(parent), &held);
        plan.wait();
    }
    Ok(held)
}

/// As [`climb`], over all members and up to `top`.
fn climb_to(
    call: &mut Call<'_>,
    plan: &mut Plan,
    top: usize,
    commutes: bool,
    mine: &Buffer,
    sum: Option<&Buffer>,
) -> Result<Buffer> {
    if let Some(teams) = plan.teams().filter(|_| commutes) {
        return teams.climb(call, plan, top, mine, sum);
    }
    let (me, size) = plan.seat();
    climb(call, plan, ((me + size - top) % size, size), |place| (place + top) % size, mine, sum)
}

/// Reduces what each rank of an intercommunicator's other group sends.
fn collect(call: &mut Call<'_>, plan: &mut Plan, result: &Buffer) -> Result<()> {
    let (peers, theirs) = (plan.comm.peers(), call.another(result)?);
    plan.receive(peers.start, result);
    for peer in peers.skip(1) {
        plan.receive(peer, &theirs);
        plan.reduce(result, &theirs, result);
    }
    Ok(())
}

fn reduce(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    root: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    let role = plan.rooted_at(root)?;
    if role == Role::Idle {
        return Ok(plan);
    }
    let buffer = call.buffer(if role == Role::Root { data } else { sent }, items, datatype)?;
    let commutes = call.choose(&mut plan, op, datatype, &buffer)?;
    if plan.comm.is_inter() {
        match role {
            Role::Leaf(root) => plan.send(root, &buffer),
            _ => collect(call, &mut plan, &buffer)?,
        }
        return Ok(plan);
    }
    let ((me, size), root) = (plan.seat(), usize::from(plan.terms.root));
    let result = (role == Role::Root).then_some(&buffer);
    check_apart(sent, data, result.is_some() && items > 0)?;
    let mine = result
        .map_or_else(|| Ok(buffer.clone()), |result| call.contribution(&plan, sent, result))?;
    let top = if commutes { root } else { 0 };
    let held = climb_to(call, &mut plan, top, commutes, &mine, result)?;
    match result {
        Some(result) if size == 1 => plan.copy(&held, result),
        Some(result) if me != top => plan.receive(top, result),
        None if me == top => plan.send(root, &held),
        _ => {}
    }
    Ok(plan)
}

/// By doubling. An exclusive scan is an inclusive one, handed to the next rank.
fn scan<const INCLUSIVE: bool>(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<Plan> {
    let mut plan = call.plan_on(comm)?;
    plan.comm.check_intra()?;
    let (me, size) = plan.seat();
    let has_result = INCLUSIVE || me > 0 || is_in_place(sent);
    let result = call.buffer(if has_result { data } else { sent }, items, datatype)?;
    let mine = call.contribution(&plan, sent, &result)?;
    call.choose(&mut plan, op, datatype, &result)?;
    let (sum, theirs) =
        (if INCLUSIVE { result.clone() } else { call.another(&mine)? }, call.another(&mine)?);
    plan.copy(&mine, &sum);
    for distance in powers(size) {
        if me + distance < size {
            plan.send(me + distance, &sum);
        }
        if me >= distance {
            plan.receive(me - distance, &theirs);
            plan.reduce(&theirs, &sum, &sum);
        }
    }
    if !INCLUSIVE && me + 1 < size {
        plan.send(me + 1, &sum);
    }
    if !INCLUSIVE && me > 0 {
        plan.receive(me - 1, &result);
    }
    Ok(plan)
}

fn reduce_scatter_evenly(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<Plan> {
    let plan = call.plan_on(comm)?;
    let counts = vec![items; plan.comm.size()];
    reduce_scatter(call, plan, sent, data, &counts, datatype, op)
}

fn reduce_scatter_varied(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    counts: u32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<Plan> {
    let plan = call.plan_on(comm)?;
    let counts = call.get_all(counts, plan.comm.size())?;
    reduce_scatter(call, plan, sent, data, &counts, datatype, op)
}

fn reduce_scatter(
    call: &mut Call<'_>,
    mut plan: Plan,
    sent: u32,
    data: u32,
    counts: &[i32],
    datatype: i32,
    op: i32,
) -> Result<Plan> {
    let mut starts = vec![0];
    for &items in counts {
        starts.push(starts[starts.len() - 1] + count(items)?);
    }
    let block = |of: &Buffer, rank: usize| of.items(starts[rank], starts[rank + 1] - starts[rank]);
    let rank = plan.comm.rank();
    let result = call.buffer(data, counts[rank], datatype)?;
    let address = if is_in_place(sent) && !plan.comm.is_inter() { data } else { sent };
    let mine = call.buffer_at(address, 0, starts[counts.len()], result.datatype.clone())?;
    let commutes = call.choose(&mut plan, op, datatype, &mine)?;
    plan.synchronizes = true;
    if plan.comm.is_inter() {
        let sum = call.another(&mine)?;
        reduce_everywhere(call, &mut plan, &mine, &sum, commutes)?;
        plan.copy(&block(&sum, rank), &result);
        return Ok(plan);
    }
    let sum = climb_to(call, &mut plan, 0, commutes, &mine, None)?;
    if rank == 0 {
        (1..counts.len()).for_each(|other| plan.send(other, &block(&sum, other)));
        plan.copy(&block(&sum, 0), &result);
    } else {
        plan.receive(0, &result);
    }
    Ok(plan)
}
