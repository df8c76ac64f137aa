//! The list of functions, and the glue between each and wasmtime.

use std::collections::HashMap;

use wasmtime::{Caller, Engine, Extern, FuncType, InstancePre, Module, Store, WasmTy};
use wiggle::GuestMemory;

use super::{
    Call, EXIT, MEMORY, MODULE, Thread, files, guest_errno, metadata, paths, poll, process,
    transfer,
};
use crate::backtrace;
use crate::task::Guest;
use crate::wasi::{Fault, Result, Stop};

type Linker = wasmtime::Linker<Guest<Thread>>;

pub(crate) fn link(module: &Module) -> wasmtime::Result<InstancePre<Guest<Thread>>> {
    linker(module.engine())?.instantiate_pre(module)
}

/// The type of each function of [`MODULE`], by name.
pub(crate) fn provided(engine: &Engine) -> wasmtime::Result<HashMap<String, FuncType>> {
    Ok(types_in(&linker(engine)?, Store::new(engine, Guest::new(Thread::default(), 0))))
}

fn types_in<T>(linker: &wasmtime::Linker<T>, mut store: Store<T>) -> HashMap<String, FuncType> {
    let items: Vec<_> = linker.iter(&mut store).map(|(_, name, item)| (name, item)).collect();
    (items.into_iter())
        .filter_map(|(name, item)| Some((name.to_owned(), item.into_func()?.ty(&store))))
        .collect()
}

fn linker(engine: &Engine) -> wasmtime::Result<Linker> {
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
    let memory = (caller.data().wasi.memory)
        .or_else(|| caller.get_export(MEMORY).and_then(Extern::into_memory))
        .ok_or(Stop::BadPointer)?;
    let (bytes, guest) = memory.data_and_store_mut(&mut caller);
    guest.wasi.memory = Some(memory);
    let process = guest.wasi.process.as_deref().expect("a store that runs has a process");
    let (host, descriptors) = (&*process.host, &process.descriptors);
    match function(&mut Call { memory: GuestMemory::Unshared(bytes), host, descriptors }) {
        Ok(()) => Ok(0),
        Err(Fault::Os(errno)) => Ok(guest_errno(errno) as u32),
        Err(Fault::Stop(stop)) => Err(stop.into()),
    }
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
        let spelled = |types: HashMap<String, FuncType>| -> BTreeMap<_, _> {
            types.into_iter().map(|(name, function)| (name, function.to_string())).collect()
        };
        assert_eq!(spelled(provided(&engine).unwrap()), spelled(types_in(&reference, store)));
    }
}
