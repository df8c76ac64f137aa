//! What can be wrong with an option.

use std::fmt;

use wasq_task::{OsText, printable};

use super::Invalid;
use crate::common::Origin;
use crate::common::typography::Lookalike;

/// An option that cannot be used.
#[derive(Debug, thiserror::Error)]
pub struct OptionError {
    /// Where it was written.
    pub origin: Origin,
    /// Its name with its dashes: as in the table if it is known, else as it was written.
    pub option: String,
    /// What is wrong.
    pub mistake: Mistake,
}

/// What is wrong with an option.
#[derive(Debug)]
pub enum Mistake {
    /// No table has it.
    Unknown {
        /// The known name that it most looks like.
        nearest: Option<&'static str>,
    },
    /// It is the start of several names.
    Ambiguous {
        /// Those names.
        candidates: Vec<&'static str>,
    },
    /// It needs a value.
    MissingValue,
    /// It takes none.
    UnwantedValue,
    /// Its row refuses the value.
    BadValue {
        /// What was written.
        value: OsText,
        /// What the row said.
        cause: Invalid,
        /// A character in it that may be to blame.
        lookalike: Option<Lookalike>,
    },
    /// wasq does not provide it.
    Refused {
        /// Why not.
        why: &'static str,
    },
}

impl fmt::Display for OptionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let option = printable(&self.option);
        write!(f, "{}", self.origin)?;
        match &self.mistake {
            Mistake::Unknown { nearest } => {
                write!(f, "unrecognized option '{option:.100}'")?;
                if let Some(found) = Lookalike::first_in(self.option.as_bytes()) {
                    write!(f, ", which holds {found}")?;
                }
                nearest.map_or(Ok(()), |name| write!(f, "; did you mean {name}?"))
            }
            Mistake::Ambiguous { candidates } => {
                write!(f, "option '{option}' is ambiguous; it may be {}", candidates.join(", "))
            }
            Mistake::MissingValue => write!(f, "option '{option}' requires an argument"),
            Mistake::UnwantedValue => write!(f, "option '{option}' takes no argument"),
            Mistake::BadValue { value, cause, lookalike } => {
                let cause = printable(&cause.to_string());
                write!(f, "invalid value '{value:.100}' for {option}: {cause:.500}")?;
                lookalike.map_or(Ok(()), |found| write!(f, "; it holds {found}"))
            }
            Mistake::Refused { why } => write!(f, "{option} is not provided: {why}"),
        }
    }
}
