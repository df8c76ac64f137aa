use std::io;

use wasq_content::ContentError;
use wasq_sandbox::SandboxError;
use wasq_task::{OsText, Outcome, Verdict};
use wasq_wasm::EngineError;

/// Why a task never ran, or could not be watched to its end.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    /// The sandbox could not be built.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    /// Without namespaces, a folder is open to a job whole or not at all.
    #[error("{folder} holds {inner}, which cannot be kept from a job without namespaces")]
    CannotHide {
        /// What the job would be given.
        folder: OsText,
        /// What must stay hidden or read-only.
        inner: OsText,
    },
    /// Without namespaces, a file cannot be shown without the rest of its folder.
    #[error(
        "the input {path} cannot be shown alone without namespaces; grant its folder with --dir"
    )]
    LoneInput {
        /// The file.
        path: OsText,
    },
    /// The working folder has been removed or renamed since the job was submitted.
    #[error("its working folder {path} is not there any more")]
    WorkDirGone {
        /// The folder.
        path: OsText,
    },
    /// The input file cannot be used.
    #[error("cannot read the input from {path}: {cause}")]
    Input {
        /// The file.
        path: OsText,
        /// What is wrong with it.
        cause: String,
    },
    /// The inputs of a cached native job cannot be hashed or copied.
    #[error("cannot take in the inputs: {0}")]
    Inputs(wasq_bundle::BundleError),
    /// The cache's folder cannot take those copies.
    #[error("cannot copy the inputs to the cache's folder: {0}")]
    NoStage(io::Error),
    /// The output file cannot be used.
    #[error("cannot write the output to {path}: {cause}")]
    Output {
        /// The file.
        path: OsText,
        /// What is wrong with it.
        cause: String,
    },
    /// The wasm program is not one that can run.
    #[error("{name}: {reason}")]
    Program {
        /// The program, as it was typed.
        name: OsText,
        /// What is wrong with it.
        reason: String,
    },
    /// A runner could not load the compiled code.
    #[error("{reason}")]
    Unloadable {
        /// What the runner said.
        reason: String,
    },
    /// One of the job's other machines cannot be reached.
    #[error("{reason}")]
    Unreachable {
        /// What the agent said.
        reason: String,
    },
    /// The captured program is missing or damaged.
    #[error(transparent)]
    Content(#[from] ContentError),
    /// wasmtime does not work here.
    #[error(transparent)]
    Engine(#[from] EngineError),
    /// The supervisor's own pipes, sockets or files failed.
    #[error("cannot supervise the job: {0}")]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for TaskError {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}

impl TaskError {
    /// The record of a task that ended this way: `failed` if the submitter can mend the cause.
    pub fn outcome(&self) -> Outcome {
        let verdict = match self {
            Self::Sandbox(SandboxError::Path { .. } | SandboxError::Exec { .. })
            | Self::CannotHide { .. }
            | Self::LoneInput { .. }
            | Self::WorkDirGone { .. }
            | Self::Input { .. }
            | Self::Inputs(_)
            | Self::Output { .. }
            | Self::Program { .. } => Verdict::Failed,
            Self::Sandbox(_)
            | Self::Unloadable { .. }
            | Self::Unreachable { .. }
            | Self::NoStage(_)
            | Self::Content(_)
            | Self::Engine(_)
            | Self::Io(_) => Verdict::Error,
        };
        Outcome::new(verdict, self)
    }
}
