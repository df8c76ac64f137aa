//! The supervisor's end of the step socket and of the door. It never blocks on a caller, and
//! believes nothing.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use wasq_sandbox::{Channel, Sandbox, WindowSize};
use wasq_task::switchboard::Purpose;
use wasq_task::{Grant, Limits, Verdict};

use super::lender::{Lender, read_module};
use super::{Accepted, Request, Terms, Wish};
use crate::brief::Brief;
use crate::session::{Attendance, Doorway};
use crate::setting::Setting;
use crate::stopwatch::Stopwatch;
use crate::waiting::Interest;
use crate::wasm::CodeCache;
use crate::{Stop, crew};

/// From each side. Further connections wait, which keeps the supervisor within its descriptors.
const MAX_INSIDE: usize = 400;
/// Each command on another machine has one of these.
const MAX_OUTSIDE: usize = 320;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Connected,
    Knocked,
    Asked(u64),
    Compiled,
    InitCaughtUp,
}

struct Connection {
    channel: Channel,
    is_outside: bool,
}

pub(crate) struct Steps<'a> {
    setting: &'a Setting,
    brief: &'a Brief,
    lender: Lender<'a>,
    listener: Option<OwnedFd>,
    doorway: Option<Doorway>,
    connections: BTreeMap<u64, Connection>,
    connections_made: u64,
    /// The line to the attendant and what it brought, until they are taken.
    attendance: Option<(Channel, Attendance)>,
    awaits_attendant: bool,
    folders: OnceCell<Vec<Grant>>,
    steps_numbered: u32,
    fuel_used: u64,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(setting: &'a Setting, brief: &'a Brief, cache: &'a mut CodeCache) -> Self {
        Self {
            setting,
            brief,
            lender: Lender::new(setting, cache),
            listener: None,
            doorway: None,
            connections: BTreeMap::new(),
            connections_made: 0,
            attendance: None,
            awaits_attendant: setting.job.conduct.attended,
            folders: OnceCell::new(),
            steps_numbered: 0,
            fuel_used: 0,
        }
    }

    /// Serves the step socket of the sandbox that has just started.
    pub(crate) fn listen(&mut self, listener: OwnedFd) {
        self.listener = Some(listener);
    }

    /// Lets the owner of a queued task in from now on.
    pub(crate) fn open_door(&mut self) -> io::Result<()> {
        if self.doorway.is_none() && self.setting.job.placement.is_some() {
            self.doorway = Some(Doorway::open(self.setting, self.brief.identity.id)?);
        }
        Ok(())
    }

    /// Holds a step's compiler to its memory.
    pub(crate) fn sample(&mut self) {
        self.lender.sample();
    }

    pub(crate) fn take_attendance(&mut self) -> Option<(Channel, Attendance)> {
        self.attendance.take()
    }

    /// What the steps have used, if the job has a fuel limit.
    pub(crate) fn fuel_used(&self) -> Option<u64> {
        self.setting.job.limits.fuel.map(|_| self.fuel_used)
    }

    pub(crate) fn interests<'s, T>(
        &'s self,
        sandbox: Option<&'s Sandbox>,
        name: fn(Event) -> T,
    ) -> Vec<Interest<'s, T>> {
        if let Some(compiler) = self.lender.compiler() {
            return vec![Interest::readable(compiler, name(Event::Compiled))];
        }
        if let Some(sandbox) =
            sandbox.filter(|all| !self.connections.is_empty() && !all.is_attentive())
        {
            return vec![Interest::writable(sandbox.as_fd(), name(Event::InitCaughtUp))];
        }
        let outside = self.connections.values().filter(|each| each.is_outside).count();
        let listener =
            self.listener.as_ref().filter(|_| self.connections.len() - outside < MAX_INSIDE);
        let doorway = self.doorway.as_ref().filter(|_| outside < MAX_OUTSIDE);
        let asking =
            self.connections.iter().map(|(&id, each)| (each.channel.as_fd(), Event::Asked(id)));
        asking
            .chain(listener.map(|listener| (listener.as_fd(), Event::Connected)))
            .chain(doorway.map(|doorway| (doorway.as_fd(), Event::Knocked)))
            .map(|(fd, event)| Interest::readable(fd, name(event)))
            .collect()
    }

    /// Handles what is ready. Fails once the steps have used all the job's fuel.
    pub(crate) fn advance(
        &mut self,
        event: Event,
        sandbox: Option<&Sandbox>,
        stopwatch: &Stopwatch,
    ) -> Result<(), Stop> {
        match event {
            Event::Connected => {
                self.add(self.listener.as_ref().and_then(|on| Channel::accept(on).ok()), false);
            }
            Event::Knocked => self.add(self.doorway.as_ref().and_then(Doorway::accept), true),
            Event::Asked(id) => {
                let is_free =
                    self.lender.compiler().is_none() && sandbox.is_none_or(Sandbox::is_attentive);
                if is_free && self.answer(id, sandbox, stopwatch).is_err() {
                    self.connections.remove(&id);
                    self.lender.take_back(id);
                }
            }
            Event::Compiled => {
                if let Some((id, code)) = self.lender.collect() {
                    // A step that has gone shows at its next read.
                    let _ = self.lender.send(id, &self.connections[&id].channel, code);
                }
            }
            Event::InitCaughtUp => {}
        }
        match self.setting.job.limits.fuel {
            Some(limit) if self.listener.is_some() && self.fuel_used >= limit => Err(Stop::new(
                Verdict::OutOfFuel,
                format_args!("its steps used all {limit} of its fuel"),
            )),
            _ => Ok(()),
        }
    }

    fn add(&mut self, channel: Option<Channel>, is_outside: bool) {
        if let Some(channel) = channel {
            self.connections_made += 1;
            self.connections.insert(self.connections_made, Connection { channel, is_outside });
        }
    }

    fn answer(
        &mut self,
        id: u64,
        sandbox: Option<&Sandbox>,
        stopwatch: &Stopwatch,
    ) -> io::Result<()> {
        let &Connection { ref channel, is_outside } = &self.connections[&id];
        let (request, mut attached) = channel.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        let line = match request {
            Request::Describe => return channel.send(&self.terms(stopwatch), &[]),
            Request::Suspended => return channel.send(&stopwatch.suspended(), &[]),
            Request::NextStep => {
                let number = self.steps_numbered;
                self.steps_numbered = number.saturating_add(1);
                return channel.send(&number, &[]);
            }
            Request::Ended { .. } | Request::Compile { .. } if is_outside => {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            Request::Ended { fuel_used } => {
                self.fuel_used = self.fuel_used.saturating_add(fuel_used);
                return channel.send(&(), &[]);
            }
            Request::Compile { name, start, fuel } => {
                let module =
                    read_module(attached.pop().ok_or(io::ErrorKind::InvalidData)?.into(), start)?;
                let code = self.lender.find_or_compile(id, name, fuel, &module).transpose();
                return code.map_or(Ok(()), |code| self.lender.send(id, channel, code));
            }
            Request::Spawn(wish) => self.spawn(wish, &attached, is_outside, sandbox),
            Request::Dial { node, world } => {
                let purpose = world.map_or(Purpose::Call, Purpose::Step);
                crew::dial(self.setting, &node, purpose).map(|line| OwnedFd::from(line).into())
            }
            Request::Attend { terminal } => self.attend(terminal, attached),
        };
        let channel = &self.connections[&id].channel;
        match line {
            Ok(line) => channel.send(&Accepted::Ok(()), &[line.as_fd()]),
            Err(reason) => channel.send(&Accepted::Err(reason), &[]),
        }
    }

    fn spawn(
        &self,
        wish: Wish,
        streams: &[OwnedFd],
        is_from_outside: bool,
        sandbox: Option<&Sandbox>,
    ) -> Result<Channel, String> {
        let sandbox = sandbox.ok_or("the job's own program has not started yet")?;
        let process = wish.grant(self.setting, self.brief, is_from_outside)?;
        sandbox.spawn(process, streams).map_err(|error| format!("cannot start a process: {error}"))
    }

    /// Nothing of the job runs before this, so the caller is outside, and its owner.
    fn attend(
        &mut self,
        terminal: Option<WindowSize>,
        streams: Vec<OwnedFd>,
    ) -> Result<Channel, String> {
        if !self.awaits_attendant {
            return Err("the job is not waiting for anyone to attach".into());
        }
        let io = match terminal {
            Some(size) => Attendance::Terminal(size),
            None => Attendance::Streams(streams.try_into().or(Err("three streams are needed"))?),
        };
        let (near, far) = Channel::pair_with_stranger().map_err(|error| error.to_string())?;
        (self.attendance, self.awaits_attendant) = (Some((near, io)), false);
        Ok(far)
    }

    fn terms(&self, stopwatch: &Stopwatch) -> Terms {
        let (setting, job) = (self.setting, &self.setting.job);
        let fuel = job.limits.fuel.map(|limit| limit.saturating_sub(self.fuel_used));
        let folders = self.folders.get_or_init(|| {
            let folders = setting.guest_folders(&self.brief.files).into_iter();
            folders.map(|at| Grant { path: at.guest.into(), writable: at.writable }).collect()
        });
        let home = &setting.host.home;
        let has_queue = job.placement.is_some() && !setting.is_strict();
        Terms {
            profile: job.launch.profile,
            limits: Limits { fuel, walltime: stopwatch.walltime, ..job.limits },
            ranks: job.launch.ranks,
            placement: job.placement.clone(),
            identity: self.brief.identity,
            dialect: job.conduct.dialect,
            slots: setting.slots(self.brief),
            cpus: setting.cpus.clone(),
            part: job.part.clone(),
            trace: job.launch.trace.clone(),
            folders: folders.clone(),
            home: has_queue.then(|| [(&home.state).into(), (&home.run).into()]),
        }
    }
}
