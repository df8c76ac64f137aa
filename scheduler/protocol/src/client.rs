//! A blocking client of the controller.

use std::io::{self, BufReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use wasq_cache::{Earlier, Holdings, Terms, Upkeep};
use wasq_core::{Control, JobSpec, NodeStatus, Selector, Usage};
use wasq_task::{Home, OsText, codec};

use crate::cache::{CacheReply, CacheRequest};
use crate::{
    Accepted, Answer, ClientError, Greeting, Info, JobView, LogChunk, MAX_CONTENT_BYTES,
    PROTOCOL_VERSION, Query, QueueStatus, Refusal, Reply, Request, SiteView, Stream, Until, socket,
};

const UPLOAD_PIECE_BYTES: usize = 1 << 20;
/// A controller that is starting greets only once it has read its records and met its agent.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

/// Takes the expected variant out of a [`Reply`].
macro_rules! expect_reply {
    ($reply:expr, $variant:pat => $value:expr) => {
        match $reply {
            $variant => Ok($value),
            _ => Err(ClientError::Garbled { cause: "it answers another request".into() }),
        }
    };
}
pub(crate) use expect_reply;

/// One connection. It can be used for any number of requests.
#[derive(Debug)]
pub struct Client {
    stream: BufReader<UnixStream>,
    state: OsText,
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
        let mut client = Self { stream: BufReader::new(stream), state: OsText::default() };
        let Greeting { protocol, version, refusal, state } = client.read()?;
        client.state = state;
        client.stream.get_ref().set_read_timeout(None).map_err(unreachable)?;
        if protocol != PROTOCOL_VERSION {
            return Err(ClientError::VersionMismatch { version, protocol });
        }
        refusal.map_or(Ok(client), |refusal| Err(refusal.into()))
    }

    /// The controller's state folder, on its own machine.
    pub fn state(&self) -> &Path {
        self.state.as_path()
    }

    /// Queues a job, and returns once it is durable. `program` is the captured module or script
    /// that the launch names; it is sent only if the controller lacks it.
    ///
    /// An attended job is cancelled if this connection closes before the job has started.
    pub fn submit(
        &mut self,
        spec: &JobSpec,
        program: Option<&[u8]>,
    ) -> Result<Accepted, ClientError> {
        spec.validate().map_err(Refusal::from)?;
        let request = Request::Submit(Box::new(spec.clone()));
        let reply = match (self.ask(&request), program) {
            (Err(ClientError::Refused(Refusal::ContentMissing { .. })), Some(program)) => {
                self.upload(program)?;
                self.ask(&request)?
            }
            (reply, _) => reply?,
        };
        expect_reply!(reply, Reply::Accepted(accepted) => *accepted)
    }

    /// What would become of a job, and when it would start. Nothing is queued.
    pub fn trial(&mut self, spec: &JobSpec) -> Result<Accepted, ClientError> {
        spec.validate().map_err(Refusal::from)?;
        let reply = self.ask(&Request::Trial(Box::new(spec.clone())))?;
        expect_reply!(reply, Reply::Accepted(accepted) => *accepted)
    }

    /// The rows that `query` asks for, in order of their jobs' ids.
    pub fn list(&mut self, query: &Query) -> Result<Vec<JobView>, ClientError> {
        let mut rows = Vec::new();
        self.for_each(query, |row| rows.push(row))?;
        Ok(rows)
    }

    /// Hands over the rows that `query` asks for as they arrive. The queue moves on meanwhile, so
    /// they are not all of one moment.
    pub fn for_each(
        &mut self,
        query: &Query,
        mut on_row: impl FnMut(JobView),
    ) -> Result<(), ClientError> {
        let mut reply = self.ask(&Request::List(Box::new(query.clone())))?;
        while let Reply::Rows(rows) = reply {
            rows.unpack(&mut on_row)?;
            reply = self.read::<Answer>()??;
        }
        expect_reply!(reply, Reply::Done => ())
    }

    /// All about one job or task. For one that waits, this gives the planner a moment to estimate
    /// its start.
    pub fn show(&mut self, selector: Selector) -> Result<JobView, ClientError> {
        expect_reply!(self.ask(&Request::Show(selector))?, Reply::Job(view) => *view)
    }

    /// Waits until a job or task has ended. `on_progress` hears how it stands until then, at most
    /// ten times a second. After a lost connection, it is safe to wait again on a new one.
    pub fn wait(
        &mut self,
        selector: Selector,
        on_progress: impl FnMut(&JobView),
    ) -> Result<JobView, ClientError> {
        self.watch(selector, Until::Ended, on_progress)
    }

    /// Like [`wait`](Self::wait), until it has started or ended.
    pub fn wait_for_start(
        &mut self,
        selector: Selector,
        on_progress: impl FnMut(&JobView),
    ) -> Result<JobView, ClientError> {
        self.watch(selector, Until::Started, on_progress)
    }

    /// Measures or trims the cache of the caller's queued jobs, or of everyone's.
    pub fn keep_up_cache(
        &mut self,
        upkeep: Upkeep,
        everyones: bool,
    ) -> Result<Holdings, ClientError> {
        let reply = self.ask(&Request::Cache(CacheRequest::Upkeep { upkeep, everyones }))?;
        expect_reply!(reply, Reply::Cache(CacheReply::Holdings(holdings)) => holdings)
    }

    /// The caller's cached runs that are most like one with these terms.
    pub fn cached_kin(&mut self, terms: &Terms) -> Result<Vec<Earlier>, ClientError> {
        let reply = self.ask(&Request::Cache(CacheRequest::Kin(Box::new(terms.clone()))))?;
        expect_reply!(reply, Reply::Cache(CacheReply::Kin(kin)) => kin)
    }

    /// Changes a job or task. One that is running feels it shortly after this returns.
    pub fn control(&mut self, selector: Selector, control: Control) -> Result<(), ClientError> {
        self.order(&Request::Control(selector, control))
    }

    /// The piece of a task's output that starts at `offset`. It does not wait for more.
    pub fn read_log(
        &mut self,
        selector: Selector,
        stream: Stream,
        offset: u64,
    ) -> Result<LogChunk, ClientError> {
        let reply = self.ask(&Request::ReadLog { selector, stream, offset })?;
        expect_reply!(reply, Reply::Log(chunk) => chunk)
    }

    /// The controller and its nodes.
    pub fn info(&mut self) -> Result<Info, ClientError> {
        expect_reply!(self.ask(&Request::Info)?, Reply::Info(info) => info)
    }

    /// What commands need to know of the site.
    pub fn site(&mut self) -> Result<SiteView, ClientError> {
        expect_reply!(self.ask(&Request::Site)?, Reply::Site(site) => *site)
    }

    /// The nodes, in the site's order.
    pub fn nodes(&mut self) -> Result<Vec<NodeStatus>, ClientError> {
        expect_reply!(self.ask(&Request::Nodes)?, Reply::Nodes(nodes) => nodes)
    }

    /// The queues, in the site's order.
    pub fn queues(&mut self) -> Result<Vec<QueueStatus>, ClientError> {
        expect_reply!(self.ask(&Request::Queues)?, Reply::Queues(queues) => queues)
    }

    /// What each user and each project has used.
    pub fn usage(&mut self) -> Result<Vec<Usage>, ClientError> {
        expect_reply!(self.ask(&Request::Usage)?, Reply::Usage(usage) => usage)
    }

    /// Lets no new job start on `nodes`. Those that run there go on.
    pub fn drain(&mut self, nodes: &[String], reason: &str) -> Result<(), ClientError> {
        self.order(&Request::Drain { nodes: nodes.to_vec(), reason: reason.to_owned() })
    }

    /// Undoes a drain.
    pub fn undrain(&mut self, nodes: &[String]) -> Result<(), ClientError> {
        self.order(&Request::Undrain(nodes.to_vec()))
    }

    /// Has the controller read its site file again, or from now on the one at the absolute path
    /// `file`. If that fails, the old policy stays in force.
    pub fn reload(&mut self, file: Option<&Path>) -> Result<(), ClientError> {
        self.order(&Request::Reload(file.map(Into::into)))
    }

    /// Has the controller leave a copy of all its records in its state folder.
    pub fn export(&mut self) -> Result<(), ClientError> {
        self.order(&Request::Export)
    }

    /// A byte stream to a bridge at the door of one of the caller's own tasks. `None` if the task
    /// does not run, or its first node is this machine. If its door does not open, the stream ends.
    pub fn reach(self, selector: Selector) -> Result<Option<UnixStream>, ClientError> {
        // Unbuffered, since the bridge's bytes follow the answer.
        let stream = self.stream.into_inner();
        codec::write_frame(&stream, &Request::Reach(selector))?;
        match codec::read_frame::<Answer>(&stream)?.ok_or(ClientError::Disconnected)?? {
            Reply::Tunnel => Ok(Some(stream)),
            reply => expect_reply!(reply, Reply::Done => None),
        }
    }

    /// Stops the instance, and returns once the agent has gone and both locks are free.
    pub fn shutdown(mut self) -> Result<(), ClientError> {
        self.order(&Request::Shutdown)
    }

    fn watch(
        &mut self,
        selector: Selector,
        until: Until,
        mut on_progress: impl FnMut(&JobView),
    ) -> Result<JobView, ClientError> {
        let mut reply = self.ask(&Request::Watch(selector, until))?;
        loop {
            let view = expect_reply!(reply, Reply::Job(view) => *view)?;
            if until.is_reached_by(&view) {
                return Ok(view);
            }
            on_progress(&view);
            reply = self.read::<Answer>()??;
        }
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
        expect_reply!(self.ask(&request)?, Reply::Stored(_) => ())
    }

    fn order(&mut self, request: &Request) -> Result<(), ClientError> {
        expect_reply!(self.ask(request)?, Reply::Done => ())
    }

    pub(crate) fn ask(&mut self, request: &Request) -> Result<Reply, ClientError> {
        codec::write_frame(self.stream.get_ref(), request)?;
        Ok(self.read::<Answer>()??)
    }

    fn read<T: DeserializeOwned>(&mut self) -> Result<T, ClientError> {
        codec::read_frame(&mut self.stream)?.ok_or(ClientError::Disconnected)
    }
}

/// Shutting this down from another thread or a signal handler ends a wait.
impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.get_ref().as_fd()
    }
}
