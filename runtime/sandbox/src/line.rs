//! What is said on the channel between a process of a sandbox and whoever asked for it.
//!
//! The caller sends signal numbers, as `i32`, for the process's group, and hangs up by closing its
//! end. The other end sends [`News`], and closes without [`News::Ended`] if the sandbox ends first.

use serde::{Deserialize, Serialize};

use crate::{Exit, SandboxError};

/// To the caller.
#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// There will be no process.
    Refused(SandboxError),
    /// There is a process. The descriptors are attached in the order of these fields.
    Started {
        /// The master side of its terminal.
        has_terminal: bool,
        /// A pipe that ends once the program runs, after a [`SandboxError`] as a frame if it does not.
        has_status: bool,
    },
    /// It has ended.
    Ended {
        /// How, unless it was ended with its job.
        exit: Option<Exit>,
        /// Lines for the caller to show.
        notice: String,
    },
}
