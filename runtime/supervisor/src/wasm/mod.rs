//! Wasm tasks: a confined compiler, the cache of what it made, and a confined runner.

mod cache;
mod compiler;
mod inside;
pub(crate) mod repeat;
mod runner;
pub(crate) mod trace;
mod unmounted;
mod wiring;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::BorrowedFd;

use rustix::fs::MemfdFlags;
use wasq_sandbox::{Channel, Payload, Plan, Sandbox, SandboxError};

use crate::TaskError;

pub(crate) use cache::CodeCache;
pub(crate) use compiler::Compilation;
pub(crate) use runner::{Ran, Runner};
pub(crate) use wiring::Wiring;

/// Starts our own code in a sandbox, and returns the supervisor's end of its channel.
fn confine(
    plan: Plan,
    terminal: Option<BorrowedFd>,
    function: &dyn Fn(&Channel) -> i32,
) -> Result<(Sandbox, Channel), TaskError> {
    let (near, far) = Channel::pair()?;
    Ok((Sandbox::start(plan, &Payload::Call { function, channel: &far, terminal })?, near))
}

fn namespaces_are_denied<T>(result: &Result<T, TaskError>) -> bool {
    matches!(result, Err(TaskError::Sandbox(SandboxError::NamespacesDenied { .. })))
}

/// A file with no name that holds what `source` does, positioned at its start.
pub(crate) fn file_in_memory(mut source: impl Read) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("wasq", MemfdFlags::CLOEXEC)?);
    io::copy(&mut source, &mut file)?;
    file.rewind()?;
    Ok(file)
}
