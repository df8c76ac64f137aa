//! Turns, as a store takes them: around each host call, and at each pause of its guest.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use wasmtime::{AsContextMut, Func, Result, Val};

use super::Over;
use super::actor::SLICE;
use crate::guest::Guest;
use crate::job::Job;
use crate::wasi::Stop;

/// Waits for a turn, if the run has them, and counts the store's fuel. After an error the guest does
/// not go on, so only a success needs an [`end_turn`].
pub(crate) fn take_turn<W: 'static>(mut store: impl AsContextMut<Data = Guest<W>>) -> Result<()> {
    let mut store = store.as_context_mut();
    let Some((job, name)) = store.data().in_turns() else {
        return crate::guest::report_fuel(store);
    };
    let job = Arc::clone(job);
    let (Some(turns), Some(budget)) = (&job.turns, &job.fuel) else { return Ok(()) };
    let (fuel, verdict) = turns.enter(Some(budget.tank() - store.get_fuel()?));
    let counted = store.data_mut().count_fuel(budget.tank() - fuel);
    verdict.map_err(|Over| job.unwind(job.stop_rank(name.rank)))?;
    Ok(counted?)
}

pub(crate) fn end_turn<W>(guest: &Guest<W>) {
    if let Some(turns) = guest.in_turns().and_then(|(job, _)| job.turns.as_ref()) {
        turns.leave();
    }
}

/// Takes the turn in which a thread ends, and keeps it. An end that comes after the task was stopped
/// never happened.
pub(crate) fn take_last_turn<W: 'static>(
    mut store: impl AsContextMut<Data = Guest<W>>,
    result: Result<()>,
) -> Result<()> {
    let turns = store.as_context_mut().data().in_turns().and_then(|(job, _)| job.turns.clone());
    let had_turn = turns.as_ref().is_none_or(|turns| turns.is_in_call());
    let last = take_turn(store);
    let is_in_order = turns.is_some_and(|turns| !turns.is_abandoned());
    let is_cut_off = last.as_ref().is_err_and(|error| error.is::<Stop>());
    if is_cut_off && is_in_order && !had_turn { last } else { result.and(last) }
}

/// Calls the guest. Among others that take turns, it pauses after each slice of fuel, which wasmtime
/// does only for a guest that runs on a fiber. Nothing else ever leaves that call pending.
pub(crate) fn call<W: Send + 'static>(
    mut store: impl AsContextMut<Data = Guest<W>>,
    function: Func,
    arguments: &[Val],
    results: &mut [Val],
) -> Result<()> {
    let mut store = store.as_context_mut();
    let among_others = store.data().in_turns().filter(|(job, _)| job.has_several_threads());
    let Some((job, rank)) = among_others.map(|(job, name)| (Arc::<Job>::clone(job), name.rank))
    else {
        return function.call(store, arguments, results);
    };
    let Some(turns) = &job.turns else { return Ok(()) };
    if !std::mem::replace(&mut store.data_mut().pauses, true) {
        store.fuel_async_yield_interval(Some(SLICE))?;
    }
    let mut running = pin!(function.call_async(store, arguments, results));
    loop {
        match running.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => return result,
            Poll::Pending if turns.pause().is_ok() => {}
            Poll::Pending => drop(job.stop_rank(rank)),
        }
    }
}
