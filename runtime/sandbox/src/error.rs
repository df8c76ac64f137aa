use std::fmt::Display;

use serde::{Deserialize, Serialize};
use wasq_task::OsText;

/// Why a sandbox could not be built. It crosses from the init to the supervisor, so causes are text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SandboxError {
    /// The kernel, or a policy on top of it, keeps namespaces from this account.
    #[error("this machine does not allow the namespaces that confine a native program ({cause})")]
    NamespacesDenied {
        /// The step that failed, and how.
        cause: String,
    },
    /// A folder or file that the job named is not there, or not open to its account.
    #[error("cannot use {path}: {cause}")]
    Path {
        /// What the job named.
        path: OsText,
        /// What the system said.
        cause: String,
    },
    /// The program could not be executed.
    #[error("cannot start {path}: {cause}")]
    Exec {
        /// The program.
        path: OsText,
        /// What the system said.
        cause: String,
        /// There is no such file.
        is_missing: bool,
    },
    /// A step that should work on any machine did not.
    #[error("cannot {action}: {cause}")]
    System {
        /// The step.
        action: String,
        /// What the system said.
        cause: String,
    },
}

/// Names the step that a system error belongs to.
pub(crate) trait During<T> {
    fn during(self, action: impl Display) -> Result<T, SandboxError>;

    /// For the first steps, whose failure means that namespaces are not to be had.
    fn or_denied(self, step: &str) -> Result<T, SandboxError>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, action: impl Display) -> Result<T, SandboxError> {
        self.map_err(|cause| SandboxError::System {
            action: action.to_string(),
            cause: cause.to_string(),
        })
    }

    fn or_denied(self, step: &str) -> Result<T, SandboxError> {
        self.map_err(|cause| SandboxError::NamespacesDenied { cause: format!("{step}: {cause}") })
    }
}
