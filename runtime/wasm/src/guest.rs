//! The store of one thread of a guest, and the limits that are checked on it.

use std::sync::Arc;

use wasmtime::{AsContextMut, Store, StoreContextMut, Trap, UpdateDeadline};

use crate::fuel::Gauge;
use crate::job::{Job, ThreadName};
use crate::memory::MemoryShare;

/// The most that one call of a component may make the host copy; wasmtime allows 128 MiB.
const MAX_HOST_CALL_BYTES: usize = 16 << 20;

/// The data of a store: the guest's view of WASI, and its parts of the task's limits. The default
/// is for a store that runs nothing.
#[derive(Default)]
pub(crate) struct Guest<W> {
    pub wasi: W,
    memory: MemoryShare,
    fuel: Option<Gauge>,
    /// Set in a reproducible run.
    in_turns: Option<(Arc<Job>, ThreadName)>,
    /// It pauses after each slice of fuel.
    pub pauses: bool,
}

impl<W> Guest<W> {
    pub fn in_turns(&self) -> Option<(&Arc<Job>, ThreadName)> {
        self.in_turns.as_ref().map(|(job, name)| (job, *name))
    }

    /// Takes in what is left in the store's tank, and fails if the task is past its limit.
    pub fn count_fuel(&mut self, level: u64) -> Result<(), Trap> {
        self.fuel.as_mut().map_or(Ok(()), |gauge| gauge.report(level))
    }
}

impl<W: Send> Guest<W> {
    pub fn store(job: &Arc<Job>, name: ThreadName, wasi: W) -> wasmtime::Result<Store<Self>> {
        let memory = MemoryShare::of(&job.memory).in_turns(job.turns.clone());
        let fuel = job.fuel.as_ref().map(Gauge::of);
        let in_turns = job.turns.is_some().then(|| (Arc::clone(job), name));
        let mut store =
            Store::new(&job.engine, Self { wasi, memory, fuel, in_turns, pauses: false });
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_HOST_CALL_BYTES);
        if job.engine.get_consume_fuel() || job.fuel.is_some() {
            store.set_fuel(job.fuel.as_ref().map_or(u64::MAX, |fuel| fuel.tank()))?;
        }
        // The epoch belongs to the engine, so a tick may be meant for another guest.
        let job = Arc::clone(job);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |store| {
            job.may_go_on(name).map_err(|stop| job.unwind(stop))?;
            // Ticks come at no fixed point of the program.
            if job.turns.is_none() {
                report_fuel(store)?;
            }
            Ok(UpdateDeadline::Continue(1))
        });
        Ok(store)
    }
}

/// Counts what the store has burnt, and fails if that takes the task past its limit.
pub(crate) fn report_fuel<W>(mut store: impl AsContextMut<Data = Guest<W>>) -> wasmtime::Result<()>
where
    W: 'static,
{
    let mut store: StoreContextMut<'_, Guest<W>> = store.as_context_mut();
    if store.data().fuel.is_none() {
        return Ok(());
    }
    let level = store.get_fuel()?;
    Ok(store.data_mut().count_fuel(level)?)
}
