//! Unix sockets at paths of any length.
//!
//! A socket address holds 108 bytes, and a state folder may lie deeper than that. So a long path is
//! reached through an open descriptor of its folder.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

use nix::sys::socket::{getsockopt, sockopt};
use rustix::fs::{Mode, OFlags};

/// Connects to the socket at `path`.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    at_short_address(path, UnixStream::connect_addr)
}

/// Listens at `path`, where nothing may exist yet.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    at_short_address(path, UnixListener::bind_addr)
}

/// The user at the other end, as the kernel recorded it.
pub fn peer_uid(stream: &impl AsFd) -> io::Result<u32> {
    Ok(getsockopt(stream, sockopt::PeerCredentials)?.uid())
}

fn at_short_address<T>(path: &Path, act: fn(&SocketAddr) -> io::Result<T>) -> io::Result<T> {
    let too_long = match SocketAddr::from_pathname(path) {
        Ok(address) => return act(&address),
        Err(error) => error,
    };
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(too_long)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::open(folder, flags, Mode::empty())?;
    let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
    act(&SocketAddr::from_pathname(short)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_longer_than_a_socket_address_works() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("x".repeat(200));
        std::fs::create_dir(&folder).unwrap();
        let _listener = bind(&folder.join("s")).unwrap();
        let stream = connect(&folder.join("s")).unwrap();
        assert_eq!(peer_uid(&stream).unwrap(), rustix::process::geteuid().as_raw());
    }
}
