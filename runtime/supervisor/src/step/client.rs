//! A job's end of the step socket.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasq_content::{Content, ContentError};
use wasq_sandbox::Channel;
use wasq_task::{Environment, Grant, Limits, OsText, Ranks};
use wasq_wasm::{Engine, EngineError, Folder, Invocation, Place, Settings, Spread, TrustedCode};

use super::{Accepted, Request, SOCKET, Terms};
use crate::session::DoorError;
use crate::setting::rank_variables;
use crate::wasm::{file_in_memory, trace};
use crate::{Ending, Streams, TaskError};

/// Why a step did not run.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// The socket failed.
    #[error("cannot talk to the job's supervisor: {0}")]
    Socket(#[from] io::Error),
    /// The supervisor could not compile the program.
    #[error("{reason}")]
    Refused {
        /// What the supervisor said.
        reason: String,
    },
    /// Another of its machines could not be reached.
    #[error(transparent)]
    Wire(#[from] DoorError),
    /// The module could not be read.
    #[error(transparent)]
    Content(#[from] ContentError),
    /// The code could not be loaded.
    #[error(transparent)]
    Engine(#[from] EngineError),
    /// Its trace could not be written.
    #[error(transparent)]
    Trace(#[from] TaskError),
}

/// A module or component in a form that can be handed to another process.
#[derive(Debug)]
pub struct ModuleFile {
    /// What holds it, up to its end.
    pub file: File,
    /// Where in that it begins.
    pub start: u64,
}

impl ModuleFile {
    /// The file that `module` came from, or else a copy.
    pub fn of(module: &Content) -> Result<Self, StepError> {
        // A copy would count against the job's limit on the size of a file.
        Ok(match module.file() {
            Some((file, start)) => Self { file: file.try_clone()?, start },
            None => Self { file: file_in_memory(&*module.read()?)?, start: 0 },
        })
    }
}

/// A wasm program to run as a step.
#[derive(Debug)]
pub struct Step {
    /// The module or component.
    pub module: ModuleFile,
    /// Its name and arguments.
    pub command: Vec<OsText>,
    /// All its variables.
    pub env: Environment,
    /// Where its relative paths start.
    pub work_dir: PathBuf,
    /// Folders to name beside the job's own. The job's sandbox still decides what can be reached.
    pub grants: Vec<Grant>,
    /// Its ranks, which share the job's cores.
    pub ranks: Ranks,
    /// What is particular to each rank.
    pub places: Vec<Place>,
    /// Its own limits, at most the [`Terms`]'.
    pub limits: Limits,
    /// Set if some of its ranks run on other machines.
    pub machines: Option<Machines>,
    /// The file that takes its timeline, on the first of those.
    pub trace: Option<OsText>,
}

/// The machines of one world, each of which runs the same [`Step`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machines {
    /// Tells it from the job's other worlds.
    pub world: u64,
    /// Their names. The first speaks for them all.
    pub nodes: Vec<String>,
    /// Which of them runs each rank.
    pub machine_of: Vec<u32>,
    /// Which of them this is.
    pub here: u32,
}

impl Machines {
    /// What falls to this machine's ranks of an amount for all.
    pub fn share_of(&self, all: u64) -> u64 {
        let own = self.machine_of.iter().filter(|&&machine| machine == self.here).count();
        all / self.machine_of.len().max(1) as u64 * own as u64
    }
}

/// The supervisor of the job that this process is part of.
#[derive(Debug)]
pub struct Supervised {
    pub(crate) channel: Channel,
    /// What the job was given.
    pub terms: Terms,
}

impl Supervised {
    /// `None` outside a job.
    pub fn find() -> Result<Option<Self>, StepError> {
        let channel = match Channel::connect(Path::new(SOCKET)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let (terms, _) = ask(&channel, &Request::Describe, &[])?;
        Ok(Some(Self { channel, terms }))
    }

    /// Runs `step` in this process.
    pub fn run(self, step: Step, streams: Streams) -> Result<Ending, StepError> {
        let is_first = step.machines.as_ref().is_none_or(|machines| machines.here == 0);
        let trace = step.trace.as_ref().filter(|_| is_first).map(|path| {
            let unwritable = |error: io::Error| TaskError::Output {
                path: path.clone(),
                cause: error.to_string(),
            };
            File::create(path.as_path()).map(|file| (path, file)).map_err(unwritable)
        });
        let trace = trace.transpose()?;
        let spread = step.machines.map(|machines| self.join(machines)).transpose()?;
        let fuel = step.limits.fuel.is_some();
        let ModuleFile { file: module, start } = step.module;
        let name = step.command.first().cloned().unwrap_or_default();
        let (compiled, mut attached): (Accepted, _) =
            ask(&self.channel, &Request::Compile { name, start, fuel }, &[module.as_fd()])?;
        compiled.map_err(|reason| StepError::Refused { reason })?;
        let code = attached.pop().ok_or(io::Error::from(io::ErrorKind::InvalidData))?;
        // It is the supervisor's copy of a cache entry, and this process is the job's in any case.
        let program = Engine::new(Settings { fuel, ..Settings::default() })?
            .load(TrustedCode::from_cache(code.into()))?;

        let folder =
            |path: &Path, writable| Folder { host: path.into(), guest: path.into(), writable };
        let grants = self.terms.folders.iter().chain(&step.grants);
        let own = |stream: Option<BorrowedFd>| stream.map(|fd| fd.try_clone_to_owned()).transpose();
        let overtime = self.overtime(step.limits.walltime)?;
        let invocation = Invocation {
            command: step.command,
            env: step.env.into_iter().chain(rank_variables(step.ranks)).collect(),
            stdin: own(streams.stdin)?,
            stdout: own(streams.stdout)?,
            stderr: own(streams.stderr)?,
            work_dir: folder(&step.work_dir, true),
            folders: grants.map(|grant| folder(grant.path.as_path(), grant.writable)).collect(),
            limits: step.limits,
            ranks: step.ranks.count,
            places: step.places,
            cpus: self.terms.cpus.len().try_into().unwrap_or(u32::MAX),
            synchronous_sends: step.ranks.synchronous_sends,
            is_traced: step.trace.is_some(),
            exact: None,
            recording: None,
            spread,
        };
        let mut ending = program.run_extendable(invocation, overtime);
        if let Some(fuel_used) = ending.outcome.fuel_used {
            ask::<()>(&self.channel, &Request::Ended { fuel_used }, &[])?;
        }
        let (timeline, mut ending) = (ending.timeline.take(), ending.into());
        if let Some((path, file)) = trace {
            let job = self.terms.placement.as_ref().map(|_| self.terms.identity.id);
            trace::write(path, Ok(file), timeline, job, &mut ending)?;
        }
        Ok(ending)
    }

    /// Waits until the other machines have come this far.
    fn join(&self, machines: Machines) -> Result<Spread, DoorError> {
        let Machines { world, nodes, machine_of, here } = machines;
        let shares_files = self.terms.part.as_ref().is_some_and(|part| part.shares_files);
        Ok(Spread { machine_of, here, wires: self.wires(world, &nodes)?, shares_files })
    }

    /// What is added to the `walltime` of a step that starts now: the time that it is suspended.
    fn overtime(&self, walltime: Duration) -> io::Result<impl FnMut() -> Duration + use<>> {
        let channel = self.channel.try_clone()?;
        let suspended = move || ask::<Duration>(&channel, &Request::Suspended, &[]).map(|it| it.0);
        // The job's own walltime, which may yet be raised, is held from outside.
        let at_start = (walltime < self.terms.limits.walltime).then(&suspended).transpose()?;
        Ok(move || match at_start {
            Some(at_start) => suspended().unwrap_or_default().saturating_sub(at_start),
            None => Limits::MAX_WALLTIME,
        })
    }
}

fn ask<T: DeserializeOwned>(
    channel: &Channel,
    request: &Request,
    attached: &[BorrowedFd],
) -> io::Result<(T, Vec<OwnedFd>)> {
    channel.send(request, attached)?;
    Ok(channel.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?)
}
