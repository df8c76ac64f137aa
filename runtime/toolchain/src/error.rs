use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::PACKAGE;

/// Why the toolchain could not be had, or did not build a program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a tool could not be used.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// A part is missing, and there is nowhere to put it.
    #[error("{part} is not installed, and {} cannot be written: {cause}", folder.display())]
    ReadOnly {
        /// What is missing.
        part: &'static str,
        /// Where it would go.
        folder: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The package client is missing, or failed.
    #[error("cannot fetch {PACKAGE} with `python3 -m pip download`: {cause}")]
    Fetch {
        /// What went wrong.
        cause: String,
    },
    /// The file is not the pinned one.
    #[error("{} is not {PACKAGE} for {}: its checksum differs", path.display(), std::env::consts::ARCH)]
    Checksum {
        /// The file.
        path: PathBuf,
    },
    /// One of the toolchain's own libraries did not compile.
    #[error("building {part} failed ({status}):\n{messages}")]
    Library {
        /// Which.
        part: &'static str,
        /// How the tool ended.
        status: ExitStatus,
        /// What it said.
        messages: String,
    },
    /// The command line asks for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// An input was compiled for a real processor.
    #[error("{} holds native code, which cannot be linked into a wasm program", path.display())]
    NativeInput {
        /// The object or archive.
        path: PathBuf,
    },
    /// A call does not fit the function, in a way that cannot be adapted.
    #[error("{function} is called {call}")]
    Mismatch {
        /// The function.
        function: String,
        /// How the call and the definition differ.
        call: String,
    },
    /// The compiler or the linker refused the program, and has said why.
    #[error("{tool} failed ({status})")]
    Rejected {
        /// Which.
        tool: &'static str,
        /// How it ended.
        status: ExitStatus,
    },
    /// The linker wrote something that is not wasm.
    #[error("cannot read the linked module: {0}")]
    Module(#[from] wasmparser::BinaryReaderError),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
