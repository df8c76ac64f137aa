//! Threads, by the wasi-threads convention: each is a new instance on its rank's shared memory.
//!
//! wasmtime lets a shared memory grow past a store's limit, and cannot interrupt `atomic.wait`.
//! So such a module is compiled with calls to the host in place of those instructions (see
//! [`crate::prepare`]), and they are served here.

mod futex;
mod instructions;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wasmtime::{Caller, ImportType, InstancePre, MemoryType, Module, SharedMemory, Store, Val};

pub(crate) use self::futex::Futex;
pub(crate) use self::instructions::initialise;
use crate::guest::Guest;
use crate::job::{Job, ThreadName};
use crate::memory::MemoryShare;
use crate::module::{self, Data, Linker};
use crate::{exact, p1};

pub(crate) const MODULE: &str = "wasi";
pub(crate) const SPAWN: &str = "thread-spawn";
/// The export that a new thread starts in.
pub(crate) const ENTRY: &str = "wasi_thread_start";

/// What the host holds for a thread, which counts against the memory limit.
const THREAD_BYTES: u64 = 128 << 10;
/// The convention keeps the top three bits of an id free for locks.
const MAX_ID: u32 = (1 << 29) - 1;

pub(crate) fn shared_import(module: &Module) -> Option<ImportType<'_>> {
    module.imports().find(|import| import.ty().memory().is_some_and(MemoryType::is_shared))
}

/// A module that lacks only its shared memory.
pub(crate) struct Unlinked {
    linker: Linker,
    module: Module,
    import: (String, String),
    memory: MemoryType,
}

impl Unlinked {
    pub fn new(linker: Linker, module: &Module, import: ImportType<'_>) -> Self {
        let memory = import.ty().unwrap_memory().clone();
        let import = (import.module().to_owned(), import.name().to_owned());
        Self { linker, module: module.clone(), import, memory }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }
}

/// What the threads of one rank share.
pub(crate) struct Threads {
    pub memory: SharedMemory,
    /// Held while the memory grows.
    share: Mutex<MemoryShare>,
    linked: InstancePre<Data>,
    last_id: AtomicU32,
}

impl Threads {
    pub fn new(unlinked: &Unlinked, job: &Job) -> wasmtime::Result<Self> {
        let Unlinked { linker, module, import, memory } = unlinked;
        let mut share = MemoryShare::of(&job.memory);
        wasmtime::ensure!(share.take(memory.minimum() * memory.page_size()), "memory is refused");
        let memory = SharedMemory::new(&job.engine, memory.clone())?;
        let mut linker = linker.clone();
        let idle = Store::new(&job.engine, Data::default());
        linker.define(idle, &import.0, &import.1, memory.clone())?;
        let linked = linker.instantiate_pre(module)?;
        Ok(Self { memory, share: Mutex::new(share), linked, last_id: AtomicU32::new(0) })
    }

    pub fn linked(&self) -> &InstancePre<Data> {
        &self.linked
    }
}

pub(crate) fn add_to_linker(linker: &mut Linker) -> wasmtime::Result<()> {
    let spawn = |mut caller: Caller<'_, Data>, argument: u32| {
        exact::take_turn(&mut caller)?;
        let id = spawn(&caller.data().wasi, argument).map_or(-1, u32::cast_signed);
        exact::end_turn(caller.data());
        Ok(id)
    };
    linker.func_wrap(MODULE, SPAWN, spawn).map(drop)
}

/// The new thread's id, or `None` if the task may have no more.
fn spawn(parent: &p1::Thread, argument: u32) -> Option<u32> {
    let process = parent.process();
    let (job, threads) = (Arc::clone(&process.job), process.threads.as_ref()?);
    let next = |last| (last < MAX_ID).then(|| last + 1);
    let id = threads.last_id.try_update(Relaxed, Relaxed, next).ok()? + 1;
    let name = ThreadName { thread: id, ..parent.name };
    let mut overhead = MemoryShare::of(&job.memory);
    overhead.take(THREAD_BYTES).then_some(())?;

    let mpi = job.world.as_ref().map(|world| world.thread(name.rank));
    let mut store =
        Guest::store(&job, name, p1::Thread::new(Arc::clone(process), name, mpi)).ok()?;
    let linked = threads.linked.clone();
    let futex = &process.job.rank(name.rank).futex;
    futex.count_in();
    let started = process.job.spawn(name, move || {
        job.begin_turn();
        let arguments = [id, argument].map(|value| Val::I32(value.cast_signed()));
        let (phase, result) = module::run(&mut store, &linked, ENTRY, &arguments);
        if result.is_err() {
            job.thread_ended(name, phase, &result);
        }
        drop((store, overhead));
        job.rank(name.rank).futex.count_out();
    });
    started.map(|()| id).inspect_err(|_| futex.count_out()).ok()
}
