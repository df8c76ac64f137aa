//! The one layer between a guest and the machine: files, time and waiting.
//!
//! `p1` and `p2` only translate their calls into these, so a limit holds for both. Everything here
//! works through `&self`, and no lock is held across a call that can block, so the threads of a
//! guest can share one [`Host`]. Nothing blocks past the task's deadline.

mod clock;
mod dir;
mod disk;
mod file;
mod fixed;
mod halt;
mod lines;
mod open;
mod tapping;
mod times;
mod tree;
mod wait;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::rand::{GetRandomFlags, getrandom};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasq_task::record::Sink;
use wasq_task::{Environment, OsText};

use crate::deadline::Deadline;
use crate::exact::{Random, Turns};
use crate::recorder::{Recorder, Tap};

pub(crate) use self::clock::{Clock, Parked};
pub(crate) use self::dir::{Dir, Entry};
pub(crate) use self::disk::Disk;
pub use self::disk::ENTRY_BYTES;
pub(crate) use self::file::{Access, At, File};
use self::fixed::Listings;
use self::lines::{Lines, Outlet};
pub(crate) use self::open::{Handle, Open};
pub(crate) use self::times::{NewTime, Times};
pub(crate) use self::tree::{Links, MAX_PATH_BYTES, Tree};
pub(crate) use self::wait::Event;
use crate::{Invocation, Place};

/// What one rank sees of the machine.
pub(crate) struct Host {
    pub command: Vec<OsText>,
    pub env: Environment,
    /// stdin, stdout and stderr.
    pub stdio: [Arc<File>; 3],
    pub tree: Arc<Tree>,
    pub clock: Clock,
    pub disk: Arc<Disk>,
    /// These two are set in a reproducible run.
    random: Option<Random>,
    listings: Option<Listings>,
}

/// What a program does besides calling WASI.
#[derive(Clone, Copy)]
pub(crate) struct Sharing {
    pub threads: bool,
    pub mpi: bool,
}

/// Why a task could not be given its surroundings.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("cannot open the folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: Errno },
    #[error("cannot use stdin, stdout or stderr: {0}")]
    Stdio(#[from] Errno),
}

impl Host {
    /// One for each rank.
    pub fn for_ranks(
        invocation: Invocation,
        sharing: Sharing,
        deadline: Deadline,
        turns: Option<Arc<Turns>>,
        recorder: Option<Arc<Recorder>>,
    ) -> Result<Vec<Self>, SetupError> {
        let exact = invocation.exact;
        let output = |sink| recorder.clone().map(|recorder| Tap::Output(recorder, sink));
        let task = Self {
            clock: Clock::start(deadline, turns),
            random: None,
            listings: exact.map(|_| Listings::default()),
            command: invocation.command,
            env: invocation.env,
            stdio: [
                File::stdio(invocation.stdin, Access::READ)?
                    .tapped(recorder.clone().map(Tap::Stdin)),
                stdout_of(invocation.stdout, sharing)?.tapped(output(Sink::Stdout)),
                File::stdio(invocation.stderr, Access::WRITE)?.tapped(output(Sink::Stderr)),
            ]
            .map(|file| Arc::new(file.posing_as_pipe(exact.is_some()))),
            tree: Arc::new(Tree::open(invocation.work_dir, invocation.folders, recorder.as_ref())?),
            disk: Arc::new(Disk::new(invocation.limits.disk_bytes)),
        };
        let mut hosts = match invocation.ranks {
            1 if sharing.threads => vec![Self { clock: task.clock.for_rank(1), ..task }],
            1 => vec![task],
            ranks => {
                let outlet = Arc::new(Outlet::new(&task.clock));
                let hosts = (0..ranks).map(|rank| task.for_rank(rank, ranks, &outlet));
                hosts.collect::<Result<_, _>>()?
            }
        };
        for (host, place) in hosts.iter_mut().zip(invocation.places) {
            host.settle(place, sharing)?;
        }
        for (host, rank) in hosts.iter_mut().zip(0..) {
            host.random = exact.map(|exact| Random::new(exact.seed, rank));
        }
        Ok(hosts)
    }

    fn settle(&mut self, place: Place, sharing: Sharing) -> Result<(), Errno> {
        self.env.extend(place.env);
        let own = [
            place.stdin.map(|fd| File::stdio(Some(fd), Access::READ)),
            place.stdout.map(|fd| stdout_of(Some(fd), sharing)),
            place.stderr.map(|fd| File::stdio(Some(fd), Access::WRITE)),
        ];
        for (stream, own) in self.stdio.iter_mut().zip(own) {
            if let Some(file) = own {
                *stream = Arc::new(file?.posing_as_pipe(self.listings.is_some()));
            }
        }
        Ok(())
    }

    /// The same files and deadline, for work that outlives any one rank.
    pub fn for_all_ranks(&self) -> Self {
        Self {
            command: Vec::new(),
            env: Environment::new(),
            stdio: self.stdio.clone(),
            tree: Arc::clone(&self.tree),
            clock: self.clock.extended(Duration::ZERO),
            disk: Arc::clone(&self.disk),
            random: None,
            listings: self.listings.as_ref().map(|_| Listings::default()),
        }
    }

    pub fn fill_random(&self, mut bytes: &mut [u8]) -> Result<(), Errno> {
        if let Some(random) = &self.random {
            random.fill(bytes);
            return Ok(());
        }
        while !bytes.is_empty() {
            let count = retry_on_intr(|| getrandom(&mut *bytes, GetRandomFlags::empty()))?;
            bytes = &mut bytes[count..];
        }
        Ok(())
    }

    pub fn drew_random(&self) -> bool {
        self.random.as_ref().is_some_and(Random::was_drawn)
    }

    fn has_lines(&self) -> bool {
        self.stdio.iter().any(|file| file.lines().is_some())
    }

    /// Writes what this rank has printed since its last newline, and gives the error that lost any.
    pub fn flush_lines(&self) -> Option<Errno> {
        let lines = self.stdio.iter().filter_map(|file| file.lines());
        lines.map(Lines::flush).fold(None, Option::or)
    }

    fn for_rank(&self, rank: u32, ranks: u32, outlet: &Arc<Outlet>) -> Result<Self, SetupError> {
        let [stdin, stdout, stderr] = &self.stdio;
        let stdin = match rank {
            0 => Arc::clone(stdin),
            _ => Arc::new(File::stdio(None, Access::READ)?),
        };
        let by_line = |target| Arc::new(File::by_line(Lines::new(outlet, target)));
        let mut env = self.env.clone();
        for (name, number) in [("WASQ_RANK", rank), ("WASQ_RANKS", ranks)] {
            env.insert(name.into(), number.to_string().into());
        }
        Ok(Self {
            command: self.command.clone(),
            env,
            stdio: [stdin, by_line(stdout), by_line(stderr)],
            clock: self.clock.for_rank(ranks),
            ..self.for_all_ranks()
        })
    }
}

/// An MPI program's poses as a terminal, as under other MPIs. The C library then writes each line at
/// once, so lines come in the order that messages impose, and none is lost when a rank is stopped.
fn stdout_of(fd: Option<OwnedFd>, sharing: Sharing) -> Result<File, Errno> {
    let file = File::stdio(fd, Access::WRITE)?;
    Ok(if sharing.mpi { file.posing_as_terminal() } else { file })
}

/// Ends the task from inside a call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("ran past its deadline")]
    Timeout,
    #[error("wrote more than {limit} bytes")]
    OutOfDisk { limit: u64 },
    #[error("wrote to a pipe that its reader had closed")]
    OutputClosed,
    #[error("lost some of its output: {0}")]
    OutputLost(Errno),
    #[error("passed a bad pointer to WASI")]
    BadPointer,
    #[error(
        "used a NULL pointer in a system call or a copy such as memcpy, at or shortly before the place shown"
    )]
    NullInCopy,
    #[error("each of its threads waits for another")]
    Deadlock,
    #[error("another thread ended it")]
    Halted,
}

/// Why a call did not succeed.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The guest is told, and goes on.
    Os(Errno),
    /// The guest never returns from the call.
    Stop(Stop),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Os(errno)
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// WASI's name for an error. wasmtime-wasi alone would call the listed ones I/O errors.
pub(crate) fn error_code(errno: Errno) -> ErrorCode {
    match errno {
        Errno::AGAIN => ErrorCode::WouldBlock,
        Errno::DQUOT => ErrorCode::Quota,
        Errno::NODEV => ErrorCode::NoDevice,
        Errno::NXIO => ErrorCode::NoSuchDevice,
        Errno::ROFS => ErrorCode::ReadOnly,
        Errno::TXTBSY => ErrorCode::TextFileBusy,
        Errno::XDEV => ErrorCode::CrossDevice,
        other => std::io::Error::from(other).into(),
    }
}
