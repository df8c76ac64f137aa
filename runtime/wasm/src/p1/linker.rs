//! The list of functions, and the glue between each and wasmtime.

use std::collections::HashMap;

use wasmtime::{Caller, Engine, Extern, FuncType, Store, WasmTy};
use wiggle::GuestMemory;

use super::{
    Call, EXIT, MEMORY, MODULE, Thread, files, guest_errno, metadata, paths, poll, process,
    transfer,
};
use crate::guest::Guest;
use crate::module::Linker;
use crate::wasi::{Fault, Result, Stop};
use crate::{backtrace, exact, null_guard};

/// The type of each function of a linker, by module and name.
pub(crate) fn types_in<T>(
    linker: &wasmtime::Linker<T>,
    mut store: Store<T>,
) -> HashMap<(String, String), FuncType> {
    let items: Vec<_> = linker.iter(&mut store).collect();
    (items.into_iter())
        .filter_map(|(module, name, item)| {
            Some(((module.into(), name.into()), item.into_func()?.ty(&store)))
        })
        .collect()
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker> {
    let mut linker = Linker::new(engine);
    macro_rules! define {
        ($($module:ident: $($name:ident)+;)+) => {
            $($($module::$name.define(&mut linker, stringify!($name))?;)+)+
        };
    }
    define! {
        process: args_get args_sizes_get environ_get environ_sizes_get clock_res_get clock_time_get
            proc_raise random_get sched_yield;
        poll: poll_oneoff;
        transfer: fd_pread fd_pwrite fd_read fd_write;
        files: fd_advise fd_allocate fd_close fd_datasync fd_filestat_set_size fd_prestat_dir_name
            fd_prestat_get fd_readdir fd_renumber fd_seek fd_sync fd_tell
            sock_accept sock_recv sock_send sock_shutdown;
        metadata: fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights fd_filestat_get
            fd_filestat_set_times path_filestat_get path_filestat_set_times;
        paths: path_create_directory path_link path_open path_readlink path_remove_directory
            path_rename path_symlink path_unlink_file;
    }
    linker.func_wrap(MODULE, EXIT, proc_exit)?;
    Ok(linker)
}

fn proc_exit(caller: Caller<'_, Guest<Thread>>, code: i32) -> wasmtime::Result<()> {
    Err(backtrace::exit(caller.engine(), code & 0xff))
}

/// A function that takes a [`Call`] and wasm values, and whose result is an error number.
trait Function<Params> {
    fn define(self, linker: &mut Linker, name: &str) -> wasmtime::Result<()>;
}

macro_rules! function_of {
    ($($value:ident: $Type:ident),*) => {
        impl<F, $($Type: WasmTy),*> Function<($($Type,)*)> for F
        where
            F: Fn(&mut Call<'_>, $($Type),*) -> Result<()> + Send + Sync + 'static,
        {
            fn define(self, linker: &mut Linker, name: &str) -> wasmtime::Result<()> {
                let function = move |caller: Caller<'_, Guest<Thread>>, $($value: $Type),*| {
                    enter(caller, |call| self(call, $($value),*))
                };
                linker.func_wrap(MODULE, name, function).map(drop)
            }
        }
    };
}

function_of!();
function_of!(a: A);
function_of!(a: A, b: B);
function_of!(a: A, b: B, c: C);
function_of!(a: A, b: B, c: C, d: D);
function_of!(a: A, b: B, c: C, d: D, e: E);
function_of!(a: A, b: B, c: C, d: D, e: E, g: G);
function_of!(a: A, b: B, c: C, d: D, e: E, g: G, h: H);
function_of!(a: A, b: B, c: C, d: D, e: E, g: G, h: H, i: I, j: J);

fn enter(
    mut caller: Caller<'_, Guest<Thread>>,
    function: impl FnOnce(&mut Call<'_>) -> Result<()>,
) -> wasmtime::Result<u32> {
    exact::take_turn(&mut caller)?;
    let (memory, thread) = if caller.data().wasi.process().threads.is_some() {
        let thread = &caller.data().wasi;
        let cells = thread.process().threads.as_ref().map(|threads| threads.memory.data());
        (GuestMemory::Shared(cells.unwrap_or_default()), thread)
    } else {
        let memory = (caller.data().wasi.memory)
            .or_else(|| caller.get_export(MEMORY).and_then(Extern::into_memory))
            .ok_or(Stop::BadPointer)?;
        let (bytes, guest) = memory.data_and_store_mut(&mut caller);
        guest.wasi.memory = Some(memory);
        (GuestMemory::Unshared(bytes), &guest.wasi)
    };
    let process = thread.process();
    let (job, host, descriptors) = (&process.job, &*process.host, &process.descriptors);
    // Other threads go on until their next tick, but must leave no mark after their rank's end.
    if process.threads.is_some() {
        host.clock.left().map_err(|stop| job.unwind(stop))?;
    }
    let guards = job.null_guards.as_ref();
    let null_bytes = guards.map_or(0, |_| null_guard::BYTES);
    let result = function(&mut Call { memory, host, descriptors, null_bytes });
    guards.map_or(Ok(()), |guards| guards.check(thread.name))?;
    let code = match result {
        Ok(()) => 0,
        Err(Fault::Os(errno)) => guest_errno(errno) as u32,
        Err(Fault::Stop(stop)) => return Err(job.unwind(stop)),
    };
    exact::end_turn(caller.data());
    Ok(code)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_function_has_the_type_that_wasmtime_wasi_gives_it() {
        let engine = Engine::default();
        let mut reference = wasmtime::Linker::new(&engine);
        wasmtime_wasi::p1::add_to_linker_sync(&mut reference, |context| context).unwrap();
        let store = Store::new(&engine, wasmtime_wasi::WasiCtx::builder().build_p1());
        let spelled = |types: HashMap<_, FuncType>| -> BTreeMap<_, _> {
            types.into_iter().map(|(name, function)| (name, function.to_string())).collect()
        };
        let ours = types_in(&linker(&engine).unwrap(), Store::new(&engine, Guest::default()));
        assert_eq!(spelled(ours), spelled(types_in(&reference, store)));
    }
}
