//! What MPI gets from the runner: the task's memory limit, clock and files, and source lines.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::OFlags;
use wasmparser::{Chunk, Parser, Payload};
use wasmtime::{Caller, Func, Val, WasmBacktrace};
use wasq_mpi::{FileError, MpiView, OpenMode, Options, Spread, World};

use crate::job::Traits;
use crate::memory::MemoryBudget;
use crate::module::Data;
use crate::wasi::{Access, At, Fault, File, Host, Links, Open};
use crate::{Invocation, backtrace, exact, null_guard};

pub(crate) const MODULE: &str = "wasq_mpi_v1";

/// Whether a program calls MPI. It is read only as far as its imports, and is not checked.
pub fn imports_mpi(mut program: impl Read) -> io::Result<bool> {
    let (mut parser, mut unparsed, mut is_whole) = (Parser::new(0), Vec::new(), false);
    loop {
        let consumed = match parser.parse(&unparsed, is_whole) {
            Ok(Chunk::NeedMoreData(bytes)) => {
                is_whole = program.by_ref().take(bytes).read_to_end(&mut unparsed)? == 0;
                0
            }
            Ok(Chunk::Parsed { payload: Payload::ImportSection(imports), .. }) => {
                let mut imports = imports.into_imports().map_while(Result::ok);
                return Ok(imports.any(|import| import.module == MODULE));
            }
            Ok(Chunk::Parsed {
                payload:
                    Payload::Version { .. } | Payload::TypeSection(_) | Payload::CustomSection(_),
                consumed,
            }) => consumed,
            _ => return Ok(false),
        };
        unparsed.drain(..consumed);
    }
}

impl MpiView for Data {
    fn mpi(&mut self) -> Option<&mut wasq_mpi::Thread> {
        self.wasi.mpi.as_mut()
    }

    fn take_turn(caller: &mut Caller<'_, Self>) -> wasmtime::Result<()> {
        exact::take_turn(caller)
    }

    fn end_turn(&mut self) {
        exact::end_turn(self);
    }

    fn call_back(
        caller: &mut Caller<'_, Self>,
        function: Func,
        arguments: &[Val],
        results: &mut [Val],
    ) -> wasmtime::Result<()> {
        exact::call(caller, function, arguments, results)
    }
}

pub(crate) fn options(invocation: &Invocation, traits: Traits) -> Options {
    Options {
        ranks: invocation.ranks,
        cpus: invocation.cpus,
        synchronous_sends: invocation.synchronous_sends,
        host_names: (0..invocation.ranks as usize).map(|rank| invocation.node_of(rank)).collect(),
        memory_bytes: invocation.limits.memory_bytes,
        null_guard: if traits.null_guard { null_guard::BYTES } else { 0 },
        is_traced: invocation.is_traced,
    }
}

pub(crate) fn world(
    options: Options,
    spread: Option<Spread>,
    host: &Host,
    memory: &Arc<MemoryBudget>,
) -> io::Result<World> {
    let host = Arc::new(host.for_all_ranks());
    let services = Arc::new(Services { host, memory: Arc::clone(memory) });
    match spread {
        Some(spread) => World::spread(options, services, spread),
        None => Ok(World::new(options, services)),
    }
}

struct Services {
    host: Arc<Host>,
    memory: Arc<MemoryBudget>,
}

impl wasq_mpi::Host for Services {
    fn reserve(&self, bytes: u64) -> bool {
        self.memory.take(bytes)
    }

    fn release(&self, bytes: u64) {
        self.memory.give_back(bytes);
    }

    fn elapsed(&self) -> Duration {
        self.host.clock.elapsed()
    }

    fn pace(&self) -> Option<Arc<dyn wasq_mpi::Pace>> {
        Some(Arc::new(exact::Pace(self.host.clock.turns.clone()?)))
    }

    fn place(&self, trace: &WasmBacktrace) -> Option<String> {
        backtrace::own_place(trace)
    }

    fn open(&self, path: &[u8], mode: OpenMode) -> Result<Box<dyn wasq_mpi::File>, FileError> {
        let mut flags = OFlags::empty();
        flags.set(OFlags::CREATE, mode.create);
        flags.set(OFlags::EXCL, mode.create && mode.exclusive);
        let access = Access { read: mode.read, write: mode.write };
        let how = Open { access, links: Links::Follow, flags };
        let file = Arc::clone(self.host.open(&self.host.tree.preopen(), path, how)?.file()?);
        Ok(Box::new(OpenFile { host: Arc::clone(&self.host), file }))
    }

    fn delete(&self, path: &[u8]) -> Result<(), FileError> {
        Ok(self.host.remove_file(&self.host.tree.preopen(), path)?)
    }
}

struct OpenFile {
    host: Arc<Host>,
    file: Arc<File>,
}

impl wasq_mpi::File for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, FileError> {
        let mut done = 0;
        while done < buffer.len() {
            match self.file.read(&self.host, &mut buffer[done..], At::Offset(offset).after(done))? {
                0 => break,
                count => done += count,
            }
        }
        Ok(done)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), FileError> {
        let mut done = 0;
        while done < bytes.len() {
            done += self.file.write(&self.host, &bytes[done..], At::Offset(offset).after(done))?;
        }
        Ok(())
    }

    fn size(&self) -> Result<u64, FileError> {
        Ok(self.file.stat()?.map_or(0, |stat| stat.st_size.unsigned_abs()))
    }

    fn set_size(&self, bytes: u64) -> Result<(), FileError> {
        Ok(self.file.set_size(&self.host, bytes)?)
    }

    fn sync(&self) -> Result<(), FileError> {
        Ok(self.file.sync()?)
    }
}

impl From<Fault> for FileError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Os(errno) => Self::Os(errno.into()),
            Fault::Stop(stop) => Self::Stop(stop.into()),
        }
    }
}
