//! Clocks, timers and polling.

use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::{self, Datetime};
use wasmtime_wasi::p2::bindings::sync::io::poll;

use super::{Backed, Context, MAX_RESOURCES};
use crate::wasi::{Clock, Event, Fault};

impl Backed for DynPollable {
    type By = Event;
}

pub(super) fn datetime(time: Duration) -> Datetime {
    Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() }
}

impl wall_clock::Host for Context {
    fn now(&mut self) -> Result<Datetime> {
        Ok(datetime(self.host.clock.calendar()))
    }

    fn resolution(&mut self) -> Result<Datetime> {
        Ok(datetime(Clock::RESOLUTION))
    }
}

impl monotonic_clock::Host for Context {
    fn now(&mut self) -> Result<u64> {
        Ok(Clock::nanos(self.host.clock.elapsed()))
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(Clock::nanos(Clock::RESOLUTION))
    }

    fn subscribe_instant(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        Ok(self.give(Event::Time(Duration::from_nanos(nanos)))?)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        Ok(self.give(Event::Time(self.host.clock.elapsed() + Duration::from_nanos(nanos)))?)
    }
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
