//! Put, get and the atomic updates. Each is done, at both ends, when its call returns.

use std::sync::Arc;

use super::Window;
use super::remote::Access;
use crate::abi;
use crate::call::Call;
use crate::datatype::{Buffer, Datatype, Number};
use crate::error::{Error, Result, count};
use crate::link::{Import, imports};
use crate::memory::{Memory, Target};
use crate::op;
use crate::sync::lock;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Put => plain(put),
    MPI_Rput => finished(put),
    MPI_Get => plain(get),
    MPI_Rget => finished(get),
    MPI_Accumulate => plain(accumulate),
    MPI_Raccumulate => finished(accumulate),
    MPI_Get_accumulate => plain(get_accumulate),
    MPI_Rget_accumulate => finished(get_accumulate),
    MPI_Fetch_and_op => plain(fetch_and_op),
    MPI_Compare_and_swap => plain(compare_and_swap),
};

/// Some items in another rank's part of a window, which this rank may reach now.
struct Remote {
    window: Arc<Window>,
    rank: usize,
    /// That rank runs on another machine.
    is_away: bool,
    address: i64,
    /// The items' count and datatype, at no address.
    shape: Buffer,
}

impl Remote {
    /// `None` for `MPI_PROC_NULL`.
    fn new(
        call: &mut Call<'_>,
        window: i32,
        (rank, displacement): (i32, i32),
        (items, datatype): (i32, i32),
    ) -> Result<Option<Self>> {
        let window = call.window(window)?;
        let mut shape = Buffer::empty();
        (shape.count, shape.datatype) = (count(items)?, call.datatype(datatype)?);
        let Some(rank) = window.target(rank)? else { return Ok(None) };
        call.enter_epoch(&window, rank)?;
        let is_away = call.job.link_to(window.parts[rank].owner).is_some();
        let address = window.locate((rank, is_away), displacement, shape.span())?;
        Ok(Some(Self { window, rank, is_away, address, shape }))
    }

    /// Has another machine do the work. `given` is contiguous.
    fn ask(
        &self,
        call: &mut Call<'_>,
        access: Access,
        given: &Buffer,
        result: Option<&Buffer>,
    ) -> Result<()> {
        let (own, Buffer { count, datatype, .. }) = (call.memory, &self.shape);
        let fetched = match result {
            Some(result) if result.is_contiguous() => result.clone(),
            Some(_) => call.temporary(*count, datatype)?,
            None => Buffer::empty(),
        };
        let (part, items) = ((&*self.window, self.rank), (self.address, &self.shape));
        call.reach_away(part, items, access, given.packed(own)?, fetched.packed(own)?)?;
        let scattered = result.filter(|result| !result.is_contiguous());
        scattered.map_or(Ok(()), |result| call.copy(&fetched, result))
    }

    fn reach(
        &self,
        call: &Call<'_>,
        work: impl FnOnce(&Buffer, &Memory) -> Result<()>,
    ) -> Result<()> {
        let target = self.window.comm.world_rank(self.rank);
        if let Some(network) = call.job.network.as_ref().filter(|_| target != call.rank.number) {
            network.reached(target, self.shape.bytes());
        }
        let memory = call.job.memory_of(target)?;
        let Buffer { count, datatype, .. } = &self.shape;
        work(&Buffer::new(&memory, self.address, *count, datatype.clone())?, &memory)
    }

    /// Lets `change` see and change the packed items, while no other update of that rank's part
    /// is under way.
    fn update(
        &self,
        call: &mut Call<'_>,
        change: impl FnOnce(Target<'_>) -> Result<bool>,
    ) -> Result<()> {
        let scattered = !self.shape.is_contiguous();
        let copy =
            call.temporary(if scattered { self.shape.count } else { 0 }, &self.shape.datatype)?;
        let copy = copy.packed(call.memory)?;
        let _alone = lock(&self.window.parts[self.rank].updating);
        self.reach(call, |items, memory| {
            if !scattered {
                return change(items.packed(memory)?).map(drop);
            }
            items.pack(memory, copy)?;
            if change(copy)? { items.unpack(memory, copy.source()) } else { Ok(()) }
        })
    }
}

/// The rule of a send and its receive holds between an origin and a target too.
fn check_match(from: &Buffer, to: &Buffer) -> Result<()> {
    if !to.datatype.accepts(from.stamp(), from.bytes()) {
        return Err(Error::new(abi::ERR_TYPE, format_args!("{from} cannot be stored as {to}")));
    }
    if from.bytes() > to.bytes() {
        return Err(Error::new(abi::ERR_TRUNCATE, format_args!("{from} do not fit in {to}")));
    }
    Ok(())
}

fn put(
    call: &mut Call<'_>,
    origin: u32,
    items: i32,
    datatype: i32,
    rank: i32,
    displacement: i32,
    target_items: i32,
    target_type: i32,
    window: i32,
) -> Result<()> {
    let remote = Remote::new(call, window, (rank, displacement), (target_items, target_type))?;
    let Some(remote) = remote else { return Ok(()) };
    let origin = call.buffer(origin, items, datatype)?;
    check_match(&origin, &remote.shape)?;
    let origin = call.contiguous(&origin)?;
    if remote.is_away {
        return remote.ask(call, Access::Put, &origin, None);
    }
    let data = origin.packed(call.memory)?.source();
    remote.reach(call, |target, memory| target.unpack(memory, data))
}

fn get(
    call: &mut Call<'_>,
    origin: u32,
    items: i32,
    datatype: i32,
    rank: i32,
    displacement: i32,
    target_items: i32,
    target_type: i32,
    window: i32,
) -> Result<()> {
    let remote = Remote::new(call, window, (rank, displacement), (target_items, target_type))?;
    let Some(remote) = remote else { return Ok(()) };
    let origin = call.buffer(origin, items, datatype)?;
    check_match(&remote.shape, &origin)?;
    if remote.is_away {
        return remote.ask(call, Access::Get, &Buffer::empty(), Some(&origin));
    }
    let own = call.memory;
    if origin.is_contiguous() {
        return remote.reach(call, |target, memory| target.pack(memory, origin.packed(own)?));
    }
    let copy = call.temporary(remote.shape.count, &remote.shape.datatype)?;
    remote.reach(call, |target, memory| target.pack(memory, copy.packed(own)?))?;
    call.copy(&copy, &origin)
}

fn accumulate(
    call: &mut Call<'_>,
    origin: u32,
    items: i32,
    datatype: i32,
    rank: i32,
    displacement: i32,
    target_items: i32,
    target_type: i32,
    op: i32,
    window: i32,
) -> Result<()> {
    let remote = Remote::new(call, window, (rank, displacement), (target_items, target_type))?;
    let Some(remote) = remote else { return Ok(()) };
    if op == abi::NO_OP {
        return Err(Error::new(abi::ERR_OP, "MPI_NO_OP is only for calls that fetch a result"));
    }
    let origin = call.buffer(origin, items, datatype)?;
    combine(call, &remote, &origin, op, None)
}

fn get_accumulate(
    call: &mut Call<'_>,
    origin: u32,
    items: i32,
    datatype: i32,
    result: u32,
    result_items: i32,
    result_type: i32,
    rank: i32,
    displacement: i32,
    target_items: i32,
    target_type: i32,
    op: i32,
    window: i32,
) -> Result<()> {
    let remote = Remote::new(call, window, (rank, displacement), (target_items, target_type))?;
    let Some(remote) = remote else { return Ok(()) };
    let origin =
        if op == abi::NO_OP { Buffer::empty() } else { call.buffer(origin, items, datatype)? };
    let result = call.buffer(result, result_items, result_type)?;
    check_match(&remote.shape, &result)?;
    combine(call, &remote, &origin, op, Some(&result))
}

fn fetch_and_op(
    call: &mut Call<'_>,
    origin: u32,
    result: u32,
    datatype: i32,
    rank: i32,
    displacement: i32,
    op: i32,
    window: i32,
) -> Result<()> {
    get_accumulate(
        call,
        origin,
        1,
        datatype,
        result,
        1,
        datatype,
        rank,
        displacement,
        1,
        datatype,
        op,
        window,
    )
}

/// Combines `origin` into the remote items, after copying them to `result`.
fn combine(
    call: &mut Call<'_>,
    remote: &Remote,
    origin: &Buffer,
    op: i32,
    result: Option<&Buffer>,
) -> Result<()> {
    check_match(origin, &remote.shape)?;
    if remote.shape.bytes() == 0 {
        return Ok(());
    }
    let kernel = op::kernel(op, &remote.shape.datatype)?;
    // Programs pass one variable as both the origin and the result.
    let origin = if result.is_some() { call.snapshot(origin)? } else { call.contiguous(origin)? };
    if remote.is_away {
        let access = Access::combine(op, &remote.shape.datatype, result.is_some());
        return remote.ask(call, access, &origin, result);
    }
    let own = call.memory;
    remote.update(call, |items| {
        result.map_or(Ok(()), |result| result.unpack(own, items.source()))?;
        let changed = items.part(0, origin.bytes());
        kernel(changed.source(), origin.packed(own)?.source(), changed);
        Ok(changed.len() > 0)
    })
}

fn compare_and_swap(
    call: &mut Call<'_>,
    origin: u32,
    compare: u32,
    result: u32,
    datatype: i32,
    rank: i32,
    displacement: i32,
    window: i32,
) -> Result<()> {
    let remote = Remote::new(call, window, (rank, displacement), (1, datatype))?;
    let Some(remote) = remote else { return Ok(()) };
    let number =
        Datatype::predefined(datatype).filter(|one| one.pair.is_none()).and_then(|one| one.element);
    if number.is_none_or(|element| matches!(element.number(), Number::Real | Number::Complex)) {
        let text = format_args!("only an integer can be swapped, not {}", *remote.shape.datatype);
        return Err(Error::new(abi::ERR_TYPE, text));
    }
    let (own, size) = (call.memory, remote.shape.bytes());
    let value = |address: u32| own.bytes(address.into(), size).map(|bytes| bytes.source().to_vec());
    let (new, expected, result) =
        (value(origin)?, value(compare)?, own.bytes(result.into(), size)?);
    if remote.is_away {
        let (part, items) = ((&*remote.window, remote.rank), (remote.address, &remote.shape));
        let both = &mut [expected, new].concat()[..];
        return call.reach_away(part, items, Access::Swap, both.into(), result);
    }
    remote.update(call, |item| {
        let old = item.source().to_vec();
        if old == expected {
            item.copy_from(new[..].into());
        }
        result.copy_from(old[..].into());
        Ok(old == expected)
    })
}
