//! A caller's handle on a process in a job.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::termios::{Winsize, tcsetwinsize};
use serde::{Deserialize, Serialize};
use wasq_sandbox::line::News;
use wasq_sandbox::{Channel, Exit, SandboxError};
use wasq_task::codec;

use super::far::Tether;
use super::{DoorError, WindowSize};

/// How a process in a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The master side of its terminal, if it has one. From another machine, a socket stands for it.
    pub terminal: Option<OwnedFd>,
    line: Channel,
    ended: Option<Ended>,
    notice: String,
    /// Set if it is on another machine.
    tether: Option<Tether>,
}

impl Spawned {
    fn on(line: Channel) -> Self {
        Self { terminal: None, line, ended: None, notice: String::new(), tether: None }
    }

    pub(super) fn afar(line: Channel, terminal: Option<OwnedFd>, tether: Tether) -> Self {
        Self { terminal, tether: Some(tether), ..Self::on(line) }
    }

    pub(super) fn is_far(&self) -> bool {
        self.tether.is_some()
    }

    pub(super) fn await_start(line: Channel) -> Result<Self, DoorError> {
        let (news, mut attached) = line.receive()?.ok_or(DoorError::JobEnded)?;
        let mut spawned = Self::on(line);
        match news {
            News::Refused(error) => return Err(refusal(error)),
            News::Started { has_terminal, has_status } => {
                let status = attached.pop_if(|_| has_status).map(File::from);
                if let Some(Ok(Some(error))) = status.map(codec::read_frame) {
                    // Until it is reaped, it holds a place under the job's limit on processes.
                    spawned.wait();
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
        match &self.tether {
            Some(tether) => tether.signal(number),
            // This fails only if it has ended, or has hundreds of signals waiting.
            None => drop(self.line.send_now(&number, &[])),
        }
    }

    /// Gives its `terminal` another size. The kernel then signals the foreground processes.
    pub fn resize(&self, terminal: BorrowedFd, size: WindowSize) {
        if let Some(tether) = &self.tether {
            return tether.resize(size);
        }
        let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
        // It may have been hung up.
        let _ = tcsetwinsize(terminal, size);
    }

    /// Waits until it has ended.
    pub fn wait(&mut self) -> Ended {
        self.ended.unwrap_or_else(|| {
            let news = self.line.receive().ok().flatten();
            self.note(news.map(|(news, _)| news))
        })
    }

    /// Waits until it has ended and all that it wrote is in its streams, which someone must be reading.
    pub fn await_output(&mut self) {
        self.wait();
        if self.is_far() {
            // The line closes then.
            let _ = self.line.receive::<News>();
        }
    }

    /// Once it has been waited for, any lines that say why an attended program ended, or why the
    /// process could not be followed to its end.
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
