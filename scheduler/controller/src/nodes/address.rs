//! Whether the instance listens for nodes, which it remembers so that they find it after a restart.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use tokio::net::{TcpListener, TcpSocket};
use wasq_task::Home;
use wasq_trust::private_file;

/// A room of nodes comes back all at once.
const BACKLOG: u32 = 4096;

/// Where a controller listens for nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listen {
    /// Where the instance last did, if it did.
    #[default]
    AsBefore,
    /// Nowhere.
    Nowhere,
    /// Here. Port 0 is the last one if that is free, and else any.
    At(SocketAddr),
}

impl Listen {
    /// Where the instance last listened.
    pub fn remembered(home: &Home) -> io::Result<Option<SocketAddr>> {
        private_file::read(&memo(home))
    }
}

fn memo(home: &Home) -> PathBuf {
    home.keys().join("address")
}

pub fn forget(home: &Home) -> io::Result<()> {
    private_file::remove(&memo(home))
}

/// Opens the port, and remembers it.
pub fn open(home: &Home, address: SocketAddr) -> io::Result<TcpListener> {
    let last = Listen::remembered(home).ok().flatten();
    let again = last.filter(|last| address.port() == 0 && last.ip() == address.ip());
    let listener = again.and_then(|last| bind(last).ok()).map_or_else(|| bind(address), Ok)?;
    let bound = listener.local_addr()?;
    if last != Some(bound) {
        private_file::write(&memo(home), &bound)?;
    }
    Ok(listener)
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
