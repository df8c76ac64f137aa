//! WASI preview 1 for core modules, as a translation onto [`crate::wasi`].
//!
//! wasmtime-wasi supplies the types and their layout in guest memory. Its own functions are not
//! used: they cannot be shared between threads, take only UTF-8, and block inside tokio.

mod descriptors;
mod files;
mod linker;
mod metadata;
mod paths;
mod poll;
mod process;
mod transfer;

use std::sync::Arc;

use rustix::io::Errno;
use wasmtime::Memory;
use wasmtime_wasi::p1::types;
use wiggle::{GuestError, GuestMemory, GuestPtr, GuestType};

use self::descriptors::Descriptors;
pub(crate) use self::linker::{linker, types_in};
use crate::job::{Job, ThreadName};
use crate::threads::Threads;
use crate::wasi::{Fault, Host, Result, Stop, error_code};

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";
/// The export that pointers point into.
pub(crate) const MEMORY: &str = "memory";
/// The one function that works without that export.
pub(crate) const EXIT: &str = "proc_exit";

/// What the threads of a rank share.
pub(crate) struct Process {
    pub job: Arc<Job>,
    /// `None` for a module without shared memory.
    pub threads: Option<Threads>,
    host: Arc<Host>,
    descriptors: Descriptors,
}

impl Process {
    pub fn new(job: &Arc<Job>, rank: u32, threads: Option<Threads>) -> Self {
        let host = Arc::clone(&job.rank(rank).host);
        Self { job: Arc::clone(job), threads, descriptors: Descriptors::new(&host), host }
    }
}

/// One store's part of a process.
#[derive(Default)]
pub(crate) struct Thread {
    /// Before `process`, so that MPI lets go of a shared memory before that is unmapped.
    pub mpi: Option<wasq_mpi::Thread>,
    pub name: ThreadName,
    /// `None` in a store that runs nothing.
    process: Option<Arc<Process>>,
    /// Found by name in the first call.
    memory: Option<Memory>,
}

impl Thread {
    pub fn new(process: Arc<Process>, name: ThreadName, mpi: Option<wasq_mpi::Thread>) -> Self {
        Self { mpi, name, process: Some(process), memory: None }
    }

    pub fn process(&self) -> &Arc<Process> {
        self.process.as_ref().expect("a store that runs has a process")
    }
}

/// What a WASI function works on.
struct Call<'a> {
    memory: GuestMemory<'a>,
    host: &'a Host,
    descriptors: &'a Descriptors,
    /// Addresses below this are NULL pointers.
    null_bytes: u32,
}

impl Call<'_> {
    fn put<T: GuestType>(&mut self, address: u32, value: T) -> Result<()> {
        Ok(self.memory.write(GuestPtr::new(address), value)?)
    }

    /// Returns the address after the bytes.
    fn put_bytes(&mut self, address: u32, bytes: &[u8]) -> Result<u32> {
        let length = size(bytes.len())?;
        self.memory.copy_from_slice(bytes, GuestPtr::new((address, length)))?;
        Ok(address.wrapping_add(length))
    }
}

fn size(count: usize) -> Result<u32> {
    Ok(count.try_into().map_err(|_| Errno::OVERFLOW)?)
}

/// Reads an argument as one of WASI's enumerations or sets of flags.
fn decode<T: TryFrom<i32, Error = GuestError>>(value: i32) -> Result<T> {
    Ok(T::try_from(value)?)
}

impl From<GuestError> for Fault {
    fn from(error: GuestError) -> Self {
        match error {
            GuestError::PtrOverflow
            | GuestError::PtrOutOfBounds(_)
            | GuestError::PtrNotAligned(..) => Stop::BadPointer.into(),
            _ => Errno::INVAL.into(),
        }
    }
}

fn guest_errno(errno: Errno) -> types::Errno {
    match errno {
        Errno::MFILE | Errno::NFILE => types::Errno::Mfile,
        Errno::NOTSOCK => types::Errno::Notsock,
        other => error_code(other).into(),
    }
}
