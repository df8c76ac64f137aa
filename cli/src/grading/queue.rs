//! Grading's jobs in the controller's queue.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak};

use tokio::signal::unix::{Signal, SignalKind, signal};
use wasq_core::{
    Chunk, Control, Group, JobId, JobSpec, Memory, NodeStatus, OutputPattern, Shape, Spread,
    Timestamp,
};
use wasq_protocol::{ArrayRows, Client, ClientError, JobView, Query};
use wasq_task::supervision::Errors;
use wasq_task::{Launch, Outcome, Program, Verdict};

use super::Workspace;
use crate::failure::Failure;
use crate::instance::Instance;

/// How often a task is started before the loss of its nodes becomes its result.
pub const ATTEMPTS: u32 = 4;
/// A system program, so that each node runs its own.
pub const ENV: &str = "/usr/bin/env";

pub struct Queue {
    instance: Instance,
    job_name: String,
    queue: Option<String>,
    pub nodes: Vec<NodeStatus>,
    idle: Mutex<Vec<Client>>,
    /// How many jobs are queued or running.
    live: AtomicU32,
    /// No more may be submitted. A submission holds it for reading.
    is_closed: RwLock<bool>,
}

/// How a task ended, and where.
pub struct Ended {
    pub outcome: Outcome,
    pub node: Option<String>,
    /// Its program or its files could not be used, so it never ran.
    pub never_ran: bool,
}

impl Queue {
    /// Connects, cancels what a killed run has left, and has SIGINT and SIGTERM cancel this run's jobs.
    pub fn open(workspace: &Arc<Workspace>, queue: Option<&str>) -> Result<Arc<Self>, Failure> {
        let instance = Instance::locate()?;
        let mut client = instance.connect_or_start()?;
        let queue = Arc::new(Self {
            nodes: client.nodes()?,
            job_name: workspace.job_name(),
            queue: queue.map(str::to_owned),
            idle: Mutex::new(vec![client]),
            live: AtomicU32::new(0),
            is_closed: RwLock::new(false),
            instance,
        });
        queue.cancel_jobs();
        heed_signals(Arc::downgrade(&queue), Arc::downgrade(workspace))?;
        Ok(queue)
    }

    pub fn cores(&self) -> u32 {
        self.nodes.iter().map(|node| node.cores).sum::<u32>().max(1)
    }

    /// How many tasks of a new array should run at once. Each core that joins in compiles its module
    /// again, so no more do than would otherwise be idle.
    pub fn fair_width(&self) -> u32 {
        (self.cores() / (self.live.load(Relaxed) + 1)).max(1)
    }

    /// A job on one node whose streams are the files `in`, `out` and `err`, after `prefix`, in `folder`.
    pub fn spec(
        &self,
        launch: Launch,
        (cores, memory_bytes): (u32, u64),
        (folder, prefix): (&Path, &str),
    ) -> Result<JobSpec, Failure> {
        let mut spec = JobSpec::new(self.job_name.clone(), launch);
        let spread = Spread { max_nodes: Some(1), ..Spread::default() };
        let shape = Shape::Chunks { count: cores, each: Chunk::Cores(1), spread };
        spec.request.resources =
            Group { memory: Some(Memory::Total(memory_bytes)), ..shape.into() }.into();
        spec.request.queues.extend(self.queue.clone());
        let folder = OutputPattern::literal(folder.as_os_str());
        let file = |name| {
            let path = Path::new(&folder).join(format!("{prefix}{name}"));
            OutputPattern::parse(&path).map_err(Failure::plain)
        };
        (spec.payload.input, spec.payload.output) = (file("in")?, file("out")?);
        spec.payload.errors = file("err")?.map_or(Errors::Discarded, Errors::To);
        Ok(spec)
    }

    /// Gives no id if the controller crashed meanwhile. The job may then exist, so its folder is spent.
    pub fn start(&self, spec: &JobSpec, program: Option<&[u8]>) -> Result<Option<JobId>, Failure> {
        let _open = self.check_open()?;
        let mut first_try = Some(());
        let submit = |client: &mut Client| {
            first_try.take().map(|()| client.submit(spec, program)).transpose()
        };
        let id = self.ask(submit)?.map(|accepted| accepted.job.id);
        self.live.fetch_add(id.is_some().into(), Relaxed);
        Ok(id)
    }

    /// Waits for a job of so many tasks.
    pub fn finish(&self, id: Option<JobId>, tasks: usize) -> Result<Vec<Ended>, Failure> {
        let lost = || Outcome::new(Verdict::NodeLost, "was lost by the controller");
        let mut ended: Vec<_> = (0..tasks).map(|_| Ended::of(lost(), None)).collect();
        let Some(id) = id else { return Ok(ended) };
        let whole = self.ask(|client| client.wait(id.into(), |_| {}))?;
        self.live.fetch_sub(1, Relaxed);
        self.check_open().map(drop)?;
        let query = Query {
            selectors: vec![id.into()],
            ended_since: Some(Timestamp::default()),
            arrays: ArrayRows::Each,
            ..Query::default()
        };
        let is_array = whole.status.tasks.is_some();
        for row in if is_array { self.ask(|client| client.list(&query))? } else { vec![whole] } {
            let index = row.index().unwrap_or(0) as usize;
            let JobView { mut status, .. } = row;
            if let Some((place, outcome)) = ended.get_mut(index).zip(status.outcome) {
                *place = Ended::of(outcome, status.nodes.pop());
            }
        }
        Ok(ended)
    }

    /// Ends this run's jobs, and lets it start no more.
    pub fn cancel_all(&self) {
        *self.is_closed.write().unwrap_or_else(PoisonError::into_inner) = true;
        if self.live.load(Relaxed) > 0 {
            self.cancel_jobs();
        }
    }

    fn check_open(&self) -> Result<RwLockReadGuard<'_, bool>, Failure> {
        let is_closed = self.is_closed.read().unwrap_or_else(PoisonError::into_inner);
        if *is_closed { Err(Failure::plain("grading was stopped")) } else { Ok(is_closed) }
    }

    /// Whatever cannot be cancelled has ended, or ends by its own limits.
    fn cancel_jobs(&self) {
        let Ok(mut client) = Client::connect(&self.instance.home) else { return };
        let query = Query { names: vec![self.job_name.clone()], ..Query::default() };
        for job in client.list(&query).unwrap_or_default() {
            let _ = client.control(job.job.id.into(), Control::Cancel);
        }
    }

    fn ask<T>(
        &self,
        request: impl FnMut(&mut Client) -> Result<T, ClientError>,
    ) -> Result<T, Failure> {
        let idle = || wasq_task::lock(&self.idle);
        let spare = idle().pop();
        let mut client = spare.map_or_else(|| self.instance.connect(), Ok)?;
        let answer = self.instance.persist(&mut client, request)?;
        idle().push(client);
        Ok(answer)
    }
}

impl Ended {
    fn of(outcome: Outcome, node: Option<String>) -> Self {
        let Outcome { verdict, exit_code, signal, fuel_used, .. } = outcome;
        let never_ran =
            (verdict, exit_code, signal, fuel_used) == (Verdict::Failed, None, None, None);
        let verdict = if never_ran { Verdict::Error } else { verdict };
        Self { outcome: Outcome { verdict, ..outcome }, node, never_ran }
    }

    /// Whether another attempt may well go better.
    pub fn was_cut_off(&self) -> bool {
        matches!(self.outcome.verdict, Verdict::NodeLost | Verdict::Preempted)
    }
}

/// Whether an ending tells something of the program, and not of wasq or its machines.
pub fn is_the_programs(outcome: &Outcome) -> bool {
    use Verdict::{Cancelled, Error, NodeLost, Preempted};
    !matches!(outcome.verdict, Cancelled | Error | NodeLost | Preempted)
}

/// Starts a command that is found on the node's `PATH`.
pub fn command_launch(command: impl IntoIterator<Item = String>, work_dir: &Path) -> Launch {
    let mut launch = Launch::new(Program::Binary, ENV, work_dir);
    launch.command.extend(command.into_iter().map(Into::into));
    launch
}

/// Signals are handled and not blocked, since a compiler or a controller would inherit the block.
fn heed_signals(queue: Weak<Queue>, workspace: Weak<Workspace>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    let [interrupt, terminate] = runtime.block_on(async { kinds.map(signal) });
    let (mut interrupt, mut terminate) = (interrupt?, terminate?);
    std::thread::spawn(move || {
        let code = 128 + runtime.block_on(next_of(&mut interrupt, &mut terminate)).as_raw_value();
        // The next signal must end the command even if the controller does not answer.
        std::thread::spawn(move || {
            runtime.block_on(next_of(&mut interrupt, &mut terminate));
            std::process::exit(code);
        });
        let queue = queue.upgrade();
        // Held to the end, so that no thread goes on to write marks for the cancelled jobs.
        let _gate = queue.as_ref().map(|queue| {
            let gate = queue.is_closed.write();
            queue.cancel_jobs();
            gate
        });
        workspace.upgrade().inspect(|workspace| workspace.tidy());
        say!("\nwasq: interrupted; `wasq grade` keeps what it has done, and goes on from there");
        std::process::exit(code);
    });
    Ok(())
}

async fn next_of(interrupt: &mut Signal, terminate: &mut Signal) -> SignalKind {
    tokio::select! {
        _ = interrupt.recv() => SignalKind::interrupt(),
        _ = terminate.recv() => SignalKind::terminate(),
    }
}
