//! Why `qsub` submits nothing.

use wasq_core::ArrayError;

use super::QSUB;
use super::depend::DependError;
use crate::common::{Mistake, OptionError, ScriptError, UnmatchedQuote};
use crate::torque::{Asked, Code, ResourceError, ServerError, quoted};

/// What stops a submission. Torque's client finds some faults and its server others, with other exit codes.
#[derive(Debug)]
pub enum QsubError {
    /// The options are wrong, or ask for help.
    Usage(Asked),
    /// The script or a folder cannot be used. This is the cause, and the exit code is 1.
    Unusable(String),
    /// The server would refuse the job.
    Server(ServerError),
}

impl QsubError {
    /// Torque's words for a value that `option` cannot take, and then the cause.
    pub(in crate::torque) fn illegal(option: &str, cause: impl std::fmt::Display) -> Self {
        Self::bracketed(&format!("illegal {option} value"), cause)
    }

    fn bracketed(heading: &str, cause: impl std::fmt::Display) -> Self {
        Self::Usage(Asked::Wrongly(format!("[qsub: {heading}]\nqsub: {cause}\n\n{}", QSUB.short())))
    }
}

impl From<OptionError> for QsubError {
    fn from(error: OptionError) -> Self {
        let Mistake::BadValue { cause, .. } = &error.mistake else {
            return Self::Usage(QSUB.wrong(error));
        };
        if let Some(unknown @ ResourceError::Unknown { .. }) = cause.downcast_ref() {
            let detail = format!("{}{unknown}", error.origin);
            return Self::Server(ServerError::new(Code::UnknownResource, detail));
        }
        if cause.is::<ArrayError>() {
            return Self::Server(ServerError::new(Code::BadArray, &error));
        }
        match cause.downcast_ref::<DependError>() {
            Some(depend) => {
                let heading = format!("illegal -W dependency value: {}", quoted(&depend.list));
                Self::bracketed(&heading, format_args!("{}{depend}", error.origin))
            }
            None => Self::illegal(&error.option, &error),
        }
    }
}

impl From<ResourceError> for QsubError {
    fn from(error: ResourceError) -> Self {
        Self::illegal("-l", error)
    }
}

impl From<ScriptError> for QsubError {
    fn from(error: ScriptError) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl From<UnmatchedQuote> for QsubError {
    fn from(error: UnmatchedQuote) -> Self {
        Self::Unusable(format!("unmatched {}: {error}", error.quote))
    }
}

impl From<ServerError> for QsubError {
    fn from(error: ServerError) -> Self {
        Self::Server(error)
    }
}
