//! A loaded program, and the thread that runs its tasks.
//!
//! Guests run on threads of our own, whose stacks are known to be large enough. The caller's thread
//! has nothing to do meanwhile, so it is the timer. A task of one thread, which arrays have by the
//! thousand, reuses the thread of the task before.

use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use crate::deadline::Deadline;
use crate::task::Linked;
use crate::{Ending, Invocation, STACK_BYTES, lock};

/// Room below a full guest stack for host calls and the making of a backtrace.
const HOST_STACK_BYTES: usize = 4 << 20;
/// A guest that has not started yet misses a tick, so ticks go on until it has stopped.
pub(crate) const TICK: Duration = Duration::from_millis(10);

/// A linked program. It runs any number of tasks, one at a time, and they share no state.
pub struct Program {
    linked: Linked,
    /// One rank of it is one thread, which blocks only in WASI.
    is_simple: bool,
    /// Started by the first run, so that it inherits whatever confines the caller by then.
    worker: Mutex<Option<Worker>>,
}

impl Program {
    pub(crate) fn new(linked: Linked) -> Self {
        let traits = linked.traits();
        Self { is_simple: !traits.threads && !traits.mpi, linked, worker: Mutex::new(None) }
    }

    /// Runs one task to its end. A failure of wasq's own is the verdict `error`.
    pub fn run(&self, invocation: Invocation) -> Ending {
        self.run_extendable(invocation, || Duration::ZERO)
    }

    /// As [`Self::run`]. Whenever the walltime seems up, `overtime` says how much has been added to
    /// it in all.
    pub fn run_extendable(
        &self,
        invocation: Invocation,
        overtime: impl FnMut() -> Duration + Send + 'static,
    ) -> Ending {
        let mut slot = lock(&self.worker);
        let deadline = Deadline::after(invocation.limits.walltime, Box::new(overtime));
        if invocation.ranks != 1 || invocation.spread.is_some() || !self.is_simple {
            return self.linked.run_together(invocation, deadline);
        }
        let worker = match slot.take().map_or_else(|| Worker::spawn(self.linked.clone()), Ok) {
            Ok(worker) => worker,
            Err(error) => {
                return Outcome::new(Verdict::Error, format!("cannot start a thread: {error}"))
                    .into();
            }
        };
        let Some(ending) = worker.run(self.linked.engine(), invocation, deadline) else {
            return Outcome::new(Verdict::Error, "the wasm runner crashed").into();
        };
        *slot = Some(worker);
        ending
    }
}

pub(crate) fn guest_thread() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES + HOST_STACK_BYTES).name("guest".into())
}

/// The thread ends when this is dropped.
struct Worker {
    tasks: Sender<(Invocation, Deadline)>,
    endings: Receiver<Ending>,
}

impl Worker {
    fn spawn(linked: Linked) -> io::Result<Self> {
        let (tasks, waiting) = mpsc::channel();
        let (ended, endings) = mpsc::channel();
        guest_thread().spawn(move || {
            waiting.into_iter().try_for_each(|(invocation, deadline)| {
                ended.send(linked.run_alone(invocation, deadline)).ok()
            })
        })?;
        Ok(Self { tasks, endings })
    }

    /// `None` if the thread has panicked.
    fn run(
        &self,
        engine: &wasmtime::Engine,
        invocation: Invocation,
        deadline: Deadline,
    ) -> Option<Ending> {
        self.tasks.send((invocation, deadline.clone())).ok()?;
        let mut patience = deadline.left().unwrap_or_default();
        loop {
            match self.endings.recv_timeout(patience) {
                Ok(ending) => return Some(ending),
                Err(RecvTimeoutError::Timeout) => engine.increment_epoch(),
                Err(RecvTimeoutError::Disconnected) => return None,
            }
            patience = deadline.left().unwrap_or(TICK);
        }
    }
}
