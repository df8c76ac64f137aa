//! What the ranks and threads of one task share: its limits, and the story of how each ended.
//!
//! The first thread to end badly decides the verdict. Its own rank stops at once, and the others
//! after a short grace, in which they can print what they were about to.

mod ending;
mod share;
mod timekeeper;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasq_task::{Limits, Outcome, Verdict};

use crate::deadline::Deadline;
use crate::exact::Turns;
use crate::fuel::FuelBudget;
use crate::memory::MemoryBudget;
use crate::null_guard::NullGuards;
use crate::recorder::Recorder;
use crate::threads::Futex;
use crate::verdict::{self, Phase};
use crate::wasi::{Host, SetupError, Sharing, Stop};
use crate::{Invocation, MAX_RANKS, backtrace, lock, mpi};

/// For the others after a rank has exited with an error, as they often do after printing why.
const GRACE_AFTER_EXIT: Duration = Duration::from_secs(1);
/// For the others after a trap or an MPI error.
const GRACE_AFTER_FAULT: Duration = Duration::from_millis(50);
/// A backtrace can take many milliseconds, so a thread that stops this late gets none.
const BACKTRACE_TIME: Duration = Duration::from_millis(400);

/// What a program asks of the runner, beyond WASI.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub threads: bool,
    pub mpi: bool,
    pub null_guard: bool,
    pub component: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ThreadName {
    pub rank: u32,
    /// Zero for the thread that runs `main`.
    pub thread: u32,
}

impl ThreadName {
    pub fn main_of(rank: u32) -> Self {
        Self { rank, thread: 0 }
    }
}

/// The store of a rank's first thread. It is kept until every thread has ended, so that no rank's
/// memory is unmapped while another runs.
pub(crate) type Remains = Box<dyn Send>;

pub(crate) struct Job {
    pub engine: wasmtime::Engine,
    pub limits: Limits,
    pub memory: Arc<MemoryBudget>,
    pub fuel: Option<Arc<FuelBudget>>,
    pub null_guards: Option<Arc<NullGuards>>,
    pub world: Option<wasq_mpi::World>,
    /// Set in a reproducible run.
    pub turns: Option<Arc<Turns>>,
    /// A thread has failed in a way that depends on the machine.
    pub met_machine: AtomicBool,
    cpus: u32,
    /// All of them, wherever they run.
    ranks: Vec<Rank>,
    /// Which this is, if the task has several.
    machine: Option<u32>,
    /// The guest's threads that have not ended, where they have threads of ours to themselves.
    running: AtomicU32,
    progress: Mutex<Progress>,
    changed: Condvar,
}

pub(crate) struct Rank {
    pub host: Arc<Host>,
    pub futex: Futex,
    is_here: bool,
    /// Made before any rank runs, so that MPI never takes one that starts late for absent.
    mpi: Mutex<Option<wasq_mpi::Thread>>,
    ended: AtomicBool,
}

#[derive(Default)]
struct Progress {
    /// In the order in which they happened.
    failures: Vec<Failure>,
    failed_at: Option<Instant>,
    /// MPI had stopped the ranks before the first of those.
    mpi_came_first: bool,
    /// A rank was stopped before it had ended by itself.
    cut_short: bool,
    /// When to stop the ranks that are still running, if before the deadline.
    stop_at: Option<Instant>,
    remains: Vec<Remains>,
}

/// A thread that ended badly for a reason of its own.
#[derive(Serialize, Deserialize)]
struct Failure {
    name: ThreadName,
    outcome: Outcome,
    backtrace: Option<String>,
}

/// Why a task could not start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error("cannot run {ranks} ranks; a wasm job has from 1 to {MAX_RANKS}")]
    Ranks { ranks: u32 },
    #[error(
        "cannot run ranks of a component reproducibly; build it as a module, for wasm32-wasip1"
    )]
    ComponentRanks,
    #[error("cannot run ranks on several machines reproducibly")]
    ExactSpread,
    #[error("cannot join the other machines: {0}")]
    Spread(#[from] std::io::Error),
    #[error(transparent)]
    Setup(#[from] SetupError),
}

impl Job {
    pub fn new(
        engine: &wasmtime::Engine,
        traits: Traits,
        mut invocation: Invocation,
        deadline: Deadline,
        recorder: Option<Arc<Recorder>>,
    ) -> Result<Self, StartError> {
        let Invocation { limits, ranks, cpus, exact, .. } = invocation;
        if !(1..=MAX_RANKS).contains(&ranks) {
            return Err(StartError::Ranks { ranks });
        }
        if exact.is_some() && traits.component && ranks > 1 {
            return Err(StartError::ComponentRanks);
        }
        let spread = invocation.spread.take();
        if exact.is_some() && spread.is_some() {
            return Err(StartError::ExactSpread);
        }
        let machine = spread.as_ref().map(|spread| spread.here);
        let machine_of = spread.as_ref().map_or_else(Vec::new, |spread| spread.machine_of.clone());
        let turns = exact.map(|exact| Arc::new(Turns::new(exact, ranks, cpus, traits.threads)));
        // A reproducible run's clocks need the count, with or without a limit.
        let fuel_limit = limits.fuel.or(exact.map(|_| u64::MAX));
        let null_guards = traits.null_guard.then(|| Arc::new(NullGuards::new(ranks)));
        // A world is also what makes the ranks of several machines end together.
        let options = (traits.mpi || spread.is_some() || invocation.is_traced)
            .then(|| mpi::options(&invocation, traits));
        let sharing = Sharing { threads: traits.threads, mpi: traits.mpi };
        let hosts = Host::for_ranks(invocation, sharing, deadline, turns.clone(), recorder)?;
        let memory = Arc::new(MemoryBudget::new(limits.memory_bytes));
        let world =
            options.map(|options| mpi::world(options, spread, &hosts[0], &memory)).transpose()?;
        let ranks = hosts.into_iter().zip(0..).map(|(host, rank)| Rank {
            is_here: machine_of.get(rank as usize).copied() == machine,
            host: Arc::new(host),
            futex: Futex::new(),
            mpi: Mutex::new(world.as_ref().map(|world| world.thread(rank))),
            ended: AtomicBool::new(false),
        });
        Ok(Self {
            engine: engine.clone(),
            limits,
            memory,
            fuel: fuel_limit.map(|limit| Arc::new(FuelBudget::new(limit))),
            null_guards,
            ranks: ranks.collect(),
            machine,
            world,
            turns,
            met_machine: AtomicBool::new(false),
            cpus,
            running: AtomicU32::new(0),
            progress: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub fn rank(&self, rank: u32) -> &Rank {
        &self.ranks[rank as usize]
    }

    /// Whether a waiting thread can spin without keeping another from running.
    pub fn has_a_cpu_for_each_thread(&self) -> bool {
        self.running.load(Relaxed) <= self.cpus
    }

    pub fn has_several_threads(&self) -> bool {
        self.ranks.len() > 1 || self.turns.as_ref().is_some_and(|turns| turns.are_serial)
    }

    /// Waits for the turn in which a thread is set up. If its time is over, its first call finds that.
    pub fn begin_turn(&self) {
        let _ = self.turns.as_ref().map(|turns| turns.enter(None));
    }

    /// Stops a rank whose time in a reproducible run is over, and says why it is.
    pub fn stop_rank(&self, rank: u32) -> Stop {
        self.rank(rank).halt();
        self.engine.increment_epoch();
        self.rank(rank).host.clock.left().err().unwrap_or(Stop::Halted)
    }

    pub fn may_go_on(&self, name: ThreadName) -> Result<(), Stop> {
        self.null_guards.as_ref().map_or(Ok(()), |guards| guards.check(name))?;
        self.rank(name.rank).host.clock.left().map(drop)
    }

    /// The error that carries `stop` out of the guest, with a backtrace only if it will be shown.
    pub fn unwind(&self, stop: Stop) -> wasmtime::Error {
        let overdue = self.rank(0).host.clock.deadline().overdue();
        if matches!(stop, Stop::Halted) || overdue > BACKTRACE_TIME {
            backtrace::untraced(&self.engine, stop)
        } else {
            stop.into()
        }
    }

    /// Ends the thread's rank, as an exit or a trap in any thread does.
    pub fn thread_ended(&self, name: ThreadName, phase: Phase, result: &wasmtime::Result<()>) {
        let rank = self.rank(name.rank);
        let is_first = !rank.ended.swap(true, Relaxed);
        // What a rank's other threads do after its end is of no interest, but where they hung is.
        let outcome =
            verdict::judge(result, phase, &self.limits, self.memory.refusal()).filter(|outcome| {
                is_first || matches!(outcome.verdict, Verdict::Timeout | Verdict::Deadlock)
            });
        let exit_code = outcome.as_ref().and_then(|outcome| outcome.exit_code);
        match outcome {
            Some(outcome) if outcome.verdict == Verdict::Completed => {}
            Some(outcome) => {
                let backtrace = result.as_ref().err().and_then(backtrace::describe);
                self.fail(Failure { name, outcome, backtrace });
            }
            None if is_first => {
                let mut progress = lock(&self.progress);
                progress.cut_short = true;
                self.stop_within(&mut progress, GRACE_AFTER_FAULT);
            }
            None => {}
        }
        if is_first {
            self.world.iter().for_each(|world| world.trace_end(name.rank));
            rank.halt();
            self.turns.iter().for_each(|turns| turns.halt_rank(name.rank));
            self.engine.increment_epoch();
            if let (Some(world), Some(code)) = (&self.world, exit_code) {
                world.exited(name.rank, code);
            }
        }
    }

    fn fail(&self, failure: Failure) {
        // How much stack a call takes is the compiler's choice for this processor.
        let is_too_deep = failure.outcome.message.starts_with(verdict::CALL_STACK_OVERFLOW);
        let is_real = matches!(failure.outcome.verdict, Verdict::Timeout | Verdict::Error);
        let lost_output = failure.outcome.message.starts_with(verdict::OUTPUT_LOST);
        self.met_machine.fetch_or(is_too_deep || is_real || lost_output, Relaxed);
        let grace = match failure.outcome.verdict {
            _ if failure.outcome.exit_code.is_some() => GRACE_AFTER_EXIT,
            Verdict::Trapped => GRACE_AFTER_FAULT,
            _ => Duration::ZERO,
        };
        let mut progress = lock(&self.progress);
        if progress.failures.is_empty() {
            progress.failed_at = Some(Instant::now());
            progress.mpi_came_first = self.world.as_ref().is_some_and(wasq_mpi::World::is_stopped);
        }
        progress.failures.push(failure);
        self.stop_within(&mut progress, grace);
    }

    fn stop_within(&self, progress: &mut Progress, grace: Duration) {
        if let Some(turns) = self.turns.as_ref().filter(|turns| !turns.is_abandoned()) {
            return turns.stop_within(grace);
        }
        let time = Instant::now() + grace;
        progress.stop_at = Some(progress.stop_at.map_or(time, |earlier| earlier.min(time)));
        self.changed.notify_all();
    }
}

impl Rank {
    pub fn take_mpi(&self) -> Option<wasq_mpi::Thread> {
        lock(&self.mpi).take()
    }

    /// Makes each of its threads stop at its next tick, or in the call in which it waits.
    fn halt(&self) {
        self.host.clock.halt();
        self.futex.interrupt();
    }
}
