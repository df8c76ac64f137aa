//! A loaded program, and the thread that runs its tasks.
//!
//! Guests run on a thread of our own, whose stack is known to be large enough. The caller's thread
//! has nothing to do meanwhile, so it is the timer.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use wasq_task::{Limits, Outcome, Verdict};

use crate::task::Linked;
use crate::{Ending, Invocation, STACK_BYTES};

/// Room below a full guest stack for host calls and the making of a backtrace.
const HOST_STACK_BYTES: usize = 4 << 20;
/// A guest that has not started yet misses a tick, so ticks go on until it has stopped.
const TICK: Duration = Duration::from_millis(10);

/// A linked program. It runs any number of tasks, one at a time, and they share no state.
pub struct Program {
    engine: wasmtime::Engine,
    linked: Linked,
    /// Started by the first run, so that it inherits whatever confines the caller by then.
    worker: Mutex<Option<Worker>>,
}

impl Program {
    pub(crate) fn new(engine: wasmtime::Engine, linked: Linked) -> Self {
        Self { engine, linked, worker: Mutex::new(None) }
    }

    /// Runs one task to its end. A failure of wasq's own is the verdict `error`.
    pub fn run(&self, invocation: Invocation) -> Ending {
        let mut slot = self.worker.lock().unwrap_or_else(PoisonError::into_inner);
        let worker = match slot.take().map_or_else(|| Worker::spawn(self.linked.clone()), Ok) {
            Ok(worker) => worker,
            Err(error) => {
                return Outcome::new(Verdict::Error, format!("cannot start a thread: {error}"))
                    .into();
            }
        };
        let Some(ending) = worker.run(&self.engine, invocation) else {
            return Outcome::new(Verdict::Error, "the wasm runner crashed").into();
        };
        *slot = Some(worker);
        ending
    }
}

/// The thread ends when this is dropped.
struct Worker {
    tasks: Sender<(Invocation, Instant)>,
    endings: Receiver<Ending>,
}

impl Worker {
    fn spawn(linked: Linked) -> io::Result<Self> {
        let (tasks, waiting) = mpsc::channel();
        let (ended, endings) = mpsc::channel();
        let thread = thread::Builder::new().stack_size(STACK_BYTES + HOST_STACK_BYTES);
        thread.name("guest".into()).spawn(move || {
            waiting.into_iter().try_for_each(|(invocation, deadline)| {
                ended.send(linked.run(invocation, deadline)).ok()
            })
        })?;
        Ok(Self { tasks, endings })
    }

    /// `None` if the thread has panicked.
    fn run(&self, engine: &wasmtime::Engine, invocation: Invocation) -> Option<Ending> {
        let mut patience = invocation.limits.walltime.min(Limits::MAX_WALLTIME);
        self.tasks.send((invocation, Instant::now() + patience)).ok()?;
        loop {
            match self.endings.recv_timeout(patience) {
                Ok(ending) => return Some(ending),
                Err(RecvTimeoutError::Timeout) => engine.increment_epoch(),
                Err(RecvTimeoutError::Disconnected) => return None,
            }
            patience = TICK;
        }
    }
}
