//! Watches processes in a job until all have ended: passes signals on, and ends them when it must.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{
    self, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    SIGWINCH,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::stdio::stdin;
use wasq_supervisor::Signals;
use wasq_supervisor::session::{Door, Ended, Io, Spawned};

use super::screen::{self, Screen};
use super::{Cut, StepEnd, Wiring, impatiently};
use crate::failure::Failure;

/// For the others after a task has failed, in which they may print why they fail too.
const GRACE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Between asking processes to end and killing them.
const GRACE_BEFORE_KILL: Duration = Duration::from_secs(2);
/// A second Ctrl-C this soon kills what outlived the first.
const INSISTENCE: Duration = Duration::from_secs(1);

/// Takes over the signals that a session passes on. Threads that start later leave them alone too.
pub fn catch_signals() -> io::Result<Signals> {
    Signals::catch_these(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH])
}

/// Stops this process until its shell continues it.
pub fn pause() {
    // It cannot fail: the signal is valid and the target is this process.
    let _ = nix::sys::signal::raise(SIGSTOP);
}

/// Dropping it kills the processes that are left.
pub struct Session<'a> {
    door: &'a Door,
    processes: Vec<(Spawned, Option<Ended>)>,
    screen: Option<Screen>,
    pub(super) kill_on_failure: bool,
    /// What stops the processes. They lead sessions of their own, where SIGTSTP alone does nothing.
    pub(super) pause_with: Signal,
    /// When time is up, and how long the job had been suspended when that was worked out.
    deadline: Option<(Instant, Duration)>,
    cut: Option<Cut>,
    /// The next signal on the way to ending them all.
    next_blow: Option<(Instant, Signal)>,
    interrupted_at: Option<Instant>,
    has_hung_up: bool,
}

impl<'a> Session<'a> {
    pub fn new(door: &'a Door) -> Self {
        let (processes, screen, deadline, cut, next_blow, interrupted_at) = Default::default();
        let (kill_on_failure, has_hung_up) = (false, false);
        Self {
            door,
            processes,
            screen,
            kill_on_failure,
            pause_with: SIGSTOP,
            deadline,
            cut,
            next_blow,
            interrupted_at,
            has_hung_up,
        }
    }

    /// A terminal in the job, as large as the user's.
    pub fn terminal() -> Io {
        Io::Terminal(screen::window_size())
    }

    pub fn add(&mut self, process: Spawned) {
        self.processes.push((process, None));
    }

    /// Time in which the job is suspended does not count.
    pub(super) fn limit_time(&mut self, left: Duration, signals: &mut Signals) -> io::Result<()> {
        let suspended = self.await_resumption(signals, None)?.unwrap_or_default();
        self.deadline = Some((Instant::now() + left, suspended));
        Ok(())
    }

    /// How long the job has been suspended in all, once it runs. A job that has ended has no answer,
    /// and its processes are about to show that. They cannot end while it is suspended, so a user who
    /// has sent a signal to end, the one `heard` or a later one, is not kept waiting.
    fn await_resumption(
        &self,
        signals: &mut Signals,
        heard: Option<Signal>,
    ) -> io::Result<Option<Duration>> {
        impatiently(self.door, signals, self.screen.as_ref(), heard, || self.door.suspended().ok())
    }

    /// Returns once every process has ended, with its output written and the terminal as it was.
    pub fn watch(&mut self, wiring: &mut Wiring, mut signals: Signals) -> Result<StepEnd, Failure> {
        if let Some(master) = self.processes.first_mut().and_then(|first| first.0.terminal.take()) {
            let screen = self.screen.insert(Screen::take(master)?);
            wiring.terminal(screen.as_fd())?;
        }
        let relay = wiring.relay()?;
        while self.processes.iter().any(|(_, ended)| ended.is_none()) {
            self.advance(&mut signals)?;
        }
        // A stalled reader must not make this deaf to Ctrl-C, nor a signal leave the terminal raw.
        let signals = self.screen.is_some().then_some(signals);
        self.processes.iter_mut().for_each(|(process, _)| process.await_output());
        let written = relay.finish();
        self.screen = None;
        drop(signals);
        written.map_err(|error| Failure::plain(format_args!("output was lost: {error}")))?;
        let tasks = self.processes.iter().filter_map(|&(_, ended)| ended).collect();
        Ok(StepEnd { tasks, cut: self.cut })
    }

    /// The lines that say how an attended job ended, or that a connection was lost.
    pub fn notice(&self) -> &str {
        let mut notices = self.processes.iter().map(|(process, _)| process.notice());
        notices.find(|notice| !notice.is_empty()).unwrap_or_default()
    }

    fn advance(&mut self, signals: &mut Signals) -> Result<(), Failure> {
        let running: Vec<usize> =
            (0..self.processes.len()).filter(|&at| self.processes[at].1.is_none()).collect();
        let fds = running.iter().map(|&at| self.processes[at].0.as_fd()).chain([signals.as_fd()]);
        let mut watched: Vec<_> =
            fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        // The terminal can go without a SIGHUP, as under `nohup`.
        if self.screen.is_some() && !self.has_hung_up {
            watched.push(PollFd::from_borrowed_fd(stdin(), PollFlags::empty()));
        }
        let wake = [self.deadline.map(|it| it.0), self.next_blow.map(|it| it.0)];
        let patience = wake.into_iter().flatten().min().and_then(|time| {
            Timespec::try_from(time.saturating_duration_since(Instant::now())).ok()
        });
        retry_on_intr(|| poll(&mut watched, patience.as_ref())).map_err(io::Error::from)?;
        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();

        let (ended, others) = ready.split_at(running.len());
        if others[0]
            && let Some(signal) = signals.take()
        {
            self.receive(signal, signals)?;
        }
        if others.get(1) == Some(&true) {
            self.hang_up(SIGHUP);
        }
        running.into_iter().zip(ended).filter(|it| *it.1).for_each(|(task, _)| self.collect(task));
        Ok(self.keep_time(signals)?)
    }

    fn collect(&mut self, task: usize) {
        let (process, ended) = &mut self.processes[task];
        let has_failed = *ended.insert(process.wait()) != Ended::Code(0);
        let are_others_left = self.processes.iter().any(|(_, ended)| ended.is_none());
        if has_failed && self.kill_on_failure && self.cut.is_none() {
            self.cut = Some(Cut::Failure { task });
            self.next_blow =
                are_others_left.then(|| (Instant::now() + GRACE_AFTER_FAILURE, SIGTERM));
        }
    }

    fn receive(&mut self, signal: Signal, signals: &mut Signals) -> io::Result<()> {
        match (signal, &self.screen) {
            (SIGWINCH, _) => self.follow_size(),
            (SIGTSTP, Some(screen)) => {
                screen.restore();
                pause();
                screen.make_raw()?;
                self.follow_size();
            }
            (SIGTSTP, None) => {
                self.send(self.pause_with);
                pause();
                self.send(SIGCONT);
            }
            (SIGUSR1 | SIGUSR2, _) => self.send(signal),
            // An interactive shell ignores SIGTERM.
            (SIGHUP | SIGTERM, Some(_)) => self.hang_up(signal),
            _ => {
                let earlier = self.interrupted_at.take().filter(|time| time.elapsed() < INSISTENCE);
                self.interrupted_at = (signal == SIGINT).then(Instant::now);
                self.cut.get_or_insert(Cut::Signal(signal as i32));
                self.send(if signal == SIGINT && earlier.is_some() { SIGKILL } else { signal });
                self.await_resumption(signals, Some(signal))?;
            }
        }
        Ok(())
    }

    fn follow_size(&self) {
        if let Some((screen, (process, _))) = self.screen.as_ref().zip(self.processes.first()) {
            process.resize(screen.as_fd(), screen::window_size());
        }
    }

    fn hang_up(&mut self, cause: Signal) {
        self.has_hung_up = true;
        self.cut.get_or_insert(Cut::Signal(cause as i32));
        self.next_blow = Some((Instant::now(), SIGHUP));
    }

    fn keep_time(&mut self, signals: &mut Signals) -> io::Result<()> {
        let now = Instant::now();
        if let Some((deadline, suspended)) = self.deadline.take_if(|(time, _)| *time <= now) {
            let all = self.await_resumption(signals, None)?;
            let since = all.unwrap_or_default().saturating_sub(suspended);
            if since.is_zero() {
                self.cut.get_or_insert(Cut::Walltime);
                self.next_blow = Some((now, SIGTERM));
            } else {
                self.deadline = Some((deadline + since, suspended + since));
            }
        }
        if let Some((_, signal)) = self.next_blow.take_if(|(time, _)| *time <= now) {
            self.send(signal);
            self.send(SIGCONT);
            self.next_blow = (signal != SIGKILL).then_some((now + GRACE_BEFORE_KILL, SIGKILL));
            if self.has_hung_up {
                self.await_resumption(signals, Some(SIGHUP))?;
            }
        }
        Ok(())
    }

    fn send(&self, signal: Signal) {
        for (process, _) in self.processes.iter().filter(|(_, ended)| ended.is_none()) {
            process.signal(signal as i32);
        }
    }
}
