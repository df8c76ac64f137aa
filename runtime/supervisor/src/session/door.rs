//! A caller's end of a job's door.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use wasq_sandbox::{Channel, Inherited};
use wasq_task::Home;

use super::{DoorError, Io, Spawn, Spawned, WindowSize, doorway};
use crate::step::{Accepted, Request, SOCKET, Terms, Wish};

/// How long a task that the queue shows as running may take to open its door.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connection to the supervisor of a running task.
#[derive(Debug)]
pub struct Door {
    pub(crate) channel: Channel,
    terms: Terms,
    is_inside: bool,
}

impl Door {
    /// The door of the job that this process is part of. `None` outside a job.
    pub fn inside() -> Result<Option<Self>, DoorError> {
        match Channel::connect(Path::new(SOCKET)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            connected => Self::describe(connected?, true).map(Some),
        }
    }

    /// The door of one of the caller's own tasks, which is given a moment to appear.
    pub fn open(home: &Home, task_id: u64) -> Result<Self, DoorError> {
        Self::open_within(home, task_id, PATIENCE)
    }

    /// The same, where it is [`DoorError::Absent`] after `patience`.
    pub fn open_within(home: &Home, task_id: u64, patience: Duration) -> Result<Self, DoorError> {
        let channel = match doorway::knock(home, task_id, Instant::now() + patience) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(DoorError::Refused { reason: "only its owner may enter a job".into() });
            }
            other => other?.ok_or(DoorError::Absent { id: task_id })?,
        };
        let (greeting, _): (Accepted, _) = channel.receive()?.ok_or(DoorError::JobEnded)?;
        greeting.map_err(|reason| DoorError::Refused { reason })?;
        Self::describe(channel, false)
    }

    fn describe(channel: Channel, is_inside: bool) -> Result<Self, DoorError> {
        let (terms, _) = ask(&channel, &Request::Describe, &[])?;
        Ok(Self { channel, terms, is_inside })
    }

    /// Whether this process is part of the job.
    pub fn is_inside(&self) -> bool {
        self.is_inside
    }

    /// What the job was given.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// A number that no other step of this task has, counted from 0.
    pub fn next_step(&self) -> Result<u32, DoorError> {
        Ok(ask(&self.channel, &Request::NextStep, &[])?.0)
    }

    /// How long the task has been suspended in all.
    pub fn suspended(&self) -> Result<Duration, DoorError> {
        Ok(ask(&self.channel, &Request::Suspended, &[])?.0)
    }

    /// Starts a further process in the job's sandbox. While the job is suspended, this waits.
    ///
    /// It gets the umask and stack limit of a caller that is inside the job, and else the job's.
    pub fn spawn(&self, spawn: Spawn) -> Result<Spawned, DoorError> {
        let Spawn { node, command, env, work_dir, io } = spawn;
        let inherited = self.is_inside.then(Inherited::of_this_process);
        self.start(io, |terminal| {
            Request::Spawn(Wish { node, command, env, work_dir, terminal, inherited })
        })
    }

    /// Starts an attended job's own program. Dropping what is returned cancels the job.
    pub fn attend(&self, io: Io) -> Result<Spawned, DoorError> {
        self.start(io, |terminal| Request::Attend { terminal })
    }

    fn start(
        &self,
        io: Io,
        request: impl FnOnce(Option<WindowSize>) -> Request,
    ) -> Result<Spawned, DoorError> {
        let (terminal, streams) = match io {
            Io::Terminal(size) => (Some(size), Vec::new()),
            Io::Streams(own) => (None, own.into()),
        };
        let attached: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
        let (accepted, mut line): (Accepted, _) =
            ask(&self.channel, &request(terminal), &attached)?;
        accepted.map_err(|reason| DoorError::Refused { reason })?;
        let line = line.pop().ok_or(io::Error::from(ErrorKind::InvalidData))?;
        Spawned::await_start(line.into())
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
