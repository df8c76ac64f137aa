//! What MPI needs from the runner that embeds it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use wasmtime::{Caller, Func, Val, WasmBacktrace};

use crate::Thread;

/// The data of a store whose guest may call MPI.
pub trait MpiView: Sized + 'static {
    /// The thread that this store runs. It must stay in the store's data until the store is
    /// dropped, because dropping it is what ends other ranks' access to the store's memory.
    fn mpi(&mut self) -> Option<&mut Thread>;

    /// In a job with a [`Pace`], waits until no other thread acts, as each call begins.
    fn take_turn(_caller: &mut Caller<'_, Self>) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Lets the others act, as such a call returns.
    fn end_turn(&mut self) {}

    /// Calls a function of the guest's.
    fn call_back(
        caller: &mut Caller<'_, Self>,
        function: Func,
        arguments: &[Val],
        results: &mut [Val],
    ) -> wasmtime::Result<()> {
        function.call(caller, arguments, results)
    }
}

/// The clock of a reproducible run, in nanoseconds. Only the thread that has the turn calls this.
pub trait Pace: Send + Sync + 'static {
    /// The caller's time.
    fn now(&self) -> u64;

    /// Lets time pass for the caller.
    fn spend(&self, nanos: u64);

    /// A delay of up to `most` that the seed decides.
    fn jitter(&self, most: u64) -> u64;

    /// Gives up the turn until the rank is woken. `false` if the thread must stop.
    fn wait(&self) -> bool;

    /// Ends the waits of a rank's threads.
    fn wake(&self, rank: u16);

    /// Says whether other ranks may use the caller's memory until its next call.
    fn expose(&self, is_exposed: bool);
}

/// The services of one job, shared by all its ranks.
pub trait Host: Send + Sync + 'static {
    /// Counts `bytes` of MPI's own against the job's memory limit. `false` if they do not fit.
    fn reserve(&self, bytes: u64) -> bool;

    /// Gives back what [`reserve`](Self::reserve) counted.
    fn release(&self, bytes: u64);

    /// The clock behind `MPI_Wtime`.
    fn elapsed(&self) -> Duration;

    /// What orders the calls of a reproducible run.
    fn pace(&self) -> Option<Arc<dyn Pace>> {
        None
    }

    /// The innermost place in the program's own source, such as `ring.c:12`, printable and short.
    fn place(&self, trace: &WasmBacktrace) -> Option<String>;

    /// Opens a file as the guest itself could. A relative path starts at the working folder.
    fn open(&self, path: &[u8], mode: OpenMode) -> Result<Box<dyn File>, FileError>;

    /// Removes a file as the guest itself could.
    fn delete(&self, path: &[u8]) -> Result<(), FileError>;
}

/// How to open a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenMode {
    /// It may be read.
    pub read: bool,
    /// It may be written.
    pub write: bool,
    /// It is made if it is missing.
    pub create: bool,
    /// With `create`: it must be missing.
    pub exclusive: bool,
}

/// An open file. What is written counts against the job's disk limit.
pub trait File: Send + Sync {
    /// Fills `buffer`, or as much of it as the file holds, and says how much that was.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, FileError>;

    /// Writes all of `bytes`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), FileError>;

    /// Its length in bytes.
    fn size(&self) -> Result<u64, FileError>;

    /// Cuts or extends it.
    fn set_size(&self, bytes: u64) -> Result<(), FileError>;

    /// Waits until what was written is on the disk.
    fn sync(&self) -> Result<(), FileError>;
}

/// Why a file operation failed.
#[derive(Debug)]
pub enum FileError {
    /// The guest is told, through an MPI error class.
    Os(io::Error),
    /// The job met a limit. The MPI call ends with this error.
    Stop(wasmtime::Error),
}
