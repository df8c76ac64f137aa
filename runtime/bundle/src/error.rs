use std::io;
use std::path::Path;

use rustix::io::Errno;
use wasq_task::OsText;
use wasq_task::units::Size;

/// Why files could not be listed, laid out or changed.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    /// The file system refused.
    #[error("{path}: {cause}")]
    Io {
        /// The file or folder, by the name that the job has for it.
        path: OsText,
        /// What the system said.
        cause: io::Error,
    },
    /// The files hold too much.
    #[error(
        "the files hold {}, over the limit of {} (the largest: {})",
        Size(*bytes),
        Size(*limit),
        with_sizes(largest)
    )]
    TooLarge {
        /// What they hold together.
        bytes: u64,
        /// What they may hold.
        limit: u64,
        /// The first few by size.
        largest: Vec<(OsText, u64)>,
    },
    /// There are too many.
    #[error("there are more than {limit} files and folders (the count passed that in {folder})")]
    TooMany {
        /// How many there may be.
        limit: usize,
        /// Where counting stopped.
        folder: OsText,
    },
    /// An ignore file cannot be understood.
    #[error("{path}, line {line}: {cause}")]
    BadPattern {
        /// The ignore file.
        path: OsText,
        /// From 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// What was read is not what was hashed.
    #[error("{path} changed while it was being read")]
    Changed {
        /// The file.
        path: OsText,
    },
    /// The path is malformed, or is not the job's to write.
    #[error("{path} is outside the folders that the job may change")]
    Forbidden {
        /// The path.
        path: OsText,
    },
}

fn with_sizes(files: &[(OsText, u64)]) -> String {
    let each = files.iter().map(|(path, bytes)| format!("{path} {}", Size(*bytes)));
    each.collect::<Vec<_>>().join(", ")
}

pub(crate) fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> BundleError {
    move |cause| {
        let mut cause = cause.into();
        if Errno::from_io_error(&cause) == Some(Errno::LOOP) {
            cause = io::Error::other("a symbolic link is on the way, and wasq follows none");
        }
        BundleError::Io { path: path.into(), cause }
    }
}
