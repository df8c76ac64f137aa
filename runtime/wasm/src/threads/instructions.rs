//! The host's side of `memory.grow`, `memory.atomic.wait` and `memory.atomic.notify`.
//!
//! `unsafe` is needed because wasmtime gives shared memory only as cells.

#![expect(unsafe_code, reason = "atomic reads of shared memory")]

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use wasmtime::{Caller, Func, Instance, Ref, Result, Store, Trap};

use super::Threads;
use super::futex::Wait;
use crate::module::Data;
use crate::prepare::{HOST_CALLS, HostCall, START};
use crate::{exact, lock};

/// Fills a threaded instance's table of host calls, and then runs its start function.
pub(crate) fn initialise(store: &mut Store<Data>, instance: Instance) -> Result<()> {
    if store.data().wasi.process().threads.is_none() {
        return Ok(());
    }
    let table = instance.get_table(&mut *store, HOST_CALLS);
    let table = table.ok_or_else(|| wasmtime::format_err!("it was not prepared for threads"))?;
    for call in HostCall::ALL {
        let function = match call {
            HostCall::Grow => Func::wrap(&mut *store, grow),
            HostCall::Wait32 => Func::wrap(&mut *store, wait32),
            HostCall::Wait64 => Func::wrap(&mut *store, wait64),
            HostCall::Notify => Func::wrap(&mut *store, notify),
        };
        table.set(&mut *store, call as u64, Ref::Func(Some(function)))?;
    }
    match instance.get_func(&mut *store, START) {
        Some(start) => start.typed::<(), ()>(&*store)?.call(store, ()),
        None => Ok(()),
    }
}

fn threads<'a>(caller: &'a Caller<'_, Data>) -> &'a Threads {
    caller.data().wasi.process().threads.as_ref().expect("only a threaded instance has these calls")
}

fn grow(caller: Caller<'_, Data>, pages: u32) -> u32 {
    let Threads { memory, share, .. } = threads(&caller);
    let mut share = lock(share);
    let bytes = |pages: u64| pages * memory.page_size();
    let (current, maximum) = (memory.size(), memory.ty().maximum());
    let allowed = share.grow(bytes(current), bytes(current + u64::from(pages)), maximum.map(bytes));
    let before = allowed.then(|| memory.grow(pages.into()).ok()).flatten();
    before.and_then(|pages| pages.try_into().ok()).unwrap_or(u32::MAX)
}

fn wait32(
    mut caller: Caller<'_, Data>,
    base: u32,
    value: u32,
    nanos: i64,
    offset: u32,
) -> Result<u32> {
    exact::take_turn(&mut caller)?;
    let word = locate::<u32>(&caller, base, offset)?;
    // SAFETY: the word is aligned and inside the memory, which the caller's store keeps mapped.
    let atomic = unsafe { AtomicU32::from_ptr(word) };
    wait(&caller, word.addr(), nanos, &|| atomic.load(SeqCst) == value.to_le())
}

fn wait64(
    mut caller: Caller<'_, Data>,
    base: u32,
    value: u64,
    nanos: i64,
    offset: u32,
) -> Result<u32> {
    exact::take_turn(&mut caller)?;
    let word = locate::<u64>(&caller, base, offset)?;
    // SAFETY: as in `wait32`.
    let atomic = unsafe { AtomicU64::from_ptr(word) };
    wait(&caller, word.addr(), nanos, &|| atomic.load(SeqCst) == value.to_le())
}

fn wait(
    caller: &Caller<'_, Data>,
    address: usize,
    nanos: i64,
    is_unchanged: &dyn Fn() -> bool,
) -> Result<u32> {
    let thread = &caller.data().wasi;
    let job = &thread.process().job;
    let rank = job.rank(thread.name.rank);
    let timeout = nanos.try_into().ok().map(Duration::from_nanos);
    let may_spin = job.has_a_cpu_for_each_thread() && job.turns.is_none();
    let wait = Wait { address, is_unchanged, timeout, may_spin };
    let why = rank.futex.wait(&wait, &rank.host.clock).map_err(|stop| job.unwind(stop))?;
    exact::end_turn(caller.data());
    Ok(why as u32)
}

fn notify(mut caller: Caller<'_, Data>, base: u32, count: u32, offset: u32) -> Result<u32> {
    if caller.data().in_turns().is_some() {
        // It gives a sleeper the right time to wake at. Threads keep their turn anyway.
        exact::take_turn(&mut caller)?;
        exact::end_turn(caller.data());
    }
    let word = locate::<u32>(&caller, base, offset)?;
    let thread = &caller.data().wasi;
    Ok(thread.process().job.rank(thread.name.rank).futex.notify(word.addr(), count))
}

fn locate<T>(caller: &Caller<'_, Data>, base: u32, offset: u32) -> Result<*mut T, Trap> {
    let address = base as usize + offset as usize;
    if !address.is_multiple_of(size_of::<T>()) {
        return Err(Trap::HeapMisaligned);
    }
    let cells = threads(caller).memory.data().get(address..address + size_of::<T>());
    Ok(UnsafeCell::raw_get(cells.ok_or(Trap::MemoryOutOfBounds)?.as_ptr()).cast())
}
