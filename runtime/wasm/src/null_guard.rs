//! Makes an access through NULL fault, for a module that leaves its first page unused.
//!
//! The first page of the guest's memory is made inaccessible, which costs its code nothing. A
//! fault there in guest code is an ordinary trap. The host also touches guest memory, and
//! wasmtime's own `memory.copy` cannot be taught about the page. So a fault there in host code
//! opens the page again, lets the access finish, and stops the guest at its next check: to the
//! host, all of the memory always behaves as accessible.
//!
//! `unsafe` is needed to change a page's protection and to handle a signal. Both touch only a page
//! that is inside a guest's memory, and such a memory stays mapped, in one place, until every
//! thread of the task has ended (see [`Remains`](crate::job::Remains)).

#![expect(unsafe_code, reason = "page protection and signal handlers")]

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};

use wasmtime::unix::StoreExt;
use wasmtime::{Extern, Instance, Module, Store};

use crate::job::{Job, ThreadName};
use crate::module::Data;
use crate::prepare::{GUARDED_MEMORY, STACK_POINTER};
use crate::verdict::{self, Explanation};
use crate::wasi::Stop;

/// A function that calls no other may use this much below the stack pointer without moving it.
const RED_ZONE_BYTES: u64 = 128;
const NOBODY: u64 = u64::MAX;
/// Another rank's thread touched the page, so any thread of its owner may report it.
const ANYBODY: u64 = u64::MAX - 1;

/// How much is guarded: the first wasm page.
pub(crate) const BYTES: u32 = 64 << 10;

pub(crate) fn is_wanted(module: &Module) -> bool {
    let memory = module.get_export(GUARDED_MEMORY);
    let fits = |memory: &wasmtime::MemoryType| !memory.is_64() && memory.minimum() > 0;
    rustix::param::page_size() <= BYTES as usize
        && memory.is_some_and(|export| export.memory().is_some_and(fits))
}

/// The guarded page of each rank.
pub(crate) struct NullGuards(Vec<Page>);

struct Page {
    /// Null until the rank has started.
    start: AtomicPtr<u8>,
    /// The thread that must report an access which the host made.
    touched_for: AtomicU64,
}

impl NullGuards {
    pub fn new(ranks: u32) -> Self {
        let page = |_| Page { start: AtomicPtr::default(), touched_for: AtomicU64::new(NOBODY) };
        Self((0..ranks).map(page).collect())
    }

    /// Fails if the host has touched the page for this thread.
    pub fn check(&self, name: ThreadName) -> Result<(), Stop> {
        let thread = self.0[name.rank as usize].touched_for.load(SeqCst);
        let is_mine = thread == ANYBODY || thread == u64::from(name.thread);
        if is_mine { Err(Stop::NullInCopy) } else { Ok(()) }
    }

    /// Runs in a signal handler. Says whether `address` was in a guarded page, which is now open.
    fn open(&self, address: usize, length: usize, by: ThreadName) -> bool {
        self.0.iter().zip(0..).any(|(page, rank)| {
            let start = page.start.load(SeqCst);
            if start.is_null() || address.wrapping_sub(start.addr()) >= length {
                return false;
            }
            page.touched_for
                .store(if rank == by.rank { by.thread.into() } else { ANYBODY }, SeqCst);
            // SAFETY: the page is inside a live memory, and this is its usual protection.
            unsafe { libc::mprotect(start.cast(), length, libc::PROT_READ | libc::PROT_WRITE) == 0 }
        })
    }
}

/// Handles this store's faults, and guards its memory if it is its rank's first.
pub(crate) fn watch(
    store: &mut Store<Data>,
    instance: Instance,
    job: &Job,
    name: ThreadName,
) -> wasmtime::Result<()> {
    let Some(guards) = &job.null_guards else { return Ok(()) };
    let length = BYTES as usize;
    let code = instance.module(&*store).text().as_ptr_range();
    let code = code.start.addr()..code.end.addr();
    let (pages, engine) = (Arc::clone(guards), job.engine.clone());
    let handler = move |signal, info: *const libc::siginfo_t, context| {
        // SAFETY: the kernel passed both for this signal, and a SIGSEGV has an address.
        let opened = signal == libc::SIGSEGV
            && !code.contains(&unsafe { program_counter(context) })
            && pages.open(unsafe { (*info).si_addr() }.addr(), length, name);
        if opened {
            engine.increment_epoch();
        }
        opened
    };
    // SAFETY: the handler uses only atomics and `mprotect`, so it is safe in a signal.
    unsafe { store.set_signal_handler(handler) };

    if name.thread == 0
        && let Some((start, _)) = memory(store, instance)
    {
        guards.0[name.rank as usize].start.store(start, SeqCst);
        // SAFETY: the memory has at least this one wasm page. Each thread that
        // can reach it from here on does so within a store that has the handler above.
        if unsafe { libc::mprotect(start.cast(), length, libc::PROT_NONE) } != 0 {
            return Err(std::io::Error::last_os_error().into());
        }
    }
    Ok(())
}

/// Tells an access through NULL from a stack that has grown into the same page, or past it.
pub(crate) fn explain(
    store: &mut Store<Data>,
    instance: Instance,
    job: &Job,
    name: ThreadName,
    result: wasmtime::Result<()>,
) -> wasmtime::Result<()> {
    let Some(guards) = &job.null_guards else { return result };
    let error = match (result, guards.check(name)) {
        (Ok(()), Ok(())) => return Ok(()),
        (Err(error), Ok(())) => error,
        (Err(error), Err(_)) if matches!(error.downcast_ref(), Some(Stop::NullInCopy)) => error,
        // The guest ended before its next check.
        (_, Err(stop)) => stop.into(),
    };
    let address = verdict::fault_address(&error);
    if address.is_none() && !matches!(error.downcast_ref(), Some(Stop::NullInCopy)) {
        return Err(error);
    }

    let guarded = u64::from(BYTES);
    let usable = guarded + RED_ZONE_BYTES..=memory(store, instance).map_or(0, |(_, size)| size);
    let stack_pointer = instance.get_global(&mut *store, STACK_POINTER);
    let stack_pointer = stack_pointer.and_then(|global| global.get(&mut *store).i32());
    Err(match (stack_pointer, address) {
        (Some(pointer), _) if !usable.contains(&pointer.cast_unsigned().into()) => {
            error.context(Explanation::StackOverflow)
        }
        (_, Some(address)) if address < guarded => error.context(Explanation::Null { address }),
        _ => error,
    })
}

/// Where the guarded memory starts, and its size.
fn memory(store: &mut Store<Data>, instance: Instance) -> Option<(*mut u8, u64)> {
    let (start, size) = match instance.get_export(&mut *store, GUARDED_MEMORY)? {
        Extern::Memory(memory) => (memory.data_ptr(&*store), memory.data_size(&*store)),
        Extern::SharedMemory(memory) => {
            (std::cell::UnsafeCell::raw_get(memory.data().as_ptr()), memory.data_size())
        }
        _ => return None,
    };
    Some((start, size as u64))
}

/// # Safety
///
/// `context` is the third argument of a signal handler that is running.
#[expect(clippy::cast_possible_truncation, reason = "both processors have 64-bit addresses")]
unsafe fn program_counter(context: *const c_void) -> usize {
    // SAFETY: the caller vouches for the pointer.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let counter = registers.gregs[libc::REG_RIP.unsigned_abs() as usize].cast_unsigned();
    #[cfg(target_arch = "aarch64")]
    let counter = registers.pc;
    counter as usize
}
