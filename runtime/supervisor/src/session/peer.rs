//! Who is knocking at a door, as the kernel tells it.

use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{getsockopt, sockopt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const UNKNOWN: &str = "cannot tell who is calling";

/// Lets in only `owner`, and only from outside every `strict` job.
pub(super) fn admit(socket: &impl AsFd, owner: u32) -> Result<(), &'static str> {
    let credentials = getsockopt(socket, sockopt::PeerCredentials).or(Err(UNKNOWN))?;
    if credentials.uid() != owner {
        return Err("only its owner may enter a job");
    }
    let process = match getsockopt(socket, sockopt::PeerPidfd) {
        // Linux has had this since 6.5.
        Err(Errno::ENOPROTOOPT) => None,
        other => Some(other.or(Err(UNKNOWN))?),
    };
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", credentials.pid()));
    let limits = limits.or(Err(UNKNOWN))?;
    let locks = limits.lines().find_map(|line| line.strip_prefix("Max file locks"));
    match locks.and_then(|soft_and_hard| soft_and_hard.split_whitespace().nth(1)) {
        Some("0") => Err("a strict job may not enter another job"),
        // If the peer is still alive now, its id was not another process's while the file was read.
        Some(_) if !process.as_ref().is_some_and(has_exited) => Ok(()),
        _ => Err(UNKNOWN),
    }
}

fn has_exited(process: &OwnedFd) -> bool {
    poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}
