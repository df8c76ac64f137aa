//! A blocking client of the controller.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use wasq_core::{JobId, JobSpec, JobState, Selector};
use wasq_task::Home;
use wasq_task::codec::{self, CodecError};

use crate::{
    Answer, Greeting, Info, JobDetail, JobView, LogChunk, MAX_CONTENT_BYTES, PROTOCOL_VERSION,
    Page, Refusal, Reply, Request, VERSION, socket,
};

const UPLOAD_PIECE_BYTES: usize = 1 << 20;
/// A controller that is starting greets only once it has read its records and met its agent.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

/// Why a request gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// There is no socket: no controller was started, or it was shut down.
    #[error("no controller is running")]
    NotRunning,
    /// There is a socket and nothing listens on it: the controller did not shut down cleanly.
    #[error("the controller has stopped unexpectedly")]
    Crashed,
    /// The socket cannot be reached.
    #[error("cannot connect to {}: {cause}", path.display())]
    Unreachable {
        /// The socket.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// What listens is run by neither root nor the caller, so it is told nothing.
    #[error("{} is served by user {uid}, who is neither you nor root", path.display())]
    Untrusted {
        /// The socket.
        path: PathBuf,
        /// Who listens on it.
        uid: u32,
    },
    /// The controller took the connection and said nothing.
    #[error("the controller does not answer")]
    Silent,
    /// The controller speaks another version of the protocol.
    #[error(
        "the controller is wasq {version} (protocol {protocol}), \
         and this is wasq {VERSION} (protocol {PROTOCOL_VERSION})"
    )]
    VersionMismatch {
        /// Its version of wasq.
        version: String,
        /// Its version of the protocol.
        protocol: u32,
    },
    /// The controller went away. A change that was asked for may or may not have been made.
    #[error("the connection to the controller was lost")]
    Disconnected,
    /// The controller's answer makes no sense.
    #[error("the controller's answer was not understood: {cause}")]
    Garbled {
        /// What was wrong with it.
        cause: String,
    },
    /// The controller said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<CodecError> for ClientError {
    fn from(error: CodecError) -> Self {
        match error {
            CodecError::Io(cause) if cause.kind() == io::ErrorKind::WouldBlock => Self::Silent,
            CodecError::Io(_) => Self::Disconnected,
            other => Self::Garbled { cause: other.to_string() },
        }
    }
}

/// Takes the expected variant out of a [`Reply`].
macro_rules! expect {
    ($reply:expr, $variant:pat => $value:expr) => {
        match $reply {
            $variant => Ok($value),
            _ => Err(ClientError::Garbled { cause: "it answers another request".into() }),
        }
    };
}

/// One connection. It can be used for any number of requests.
#[derive(Debug)]
pub struct Client {
    stream: BufReader<UnixStream>,
}

impl Client {
    /// Connects to the controller of `home`, and checks who it is and what it speaks.
    pub fn connect(home: &Home) -> Result<Self, ClientError> {
        let path = home.client_socket();
        let unreachable = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => ClientError::NotRunning,
            io::ErrorKind::ConnectionRefused => ClientError::Crashed,
            _ => ClientError::Unreachable { path: path.clone(), cause },
        };
        let stream = socket::connect(&path).map_err(unreachable)?;
        let uid = socket::peer_uid(&stream).map_err(unreachable)?;
        if uid != 0 && uid != rustix::process::geteuid().as_raw() {
            return Err(ClientError::Untrusted { path, uid });
        }

        stream.set_read_timeout(Some(GREETING_TIMEOUT)).map_err(unreachable)?;
        let mut client = Self { stream: BufReader::new(stream) };
        let Greeting { protocol, version, refusal } = client.read()?;
        client.stream.get_ref().set_read_timeout(None).map_err(unreachable)?;
        if protocol != PROTOCOL_VERSION {
            return Err(ClientError::VersionMismatch { version, protocol });
        }
        refusal.map_or(Ok(client), |refusal| Err(refusal.into()))
    }

    /// Queues a job, and returns once it is durable. `program` is the captured module or script
    /// that the launch names; it is sent only if the controller lacks it.
    pub fn submit(&mut self, spec: &JobSpec, program: Option<&[u8]>) -> Result<JobId, ClientError> {
        spec.validate().map_err(Refusal::from)?;
        let request = Request::Submit(Box::new(spec.clone()));
        let reply = match (self.ask(&request), program) {
            (Err(ClientError::Refused(Refusal::ContentMissing { .. })), Some(program)) => {
                self.upload(program)?;
                self.ask(&request)?
            }
            (reply, _) => reply?,
        };
        expect!(reply, Reply::Submitted(id) => id)
    }

    /// The jobs that have not ended, or all of them, in order of id. An array is one row.
    pub fn list(&mut self, all: bool) -> Result<Vec<JobView>, ClientError> {
        let (mut rows, mut next) = (Vec::new(), Some(JobId(0)));
        while let Some(from) = next {
            let page = expect!(self.ask(&Request::List { all, from })?, Reply::Jobs(page) => page)?;
            rows.extend(page.rows);
            next = page.next;
        }
        Ok(rows)
    }

    /// All about one job or task.
    pub fn show(&mut self, selector: Selector) -> Result<JobDetail, ClientError> {
        expect!(self.ask(&Request::Show(selector))?, Reply::Detail(detail) => *detail)
    }

    /// A page of a job's tasks, starting at task number `from`. The first is number 0.
    pub fn tasks(&mut self, id: JobId, from: u32) -> Result<Page<u32>, ClientError> {
        expect!(self.ask(&Request::Tasks { id, from })?, Reply::Tasks(page) => page)
    }

    /// Waits until a job or task has ended. `on_progress` hears how it stands until then, at most
    /// ten times a second. After a lost connection, it is safe to wait again on a new one.
    pub fn wait(
        &mut self,
        selector: Selector,
        mut on_progress: impl FnMut(&JobView),
    ) -> Result<JobView, ClientError> {
        let mut reply = self.ask(&Request::Watch(selector))?;
        loop {
            let view = expect!(reply, Reply::Job(view) => *view)?;
            if view.status.state == JobState::Ended {
                return Ok(view);
            }
            on_progress(&view);
            reply = self.read::<Answer>()??;
        }
    }

    /// Ends a job or task. One that is running ends shortly after this returns.
    pub fn cancel(&mut self, selector: Selector) -> Result<(), ClientError> {
        self.order(&Request::Cancel(selector))
    }

    /// Keeps a job or task from starting.
    pub fn hold(&mut self, selector: Selector) -> Result<(), ClientError> {
        self.order(&Request::Hold(selector))
    }

    /// Undoes a hold.
    pub fn release(&mut self, selector: Selector) -> Result<(), ClientError> {
        self.order(&Request::Release(selector))
    }

    /// The piece of a task's output that starts at `offset`. It does not wait for more.
    pub fn read_log(&mut self, selector: Selector, offset: u64) -> Result<LogChunk, ClientError> {
        expect!(self.ask(&Request::ReadLog { selector, offset })?, Reply::Log(chunk) => chunk)
    }

    /// The controller and its nodes.
    pub fn info(&mut self) -> Result<Info, ClientError> {
        expect!(self.ask(&Request::Info)?, Reply::Info(info) => info)
    }

    /// Stops the instance, and returns once the agent has gone and both locks are free.
    pub fn shutdown(mut self) -> Result<(), ClientError> {
        self.order(&Request::Shutdown)
    }

    fn upload(&mut self, mut program: &[u8]) -> Result<(), ClientError> {
        if program.len() as u64 > MAX_CONTENT_BYTES {
            return Err(Refusal::ContentTooLarge.into());
        }
        while program.len() > UPLOAD_PIECE_BYTES {
            let (piece, rest) = program.split_at(UPLOAD_PIECE_BYTES);
            self.order(&Request::Upload { bytes: piece.to_vec(), last: false })?;
            program = rest;
        }
        let request = Request::Upload { bytes: program.to_vec(), last: true };
        expect!(self.ask(&request)?, Reply::Stored(_) => ())
    }

    fn order(&mut self, request: &Request) -> Result<(), ClientError> {
        expect!(self.ask(request)?, Reply::Done => ())
    }

    fn ask(&mut self, request: &Request) -> Result<Reply, ClientError> {
        codec::write_frame(self.stream.get_ref(), request)?;
        Ok(self.read::<Answer>()??)
    }

    fn read<T: DeserializeOwned>(&mut self) -> Result<T, ClientError> {
        codec::read_frame(&mut self.stream)?.ok_or(ClientError::Disconnected)
    }
}
