//! The first process of a sandbox: builds it, starts the payload, and leaves nothing running.
//!
//! It is process 1 of its namespace, so the payload cannot signal it. It keeps its capabilities,
//! so the payload cannot trace it or read its memory either.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sys::signal::{SigSet, Signal::SIGCHLD};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::cgroup::Cgroup;
use crate::error::During;
use crate::family::{Family, Nursery, Order, set_host_name};
use crate::sys::{self, Alone};
use crate::{
    Channel, Exec, Exit, Payload, Plan, SandboxError, Stdio, Terminal, confine, landlock, view,
};

/// From inside the sandbox to the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The first process exists, so it can be suspended. The descriptors that the meter reads are
    /// attached, and then the master side of its terminal.
    Built { has_terminal: bool },
    /// The sandbox could not be built, or the payload could not be started.
    Failed(SandboxError),
    /// The payload has ended, and every other process has been killed.
    Ended(Exit),
}

pub(crate) fn run(
    alone: &Alone,
    plan: Plan,
    namespaces: UnshareFlags,
    payload: &Payload,
    cgroup: Option<&Cgroup>,
    control: &Channel,
) -> i32 {
    let serve = || {
        shed_inheritance(alone, plan, payload, control)?;
        let mut handles = build(plan, namespaces, payload, cgroup)?;
        let terminal = prepare_for_native(plan, payload)?;
        let has_terminal = terminal.is_some();
        handles.extend(terminal);
        let child_signals = SigSet::from(SIGCHLD);
        child_signals.thread_block().during("block signals")?;
        let has_cpuset = cgroup.is_some_and(Cgroup::has_cpuset);
        let start = || {
            confine::run(plan, payload, has_cpuset).unwrap_or_else(|error| {
                // If the supervisor is gone there is nobody left to tell.
                let _ = control.send(&Report::Failed(error), &[]);
                confine::NOT_STARTED
            })
        };
        let first = (!matches!(payload, Payload::Idle)).then(|| sys::fork(alone, start));
        let first = first.transpose().during("start a process")?;
        let mut family = Family::new(first, has_terminal, Nursery::new(alone, plan, has_cpuset));
        let attached: Vec<BorrowedFd> = handles.iter().map(AsFd::as_fd).collect();
        let told = control.send(&Report::Built { has_terminal }, &attached);
        drop(handles);
        // Whoever holds the far end of a pipe or channel must see it close when the payload ends.
        let exit = told
            .and_then(|()| sys::close_all_except(&[control.as_fd()]))
            .and_then(|()| confine::forget_stdio())
            .and_then(|()| Ok(SignalFd::with_flags(&child_signals, SfdFlags::SFD_CLOEXEC)?))
            .and_then(|ended| family.tend(control, &ended));
        match exit {
            Ok(Some(_)) => family.kill_the_rest(),
            _ => family.abandon(),
        }
        exit.during("wait for the job")
    };
    let report = match serve() {
        Ok(Some(exit)) => Report::Ended(exit),
        Ok(None) => return 0,
        Err(error) => Report::Failed(error),
    };
    if control.send(&report, &[]).is_ok() {
        // The supervisor's last sample reads this process's totals, so it stays until dismissed.
        while let Ok(Some(_)) = control.receive::<Order>() {}
    }
    0
}

/// Leaves the supervisor's terminal, environment and descriptors behind.
fn shed_inheritance(
    alone: &Alone,
    plan: Plan,
    payload: &Payload,
    control: &Channel,
) -> Result<(), SandboxError> {
    rustix::process::setsid().during("leave the terminal")?;
    sys::erase_environment(alone);
    sys::reset_signals();
    let mut kept = vec![control.as_fd()];
    kept.extend(plan.view.listener());
    match payload {
        Payload::Exec(exec) => match exec.stdio {
            Stdio::Guarded(streams) | Stdio::Lent(streams) => kept.extend(streams),
            Stdio::Terminal(_) => {}
        },
        Payload::Idle => {}
        Payload::Call { channel, terminal, .. } => {
            kept.extend([channel.as_fd()].into_iter().chain(*terminal));
        }
    }
    sys::close_all_except(&kept).during("close descriptors")
}

fn build(
    plan: Plan,
    namespaces: UnshareFlags,
    payload: &Payload,
    cgroup: Option<&Cgroup>,
) -> Result<Vec<OwnedFd>, SandboxError> {
    if namespaces.contains(UnshareFlags::NEWUSER) {
        plan.identity.map_into_user_namespace()?;
    }
    if let Some(cgroup) = cgroup {
        cgroup.join()?;
    }
    if !plan.namespaces {
        return Ok(Vec::new());
    }
    view::detach_from_host(plan.view)?;
    plan.host_name.map(set_host_name).transpose().during("set the host name")?;
    if let Payload::Exec(exec) = payload {
        match exec.stdio {
            Stdio::Guarded(streams) => confine::take_guarded_stdio(streams),
            Stdio::Lent(streams) => confine::take_stdio(streams),
            Stdio::Terminal(_) => Ok(()),
        }
        .during("set up stdin, stdout and stderr")?;
    }
    if plan.is_strict() && !matches!(payload, Payload::Call { .. }) {
        sys::raise_loopback().during("turn on the private loopback interface")?;
    }
    view::build(plan.view, plan.identity)
}

/// Returns the master side of the program's terminal, if it is to have one.
fn prepare_for_native(plan: Plan, payload: &Payload) -> Result<Option<OwnedFd>, SandboxError> {
    let mut master = None;
    match *payload {
        Payload::Call { .. } => return Ok(None),
        // Landlock would let the job open the files behind the supervisor's streams.
        Payload::Idle => confine::forget_stdio().during("close stdin, stdout and stderr")?,
        Payload::Exec(Exec { stdio: Stdio::Terminal(size), .. }) => {
            let terminal = Terminal::open(size).during("make a terminal")?;
            confine::take_stdio([terminal.slave.as_fd(); 3]).during("take the terminal")?;
            master = Some(terminal.master);
        }
        Payload::Exec(_) => {}
    }
    // Here, so that all the job's processes are in one domain: two could not signal each other.
    landlock::restrict(plan).map(|()| master)
}
