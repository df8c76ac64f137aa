//! The instance's folders and sockets, and who may reach them.
//!
//! A personal instance is closed at its top folders. In a system instance everyone may pass through
//! those to the client socket, so each thing inside is closed by itself.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::UnixListener;
use wasq_protocol::node::membership_file;
use wasq_protocol::{Mode, socket};
use wasq_task::Home;

use crate::ControllerError;
use crate::error::at;

const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;
const STICKY: u32 = 0o1000;

/// Makes enough for the lock to be taken. Modes are left alone, since another controller may run.
pub fn make_state_folder(home: &Home) -> Result<(), ControllerError> {
    if membership_file(home).exists() {
        return Err(ControllerError::NodesFolder { path: home.state.clone() });
    }
    let holds_files =
        |folder: &PathBuf| fs::read_dir(folder).is_ok_and(|mut all| all.next().is_some());
    let in_use = [home.database(), home.content(), home.spool()].into_iter().find(holds_files);
    // A controller makes its lock before anything else, and sled names its settings `conf`.
    let is_ours = home.controller_lock().exists() || home.database().join("conf").exists();
    match in_use.filter(|_| !is_ours) {
        Some(path) => Err(ControllerError::FolderInUse { path }),
        None => claim(&home.state),
    }
}

/// Makes the other folders, and sets every mode.
pub fn prepare(home: &Home, mode: Mode) -> Result<(), ControllerError> {
    for folder in [
        home.database(),
        home.content(),
        home.compiled(),
        home.cache(),
        home.builds(),
        home.spool(),
    ] {
        claim(&folder)?;
        set_mode(&folder, PRIVATE_FOLDER)?;
    }
    for file in [home.log(), home.controller_lock(), home.agent_lock()] {
        if file.exists() {
            set_mode(&file, PRIVATE_FILE)?;
        }
    }
    claim(&home.run)?;
    let top = match mode {
        Mode::Personal => PRIVATE_FOLDER,
        Mode::System => 0o711,
    };
    set_mode(&home.state, top)?;
    set_mode(&home.run, top)
}

/// Listens for clients, and for the local agent.
pub fn listen(home: &Home, mode: Mode) -> Result<(UnixListener, UnixListener), ControllerError> {
    let nodes = listen_at(&home.node_socket(), PRIVATE_FILE)?;
    let clients = match mode {
        Mode::Personal => listen_at(&home.client_socket(), PRIVATE_FILE)?,
        Mode::System => listen_at(&home.client_socket(), 0o666)?,
    };
    Ok((clients, nodes))
}

pub fn remove_sockets(home: &Home) {
    for socket in [home.client_socket(), home.node_socket()] {
        if let Err(cause) = remove_if_there(&socket) {
            tracing::warn!(%cause, socket = %socket.display(), "cannot remove a socket");
        }
    }
}

fn listen_at(path: &Path, mode: u32) -> Result<UnixListener, ControllerError> {
    let bind = || {
        remove_if_there(path)?;
        let listener = socket::bind(path)?;
        listener.set_nonblocking(true)?;
        UnixListener::from_std(listener)
    };
    let listener = bind().map_err(at(path))?;
    set_mode(path, mode).map(|()| listener)
}

pub fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Makes a folder, or checks that one that exists is ours to close.
fn claim(path: &Path) -> Result<(), ControllerError> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).map_err(at(parent))?;
    }
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path).map_err(at(path))?;
    let found = fs::metadata(path).map_err(at(path))?;
    if found.mode() & STICKY != 0 {
        return Err(ControllerError::SharedFolder { path: path.to_owned() });
    }
    if found.uid() != rustix::process::geteuid().as_raw() {
        return Err(ControllerError::ForeignFolder { path: path.to_owned(), owner: found.uid() });
    }
    Ok(())
}

fn set_mode(path: &Path, mode: u32) -> Result<(), ControllerError> {
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(at(path))
}
