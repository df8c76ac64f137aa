//! Why a controller did not start, or had to stop.

use std::io;
use std::path::{Path, PathBuf};

use wasq_protocol::Refusal;
use wasq_protocol::lock::LockError;
use wasq_site::SiteError;
use wasq_store::StoreError;

/// Why a controller did not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum ControllerError {
    /// Another controller holds this state folder.
    #[error("a controller is already running for {}, as process {pid}", state.display())]
    AlreadyRunning {
        /// The state folder.
        state: PathBuf,
        /// The other controller.
        pid: u32,
    },
    /// Only root can run jobs as other accounts.
    #[error("only root can start a system instance")]
    NeedsRoot,
    /// A folder belongs to someone who could then change the queue.
    #[error("{} belongs to user {owner}, so wasq cannot keep its state there", path.display())]
    ForeignFolder {
        /// The folder.
        path: PathBuf,
        /// Its owner.
        owner: u32,
    },
    /// A folder such as `/tmp`, which wasq must not close to other users.
    #[error("{} is shared by all users; wasq needs a folder of its own", path.display())]
    SharedFolder {
        /// The folder.
        path: PathBuf,
    },
    /// The state folder has a part of one of wasq's names, with someone's own files in it.
    #[error("{} holds files that are not wasq's", path.display())]
    FolderInUse {
        /// That part.
        path: PathBuf,
    },
    /// The state folder is that of a machine that has joined another controller.
    #[error("{} is the state folder of a node, not of a controller", path.display())]
    NodesFolder {
        /// The folder.
        path: PathBuf,
    },
    /// A folder, file or socket of the instance is unusable.
    #[error("cannot use {}: {cause}", path.display())]
    Path {
        /// Which.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A lock is unusable.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The site file is unusable.
    #[error(transparent)]
    Site(#[from] SiteError),
    /// The port for nodes cannot be opened, or the keys for it cannot be read.
    #[error(transparent)]
    Listen(Refusal),
    /// The port for the dashboard cannot be opened.
    #[error(transparent)]
    Web(Refusal),
    /// The database is unusable, or a commit failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The local agent did not join, and no node is on record.
    #[error("the node agent did not start: {cause}; its messages are in {}", log.display())]
    NoAgent {
        /// What was seen of it.
        cause: String,
        /// The instance's log.
        log: PathBuf,
    },
    /// The engine's thread panicked, which is a fault in wasq.
    #[error("the scheduler stopped on an internal error")]
    Panicked,
    /// The system refused something else.
    #[error("cannot {doing}: {cause}")]
    System {
        /// What the controller was doing.
        doing: &'static str,
        /// What the system said.
        cause: io::Error,
    },
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> ControllerError {
    move |cause| ControllerError::Path { path: path.to_owned(), cause }
}

pub(crate) fn system(doing: &'static str) -> impl FnOnce(io::Error) -> ControllerError {
    move |cause| ControllerError::System { doing, cause }
}

pub(crate) fn storage(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Storage { cause: cause.to_string() }
}
