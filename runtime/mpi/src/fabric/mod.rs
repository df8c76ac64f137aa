//! Joins the machines of a job, by one wire between each two.
//!
//! Whoever reads a wire acts on what it reads: it puts packets in inboxes, copies data to where it
//! was asked for, and answers questions. That is a waiting rank, or else the courier. It takes no
//! rank's own lock and never waits for a socket, so every machine always answers.
//!
//! Nothing that comes over a wire is trusted. A wire that breaks or makes no sense ends the job.

mod courier;
mod frame;
mod habit;
mod intake;
mod link;
mod message;
mod outlet;
mod parting;
mod runner;
mod sealing;
mod socket;
mod transfer;

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use wasq_task::Wire;

use self::courier::Courier;
pub(crate) use self::link::Link;
pub(crate) use self::message::{Answer, Message, Question};
use self::parting::Parting;
use crate::comm::Identity;
use crate::diagnosis::Survey;
use crate::error::{Error, Result};
use crate::sync::{Bell, lock};
use crate::world::Job;
use crate::{file, window};

/// How long a thread watches the wires for an answer before it sleeps, with a processor of its own
/// and without.
const WATCH_TIME: Duration = Duration::from_micros(500);
const CROWDED_WATCH_TIME: Duration = Duration::from_micros(20);

/// How the ranks of a job are divided among machines, each of which runs its own.
#[derive(Debug)]
pub struct Spread {
    /// The machine of each rank. Machines are numbered from 0, and each has a rank.
    pub machine_of: Vec<u32>,
    /// This machine.
    pub here: u32,
    /// One to each other machine, in their order. They serve this job alone.
    pub wires: Vec<Wire>,
    /// Whether a path names the same file on every machine.
    pub shares_files: bool,
}

/// How a wire failed, as a clause that follows "the connection to pc2".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("was closed")]
    Closed,
    #[error("failed: {0}")]
    Io(#[from] io::Error),
    #[error("carried {0}")]
    Nonsense(&'static str),
    #[error("leads to another job, or to another version of wasq")]
    Stranger,
    #[error("fell silent")]
    Silent,
}

pub(crate) struct Fabric {
    pub job: Weak<Job>,
    machine_of: Box<[usize]>,
    pub here: usize,
    /// The ranks of this machine.
    pub ranks: Box<[u16]>,
    pub links: Box<[Link]>,
    pub shares_files: bool,
    pub survey: Mutex<Survey>,
    /// What the ranks of other machines may ask for.
    pub windows: Mutex<HashMap<Identity, Arc<Vec<window::Part>>>>,
    pub files: Mutex<HashMap<Identity, Arc<file::Shared>>>,
    courier: Courier,
    /// Rung for each answer, and each step towards the end.
    bell: Bell,
    questions: AtomicU64,
    /// Set once a runner has stopped the job: whether that was for its time.
    halted: OnceLock<bool>,
    has_told_halt: AtomicBool,
    /// Held while the cause is passed on, so that nothing which follows from it goes ahead.
    telling: Mutex<()>,
    parting: Mutex<Parting>,
}

impl Spread {
    fn is_whole(&self, ranks: u32) -> bool {
        let machines = 0..u32::try_from(self.wires.len() + 1).unwrap_or(0);
        self.machine_of.len() == ranks as usize
            && machines.contains(&self.here)
            && self.machine_of.iter().all(|machine| machines.contains(machine))
            && machines.into_iter().all(|machine| self.machine_of.contains(&machine))
    }
}

impl Fabric {
    pub fn new(spread: Spread, ranks: u32) -> io::Result<Self> {
        if !spread.is_whole(ranks) {
            let text = "each rank needs a machine, and each other machine a rank and a wire";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, text));
        }
        let here = spread.here as usize;
        let machine_of: Box<[usize]> = spread.machine_of.iter().map(|&one| one as usize).collect();
        let ranks_of = |machine| {
            (0..).zip(&machine_of).filter(|(_, of)| **of == machine).map(|(rank, _)| rank).collect()
        };
        let others = (0..).filter(|&machine| machine != here).zip(spread.wires);
        let links = others.map(|(machine, wire)| Link::new(machine, ranks_of(machine), wire));
        Ok(Self {
            job: Weak::new(),
            here,
            ranks: ranks_of(here),
            links: links.collect(),
            shares_files: spread.shares_files,
            survey: Mutex::new(Survey::new(machine_of.len())),
            machine_of,
            windows: Mutex::default(),
            files: Mutex::default(),
            courier: Courier::new()?,
            bell: Bell::default(),
            questions: AtomicU64::new(0),
            halted: OnceLock::new(),
            has_told_halt: AtomicBool::new(false),
            telling: Mutex::default(),
            parting: Mutex::default(),
        })
    }

    pub fn start(&self, job: &Arc<Job>) -> io::Result<()> {
        for link in &self.links {
            link.tell(job, &Message::Hello(self.greeting(self.here, link.machine)));
        }
        self.courier.start(Arc::downgrade(job))
    }

    /// What both ends of a wire must agree on.
    fn greeting(&self, from: usize, to: usize) -> String {
        let (version, functions) = (env!("CARGO_PKG_VERSION"), crate::import_names().count());
        format!("wasq {version} with {functions}, from {from} to {to} of {:?}", self.machine_of)
    }

    #[inline]
    pub fn machine_of(&self, rank: u16) -> usize {
        self.machine_of[usize::from(rank)]
    }

    /// `None` for a rank of this machine.
    #[inline]
    pub fn link_to(&self, rank: u16) -> Option<&Link> {
        let machine = self.machine_of(rank);
        (machine != self.here).then(|| &self.links[machine - usize::from(machine > self.here)])
    }

    /// The wire to the machine that finds deadlocks and writes the report. `None` on that machine.
    pub fn link_to_first(&self) -> Option<&Link> {
        self.links.first().filter(|_| self.here > 0)
    }

    /// For any number that a wire may carry.
    pub fn is_here(&self, rank: u16) -> bool {
        self.machine_of.get(usize::from(rank)) == Some(&self.here)
    }

    pub fn tell_all(&self, job: &Job, message: &Message) {
        self.links.iter().for_each(|link| link.tell(job, message));
    }

    /// Passes on a cause that MPI has found on this machine, if that is yet to be done.
    pub fn tell_cause(&self, job: &Job) {
        let _in_order = lock(&self.telling);
        if let Some(cause) = job.ending.take_untold() {
            self.tell_all(job, &Message::Stop(cause));
        }
    }

    /// Has the runner of every machine stop its ranks.
    pub fn halt(&self, job: &Job, timed_out: bool) {
        let timed_out = *self.halted.get_or_init(|| timed_out);
        self.bell.ring();
        if !self.has_told_halt.swap(true, SeqCst) {
            self.tell_all(job, &Message::Halt { timed_out });
        }
    }

    /// Whether it was for the job's time, once it has been halted.
    pub fn halted(&self) -> Option<bool> {
        self.halted.get().copied()
    }

    /// Has the machine at the far end of `link` do something, and waits for that.
    pub fn ask(&self, job: &Job, link: &Link, question: Question) -> Result<Answer> {
        let number = self.questions.fetch_add(1, Relaxed);
        lock(&link.answers).insert(number, None);
        link.tell(job, &Message::Question(number, question));
        let answer = self.wait_until(job, || lock(&link.answers).get_mut(&number)?.take());
        lock(&link.answers).remove(&number);
        match answer? {
            Answer::Refused { class, text } => Err(Error::new(class, text)),
            answer => Ok(answer),
        }
    }

    /// Waits for what another machine does without its ranks, so this is never part of a deadlock.
    fn wait_until<T>(&self, job: &Job, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        let watch_time = if job.is_crowded() { CROWDED_WATCH_TIME } else { WATCH_TIME };
        let start = Instant::now();
        while start.elapsed() < watch_time {
            self.pump(job);
            if let Some(value) = ready() {
                return Ok(value);
            }
            thread::yield_now();
        }
        let _asleep = self.courier.relieve();
        loop {
            let ticket = self.bell.arm();
            if let Some(value) = ready() {
                return Ok(value);
            }
            if self.halted().is_some() {
                return Err(Error::Stopped);
            }
            self.bell.wait(ticket);
        }
    }
}

impl Job {
    /// `None` for a rank of this machine.
    #[inline(always)]
    pub fn link_to(&self, rank: u16) -> Option<&Link> {
        self.fabric.as_ref()?.link_to(rank)
    }

    pub fn machine_of(&self, rank: u16) -> usize {
        self.fabric.as_ref().map_or(0, |fabric| fabric.machine_of(rank))
    }

    /// For code that has a link in hand.
    pub fn joined(&self) -> &Fabric {
        self.fabric.as_ref().expect("only a fabric has links")
    }
}
