//! The limit on open files, which an agent that connects machines raises for itself alone.
//!
//! Jobs keep the one that it started with: a program that uses `select` breaks above 1,024.

use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

static AT_START: OnceLock<Rlimit> = OnceLock::new();

pub fn allow_many() {
    let at_start = *AT_START.get_or_init(|| getrlimit(Resource::Nofile));
    // Without it, fewer connections can be made.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: at_start.maximum, ..at_start });
}

/// For a supervisor that has had no order yet.
pub fn put_back(pid: u32) {
    if let Some((&at_start, pid)) = AT_START.get().zip(Pid::from_raw(pid.cast_signed())) {
        // It fails only if the process has gone.
        let _ = prlimit(Some(pid), Resource::Nofile, at_start);
    }
}
