//! Exit, the three standard streams, and whether each is a terminal.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::cli::terminal_input::TerminalInput;
use wasmtime_wasi::p2::bindings::cli::terminal_output::TerminalOutput;
use wasmtime_wasi::p2::bindings::cli::{
    exit, stderr, stdin, stdout, terminal_stderr, terminal_stdin, terminal_stdout,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::streams::Stream;
use super::{Backed, Context};
use crate::backtrace;
use crate::wasi::At;

impl Context {
    fn stdio<T: Backed<By = Stream>>(&mut self, number: usize) -> Result<Resource<T>> {
        Ok(self.give(Stream { file: Arc::clone(&self.host.stdio[number]), at: At::Cursor })?)
    }

    fn terminal<T: Send + 'static>(
        &mut self,
        number: usize,
        as_: T,
    ) -> Result<Option<Resource<T>>> {
        Ok(self.host.stdio[number].is_terminal().then(|| self.table.push(as_)).transpose()?)
    }
}

impl exit::Host for Context {
    fn exit(&mut self, status: Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, code: u8) -> Result<()> {
        Err(backtrace::exit(&self.engine, code.into()))
    }
}

impl stdin::Host for Context {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        self.stdio(0)
    }
}

impl stdout::Host for Context {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.stdio(1)
    }
}

impl stderr::Host for Context {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.stdio(2)
    }
}

impl terminal_stdin::Host for Context {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        self.terminal(0, TerminalInput {})
    }
}

impl terminal_stdout::Host for Context {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(1, TerminalOutput {})
    }
}

impl terminal_stderr::Host for Context {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(2, TerminalOutput {})
    }
}
