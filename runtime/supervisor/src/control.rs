//! How the world outside changes a task's course.

use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::io::Errno;
use wasq_sandbox::Refusals;
use wasq_task::supervision::{Job, Word};
use wasq_task::units::{Size, Time};
use wasq_task::{Outcome, Verdict};

use crate::ending::killed_by;

/// A reason to end a task, which becomes its verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    verdict: Verdict,
    message: String,
    signal: Option<i32>,
}

impl Stop {
    pub(crate) fn new(verdict: Verdict, message: impl Display) -> Self {
        Self { verdict, message: message.to_string(), signal: None }
    }

    /// For a follower's part, which has done nothing wrong.
    pub(crate) fn dismissal() -> Self {
        Self::new(Verdict::Completed, Outcome::exited(0).message)
    }

    pub(crate) fn is_dismissal(&self) -> bool {
        self.verdict == Verdict::Completed
    }

    pub(crate) fn killed_by(signal: i32) -> Self {
        let Outcome { verdict, message, signal, .. } = killed_by(signal);
        Self { verdict, message, signal }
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

    pub(crate) fn out_of_shared_memory(limit: u64) -> Self {
        let limit = Size(limit);
        let message = format_args!(
            "was the largest job when all of them together passed the {limit} of real memory \
             that the virtual nodes share"
        );
        Self::new(Verdict::OutOfMemory, message)
    }

    /// The kernel has killed one of the job's processes.
    pub(crate) fn killed_for_memory(job: &Job, refusals: Refusals) -> Self {
        match job.shared_memory_bytes.filter(|_| refusals.pool) {
            Some(shared) => Self::out_of_shared_memory(shared),
            None => Self::out_of_memory(job.limits.memory_bytes),
        }
    }

    pub(crate) fn out_of_disk(limit: u64) -> Self {
        Self::new(Verdict::OutOfDisk, format_args!("wrote more than its limit of {}", Size(limit)))
    }

    /// `None` if it is only that the reader has gone.
    pub(crate) fn unwritable_output(errno: Errno) -> Option<Self> {
        let lost = (errno != Errno::PIPE).then(|| wasq_wasm::output_lost(errno))?;
        Some(Self::new(lost.verdict, lost.message))
    }

    /// The outcome of a task that ended badly by itself after this limit refused it something.
    pub(crate) fn explain(self, own: Outcome) -> Outcome {
        Outcome { verdict: self.verdict, message: self.message, ..own }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        Outcome { signal: self.signal, ..Outcome::new(self.verdict, &self.message) }
    }
}

/// What a [`Control`] asks for.
#[derive(Debug)]
pub enum Interruption {
    /// End the task.
    Stop(Stop),
    /// Stop the task and the supervisor until the shell continues them. The walltime runs on.
    Pause,
    /// Stop the task and its walltime.
    Suspend,
    /// Undo that.
    Resume,
    /// Signal the task.
    Signal(wasq_task::Signal),
    /// Give the task another walltime, counted from its start.
    Walltime(Duration),
}

/// A source of interruptions. It is read when its descriptor is readable.
pub trait Control: AsFd {
    /// Takes the next interruption.
    fn read(&mut self) -> Interruption;

    /// Passes on what the task's other machines must know.
    fn tell(&mut self, _word: &Word) {}
}

/// The signals that a terminal or `kill` sends to a command in the foreground.
pub struct Signals {
    pending: SignalFd,
    caught: SigSet,
}

impl Signals {
    /// Takes those that end or stop a command over, until this is dropped.
    pub fn catch() -> io::Result<Self> {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
        Self::catch_these(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])
    }

    /// Takes these over, but for any that is ignored, until this is dropped.
    pub fn catch_these(signals: &[Signal]) -> io::Result<Self> {
        // A blocked signal is kept even if it is ignored, which would defeat `nohup`.
        let status = std::fs::read_to_string("/proc/self/status")?;
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        let is_heeded = |&signal: &Signal| ignored.unwrap_or(0) >> (signal as u32 - 1) & 1 == 0;
        let caught: SigSet = signals.iter().copied().filter(is_heeded).collect();
        let pending = SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?;
        caught.thread_block()?;
        Ok(Self { pending, caught })
    }

    /// Waits for the next one.
    pub fn take(&mut self) -> Option<Signal> {
        let number = self.pending.read_signal().ok()??.ssi_signo;
        Signal::try_from(number.cast_signed()).ok()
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
        match self.take().unwrap_or(Signal::SIGTERM) {
            Signal::SIGTSTP => Interruption::Pause,
            signal => Interruption::Stop(Stop::new(
                Verdict::Cancelled,
                format_args!("was interrupted by {signal}"),
            )),
        }
    }
}
