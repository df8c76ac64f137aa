//! The supervisor's handle on a running sandbox.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::cgroup::Cgroup;
use crate::error::During;
use crate::init::{self, Report, SignalAll};
use crate::meter::Meter;
use crate::{Channel, Payload, Plan, Refusals, SandboxError, Usage, sys};

/// How the payload's first process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By this signal.
    Signal(i32),
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or(0)), Self::Code)
    }
}

/// A sandbox that is gone, with all its processes, mounts and cgroups.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    /// How the payload ended.
    pub exit: Exit,
    /// The processor time of all its processes.
    pub cpu_time: Duration,
    /// The most memory that any one process held.
    pub largest_process_bytes: u64,
    /// The last sample, taken once every process was dead.
    pub usage: Usage,
    /// Where the kernel held it to its limits.
    pub refusals: Refusals,
}

/// A running sandbox. It becomes readable when the payload has ended. Dropping it kills everything.
pub struct Sandbox {
    /// `None` once reaped.
    init: Option<Pid>,
    control: Channel,
    cgroup: Option<Cgroup>,
    meter: Meter,
}

impl Sandbox {
    /// Builds the sandbox and starts the payload.
    ///
    /// # Errors
    /// Fails if the caller has more than one thread, or if any part of the wall cannot be built.
    pub fn start(plan: Plan, payload: &Payload) -> Result<Self, SandboxError> {
        let is_native = matches!(payload, Payload::Exec(_));
        assert!(plan.namespaces || !is_native, "a native program never runs without namespaces");
        assert!(
            plan.view.has_system() || !is_native,
            "a native program needs the system's folders"
        );
        sys::keep_dead_children();
        // rustix reads the auxiliary vector at first use, by means that a sandbox does not have.
        let _ = rustix::param::page_size();
        let cgroup = plan.cgroups.map(|all| all.create(plan.resources, is_native)).transpose()?;
        let (control, far_end) = Channel::pair().during("make a socket")?;
        let namespaces = namespaces_for(plan);
        let forked =
            sys::fork_into(namespaces, cgroup.as_ref().and_then(Cgroup::birthplace), |alone| {
                init::run(&alone, plan, namespaces, payload, cgroup.as_ref(), &far_end)
            });
        let init = match forked.as_ref().err().and_then(Errno::from_io_error) {
            Some(Errno::PERM | Errno::ACCESS | Errno::NOSPC | Errno::INVAL | Errno::USERS) => {
                forked.or_denied("clone")?
            }
            _ => forked.during("start a process")?,
        };
        drop(far_end);
        let mut sandbox = Self { init: Some(init), control, cgroup, meter: Meter::default() };
        match sandbox.control.receive().during("hear from the sandbox")? {
            Some((Report::Failed(error), _)) => return Err(error),
            Some((Report::Built, gauges)) => sandbox.meter = Meter::new(gauges),
            // A memory limit can be too small even for this; `finish` then shows the kill.
            _ => {}
        }
        Ok(sandbox)
    }

    /// Sends a signal to every process of the payload.
    pub fn signal(&self, signal: Signal) {
        // This fails only if the init is gone, and with it everything that could be signalled.
        let _ = self.control.send(&SignalAll(signal.as_raw()), &[]);
    }

    /// What a native payload is using now.
    pub fn sample(&mut self) -> Usage {
        self.meter.sample(self.cgroup.as_ref())
    }

    /// Whether a payload that waits for its first order has since left files in a scratch folder.
    pub fn scratch_is_used(&self) -> bool {
        self.meter.scratch_is_used()
    }

    /// Whether the kernel holds the payload to its memory limit. If not, the caller must sample.
    pub fn has_cgroup(&self) -> bool {
        self.cgroup.is_some()
    }

    /// Where the kernel has held the payload to its limits so far.
    pub fn refusals(&self) -> Refusals {
        self.cgroup.as_ref().map(Cgroup::refusals).unwrap_or_default()
    }

    /// Waits for the payload to end, and takes the sandbox down.
    ///
    /// # Errors
    /// Fails if the payload could not be confined or executed.
    pub fn finish(mut self) -> Result<Finished, SandboxError> {
        let exit = match self.control.receive().during("hear from the sandbox")? {
            Some((Report::Failed(error), _)) => return Err(error),
            Some((Report::Ended(exit), _)) => Some(exit),
            _ => None,
        };
        let usage = self.sample();
        let init = self.take_down().expect("the init is reaped only here and on drop");
        let init = init.during("wait for the sandbox")?;
        Ok(Finished {
            exit: exit.unwrap_or(init.status.into()),
            cpu_time: init.cpu_time,
            largest_process_bytes: init.largest_process_bytes,
            usage,
            refusals: self.refusals(),
        })
    }

    fn take_down(&mut self) -> Option<std::io::Result<sys::Reaped>> {
        let init = self.init.take()?;
        self.meter = Meter::default();
        // The init takes the end of its channel as the order to kill everything and exit.
        let _ = rustix::net::shutdown(&self.control, rustix::net::Shutdown::Write);
        Some(sys::reap(init))
    }
}

impl AsFd for Sandbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.take_down();
    }
}

fn namespaces_for(plan: Plan) -> UnshareFlags {
    if !plan.namespaces {
        return UnshareFlags::empty();
    }
    let mut flags =
        UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    // The costliest by far, and of no use around our own code, which cannot make a socket.
    flags.set(UnshareFlags::NEWNET, plan.is_strict() && plan.view.has_system());
    flags.set(UnshareFlags::NEWUSER, plan.identity.needs_user_namespace());
    flags
}
