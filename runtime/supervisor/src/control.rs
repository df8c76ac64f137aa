//! How the world outside ends a task early.

use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use wasq_sandbox::Sandbox;
use wasq_task::units::{Size, Time};
use wasq_task::{Outcome, Verdict};

/// A reason to end a task, which becomes its verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    verdict: Verdict,
    message: String,
}

impl Stop {
    pub(crate) fn new(verdict: Verdict, message: impl Display) -> Self {
        Self { verdict, message: message.to_string() }
    }

    pub(crate) fn timeout(limit: Duration) -> Self {
        Self::new(Verdict::Timeout, format_args!("ran past its limit of {}", Time(limit)))
    }

    pub(crate) fn out_of_memory(limit: u64) -> Self {
        Self::new(
            Verdict::OutOfMemory,
            format_args!("needed more than its {} of memory", Size(limit)),
        )
    }

    pub(crate) fn out_of_disk(limit: u64) -> Self {
        Self::new(Verdict::OutOfDisk, format_args!("wrote more than its limit of {}", Size(limit)))
    }

    /// The outcome of a task that ended badly by itself after this limit refused it something.
    pub(crate) fn explain(self, own: Outcome) -> Outcome {
        Outcome { verdict: self.verdict, message: self.message, ..own }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        Outcome::new(self.verdict, &self.message)
    }
}

/// What a [`Control`] asks for.
#[derive(Debug)]
pub enum Interruption {
    /// End the task.
    Stop(Stop),
    /// Stop the task and the supervisor until the shell continues them. The walltime runs on.
    Pause,
}

/// A source of interruptions. It is read when its descriptor is readable.
pub trait Control: AsFd {
    /// Takes the next interruption.
    fn read(&mut self) -> Interruption;
}

/// Reads `control`. A pause is served here; a stop is the caller's to carry out.
pub(crate) fn attend(control: &mut dyn Control, sandbox: &Sandbox) -> Option<Stop> {
    match control.read() {
        Interruption::Stop(stop) => Some(stop),
        Interruption::Pause => {
            sandbox.signal(rustix::process::Signal::STOP);
            // It cannot fail: the signal is valid and the target is this process.
            let _ = nix::sys::signal::raise(Signal::SIGSTOP);
            sandbox.signal(rustix::process::Signal::CONT);
            None
        }
    }
}

/// The signals that a terminal or `kill` sends to a command in the foreground.
pub struct Signals {
    pending: SignalFd,
    caught: SigSet,
}

impl Signals {
    /// Takes these signals over until this is dropped.
    pub fn catch() -> io::Result<Self> {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
        // A blocked signal is kept even if it is ignored, which would defeat `nohup`.
        let status = std::fs::read_to_string("/proc/self/status")?;
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        let is_heeded = |&signal: &Signal| ignored.unwrap_or(0) >> (signal as u32 - 1) & 1 == 0;
        let caught: SigSet =
            [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP].into_iter().filter(is_heeded).collect();
        let pending = SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?;
        caught.thread_block()?;
        Ok(Self { pending, caught })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // It cannot fail for a set that could be blocked.
        let _ = self.caught.thread_unblock();
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pending.as_fd()
    }
}

impl Control for Signals {
    fn read(&mut self) -> Interruption {
        let number = self.pending.read_signal().ok().flatten().map(|info| info.ssi_signo);
        let signal = number.and_then(|number| Signal::try_from(number.cast_signed()).ok());
        match signal.unwrap_or(Signal::SIGTERM) {
            Signal::SIGTSTP => Interruption::Pause,
            signal => Interruption::Stop(Stop::new(
                Verdict::Cancelled,
                format_args!("was interrupted by {signal}"),
            )),
        }
    }
}
