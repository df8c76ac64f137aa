//! How an MPI call fails.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::abi;
use crate::diagnosis::Party;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The error with which an MPI call ends its thread, because the job is over or the thread's rank
/// has exited. [`World::conclude`](crate::World::conclude) has the reason, if it is MPI's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped in an MPI call")]
pub struct Stopped;

#[derive(Debug)]
pub(crate) enum Error {
    /// The program's fault. It goes to an error handler.
    Mistake(Box<Mistake>),
    /// See [`Stopped`].
    Stopped,
    /// A callback trapped, or the job met a limit.
    Guest(wasmtime::Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mistake {
    pub class: i32,
    /// What is wrong, as a clause that follows the name of the call.
    pub text: String,
    /// What to do about it, in whole sentences.
    pub advice: Option<Cow<'static, str>>,
    /// The call at fault, where that is not the present one.
    pub culprit: Option<Party>,
    /// The call of another rank that it clashes with.
    pub other: Option<Party>,
    /// No error handler can let the program go on.
    pub fatal: bool,
}

impl Error {
    /// A mistake of an error class, such as [`abi::ERR_RANK`].
    #[cold]
    pub fn new(class: i32, text: impl fmt::Display) -> Self {
        let text = text.to_string();
        let mistake =
            Mistake { class, text, advice: None, culprit: None, other: None, fatal: false };
        Self::Mistake(Box::new(mistake))
    }

    pub fn argument(text: impl fmt::Display) -> Self {
        Self::new(abi::ERR_ARG, text)
    }

    pub fn advise(self, advice: &'static str) -> Self {
        self.amend(|mistake| mistake.advice = Some(advice.into()))
    }

    pub fn between(self, culprit: Party, other: Party) -> Self {
        self.amend(|mistake| (mistake.culprit, mistake.other) = (Some(culprit), Some(other)))
    }

    pub fn of_class(self, class: i32) -> Self {
        self.amend(|mistake| mistake.class = class)
    }

    pub fn fatal(self) -> Self {
        self.amend(|mistake| mistake.fatal = true)
    }

    fn amend(mut self, change: impl FnOnce(&mut Mistake)) -> Self {
        if let Self::Mistake(mistake) = &mut self {
            change(mistake);
        }
        self
    }
}

/// Checks a count that the guest gave.
#[inline]
pub(crate) fn count(value: i32) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| Error::new(abi::ERR_COUNT, format_args!("a count is negative: {value}")))
}

/// A number as a C `int`, or `MPI_UNDEFINED` where it does not fit, as the standard asks.
#[inline]
pub(crate) fn int(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(abi::UNDEFINED)
}
