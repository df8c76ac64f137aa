//! A caller's handle on a process in a job.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use wasq_sandbox::line::News;
use wasq_sandbox::{Channel, Exit, SandboxError};
use wasq_task::codec;

use super::DoorError;

/// How a process in a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// By itself, with this code.
    Code(i32),
    /// By this signal.
    Signal(i32),
    /// With its job, whose outcome says why.
    JobEnded,
}

/// A process in a job. It becomes readable when the process has ended.
///
/// Dropping it before then, or the caller's death, hangs up and kills the process's group.
#[derive(Debug)]
pub struct Spawned {
    /// The master side of its terminal, if it has one.
    pub terminal: Option<OwnedFd>,
    line: Channel,
    ended: Option<Ended>,
    notice: String,
}

impl Spawned {
    pub(super) fn await_start(line: Channel) -> Result<Self, DoorError> {
        let (news, mut attached) = line.receive()?.ok_or(DoorError::JobEnded)?;
        let mut spawned = Self { terminal: None, line, ended: None, notice: String::new() };
        match news {
            News::Refused(error) => return Err(refusal(error)),
            News::Started { has_terminal, has_status } => {
                let status = attached.pop_if(|_| has_status).map(File::from);
                if let Some(Ok(Some(error))) = status.map(codec::read_frame) {
                    return Err(refusal(error));
                }
                spawned.terminal = attached.pop_if(|_| has_terminal);
            }
            ended => drop(spawned.note(Some(ended))),
        }
        Ok(spawned)
    }

    /// Signals its process group.
    pub fn signal(&self, number: i32) {
        // This fails only if it has ended, or has hundreds of signals waiting.
        let _ = self.line.send_now(&number, &[]);
    }

    /// Waits until it has ended.
    pub fn wait(&mut self) -> Ended {
        self.ended.unwrap_or_else(|| {
            let news = self.line.receive().ok().flatten();
            self.note(news.map(|(news, _)| news))
        })
    }

    /// Once an attended program has been waited for, the lines that say why it ended, if any.
    pub fn notice(&self) -> &str {
        &self.notice
    }

    fn note(&mut self, last_news: Option<News>) -> Ended {
        let mut ended = Ended::JobEnded;
        if let Some(News::Ended { exit, notice }) = last_news {
            self.notice = notice;
            ended = match exit {
                Some(Exit::Code(code)) => Ended::Code(code),
                Some(Exit::Signal(signal)) => Ended::Signal(signal),
                None => Ended::JobEnded,
            };
        }
        *self.ended.insert(ended)
    }
}

impl AsFd for Spawned {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }
}

fn refusal(error: SandboxError) -> DoorError {
    match error {
        SandboxError::Exec { path, cause, is_missing } => {
            DoorError::NotStarted { path, cause, is_missing }
        }
        other => DoorError::Refused { reason: other.to_string() },
    }
}
