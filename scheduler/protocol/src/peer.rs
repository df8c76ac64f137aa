//! Who is at the other end of a socket, as the kernel tells it.
//!
//! A Unix socket can be reached through a read-only mount, so the sandbox alone cannot keep a
//! `strict` job from the queue. Every process of such a job has a hard limit of zero file locks,
//! which it inherits and cannot raise, and which Linux does not otherwise use. Whenever that limit
//! cannot be read from the very process that connected, the caller is refused.

use std::fmt;
use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{getsockopt, sockopt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use wasq_task::Account;

use crate::Refusal;

/// The peer's account, unless it is inside a `strict` job.
pub fn identify(stream: &impl AsFd) -> Result<Account, Refusal> {
    let credentials = getsockopt(stream, sockopt::PeerCredentials).map_err(unknown)?;
    let process = match getsockopt(stream, sockopt::PeerPidfd) {
        // Linux has had this since 6.5.
        Err(Errno::ENOPROTOOPT) => None,
        other => Some(other.map_err(unknown)?),
    };
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", credentials.pid()));
    let strict = is_strict(&limits.map_err(unknown)?);
    // If the peer is still alive now, its pid was not another process's while the file was read.
    match strict.filter(|_| !process.as_ref().is_some_and(has_exited)) {
        Some(false) => Ok(Account { uid: credentials.uid(), gid: credentials.gid() }),
        Some(true) => Err(Refusal::InsideStrictJob),
        None => Err(unknown("it has exited")),
    }
}

fn is_strict(limits: &str) -> Option<bool> {
    let soft_and_hard = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
    Some(soft_and_hard.split_whitespace().nth(1)? == "0")
}

fn has_exited(process: &OwnedFd) -> bool {
    poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}

fn unknown(cause: impl fmt::Display) -> Refusal {
    Refusal::UnknownCaller { cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hard_limit_of_zero_marks_a_strict_job() {
        let limits =
            |soft, hard| format!("Max open files 9 9 files\nMax file locks {soft} {hard} x");
        assert_eq!(is_strict(&limits("0", "0")), Some(true));
        assert_eq!(is_strict(&limits("0", "unlimited")), Some(false));
        assert_eq!(is_strict(""), None);
    }
}
