//! Clocks, timers and polling.

use std::time::Duration;

use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, StoreContextMut, ensure};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::sync::io::poll;

use super::{Backed, Context, MAX_RESOURCES};
use crate::exact;
use crate::guest::Guest;
use crate::wasi::{Clock, Event, Fault};

impl Backed for DynPollable {
    type By = Event;
}

pub(super) fn datetime(time: Duration) -> Datetime {
    Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() }
}

/// The stock bindings hide the store, whose fuel the clock of a reproducible run needs.
pub(super) fn add_to_linker(linker: &mut Linker<Guest<Context>>) -> Result<()> {
    let mut wall = linker.instance("wasi:clocks/wall-clock@0.2.6")?;
    wall.func_wrap("now", |mut store, ()| Ok((datetime(clock(&mut store)?.calendar()),)))?;
    wall.func_wrap("resolution", |_, ()| Ok((datetime(Clock::RESOLUTION),)))?;

    let mut monotonic = linker.instance("wasi:clocks/monotonic-clock@0.2.6")?;
    monotonic
        .func_wrap("now", |mut store, ()| Ok((Clock::nanos(clock(&mut store)?.elapsed()),)))?;
    monotonic.func_wrap("resolution", |_, ()| Ok((Clock::nanos(Clock::RESOLUTION),)))?;
    monotonic
        .func_wrap("subscribe-instant", |store, (nanos,)| timer(store, Duration::ZERO, nanos))?;
    monotonic.func_wrap("subscribe-duration", |mut store, (nanos,)| {
        let now = clock(&mut store)?.elapsed();
        timer(store, now, nanos)
    })
}

type Store<'a> = StoreContextMut<'a, Guest<Context>>;

fn clock<'a>(store: &'a mut Store<'_>) -> Result<&'a Clock> {
    exact::take_turn(&mut *store)?;
    exact::end_turn(store.data());
    Ok(&store.data().wasi.host.clock)
}

fn timer(mut store: Store<'_>, from: Duration, nanos: u64) -> Result<(Resource<DynPollable>,)> {
    Ok((store.data_mut().wasi.give(Event::Time(from + Duration::from_nanos(nanos)))?,))
}

impl poll::Host for Context {
    fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        ensure!(
            (1..=MAX_RESOURCES).contains(&pollables.len()),
            "polled too few or too many events"
        );
        let events: Vec<Event> =
            pollables.iter().map(|key| self.get(key).cloned()).collect::<Result<_, _>>()?;
        let happened = self.host.clock.wait(&events).map_err(trap)?;
        Ok(happened.into_iter().map(u32::try_from).collect::<Result<_, _>>()?)
    }
}

impl poll::HostPollable for Context {
    fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        self.get(&pollable)?.clone().has_happened(&self.host.clock).map_err(trap)
    }

    fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::Host::poll(self, vec![pollable]).map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.discard(pollable)
    }
}

/// Polling has no way to report an error to the guest.
fn trap(fault: Fault) -> wasmtime::Error {
    match fault {
        Fault::Os(errno) => wasmtime::format_err!("could not poll: {errno}"),
        Fault::Stop(stop) => stop.into(),
    }
}
