//! The locks that show whether a daemon is alive.
//!
//! A daemon holds an open-file lock, which the kernel drops however the process ends, and which can
//! be looked at without taking it. The locked range is as long as the holder's pid, so the lock and
//! the pid appear in one step and a stale pid is never read.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

/// Why a lock could not be taken or looked at.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    /// Another daemon has it.
    #[error("process {pid} already holds {}", path.display())]
    Held {
        /// The lock file.
        path: PathBuf,
        /// Its holder.
        pid: u32,
    },
    /// The file system refused.
    #[error("cannot use the lock {}: {cause}", path.display())]
    Io {
        /// The lock file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// A lock, held until this is dropped.
#[derive(Debug)]
pub struct DaemonLock {
    file: File,
    path: PathBuf,
}

impl DaemonLock {
    /// Takes the lock at `path` without waiting.
    pub fn take(path: &Path) -> Result<Self, LockError> {
        // Whoever can open the file can lock it, and so keep the daemon from starting.
        let mut options = File::options();
        let file = options.create(true).append(true).mode(0o600).open(path).map_err(at(path))?;
        loop {
            match fcntl(&file, FcntlArg::F_OFD_SETLK(&write_lock(std::process::id()))) {
                Ok(_) => return Ok(Self { file, path: path.to_owned() }),
                Err(Errno::EAGAIN | Errno::EACCES) => {}
                Err(errno) => return Err(at(path)(errno.into())),
            }
            if let Some(pid) = holder_of(&file).map_err(at(path))? {
                return Err(LockError::Held { path: path.to_owned(), pid });
            }
        }
    }

    /// False once the file has been deleted or replaced, as when the state folder is removed.
    pub fn is_in_place(&self) -> bool {
        match (self.file.metadata(), self.path.metadata()) {
            (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
            // A passing fault of the file system is no reason to end every job.
            (_, Err(error)) => error.kind() != io::ErrorKind::NotFound,
            (Err(_), Ok(_)) => true,
        }
    }
}

/// The pid of the daemon that holds the lock at `path`. Only the daemon's own account may ask.
pub fn holder(path: &Path) -> Result<Option<u32>, LockError> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.and_then(|file| holder_of(&file)).map_err(at(path)),
    }
}

fn holder_of(file: &File) -> io::Result<Option<u32>> {
    let mut found = write_lock(1);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut found))?;
    if i32::from(found.l_type) == libc::F_UNLCK {
        return Ok(None);
    }
    let pid = u32::try_from(found.l_len).ok().filter(|&pid| pid > 0);
    pid.map(Some).ok_or_else(|| io::Error::other("another program has locked it"))
}

#[expect(clippy::cast_possible_truncation, reason = "both constants are 0 or 1")]
fn write_lock(length: u32) -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: 0,
        l_len: length.into(),
        l_pid: 0,
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> LockError {
    move |cause| LockError::Io { path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_names_its_holder_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        assert_eq!(holder(&path).unwrap(), None);
        let lock = DaemonLock::take(&path).unwrap();
        let me = std::process::id();
        assert_eq!(holder(&path).unwrap(), Some(me));
        assert!(matches!(DaemonLock::take(&path), Err(LockError::Held { pid, .. }) if pid == me));
        drop(lock);
        assert_eq!(holder(&path).unwrap(), None);
    }

    #[test]
    fn a_holder_can_tell_that_its_file_was_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let old = DaemonLock::take(&path).unwrap();
        assert!(old.is_in_place());
        std::fs::remove_file(&path).unwrap();
        assert!(!old.is_in_place());
        let new = DaemonLock::take(&path).unwrap();
        assert!(new.is_in_place() && !old.is_in_place());
    }
}
