//! The ranks of one job, and what they share.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::collective::{Occasion, Shared};
use crate::diagnosis::{Cause, Ending, Monitor};
use crate::error::{Error, Result};
use crate::fabric::{Fabric, Message};
use crate::link::Export;
use crate::memory::{Lease, Memory};
use crate::state::State;
use crate::sync::{Bell, Padded, lock};
use crate::tracing::{Pen, Tracer};
use crate::transport::{Inbox, Network};
use crate::{Conclusion, Host, abi};

/// The most ranks in a job.
pub const MAX_RANKS: u32 = 1024;

/// The shape of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// From 1 to [`MAX_RANKS`].
    pub ranks: u32,
    /// How many processors this machine's ranks share. With fewer than they, a waiting rank never spins.
    pub cpus: u32,
    /// Makes each standard send, and each in a collective, wait for its receiver.
    pub synchronous_sends: bool,
    /// The node of each rank, as `MPI_Get_processor_name` gives it.
    pub host_names: Vec<String>,
    /// The job's memory limit, of which messages that wait for a receiver may take a share.
    pub memory_bytes: u64,
    /// How many bytes at the start of memory the guest never uses, so that they mean NULL.
    pub null_guard: u32,
    /// Records what [`World::take_timeline`] gives.
    pub is_traced: bool,
}

/// One job's MPI. Clones share it.
#[derive(Clone)]
pub struct World(pub(crate) Arc<Job>);

pub(crate) struct Job {
    pub options: Options,
    pub host: Arc<dyn Host>,
    /// All of them. One that runs on another machine has nothing here but what is said of it.
    pub ranks: Box<[Rank]>,
    /// Set if other machines run some.
    pub fabric: Option<Box<Fabric>>,
    is_crowded: bool,
    /// Set in a reproducible run.
    pub network: Option<Network>,
    pub tracer: Option<Tracer>,
    pub monitor: Monitor,
    pub ending: Ending,
    /// How many ranks have reached `MPI_Finalize` or exited.
    finished: AtomicUsize,
    finished_here: AtomicUsize,
    pub shared: Mutex<HashMap<Occasion, Shared>>,
}

pub(crate) struct Rank {
    /// In `MPI_COMM_WORLD`.
    pub number: u16,
    pub inbox: Inbox,
    pub bell: Padded<Bell>,
    pub memory: Memory,
    pub state: Padded<Mutex<State>>,
    /// Its last spin was not in vain.
    pub spinning_pays: Padded<AtomicBool>,
    pub threads: AtomicUsize,
    /// How many of its messages are passing through a wire.
    pub transfers: AtomicUsize,
    /// Any of its threads may call MPI while another waits in it.
    pub concurrent: AtomicBool,
    phase: AtomicU8,
    finished: AtomicBool,
    exited: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    New,
    Initialized,
    Finalized,
}

impl World {
    /// A job in which no rank has started.
    ///
    /// # Panics
    ///
    /// If there are no ranks, more than [`MAX_RANKS`], or not one host name for each.
    pub fn new(options: Options, host: Arc<dyn Host>) -> Self {
        Self(Arc::new(Job::new(options, host, None)))
    }

    /// The handle for one store of `rank`. Make it before the thread that spawns it goes on, so
    /// that the rank is never thought to have fewer threads than it has.
    ///
    /// # Panics
    ///
    /// If there is no such rank.
    pub fn thread(&self, rank: u32) -> Thread {
        self.0.ranks[rank as usize].threads.fetch_add(1, SeqCst);
        let pen = self.0.tracer.as_ref().and_then(|tracer| tracer.pen(rank as usize));
        let seat = Seat { job: Arc::clone(&self.0), rank: rank as usize, pen };
        Thread { seat: Arc::new(Padded(seat)), export: None }
    }

    /// Says that `rank` has exited. Its threads that wait in MPI end with
    /// [`Stopped`](crate::Stopped), and so does the job if another rank waits for it.
    pub fn exited(&self, rank: u32, code: i32) {
        let job = &*self.0;
        let Some(rank) = job.ranks.get(rank as usize) else { return };
        job.ending.exited(rank.number, code);
        job.finish(rank);
        rank.exited.store(true, SeqCst);
        job.ring(rank);
        job.monitor.look(job);
    }

    /// Ends every wait, now and later, with [`Stopped`](crate::Stopped).
    pub fn stop(&self) {
        self.0.stop(Cause::Outside);
    }

    /// Whether the job has been stopped, by MPI or by [`stop`](Self::stop).
    pub fn is_stopped(&self) -> bool {
        self.0.ending.has_begun()
    }

    /// What MPI has to say of the job, once no thread of it runs.
    pub fn conclude(&self) -> Conclusion {
        Conclusion::of(&self.0)
    }
}

impl Job {
    pub fn new(options: Options, host: Arc<dyn Host>, fabric: Option<Box<Fabric>>) -> Self {
        assert!((1..=MAX_RANKS).contains(&options.ranks), "the caller checks the number of ranks");
        assert_eq!(options.host_names.len(), options.ranks as usize, "each rank has a node");
        let numbers = (0..).take(options.ranks as usize);
        let ranks: Box<[Rank]> = numbers.map(|number| Rank::new(number, &options, &host)).collect();
        let network = host.pace().map(|pace| Network::new(pace, ranks.len()));
        let here = fabric.as_ref().map_or(ranks.len(), |fabric| fabric.ranks.len());
        Self {
            is_crowded: here > options.cpus as usize && network.is_none(),
            network,
            tracer: options.is_traced.then(|| Tracer::new(ranks.len())),
            monitor: Monitor::new(ranks.len()),
            ending: Ending::new(ranks.len()),
            finished: AtomicUsize::new(0),
            finished_here: AtomicUsize::new(0),
            shared: Mutex::default(),
            options,
            host,
            ranks,
            fabric,
        }
    }

    /// The memory of a rank of this machine. Hold it only while copying.
    pub fn memory_of(&self, rank: u16) -> Result<Lease<'_>> {
        self.rank(rank).memory.lease().ok_or_else(|| data_is_gone(rank))
    }

    #[inline]
    pub fn rank(&self, number: u16) -> &Rank {
        &self.ranks[usize::from(number)]
    }

    pub fn host_name(&self, rank: u16) -> &str {
        &self.options.host_names[usize::from(rank)]
    }

    /// Whether ranks take turns on this machine's processors. It chooses algorithms, which in a
    /// reproducible run must not depend on the machine.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Makes `rank` look again at what it waits for.
    #[inline]
    pub fn ring(&self, rank: &Rank) {
        rank.bell.ring();
        if let Some(network) = &self.network {
            network.pace.wake(rank.number);
        }
    }

    /// The first cause is the one that counts.
    pub fn stop(&self, cause: Cause) {
        let halts = matches!(cause, Cause::Outside);
        self.stop_quietly(cause);
        if let Some(fabric) = &self.fabric {
            fabric.tell_cause(self);
            if halts {
                fabric.halt(self, false);
            }
        }
    }

    /// Leaves it to the courier to tell the other machines.
    pub fn stop_quietly(&self, cause: Cause) {
        self.ending.begin(cause, true);
        self.wake_all();
    }

    /// For a cause that the other machines know of.
    pub fn stop_as_told(&self, cause: Cause) {
        self.ending.begin(cause, false);
        self.wake_all();
    }

    pub fn finish(&self, rank: &Rank) {
        if rank.finished.swap(true, SeqCst) {
            return;
        }
        if let Some(fabric) = self.fabric.as_ref().filter(|fabric| fabric.is_here(rank.number))
            && self.finished_here.fetch_add(1, SeqCst) + 1 == fabric.ranks.len()
        {
            fabric.tell_all(self, &Message::Finished);
        }
        if self.finished.fetch_add(1, SeqCst) + 1 == self.ranks.len() {
            self.wake_all();
        }
    }

    pub fn all_finished(&self) -> bool {
        self.finished.load(SeqCst) == self.ranks.len()
    }

    fn wake_all(&self) {
        self.ranks.iter().for_each(|rank| self.ring(rank));
    }
}

#[cold]
pub(crate) fn data_is_gone(rank: u16) -> Error {
    Error::new(abi::ERR_OTHER, format_args!("rank {rank} has exited, and its data is gone"))
        .advise("Every rank must complete its sends and call MPI_Finalize before it exits.")
}

impl Rank {
    fn new(number: u16, options: &Options, host: &Arc<dyn Host>) -> Self {
        let (inbox, reader) = Inbox::new(options, host);
        Self {
            number,
            inbox,
            bell: Padded::default(),
            memory: Memory::new(options.null_guard),
            state: Padded(Mutex::new(State::new(reader, host))),
            spinning_pays: Padded::default(),
            threads: AtomicUsize::new(0),
            transfers: AtomicUsize::new(0),
            concurrent: AtomicBool::new(false),
            phase: AtomicU8::new(Phase::New as u8),
            finished: AtomicBool::new(false),
            exited: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn is_in(&self, phase: Phase) -> bool {
        self.phase.load(Relaxed) == phase as u8
    }

    pub fn phase(&self) -> Phase {
        let known = [Phase::Initialized, Phase::Finalized];
        known.into_iter().find(|&phase| self.is_in(phase)).unwrap_or(Phase::New)
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, SeqCst);
    }

    #[inline]
    pub fn has_threads(&self) -> bool {
        self.threads.load(Relaxed) > 1
    }

    /// Whether it has reached `MPI_Finalize`, or exited.
    pub fn has_finished(&self) -> bool {
        self.finished.load(SeqCst)
    }

    pub fn has_exited(&self) -> bool {
        self.exited.load(SeqCst)
    }
}

/// One store's part of a rank.
pub struct Thread {
    /// Each call clones this, and not the job's own `Arc`, whose count all ranks would fight over.
    pub(crate) seat: Arc<Padded<Seat>>,
    /// The memory, found in the first call.
    pub(crate) export: Option<Export>,
}

pub(crate) struct Seat {
    pub job: Arc<Job>,
    pub rank: usize,
    pub pen: Option<Arc<Pen>>,
}

impl Drop for Thread {
    fn drop(&mut self) {
        let (job, rank) = (&*self.seat.job, &self.seat.job.ranks[self.seat.rank]);
        if let Some(Export::Plain(_)) = self.export {
            // No call of this rank is under way, and the lock keeps it so.
            let _state = lock(&rank.state);
            rank.memory.close();
        }
        if rank.threads.fetch_sub(1, SeqCst) > 1 && rank.concurrent.load(SeqCst) {
            job.monitor.look(job);
        }
    }
}
