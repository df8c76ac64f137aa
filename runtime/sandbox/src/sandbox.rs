//! The supervisor's handle on a running sandbox.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::cgroup::Cgroup;
use crate::error::During;
use crate::family::Order;
use crate::init::{self, Report};
use crate::meter::{self, Meter};
use crate::{Channel, Payload, Plan, Process, Refusals, SandboxError, Target, Usage, sys};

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
    terminal: Option<OwnedFd>,
    /// Its processes were sent SIGSTOP, for want of a freezer.
    is_stopped: bool,
}

impl Sandbox {
    /// Builds the sandbox and starts the payload.
    ///
    /// # Errors
    /// Fails if the caller has more than one thread, or if any part of the wall cannot be built.
    pub fn start(plan: Plan, payload: &Payload) -> Result<Self, SandboxError> {
        let is_native = matches!(payload, Payload::Exec(_) | Payload::Idle);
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
        let mut sandbox = Self {
            init: Some(init),
            control,
            cgroup,
            meter: Meter::default(),
            terminal: None,
            is_stopped: false,
        };
        match sandbox.control.receive().during("hear from the sandbox")? {
            Some((Report::Failed(error), _)) => return Err(error),
            Some((Report::Built { has_terminal }, mut attached)) => {
                sandbox.terminal = attached.pop_if(|_| has_terminal);
                sandbox.meter = Meter::new(attached);
            }
            // A memory limit can be too small even for this; `finish` then shows the kill.
            _ => {}
        }
        Ok(sandbox)
    }

    /// The master side of the terminal that the payload asked for.
    pub fn take_terminal(&mut self) -> Option<OwnedFd> {
        self.terminal.take()
    }

    /// Sends a signal, by Linux's number for it.
    pub fn signal(&self, number: i32, to: Target) {
        self.order(&Order::Signal { number, to }, &[]);
    }

    /// Sends SIGTERM to every process. The payload has then ended only once all of them have.
    pub fn terminate(&mut self) {
        self.order(&Order::Terminate, &[]);
        self.resume();
    }

    /// Kills every process of the payload.
    pub fn kill(&self) {
        self.signal(Signal::KILL.as_raw(), Target::All);
        self.cgroup.iter().for_each(Cgroup::thaw);
    }

    /// Kills the init itself, for one that does not obey. Its totals are lost.
    pub fn destroy(&self) {
        self.kill();
        // It has not been reaped, so the id is still its own.
        let _ = self.init.map(|init| rustix::process::kill_process(init, Signal::KILL));
    }

    /// Stops every process of the payload. Repeating it stops whatever has got away since.
    pub fn suspend(&mut self) {
        // First, so that the init can undo it whenever this process dies.
        if let Some(switch) = self.cgroup.as_mut().and_then(Cgroup::add_freezer) {
            self.order(&Order::Freezer, &[switch.as_fd()]);
        }
        if !self.cgroup.as_ref().zip(self.init).is_some_and(|(cgroup, init)| cgroup.freeze(init)) {
            self.is_stopped = true;
            self.signal(Signal::STOP.as_raw(), Target::All);
        }
    }

    /// Undoes [`Self::suspend`].
    pub fn resume(&mut self) {
        self.cgroup.iter().for_each(Cgroup::thaw);
        if std::mem::take(&mut self.is_stopped) {
            self.signal(Signal::CONT.as_raw(), Target::All);
        }
    }

    /// Whether the init keeps up with its orders. If not, this becomes writable once it does.
    pub fn is_attentive(&self) -> bool {
        poll(&mut [PollFd::new(self, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
    }

    /// Starts a further process beside a native payload, and returns the [line](crate::line) to it.
    pub fn spawn(&self, process: Process, streams: &[OwnedFd]) -> io::Result<Channel> {
        let (inner, outer) = Channel::pair_with_stranger()?;
        let attached: Vec<_> = streams.iter().map(AsFd::as_fd).chain([inner.as_fd()]).collect();
        self.control.send_now(&Order::Spawn(process), &attached).map(|()| outer)
    }

    fn order(&self, order: &Order, attached: &[BorrowedFd]) {
        // This fails only if the init is gone or stuck, and `destroy` is the answer to the latter.
        let _ = self.control.send_now(order, attached);
    }

    /// The processor time of a native payload so far.
    pub fn cpu_time(&self) -> Duration {
        self.meter.cpu_time()
    }

    /// What our own code holds now.
    pub fn own_code_memory_bytes(&self) -> u64 {
        self.init.and_then(meter::memory_of_child).unwrap_or(0)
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

    fn take_down(&mut self) -> Option<io::Result<sys::Reaped>> {
        let init = self.init.take()?;
        self.meter = Meter::default();
        self.cgroup.iter().for_each(Cgroup::thaw);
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
