//! Turns what a user names as PROGRAM into something that can run.
//!
//! [`find`] tells the kind from the content and captures it. Source goes on to a [`Builder`].

mod build;
mod find;
mod script;

use std::path::PathBuf;

use wasq_content::Content;
use wasq_task::{ContentHash, Program};
use wasq_toolchain::Language;

pub use build::{BuildError, Builder, RUSTC_FLAGS, check_toolchain, rust_sysroot};
pub use find::{FindError, Problem, find, find_for_any_node, given, start_of_wasm};

/// What a name turned out to be.
#[derive(Debug)]
pub enum Found {
    /// It can run as it is.
    Ready(Captured),
    /// It must be built for wasm first.
    Source(Source),
}

/// Source code, by its absolute path with no link in it.
#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    /// One C or C++ file.
    C(PathBuf, Language),
    /// One `.rs` file, the root of a program.
    Rust(PathBuf),
    /// The folder of a `Cargo.toml`.
    Cargo(PathBuf),
}

/// A program as it is at this moment.
#[derive(Debug)]
pub struct Captured {
    /// Where it came from: absolute, with no link in it.
    pub path: PathBuf,
    /// Its kind and hash.
    pub program: Program,
    /// The module or script. A native binary is not captured.
    pub content: Option<Content>,
}

impl Captured {
    fn new(path: PathBuf, kind: fn(ContentHash) -> Program, content: impl Into<Content>) -> Self {
        let content = content.into();
        Self { path, program: kind(content.hash()), content: Some(content) }
    }

    /// The module or component, if this is one.
    pub fn wasm(&self) -> Option<&Content> {
        self.content.as_ref().filter(|_| matches!(self.program, Program::Wasm(_)))
    }
}
