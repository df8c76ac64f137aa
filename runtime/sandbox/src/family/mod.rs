//! The init's children: the payload's first process, those spawned beside it, and orphans.
//!
//! The init blocks on none of them, nor on those who asked for them.

mod nursery;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGCONT, SIGHUP, SIGKILL, SIGTERM};
use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::line::News;
use crate::{Channel, Exit, Process, cgroup, sys};

pub(crate) use nursery::{Nursery, set_host_name};

/// Which of a sandbox's processes get a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// The payload's first process.
    First,
    /// That and its process group, if it leads one.
    FirstGroup,
    /// The process groups of those that were spawned.
    Spawned,
    /// Every one.
    All,
}

/// From the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Signal {
        number: i32,
        to: Target,
    },
    /// Ask every process to end, and wait for all of them.
    Terminate,
    /// Its three streams, if it has no terminal, and then its line are attached.
    Spawn(Process),
    /// The switch of the freezer that the processes are about to be put in is attached.
    Freezer,
}

struct Spawned {
    pid: Pid,
    has_terminal: bool,
    /// `None` once it has been hung up.
    line: Option<Channel>,
}

pub(crate) struct Family<'a> {
    /// `None` in an idle sandbox.
    first: Option<Pid>,
    first_has_terminal: bool,
    first_exit: Option<Exit>,
    spawned: Vec<Spawned>,
    nursery: Nursery<'a>,
    is_terminating: bool,
    freezer: Option<File>,
}

impl<'a> Family<'a> {
    pub(crate) fn new(first: Option<Pid>, first_has_terminal: bool, nursery: Nursery<'a>) -> Self {
        Self {
            first,
            first_has_terminal,
            first_exit: None,
            spawned: Vec::new(),
            nursery,
            is_terminating: false,
            freezer: None,
        }
    }

    /// Reaps and obeys until the payload ends. `None` if the supervisor ends first.
    pub(crate) fn tend(&mut self, control: &Channel, ended: &SignalFd) -> io::Result<Option<Exit>> {
        loop {
            let any_left = self.reap();
            if self.first_exit.is_some() && !(self.is_terminating && any_left) {
                return Ok(self.first_exit);
            }
            let lines = self.spawned.iter().enumerate();
            let (callers, lines): (Vec<_>, Vec<_>) =
                lines.filter_map(|(at, child)| Some((at, child.line.as_ref()?.as_fd()))).unzip();
            let watched = [control.as_fd(), ended.as_fd()].into_iter().chain(lines);
            let mut events: Vec<_> =
                watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            retry_on_intr(|| poll(&mut events, None))?;
            let ready: Vec<bool> = events.iter().map(|event| !event.revents().is_empty()).collect();
            if ready[1] {
                ended.read_signal()?;
            }
            for (at, _) in callers.into_iter().zip(&ready[2..]).filter(|&(_, &is_ready)| is_ready) {
                self.spawned[at].hear();
            }
            if ready[0] {
                let Ok(Some((order, attached))) = control.receive() else { return Ok(None) };
                self.obey(order, attached);
            }
        }
    }

    /// Whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            let (pid, status) = match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(child)) => child,
                other => return other.is_ok(),
            };
            let exit = Some(ExitStatus::from_raw(status.as_raw()).into());
            if Some(pid) == self.first && self.first_exit.is_none() {
                self.first_exit = exit;
            } else if let Some(at) = self.spawned.iter().position(|child| child.pid == pid)
                && let Some(line) = self.spawned.swap_remove(at).line
            {
                // A caller that has gone needs no news.
                let _ = line.send(&News::Ended { exit, notice: String::new() }, &[]);
            }
        }
    }

    fn obey(&mut self, order: Order, mut attached: Vec<OwnedFd>) {
        match order {
            Order::Signal { number, to } => {
                if (number, to) == (SIGKILL, Target::All) {
                    self.spawned.clear();
                    self.end_idling();
                }
                self.signal(number, to);
            }
            Order::Terminate => self.terminate(),
            Order::Spawn(process) => {
                let has_first = self.first.is_some() && self.first_exit.is_none();
                let running = self.spawned.len() + usize::from(has_first);
                if let Some(line) = attached.pop().map(Channel::from)
                    && let Some(pid) = self.nursery.start(&process, &attached, &line, running)
                {
                    let has_terminal = process.terminal.is_some();
                    self.spawned.push(Spawned { pid, has_terminal, line: Some(line) });
                }
            }
            Order::Freezer => self.freezer = attached.pop().map(File::from),
        }
    }

    fn end_idling(&mut self) {
        if self.first.is_none() {
            self.first_exit = Some(Exit::Code(0));
        }
    }

    fn terminate(&mut self) {
        self.is_terminating = true;
        self.end_idling();
        self.signal(SIGTERM, Target::All);
        // A shell on a terminal ignores that, and would keep its prompt for the whole grace.
        if self.first_has_terminal {
            self.signal(SIGHUP, Target::First);
        }
        for child in self.spawned.iter().filter(|child| child.has_terminal) {
            sys::kill(child.pid.as_raw_pid(), SIGHUP);
        }
        self.signal(SIGCONT, Target::All);
    }

    /// A signal that cannot be sent has nobody left to go to.
    fn signal(&self, number: i32, to: Target) {
        // Once it has ended, its id may be someone else's.
        match (to, self.first.filter(|_| self.first_exit.is_none())) {
            (Target::Spawned, _) => {
                self.spawned.iter().for_each(|child| to_group(child.pid, number));
            }
            // Every process in this namespace but its init.
            (Target::All, _) if self.is_alone_in_namespace() => drop(sys::kill(-1, number)),
            (_, None) => {}
            (Target::FirstGroup, Some(first)) => to_group(first, number),
            (Target::First | Target::All, Some(first)) => {
                sys::kill(first.as_raw_pid(), number);
            }
        }
    }

    fn is_alone_in_namespace(&self) -> bool {
        self.nursery.has_namespaces() && rustix::process::getpid().is_init()
    }

    /// Ends a payload that nobody is waiting for.
    pub(crate) fn abandon(self) {
        self.kill_all();
        // A namespace reaps its own, while its init is exiting too.
        if !self.is_alone_in_namespace() {
            reap_all();
        }
    }

    /// Reaping here, rather than leaving it to the kernel, keeps the dead in this process's totals.
    pub(crate) fn kill_the_rest(self) {
        self.kill_all();
        reap_all();
    }

    fn kill_all(&self) {
        self.signal(SIGKILL, Target::All);
        // Under version 1 a frozen process cannot even die.
        self.freezer.iter().for_each(cgroup::thaw);
    }
}

impl Spawned {
    fn hear(&mut self) {
        match self.line.as_ref().map(Channel::receive::<i32>) {
            Some(Ok(Some((number, _)))) => to_group(self.pid, number),
            _ => {
                self.line = None;
                to_group(self.pid, SIGHUP);
                to_group(self.pid, SIGKILL);
            }
        }
    }
}

fn to_group(leader: Pid, number: i32) {
    // It may not have made its group yet.
    let _ = sys::kill(-leader.as_raw_pid(), number) || sys::kill(leader.as_raw_pid(), number);
}

fn reap_all() {
    while retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).is_ok() {}
}
