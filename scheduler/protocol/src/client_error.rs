//! Why a client's request gave no result.

use std::io;
use std::path::PathBuf;

use wasq_task::codec::CodecError;

use crate::{PROTOCOL_VERSION, Refusal, VERSION};

/// Why a request gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// There is no socket: no controller was started, or it was shut down.
    #[error("no controller is running")]
    NotRunning,
    /// There is a socket and nothing listens on it: the controller did not shut down cleanly.
    #[error("the controller has stopped unexpectedly")]
    Crashed,
    /// The socket cannot be reached.
    #[error("cannot connect to {}: {cause}", path.display())]
    Unreachable {
        /// The socket.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// What listens is run by neither root nor the caller, so it is told nothing.
    #[error("{} is served by user {uid}, who is neither you nor root", path.display())]
    Untrusted {
        /// The socket.
        path: PathBuf,
        /// Who listens on it.
        uid: u32,
    },
    /// The controller took the connection and said nothing.
    #[error("the controller does not answer")]
    Silent,
    /// The controller speaks another version of the protocol.
    #[error(
        "the controller is wasq {version} (protocol {protocol}), \
         and this is wasq {VERSION} (protocol {PROTOCOL_VERSION})"
    )]
    VersionMismatch {
        /// Its version of wasq.
        version: String,
        /// Its version of the protocol.
        protocol: u32,
    },
    /// The controller went away. A change that was asked for may or may not have been made.
    #[error("the connection to the controller was lost")]
    Disconnected,
    /// The controller's answer makes no sense.
    #[error("the controller's answer was not understood: {cause}")]
    Garbled {
        /// What was wrong with it.
        cause: String,
    },
    /// The controller said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<CodecError> for ClientError {
    fn from(error: CodecError) -> Self {
        match error {
            CodecError::Io(cause) if cause.kind() == io::ErrorKind::WouldBlock => Self::Silent,
            CodecError::Io(_) => Self::Disconnected,
            other => Self::Garbled { cause: other.to_string() },
        }
    }
}
