//! One task's course from its order to its end: its clock, and those who may change that course.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use wasq_sandbox::{Sandbox, Target};
use wasq_task::supervision::{Job, Spent, Word};
use wasq_task::{Limits, Recipients, Warning};

use crate::crew::Gathering;
use crate::session::Attendant;
use crate::stopwatch::Stopwatch;
use crate::waiting::{Interest, wait};
use crate::{Control, Interruption, Stop};

/// A warning that is due at the start waits this long, so that the task can set its handler.
const EARLIEST_WARNING: Duration = Duration::from_secs(1);
/// A limit over several machines is reported on in so many steps.
const SPENDING_STEPS: u64 = 64;

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Control,
    Attendant,
    Followers,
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
    /// What the followers of a wasm task print.
    pub gathering: Gathering,
    /// Set if the task is on several machines: its limits, and what they have been told of its use.
    shared: Option<(Limits, Spent)>,
    /// `None` once it has been sent.
    warning: Option<Warning>,
    is_ending: bool,
}

impl<'a> Course<'a> {
    pub(crate) fn new(job: &Job, control: &'a mut dyn Control) -> Self {
        // Only the lead keeps the time, since two clocks would race for the verdict.
        let walltime = if job.follows() { Limits::MAX_WALLTIME } else { job.limits.walltime };
        Self {
            control,
            attendant: None,
            stopwatch: Stopwatch::start(walltime),
            gathering: Gathering::default(),
            shared: job.part.as_ref().map(|_| (job.limits, Spent::default())),
            warning: job.conduct.warning.filter(|_| !job.follows()),
            is_ending: false,
        }
    }

    /// Tells the task's other machines, if it has any.
    pub(crate) fn tell(&mut self, word: &Word) {
        if self.shared.is_some() {
            self.control.tell(word);
        }
    }

    /// Tells them all that was used here.
    pub(crate) fn tell_at_last(&mut self, spent: impl FnOnce() -> Spent) {
        if self.shared.is_some() {
            self.control.tell(&Word::Spent(spent()));
        }
    }

    /// Tells them what has been used here, once that has grown by a step.
    pub(crate) fn spend(&mut self, spent: impl FnOnce() -> Spent) {
        let Some((limits, told)) = &mut self.shared else { return };
        let spent = spent();
        let has_grown = |limit: Option<u64>, now: u64, then: u64| {
            limit.is_some_and(|limit| now.saturating_sub(then) > limit / SPENDING_STEPS)
        };
        if has_grown(limits.fuel, spent.fuel, told.fuel)
            || has_grown(limits.disk_bytes, spent.disk_bytes, told.disk_bytes)
        {
            *told = spent;
            self.control.tell(&Word::Spent(spent));
        }
    }

    pub(crate) fn interests<T>(&self, name: fn(Source) -> T) -> Vec<Interest<'_, T>> {
        let mut interests = vec![Interest::readable(self.control.as_fd(), name(Source::Control))];
        let line = self.attendant.as_ref().and_then(Attendant::line);
        interests
            .extend(line.map(|line| Interest::readable(line.as_fd(), name(Source::Attendant))));
        interests.extend(self.gathering.interests(|| name(Source::Followers)));
        interests
    }

    /// Reads a source that is ready, and does what is the same for every kind of program.
    pub(crate) fn hear(&mut self, source: Source, sandbox: Option<&mut Sandbox>) -> Option<Duty> {
        let interruption = match source {
            Source::Control => self.control.read(),
            Source::Followers => return self.gathering.advance().err().map(Duty::Stop),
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

    /// Writes the rest of what the followers have printed. Its reader has until the walltime.
    pub(crate) fn await_last_lines(&mut self) -> io::Result<Option<Stop>> {
        while !self.gathering.is_done() {
            if Instant::now() >= self.deadline() {
                return Ok(Some(self.timeout()));
            }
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
        let Warning { signal, .. } = self.warning.take()?;
        self.tell(&Word::Warned(signal));
        Some(Duty::Signal(signal.number, target(signal.to)))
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
