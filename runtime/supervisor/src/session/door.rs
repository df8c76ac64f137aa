//! A caller's end of a job's door.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use wasq_sandbox::{Channel, Inherited};
use wasq_task::{Home, Profile};

use super::far::Link;
use super::{DoorError, Io, Spawn, Spawned, doorway};
use crate::step::{Accepted, Request, SOCKET, Terms, Wish};

/// A connection to the supervisor of a running task.
#[derive(Debug)]
pub struct Door {
    way: Way,
    terms: Terms,
    is_inside: bool,
    /// To those of the job's other machines that have been needed.
    links: Mutex<BTreeMap<String, Arc<Link>>>,
}

#[derive(Debug)]
enum Way {
    Direct(Channel),
    Bridged(Arc<Link>),
}

impl Door {
    /// How long a task that the queue shows as running may take to open its door.
    pub const PATIENCE: Duration = Duration::from_secs(10);

    /// The door of the job that this process is part of. `None` outside a job.
    pub fn inside() -> Result<Option<Self>, DoorError> {
        match Channel::connect(Path::new(SOCKET)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            connected => Self::describe(connected?, true).map(Some),
        }
    }

    /// The door of one of the caller's own tasks on this machine, which is given a moment to appear.
    pub fn open(home: &Home, task_id: u64) -> Result<Self, DoorError> {
        Self::open_within(home, task_id, Self::PATIENCE)
    }

    /// The same, where it is [`DoorError::Absent`] after `patience`.
    pub fn open_within(home: &Home, task_id: u64, patience: Duration) -> Result<Self, DoorError> {
        Self::open_in(&home.doors(), task_id, patience)
    }

    /// The same, through the [`bridge`](super::bridge) at the far end of `stream`.
    ///
    /// `profile` is what the job was submitted with. Its node cannot pass it off as more trusted.
    pub fn open_over(
        stream: UnixStream,
        profile: Profile,
        patience: Duration,
    ) -> Result<Self, DoorError> {
        let (link, mut terms) = Link::open(stream, "the job's node", patience)?;
        if profile == Profile::Strict {
            terms.profile = profile;
        }
        Ok(Self { way: Way::Bridged(link), terms, is_inside: false, links: Mutex::default() })
    }

    pub(super) fn open_in(doors: &Path, id: u64, patience: Duration) -> Result<Self, DoorError> {
        let channel = match doorway::knock(doors, id, Instant::now() + patience) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(DoorError::Refused { reason: "only its owner may enter a job".into() });
            }
            other => other?.ok_or(DoorError::Absent { id })?,
        };
        let (greeting, _): (Accepted, _) = channel.receive()?.ok_or(DoorError::JobEnded)?;
        greeting.map_err(|reason| DoorError::Refused { reason })?;
        Self::describe(channel, false)
    }

    fn describe(channel: Channel, is_inside: bool) -> Result<Self, DoorError> {
        let (terms, _) = ask(&channel, &Request::Describe, &[])?;
        Ok(Self { way: Way::Direct(channel), terms, is_inside, links: Mutex::default() })
    }

    /// Whether this process is part of the job.
    pub fn is_inside(&self) -> bool {
        self.is_inside
    }

    /// Whether a process on `node`, or with `None` on the job's first, is on another machine than this.
    pub fn is_far(&self, node: Option<&str>) -> bool {
        matches!(self.way, Way::Bridged(_)) || self.other_machine(node).is_some()
    }

    /// What the job was given.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// A number that no other step of this task has, counted from 0.
    pub fn next_step(&self) -> Result<u32, DoorError> {
        match self.link_to(None)? {
            Some(link) => link.next_step(),
            None => Ok(ask(self.channel()?, &Request::NextStep, &[])?.0),
        }
    }

    /// How long the task has been suspended in all.
    pub fn suspended(&self) -> Result<Duration, DoorError> {
        match &self.way {
            Way::Direct(channel) => Ok(ask(channel, &Request::Suspended, &[])?.0),
            Way::Bridged(link) => link.suspended(),
        }
    }

    /// Starts a further process in the job's sandbox. While the job is suspended, this waits.
    ///
    /// It gets the umask and stack limit of a caller that is inside the job, and else the job's.
    pub fn spawn(&self, spawn: Spawn) -> Result<Spawned, DoorError> {
        let Spawn { node, command, env, work_dir, io } = spawn;
        let inherited = self.is_inside.then(Inherited::of_this_process);
        // Only the first machine would take `None` to mean itself.
        let node = node.or_else(|| Some(self.terms.part.as_ref()?.lead().to_owned()));
        self.start(Some(Wish { node, command, env, work_dir, terminal: None, inherited }), io)
    }

    /// Starts an attended job's own program. Dropping what is returned cancels the job.
    pub fn attend(&self, io: Io) -> Result<Spawned, DoorError> {
        self.start(None, io)
    }

    pub(super) fn start(&self, wish: Option<Wish>, io: Io) -> Result<Spawned, DoorError> {
        if let Some(link) = self.link_to(wish.as_ref().and_then(|wish| wish.node.as_deref()))? {
            return link.start(wish, io);
        }
        let (terminal, streams, parcels) = match io {
            Io::Terminal(size) => (Some(size), Vec::new(), None),
            Io::Streams(own) => (None, own.into(), None),
            Io::Parcels(parcels, [stdout, stderr]) => {
                let (near, far) = Channel::pair()?;
                let stdin = far.as_fd().try_clone_to_owned()?;
                (None, vec![stdin, stdout, stderr], Some((parcels, near)))
            }
        };
        let request = match wish {
            Some(wish) => Request::Spawn(Wish { terminal, ..wish }),
            None => Request::Attend { terminal },
        };
        let attached: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
        let (accepted, mut line): (Accepted, _) = ask(self.channel()?, &request, &attached)?;
        drop(streams);
        accepted.map_err(|reason| DoorError::Refused { reason })?;
        let line = line.pop().ok_or(io::Error::from(ErrorKind::InvalidData))?;
        let spawned = Spawned::await_start(line.into())?;
        if let Some((parcels, to)) = parcels {
            // A process that has failed shows when it is waited for.
            let _ = parcels.into_iter().try_for_each(|parcel| parcel.send(&to));
        }
        Ok(spawned)
    }

    /// The way to the supervisor, if that is on this machine.
    pub(crate) fn channel(&self) -> io::Result<&Channel> {
        match &self.way {
            Way::Direct(channel) => Ok(channel),
            Way::Bridged(_) => Err(ErrorKind::Unsupported.into()),
        }
    }

    /// `node`, or else the job's first, unless the door is on it.
    fn other_machine<'a>(&'a self, node: Option<&'a str>) -> Option<&'a str> {
        let part = self.terms.part.as_ref()?;
        Some(node.unwrap_or(part.lead())).filter(|&node| node != part.node)
    }

    /// What leads to `node`, if it is far. A bridge passes on what is for a further machine.
    fn link_to(&self, node: Option<&str>) -> Result<Option<Arc<Link>>, DoorError> {
        if let Way::Bridged(link) = &self.way {
            return Ok(Some(Arc::clone(link)));
        }
        let Some(node) = self.other_machine(node) else { return Ok(None) };
        let mut links = wasq_task::lock(&self.links);
        if !links.contains_key(node) {
            let (link, _) = Link::open(self.call(node)?, node, Self::PATIENCE)?;
            links.insert(node.to_owned(), link);
        }
        Ok(links.get(node).cloned())
    }
}

fn ask<T: DeserializeOwned>(
    channel: &Channel,
    request: &Request,
    attached: &[BorrowedFd],
) -> Result<(T, Vec<OwnedFd>), DoorError> {
    match channel.send(request, attached) {
        Err(error)
            if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {}
        other => other?,
    }
    channel.receive()?.ok_or(DoorError::JobEnded)
}
