//! The glue between wasmtime and the MPI functions.
//!
//! All functions enter through one closure, so that three hundred of them cost the compiler and the
//! linker little.

#![expect(unsafe_code, reason = "arguments arrive untyped, and the memory as a pointer")]

mod function;
mod guest;

use std::collections::HashSet;
use std::mem::MaybeUninit;
use std::sync::Arc;

use wasmtime::{Caller, Engine, Extern, FuncType, Linker, Module, SharedMemory, ValRaw, bail};

pub(crate) use self::function::{Function, FunctionId, Import, imports};
pub(crate) use self::guest::Guest;
use self::guest::InStore;
use crate::call::Call;
use crate::diagnosis::Sites;
use crate::memory::Memory;
use crate::{MpiView, abi};

/// The export that pointers point into.
const MEMORY: &str = "memory";

pub(crate) enum Export {
    Plain(wasmtime::Memory),
    Shared(SharedMemory),
}

/// The type of the function `name` of [`abi::MODULE`], if there is one.
pub fn import_type(engine: &Engine, name: &str) -> Option<FuncType> {
    FunctionId::named(name).map(|id| id.define().ty(engine))
}

/// The names of all functions of [`abi::MODULE`].
pub fn import_names() -> impl Iterator<Item = &'static str> {
    function::all().map(|import| import.name)
}

/// Defines the functions that `module` imports from [`abi::MODULE`]. An unknown one is left
/// undefined, for the linker to name.
///
/// # Errors
///
/// If the module uses MPI and the engine could move a memory, or `linker` has one of the names.
pub fn add_to_linker<T: MpiView>(linker: &mut Linker<T>, module: &Module) -> wasmtime::Result<()> {
    let engine = module.engine();
    let wanted = module.imports().filter(|import| import.module() == abi::MODULE);
    for id in wanted.filter_map(|import| FunctionId::named(import.name())).collect::<HashSet<_>>() {
        if engine.get_memory_reservation() < 1 << 32 {
            bail!("MPI needs memories that never move");
        }
        let (function, captures) = (id.define(), Sites::allowance(module));
        let ty = function.ty(engine);
        let run = move |caller: Caller<'_, T>, values: &mut [MaybeUninit<ValRaw>]| {
            // SAFETY: wasmtime has set one value for each parameter of `ty`.
            let arguments = unsafe { values[..function.params.len()].assume_init_ref() };
            let result = enter(InStore { caller, captures }, id, &function, arguments)?;
            values[0].write(result);
            Ok(())
        };
        // SAFETY: `ty` holds numbers only, and `run` writes its one result.
        unsafe { linker.func_new_unchecked(abi::MODULE, id.name(), ty, run)? };
    }
    Ok(())
}

#[inline]
fn enter<T: MpiView>(
    mut guest: InStore<'_, T>,
    id: FunctionId,
    function: &Function,
    arguments: &[ValRaw],
) -> wasmtime::Result<ValRaw> {
    let Some(thread) = guest.caller.data_mut().mpi() else { bail!("this store runs no rank") };
    let seat = Arc::clone(&thread.seat);
    let rank = &seat.job.ranks[seat.rank];
    let takes_turns = seat.job.network.is_some();
    if takes_turns {
        T::take_turn(&mut guest.caller)?;
    }
    observe(&mut guest.caller, &rank.memory)?;
    let pen = seat.pen.as_deref();
    let opened = pen.filter(|pen| pen.open(&seat.job, id));
    let result = Call::new(&seat.job, rank, id, &mut guest, pen).run(function, arguments);
    opened.inspect(|pen| pen.close(&seat.job, result.is_err()));
    let result = result?;
    if takes_turns {
        guest.caller.data_mut().end_turn();
    }
    Ok(result)
}

/// Tells `memory` how far the guest's has grown.
#[inline]
fn observe<T: MpiView>(caller: &mut Caller<'_, T>, memory: &Memory) -> wasmtime::Result<()> {
    let same = match caller.data_mut().mpi().and_then(|thread| thread.export.as_ref()) {
        Some(Export::Shared(shared)) => memory.observe_shared(shared),
        Some(&Export::Plain(plain)) => {
            let data = plain.data_mut(caller);
            // SAFETY: a 32-bit memory never outgrows its reservation, so it never moves. It lives
            // as long as the store, whose data is dropped first, and with it the `Thread`, which
            // closes `memory`.
            unsafe { memory.observe(data.as_mut_ptr(), data.len()) }
        }
        None => return find_memory(caller).and_then(|()| observe(caller, memory)),
    };
    if !same {
        bail!("threads that call MPI must share their memory");
    }
    Ok(())
}

#[cold]
fn find_memory<T: MpiView>(caller: &mut Caller<'_, T>) -> wasmtime::Result<()> {
    let export = match caller.get_export(MEMORY) {
        Some(Extern::Memory(plain)) if !plain.ty(&*caller).is_64() => Export::Plain(plain),
        Some(Extern::SharedMemory(shared)) if !shared.ty().is_64() => Export::Shared(shared),
        _ => bail!("a program that calls MPI must export a 32-bit memory named `{MEMORY}`"),
    };
    let Some(thread) = caller.data_mut().mpi() else { bail!("this store runs no rank") };
    if matches!(export, Export::Plain(_)) && thread.seat.job.ranks[thread.seat.rank].has_threads() {
        bail!("threads that call MPI must share their memory");
    }
    thread.export = Some(export);
    Ok(())
}
