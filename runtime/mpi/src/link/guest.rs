//! Calls back into the guest: for its reductions, its attributes and its error handlers.

use wasmtime::{Caller, Extern, Func, Store, Val, ValType, WasmBacktrace};

use super::observe;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::{MpiView, abi};

/// The exports that lend guest memory for a callback's arguments: C's `malloc` and `free`.
const ALLOCATE: &str = "wasq_mpi_alloc";
const FREE: &str = "wasq_mpi_free";

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// A C function pointer.
    Pointer(u32),
    Export(&'static str),
}

/// The store that a call came from, without its type.
pub(crate) trait Guest {
    /// Costly: it reads the debug info.
    fn trace(&self) -> WasmBacktrace;

    /// Gives `error` an empty trace, which spares wasmtime the making of one.
    fn silently(&self, error: wasmtime::Error) -> wasmtime::Error;

    /// How many traces a rank may take before anything has gone wrong.
    fn captures(&self) -> usize;

    /// Gives the function's result, or 0 if it has none.
    fn invoke(&mut self, callee: Callee, arguments: &[i32], memory: &Memory) -> Result<i32>;
}

pub(super) struct InStore<'a, T: 'static> {
    pub caller: Caller<'a, T>,
    pub captures: usize,
}

impl<T: MpiView> InStore<'_, T> {
    fn find(&mut self, callee: Callee) -> Result<Func> {
        let name = match callee {
            Callee::Pointer(_) => abi::FUNCTION_TABLE,
            Callee::Export(name) => name,
        };
        match (callee, self.caller.get_export(name)) {
            (Callee::Export(_), Some(Extern::Func(function))) => Ok(function),
            (Callee::Pointer(index), Some(Extern::Table(table))) => {
                let entry = table.get(&mut self.caller, index.into());
                let function = entry.and_then(|entry| entry.as_func().flatten().copied());
                function.ok_or_else(|| Error::argument(format_args!("{index} is not a function")))
            }
            _ => Err(Error::new(
                abi::ERR_OTHER,
                format_args!("a callback needs the export `{name}`"),
            )),
        }
    }
}

impl<T: MpiView> Guest for InStore<'_, T> {
    fn trace(&self) -> WasmBacktrace {
        WasmBacktrace::capture(&self.caller)
    }

    fn silently(&self, error: wasmtime::Error) -> wasmtime::Error {
        error.context(WasmBacktrace::capture(Store::new(self.caller.engine(), ())))
    }

    fn captures(&self) -> usize {
        self.captures
    }

    fn invoke(&mut self, callee: Callee, arguments: &[i32], memory: &Memory) -> Result<i32> {
        let function = self.find(callee)?;
        let ty = function.ty(&self.caller);
        if !ty.params().chain(ty.results()).all(|value| matches!(value, ValType::I32)) {
            return Err(Error::argument("the callback does not have the type that MPI gives it"));
        }
        // C lets a function take fewer arguments than it is given, and a variadic one takes one more.
        let padded = arguments.iter().copied().chain(std::iter::repeat(0));
        let arguments: Vec<Val> = padded.take(ty.params().len()).map(Val::I32).collect();
        let mut results = vec![Val::I32(0); ty.results().len()];
        T::call_back(&mut self.caller, function, &arguments, &mut results).map_err(Error::Guest)?;
        observe(&mut self.caller, memory).map_err(Error::Guest)?;
        Ok(results.first().and_then(Val::i32).unwrap_or(0))
    }
}

impl Call<'_> {
    /// Calls a guest's function pointer. It may call MPI, so the rank's state may change.
    pub fn call_back(&mut self, function: u32, arguments: &[i32]) -> Result<i32> {
        self.invoke(Callee::Pointer(function), arguments)
    }

    /// Runs `work` with the address of `bytes` of guest memory, aligned for any type.
    pub fn with_guest_bytes<R>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Self, u32) -> Result<R>,
    ) -> Result<R> {
        let address = self.allocate_in_guest(bytes)?;
        let result = work(self, address);
        if !matches!(result, Err(Error::Stopped | Error::Guest(_))) {
            self.free_in_guest(address)?;
        }
        result
    }

    /// The address of `bytes` from the guest's allocator.
    pub fn allocate_in_guest(&mut self, bytes: usize) -> Result<u32> {
        let address = match i32::try_from(bytes) {
            Ok(bytes) => self.invoke(Callee::Export(ALLOCATE), &[bytes])?.cast_unsigned(),
            Err(_) => 0,
        };
        if address == 0 {
            let text = format_args!("the rank has no room for {bytes} more bytes");
            return Err(Error::new(abi::ERR_NO_MEM, text));
        }
        self.memory.bytes(address.into(), bytes).map(|_| address)
    }

    pub fn free_in_guest(&mut self, address: u32) -> Result<()> {
        self.invoke(Callee::Export(FREE), &[address.cast_signed()]).map(drop)
    }

    fn invoke(&mut self, callee: Callee, arguments: &[i32]) -> Result<i32> {
        self.unlock();
        self.guest.invoke(callee, arguments, self.memory)
    }
}
