//! One run of a program: a new store, its limits, and the measurements.

use std::sync::Arc;
use std::time::Instant;

use wasmtime::{InstancePre, Store, UpdateDeadline};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::sync::CommandPre;
use wasq_task::{Limits, Outcome, Verdict};

use crate::memory::MemoryBudget;
use crate::verdict::{self, Phase};
use crate::wasi::{Host, Stop};
use crate::{Ending, Invocation, backtrace, p1, p2};

/// The most that one call of a component may make the host copy; wasmtime allows 128 MiB.
const MAX_HOST_CALL_BYTES: usize = 16 << 20;

/// The data of a store: the guest's view of WASI, and its memory limit.
pub(crate) struct Guest<W> {
    pub wasi: W,
    memory: MemoryBudget,
}

impl<W> Guest<W> {
    pub fn new(wasi: W, memory_bytes: u64) -> Self {
        Self { wasi, memory: MemoryBudget::new(memory_bytes) }
    }
}

/// A program whose imports are resolved.
#[derive(Clone)]
pub(crate) enum Linked {
    Module(InstancePre<Guest<p1::Thread>>),
    Component(CommandPre<Guest<p2::Context>>),
}

impl Linked {
    pub fn run(&self, invocation: Invocation, deadline: Instant) -> Ending {
        let limits = invocation.limits;
        let host = match Host::new(invocation, deadline) {
            Ok(host) => Arc::new(host),
            Err(error) => return Outcome::new(Verdict::Error, error).into(),
        };
        let task = Task { host: &host, limits };
        match self {
            Self::Module(module) => task.run(
                module.module().engine(),
                p1::Thread::new(Arc::new(p1::Process::new(Arc::clone(&host)))),
                |store| module.instantiate(&mut *store)?.get_typed_func::<(), ()>(store, "_start"),
                |store, start| start.call(store, ()),
            ),
            Self::Component(component) => task.run(
                component.engine(),
                p2::Context::new(component.engine().clone(), Arc::clone(&host)),
                |store| p2::without_workers(|| component.instantiate(store)),
                |store, command| {
                    let result = p2::without_workers(|| command.wasi_cli_run().call_run(store))?;
                    result.map_err(|()| I32Exit(1).into())
                },
            ),
        }
    }
}

struct Task<'a> {
    host: &'a Host,
    limits: Limits,
}

impl Task<'_> {
    fn run<W: Send + 'static, I>(
        &self,
        engine: &wasmtime::Engine,
        wasi: W,
        instantiate: impl FnOnce(&mut Store<Guest<W>>) -> wasmtime::Result<I>,
        start: impl FnOnce(&mut Store<Guest<W>>, I) -> wasmtime::Result<()>,
    ) -> Ending {
        let mut store = match self.store(engine, wasi) {
            Ok(store) => store,
            Err(error) => return Outcome::new(Verdict::Error, error).into(),
        };
        let (phase, result) = match instantiate(&mut store) {
            Ok(instance) => (Phase::Running, start(&mut store, instance)),
            Err(error) => (Phase::Starting, Err(error)),
        };
        let wall_seconds = self.host.clock.elapsed().as_secs_f64();
        let cpu_seconds = self.host.clock.cpu().as_secs_f64();

        let memory = &store.data().memory;
        let fuel_left = self.limits.fuel.zip(store.get_fuel().ok());
        let outcome = match fuel_left {
            // wasmtime looks at the tank only in calls and loops, so a guest can finish on none.
            Some((limit, 0)) => verdict::out_of_fuel(limit),
            _ => verdict::judge(&result, phase, &self.limits, memory.refusal()),
        };
        Ending {
            outcome: Outcome {
                wall_seconds,
                cpu_seconds,
                peak_memory_bytes: memory.used(),
                fuel_used: fuel_left.map(|(limit, left)| (tank(limit) - left).min(limit)),
                ..outcome
            },
            backtrace: result.err().as_ref().and_then(backtrace::describe),
            disk_bytes: self.host.disk.used(),
            note: self.host.tree.note(),
        }
    }

    fn store<W: Send>(
        &self,
        engine: &wasmtime::Engine,
        wasi: W,
    ) -> wasmtime::Result<Store<Guest<W>>> {
        let mut store = Store::new(engine, Guest::new(wasi, self.limits.memory_bytes));
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_HOST_CALL_BYTES);
        if engine.get_consume_fuel() || self.limits.fuel.is_some() {
            store.set_fuel(self.limits.fuel.map_or(u64::MAX, tank))?;
        }
        // The epoch belongs to the engine, so a tick may be meant for another program.
        let deadline = self.host.clock.deadline();
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            if Instant::now() < deadline {
                Ok(UpdateDeadline::Continue(1))
            } else {
                Err(Stop::Timeout.into())
            }
        });
        Ok(store)
    }
}

/// One more than the limit: a guest may use all of its limit, and an empty tank means it passed it.
fn tank(limit: u64) -> u64 {
    limit.saturating_add(1)
}
