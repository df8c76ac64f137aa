//! Loads machine code from the compiled-code cache.
//!
//! Loading such a file is running it: nothing can verify it. `unsafe` is needed because wasmtime
//! leaves that trust to its caller, and is sound as long as [`TrustedCode`]'s contract is kept.

#![expect(unsafe_code, reason = "wasmtime cannot verify compiled code")]

use std::fs::File;
use std::io::{Read, Seek};

use wasmtime::component::Component;
use wasmtime::{Module, Precompiled};

use crate::EngineError;
use crate::engine::one_line;

/// An open entry of the compiled-code cache.
#[derive(Debug)]
pub struct TrustedCode(File);

pub(crate) enum Code {
    Module(Module),
    Component(Component),
}

impl TrustedCode {
    /// Vouches for `file`: it holds what [`Engine::compile`](crate::Engine::compile) returned in a
    /// process that ran no guest, only the supervisor could write it, it is open read-only, and it
    /// is never changed in place. A file that a user or a job supplied must not come here.
    pub fn from_cache(file: File) -> Self {
        Self(file)
    }

    pub(crate) fn load(&mut self, engine: &wasmtime::Engine) -> Result<Code, EngineError> {
        // SAFETY: by the contract of `from_cache`, the file is wasmtime's own output and does not
        // change while it is mapped. wasmtime itself refuses other versions and settings.
        if let Ok(module) = unsafe { Module::deserialize_open_file(engine, self.0.try_clone()?) } {
            return Ok(Code::Module(module));
        }

        // wasmtime maps a component only by path, and nothing maps from a `noexec` file system.
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        if wasmtime::Engine::detect_precompiled(&bytes) == Some(Precompiled::Component) {
            // SAFETY: these are the bytes of the same trusted file.
            unsafe { Component::deserialize(engine, &bytes) }.map(Code::Component)
        } else {
            // SAFETY: these are the bytes of the same trusted file.
            unsafe { Module::deserialize(engine, &bytes) }.map(Code::Module)
        }
        .map_err(|error| EngineError::Load { reason: one_line(&error) })
    }
}
