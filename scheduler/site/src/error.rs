use std::io;
use std::path::PathBuf;

use crate::PRACTICE_SITES;

/// Why a site file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    /// It cannot be read.
    #[error("cannot read the site file {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It holds a mistake.
    #[error("{}, line {line}: {cause}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Where the mistake is, from 1.
        line: usize,
        /// What it is.
        cause: String,
    },
    /// The name is neither a built-in site's nor a file's.
    #[error(
        "there is no practice site or file named '{name}'; the practice sites are: {}",
        PRACTICE_SITES.map(|(name, _)| name).join(", ")
    )]
    UnknownPractice {
        /// What was given.
        name: String,
    },
    /// It is a real site's file.
    #[error("{} has no [[nodes]], so there is nothing to practise on", path.display())]
    NoVirtualNodes {
        /// The file.
        path: PathBuf,
    },
}
