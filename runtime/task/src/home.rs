//! Where an instance keeps things.

use std::path::{Path, PathBuf};

/// The folders of one instance. Jobs see none of them, except that `account` jobs reach the client
/// socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// What must outlast a reboot: the database, content and logs.
    pub state: PathBuf,
    /// Sockets and locks.
    pub run: PathBuf,
}

impl Home {
    /// An instance that keeps everything under one folder.
    pub fn at(folder: &Path) -> Self {
        Self { state: folder.to_owned(), run: folder.join("run") }
    }

    /// The instance of the account whose home folder this is, unless `XDG_STATE_HOME` moves it.
    pub fn personal(home_folder: &Path) -> Self {
        Self::at(&home_folder.join(".local/state/wasq"))
    }

    /// The instance that root starts for the whole machine.
    pub fn system() -> Self {
        Self { state: "/var/lib/wasq".into(), run: "/run/wasq".into() }
    }

    /// The socket that commands connect to.
    pub fn client_socket(&self) -> PathBuf {
        self.run.join("client.sock")
    }

    /// The socket that the local agent connects to.
    pub fn node_socket(&self) -> PathBuf {
        self.run.join("node.sock")
    }

    /// The socket at which the agent connects a job to its other nodes.
    pub fn switchboard(&self) -> PathBuf {
        self.run.join("switchboard.sock")
    }

    /// The folder of the sockets through which owners enter their running jobs.
    pub fn doors(&self) -> PathBuf {
        self.run.join("jobs")
    }

    /// Locked for as long as the controller runs.
    pub fn controller_lock(&self) -> PathBuf {
        self.state.join("controller.lock")
    }

    /// Locked for as long as the local agent runs.
    pub fn agent_lock(&self) -> PathBuf {
        self.state.join("agent.lock")
    }

    /// The sled database.
    pub fn database(&self) -> PathBuf {
        self.state.join("db")
    }

    /// The root of the content store.
    pub fn content(&self) -> PathBuf {
        self.state.join("content")
    }

    /// The root of the compiled-code cache.
    pub fn compiled(&self) -> PathBuf {
        self.state.join("compiled")
    }

    /// The root of the cache of reproducible runs.
    pub fn cache(&self) -> PathBuf {
        self.state.join("cache")
    }

    /// Where Cargo projects are built.
    pub fn builds(&self) -> PathBuf {
        self.state.join("builds")
    }

    /// What the agent has started and the controller has not yet acknowledged.
    pub fn spool(&self) -> PathBuf {
        self.state.join("spool")
    }

    /// Where jobs that do not run in place have their files laid out.
    pub fn stages(&self) -> PathBuf {
        self.state.join("stages")
    }

    /// The keys and certificates of the controller or the node, and what a controller has issued.
    pub fn keys(&self) -> PathBuf {
        self.state.join("keys")
    }

    /// What the controller knows of its pilot jobs.
    pub fn pilots(&self) -> PathBuf {
        self.state.join("pilots")
    }

    /// The jobs that have left the database.
    pub fn archive(&self) -> PathBuf {
        self.state.join("archive")
    }

    /// All the folders above.
    pub fn inner_folders(&self) -> [PathBuf; 11] {
        [
            self.run.clone(),
            self.database(),
            self.content(),
            self.compiled(),
            self.cache(),
            self.builds(),
            self.spool(),
            self.stages(),
            self.keys(),
            self.pilots(),
            self.archive(),
        ]
    }

    /// The log of the controller, the agent and the supervisors.
    pub fn log(&self) -> PathBuf {
        self.state.join("wasq.log")
    }
}
