//! The short way for an allreduce of a few plain values, which iterative solvers make all the time.
//!
//! It doubles as a plan would, with the same messages, but takes each step at once. Where a message
//! is late, or anything is unusual, a plan takes over from that step.

use super::blocks::is_in_place;
use super::everywhere;
use super::patterns::powers;
use crate::call::Call;
use crate::datatype::Datatype;
use crate::diagnosis::Site;
use crate::error::Result;
use crate::exchange::{Pattern, Sender};
use crate::op::Op;
use crate::transport::{Channel, EAGER_BYTES, Terms};

enum Progress {
    None,
    /// The rank has entered the collective, and stands in the round of this distance.
    Some {
        tag: i32,
        distance: usize,
        has_sent: bool,
    },
    Done,
}

pub(super) fn all_reduce(
    call: &mut Call<'_>,
    sent: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<()> {
    let source = if is_in_place(sent) { data } else { sent };
    let progress = if sent != data {
        double(call, source, data, items, datatype, op, comm)?
    } else {
        Progress::None
    };
    let plan = match progress {
        Progress::Done => return Ok(()),
        Progress::None => everywhere::all_reduce(call, sent, data, items, datatype, op, comm)?,
        Progress::Some { tag, distance, has_sent } => {
            let (mut plan, result) = (call.plan_on(comm)?, call.buffer(data, items, datatype)?);
            let (mine, (me, size)) = (call.buffer(source, items, datatype)?, plan.seat());
            call.choose(&mut plan, op, datatype, &result)?;
            (plan.tag, plan.synchronizes) = (Some(tag), true);
            for round in powers(size).filter(|&round| round >= distance) {
                let held = if round == 1 { &mine } else { &result };
                if round > distance || !has_sent {
                    plan.send(me ^ round, held);
                }
                everywhere::absorb(call, &mut plan, me ^ round, held, &result)?;
            }
            plan
        }
    };
    call.perform(plan)
}

#[inline(always)]
fn double(
    call: &mut Call<'_>,
    source: u32,
    data: u32,
    items: i32,
    datatype: i32,
    op: i32,
    comm: i32,
) -> Result<Progress> {
    let (Some(mine), Some(result)) =
        (call.plain(source, items, datatype), call.plain(data, items, datatype))
    else {
        return Ok(Progress::None);
    };
    let comm = call.comm(comm)?;
    let (me, size) = (comm.me(), comm.members());
    let is_even = !comm.is_inter() && !comm.is_crowded && comm.teams.is_none();
    let doubles = size > 1 && size.is_power_of_two() && is_even;
    let op = Op::find_predefined(op, &Datatype::named(datatype));
    let (Some(Op::Predefined { code, kernel }), true) =
        (op, doubles && mine.bytes.len() <= EAGER_BYTES)
    else {
        return Ok(Progress::None);
    };
    let terms = Terms { op: code, bytes: mine.label().0, ..Terms::of(call.function) };
    let (tag, context) =
        (call.join(&comm, terms, Site::PRESENT)?, comm.context(Channel::Collective));
    let mut held = mine.bytes.source();
    for distance in powers(size) {
        let (partner, to) = (me ^ distance, comm.world_rank(me ^ distance));
        if !call.may_buffer(to, held.len()) {
            return Ok(Progress::Some { tag, distance, has_sent: false });
        }
        let envelope =
            comm.envelope(partner, Channel::Collective, tag, mine.label(), terms, Site::PRESENT);
        call.trace_send(to, &envelope);
        call.job.send_eager(to, envelope, held)?;
        let reduced = call.receive_next(
            &Pattern { context, sender: Sender::Rank(to), tag },
            |envelope, theirs| {
                let (left, right) = if me < partner { (held, theirs) } else { (theirs, held) };
                (envelope.terms() == terms && envelope.stamp == mine.stamp)
                    .then(|| kernel(left, right, result.bytes))
            },
        );
        if reduced.is_none() {
            return Ok(Progress::Some { tag, distance, has_sent: true });
        }
        held = result.bytes.source();
    }
    call.state().collectives.history.finish(context, tag);
    Ok(Progress::Done)
}
