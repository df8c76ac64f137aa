//! One supervisor process, seen from the agent.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_stream::StreamExt;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use wasq_task::codec;
use wasq_task::supervision::{Job, Order, Task, Word};

use crate::process::ProcessId;
use crate::{Config, open_files};

/// How long a supervisor gets to answer a stop, or to exit, before it is killed.
pub const GRACE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Supervisor {
    child: Child,
    socket: FramedRead<UnixStream, LengthDelimitedCodec>,
    after_crash: fn(),
    pub process: ProcessId,
    /// It has been told whose tasks it runs, and can serve no other job.
    adopted: bool,
}

impl Supervisor {
    pub fn spawn(config: &Config) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let socket = FramedRead::new(UnixStream::from_std(ours)?, LengthDelimitedCodec::new());
        let child = Command::new(&config.supervisor_program)
            .arg0("wasq")
            .args(&config.supervisor_args)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Ctrl-C at an agent in the foreground is for the agent, which stops its tasks in order.
            .process_group(0)
            .spawn()?;
        let process = child.id().and_then(ProcessId::of);
        let process = process.ok_or_else(|| io::Error::other("it exited at once"))?;
        open_files::put_back(process.pid);
        Ok(Self { child, socket, after_crash: config.after_crash, process, adopted: false })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// A failure shows as a missing outcome, so it is not reported here.
    pub async fn send(&mut self, orders: impl IntoIterator<Item = &Order>) {
        let mut frames = Vec::new();
        let encoded =
            orders.into_iter().try_for_each(|order| codec::write_frame(&mut frames, order));
        let write = tokio::time::timeout(GRACE, self.socket.get_mut().write_all(&frames));
        if encoded.is_err() || !matches!(write.await, Ok(Ok(()))) {
            self.kill();
        }
    }

    /// Starts a task of `job`. `walltime` is set if it is no longer the job's.
    pub async fn run(&mut self, job: &Job, task: Task, walltime: Option<Duration>) {
        let is_new = !std::mem::replace(&mut self.adopted, true);
        let adoption = is_new.then(|| Order::Adopt(Box::new(job.clone())));
        let orders = [adoption, Some(Order::Run(task)), walltime.map(Order::Walltime)];
        self.send(orders.iter().flatten()).await;
    }

    /// What it says next of the running task, or `None` if it never will. Safe to cancel.
    pub async fn word(&mut self) -> Option<Word> {
        codec::decode(&self.socket.next().await?.ok()?).ok()
    }

    pub fn kill(&mut self) {
        // This fails only if it has exited already.
        let _ = self.child.start_kill();
    }

    /// Closes the socket, and returns once the process and all that it started have gone.
    pub async fn retire(self) -> io::Result<ExitStatus> {
        let Self { mut child, socket, after_crash, .. } = self;
        drop(socket);
        if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
            child.start_kill()?;
        }
        let status = child.wait().await?;
        if !status.success() {
            tracing::warn!(%status, "a supervisor did not exit cleanly");
            tokio::task::spawn_blocking(after_crash).await?;
        }
        Ok(status)
    }
}
