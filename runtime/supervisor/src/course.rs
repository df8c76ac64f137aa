//! One task's course from its order to its end: its clock, and those who may change that course.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wasq_sandbox::{Sandbox, Target};
use wasq_task::supervision::Job;
use wasq_task::{Limits, Recipients, Warning};

use crate::session::Attendant;
use crate::stopwatch::Stopwatch;
use crate::waiting::{Interest, wait};
use crate::{Control, Interruption, Stop};

/// A warning that is due at the start waits this long, so that the task can set its handler.
const EARLIEST_WARNING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Control,
    Attendant,
}

/// What is left to do about an interruption, which depends on what kind of program runs.
pub(crate) enum Duty {
    Stop(Stop),
    Signal(i32, Target),
}

impl Duty {
    /// What it means where there is no handler to run: for a wasm guest, or before the start.
    pub(crate) fn without_handlers(self) -> Option<Stop> {
        let ends_a_command = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM];
        match self {
            Self::Stop(stop) => Some(stop),
            Self::Signal(_, Target::Spawned) => None,
            Self::Signal(number, to) => {
                let is_attendants = to == Target::FirstGroup;
                let is_fatal = number == Signal::KILL.as_raw()
                    || (is_attendants && ends_a_command.map(Signal::as_raw).contains(&number));
                is_fatal.then(|| Stop::killed_by(number))
            }
        }
    }
}

pub(crate) struct Course<'a> {
    control: &'a mut dyn Control,
    pub attendant: Option<Attendant>,
    pub stopwatch: Stopwatch,
    /// `None` once it has been sent.
    warning: Option<Warning>,
    is_ending: bool,
}

impl<'a> Course<'a> {
    pub(crate) fn new(job: &Job, control: &'a mut dyn Control) -> Self {
        let (stopwatch, warning) = (Stopwatch::start(job.limits.walltime), job.conduct.warning);
        Self { control, attendant: None, stopwatch, warning, is_ending: false }
    }

    pub(crate) fn interests<T>(&self, name: fn(Source) -> T) -> Vec<Interest<'_, T>> {
        let mut interests = vec![Interest::readable(self.control.as_fd(), name(Source::Control))];
        let line = self.attendant.as_ref().and_then(Attendant::line);
        interests
            .extend(line.map(|line| Interest::readable(line.as_fd(), name(Source::Attendant))));
        interests
    }

    /// Reads a source that is ready, and does what is the same for every kind of program.
    pub(crate) fn hear(&mut self, source: Source, sandbox: Option<&mut Sandbox>) -> Option<Duty> {
        let interruption = match source {
            Source::Control => self.control.read(),
            Source::Attendant => {
                return match self.attendant.as_mut()?.hear() {
                    // A flood of these must leave the init room for the supervisor's own orders.
                    Ok(_) if sandbox.is_some_and(|sandbox| !sandbox.is_attentive()) => None,
                    Ok(number) => self.pass_on(number, Target::FirstGroup),
                    Err(stop) => Some(Duty::Stop(stop)),
                };
            }
        };
        match interruption {
            Interruption::Stop(stop) => return Some(Duty::Stop(stop)),
            Interruption::Signal(signal) => return self.pass_on(signal.number, target(signal.to)),
            Interruption::Walltime(new) => self.stopwatch.walltime = new.min(Limits::MAX_WALLTIME),
            Interruption::Suspend if self.is_ending => {}
            Interruption::Suspend => {
                self.stopwatch.suspend();
                sandbox.map(Sandbox::suspend);
            }
            Interruption::Resume => {
                self.stopwatch.resume();
                sandbox.map(Sandbox::resume);
            }
            Interruption::Pause => pause(sandbox.as_deref()),
        }
        None
    }

    fn pass_on(&self, number: i32, to: Target) -> Option<Duty> {
        let would_resume = number == Signal::CONT.as_raw() && self.stopwatch.is_suspended();
        (!would_resume).then_some(Duty::Signal(number, to))
    }

    /// From now on the task is not suspended, and cannot be.
    pub(crate) fn begin_to_end(&mut self) {
        self.is_ending = true;
        self.warning = None;
        self.stopwatch.resume();
    }

    /// Holds back a task that was suspended before it could start.
    pub(crate) fn await_resumption(&mut self) -> io::Result<Option<Stop>> {
        while self.stopwatch.is_suspended() {
            for source in wait(&self.interests(|source| source), self.deadline())? {
                if let Some(stop) = self.hear(source, None).and_then(Duty::without_handlers) {
                    return Ok(Some(stop));
                }
            }
        }
        Ok(None)
    }

    /// When the walltime is up, as things stand.
    pub(crate) fn deadline(&self) -> Instant {
        self.stopwatch.when(self.stopwatch.walltime)
    }

    pub(crate) fn timeout(&self) -> Stop {
        Stop::timeout(self.stopwatch.walltime)
    }

    pub(crate) fn warning_time(&self) -> Option<Instant> {
        let walltime = self.stopwatch.walltime;
        let due = walltime.saturating_sub(self.warning?.before);
        Some(self.stopwatch.when(due.max(EARLIEST_WARNING.min(walltime / 2))))
    }

    pub(crate) fn take_warning(&mut self, now: Instant) -> Option<Duty> {
        self.warning_time().filter(|&time| now >= time)?;
        self.warning
            .take()
            .map(|Warning { signal, .. }| Duty::Signal(signal.number, target(signal.to)))
    }
}

fn target(recipients: Recipients) -> Target {
    match recipients {
        Recipients::Script => Target::First,
        Recipients::Steps => Target::Spawned,
        Recipients::All => Target::All,
    }
}

fn pause(sandbox: Option<&Sandbox>) {
    let signal_all = |signal: Signal| sandbox.map(|all| all.signal(signal.as_raw(), Target::All));
    signal_all(Signal::STOP);
    // It cannot fail: the signal is valid and the target is this process.
    let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGSTOP);
    signal_all(Signal::CONT);
}
