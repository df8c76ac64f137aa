//! The crate's `unsafe` code. Each function is one system call, or little more.

mod kernel;
mod process;

pub(crate) use kernel::{landlock_version, raise_loopback, restrict_mount};
pub(crate) use process::{
    Alone, Reaped, close_all_except, erase_environment, fork, fork_into, keep_dead_children, kill,
    reap, reset_signals, unshare_host_name,
};
