//! The first process of a sandbox: builds it, starts the payload, and leaves nothing running.
//!
//! It is process 1 of its namespace, so the payload cannot signal it. It keeps its capabilities,
//! so the payload cannot trace it or read its memory either.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::{SigSet, Signal::SIGCHLD};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::cgroup::Cgroup;
use crate::error::During;
use crate::sys::{self, Alone};
use crate::{Channel, Exit, Payload, Plan, SandboxError, confine, view};

/// From inside the sandbox to the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The payload is about to start. The descriptors that the meter reads are attached.
    Built,
    /// The sandbox could not be built, or the payload could not be started.
    Failed(SandboxError),
    /// The payload has ended, and every other process has been killed.
    Ended(Exit),
}

/// From the supervisor: pass this signal on.
#[derive(Serialize, Deserialize)]
pub(crate) struct SignalAll(pub i32);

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
        let gauges = build(plan, namespaces, payload, cgroup)?;
        let attached: Vec<BorrowedFd> = gauges.iter().map(AsFd::as_fd).collect();
        control.send(&Report::Built, &attached).during("reach the supervisor")?;
        drop(gauges);
        let child_signals = SigSet::from(SIGCHLD);
        child_signals.thread_block().during("block signals")?;
        let has_cpuset = cgroup.is_some_and(Cgroup::has_cpuset);
        let first = sys::fork(alone, || confine::run(plan, payload, has_cpuset, control))
            .during("start a process")?;
        // Whoever holds the far end of a pipe or channel must see it close when the payload ends.
        sys::close_all_except(&[control.as_fd()]).during("close descriptors")?;
        let ended = SignalFd::with_flags(&child_signals, SfdFlags::SFD_CLOEXEC);
        let family = Family { first, alone_in_namespace: plan.namespaces };
        let exit = ended.during("watch for signals").and_then(|ended| family.tend(control, &ended));
        match exit {
            Ok(Some(_)) => family.kill_the_rest(),
            _ => family.abandon(),
        }
        exit
    };
    let report = match serve() {
        Ok(Some(exit)) => Report::Ended(exit),
        Ok(None) => return 0,
        Err(error) => Report::Failed(error),
    };
    if control.send(&report, &[]).is_ok() {
        // The supervisor's last sample reads this process's totals, so it stays until dismissed.
        while let Ok(Some(_)) = control.receive::<SignalAll>() {}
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
        Payload::Exec(exec) => kept.extend(exec.stdio),
        Payload::Call { channel, .. } => kept.push(channel.as_fd()),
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
    if let Payload::Exec(exec) = payload {
        confine::take_stdio(exec.stdio).during("set up stdin, stdout and stderr")?;
        if plan.is_strict() {
            sys::raise_loopback().during("turn on the private loopback interface")?;
        }
    }
    view::build(plan.view, plan.identity)
}

struct Family {
    first: Pid,
    alone_in_namespace: bool,
}

impl Family {
    /// Reaps orphans and passes signals on until the first process ends, or the supervisor does.
    fn tend(&self, control: &Channel, ended: &SignalFd) -> Result<Option<Exit>, SandboxError> {
        loop {
            while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                if pid == self.first {
                    return Ok(Some(ExitStatus::from_raw(status.as_raw()).into()));
                }
            }
            let mut events =
                [PollFd::new(control, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
            retry_on_intr(|| poll(&mut events, None)).during("wait for the job")?;
            if events[0].revents().is_empty() {
                ended.read_signal().during("wait for the job")?;
            } else if let Ok(Some((SignalAll(signal), _))) = control.receive() {
                self.signal(Signal::from_named_raw(signal).unwrap_or(Signal::KILL));
            } else {
                return Ok(None);
            }
        }
    }

    fn signal(&self, signal: Signal) {
        // Failure means that nobody is left to signal.
        let _ = if self.alone_in_namespace && rustix::process::getpid().is_init() {
            // kill(-1): every process in this namespace but its init.
            rustix::process::kill_process_group(Pid::INIT, signal)
        } else {
            rustix::process::kill_process(self.first, signal)
        };
    }

    /// Ends a payload that nobody is waiting for.
    fn abandon(&self) {
        self.signal(Signal::KILL);
        // A namespace reaps its own, while its init is exiting too.
        if !self.alone_in_namespace {
            Self::reap_all();
        }
    }

    /// Reaping here, rather than leaving it to the kernel, keeps the dead in this process's totals.
    fn kill_the_rest(&self) {
        // Outside a namespace the payload cannot fork, and its id may be someone else's by now.
        if self.alone_in_namespace {
            self.signal(Signal::KILL);
            Self::reap_all();
        }
    }

    fn reap_all() {
        while retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).is_ok() {}
    }
}
