//! Files that ranks of several machines open together.
//!
//! Such a file is opened on the machine of its first rank, which reads and writes for the others and
//! keeps the shared pointer. So it is right with no shared file system, and with one that caches.

use std::io;
use std::sync::Weak;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Shared;
use super::transfer::CHUNK_BYTES;
use crate::comm::Identity;
use crate::error::{Error, Result};
use crate::fabric::{Answer, Question};
use crate::sync::lock;
use crate::world::Job;
use crate::{File, FileError, Stopped, abi};

/// How long a rank waits before it asks again for its turn at a file in atomic mode.
const TURN_PAUSE: Duration = Duration::from_micros(200);

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Read {
        offset: u64,
        bytes: usize,
    },
    Write {
        offset: u64,
        data: ByteBuf,
    },
    Size,
    SetSize(u64),
    Sync,
    /// Moves the shared pointer.
    Advance(i64),
    TryTurn,
    EndTurn,
}

/// A rank's way to a file on another machine.
#[derive(Clone)]
pub(super) struct Away {
    pub job: Weak<Job>,
    pub file: Identity,
    /// In `MPI_COMM_WORLD`.
    pub rank: u16,
}

impl Away {
    pub fn ask(&self, task: Task) -> Result<Answer> {
        let job = self.job.upgrade().ok_or(Error::Stopped)?;
        let link = job.link_to(self.file.0).ok_or_else(Answer::unfit)?;
        job.joined().ask(&job, link, Question::File(self.file, self.rank, task))
    }

    fn ask_for<T>(&self, task: Task, take: fn(Answer) -> Result<T>) -> Result<T, FileError> {
        let answer = match self.ask(task) {
            Ok(Answer::Errno(errno)) => {
                return Err(FileError::Os(io::Error::from_raw_os_error(errno)));
            }
            answer => answer.and_then(take),
        };
        answer.map_err(|error| match error {
            Error::Mistake(mistake) => FileError::Os(io::Error::other(mistake.text)),
            _ => FileError::Stop(Stopped.into()),
        })
    }
}

impl File for Away {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, FileError> {
        let data = self.ask_for(Task::Read { offset, bytes: buffer.len() }, Answer::data)?;
        let count = data.len().min(buffer.len());
        buffer[..count].copy_from_slice(&data[..count]);
        Ok(count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), FileError> {
        self.ask_for(Task::Write { offset, data: bytes.to_vec().into() }, Answer::number).map(drop)
    }

    fn size(&self) -> Result<u64, FileError> {
        self.ask_for(Task::Size, Answer::number).map(i64::unsigned_abs)
    }

    fn set_size(&self, bytes: u64) -> Result<(), FileError> {
        self.ask_for(Task::SetSize(bytes), Answer::number).map(drop)
    }

    fn sync(&self) -> Result<(), FileError> {
        self.ask_for(Task::Sync, Answer::number).map(drop)
    }
}

impl Shared {
    /// Runs `work` while no rank of another machine transfers in atomic mode.
    pub(super) fn in_turn<T>(&self, job: &Job, work: impl FnOnce() -> Result<T>) -> Result<T> {
        while self.keeper_does(Task::TryTurn)? == 0 {
            if job.ending.has_begun() {
                return Err(Error::Stopped);
            }
            std::thread::sleep(TURN_PAUSE);
        }
        let result = work();
        let ended = self.keeper_does(Task::EndTurn);
        result.and_then(|value| ended.map(|_| value))
    }

    /// For a task whose answer is a number, wherever the file is kept.
    pub(super) fn keeper_does(&self, task: Task) -> Result<i64> {
        match &self.away {
            Some(away) => away.ask(task)?.number(),
            None => self.carry_out(task)?.number(),
        }
    }

    fn carry_out(&self, task: Task) -> Result<Answer> {
        let done = |()| Answer::DONE;
        let result = match task {
            Task::Read { offset, bytes } => {
                let mut data = vec![0; bytes.min(CHUNK_BYTES)];
                self.file.read_at(&mut data, offset).map(|count| {
                    data.truncate(count);
                    Answer::Data(data.into())
                })
            }
            Task::Write { offset, data } => self.file.write_at(&data, offset).map(done),
            Task::Size => self.file.size().map(|bytes| Answer::Number(bytes.cast_signed())),
            Task::SetSize(bytes) => self.file.set_size(bytes).map(done),
            Task::Sync => self.file.sync().map(done),
            Task::Advance(items) => {
                let mut position = lock(&self.position);
                let after = position.saturating_add(items).max(0);
                Ok(Answer::Number(std::mem::replace(&mut position, after)))
            }
            Task::TryTurn => Ok(Answer::Number((!self.has_turn.swap(true, SeqCst)).into())),
            Task::EndTurn => Ok(Answer::Number(self.has_turn.swap(false, SeqCst).into())),
        };
        result.or_else(|error| match error {
            FileError::Os(cause) => Ok(Answer::Errno(cause.raw_os_error().unwrap_or(libc::EIO))),
            FileError::Stop(limit) => Err(Error::Guest(limit)),
        })
    }
}

pub(crate) fn serve(job: &Job, file: Identity, task: Task) -> Result<Answer> {
    let shared = lock(&job.joined().files).get(&file).cloned();
    shared.ok_or_else(|| Error::new(abi::ERR_FILE, "the file has been closed"))?.carry_out(task)
}
