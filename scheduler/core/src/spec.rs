//! What a user submits. Every front end translates into [`JobSpec`].

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::units::{Size, Time};
use wasq_task::{Launch, Limits, OsText, Profile};

use crate::{ArraySpec, OutputPattern};

/// A job as it is submitted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// What scheduling needs.
    pub request: JobRequest,
    /// What only its node needs.
    pub payload: Payload,
}

/// The part of a [`JobSpec`] that only its node needs, and only its owner may see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    /// What runs.
    pub launch: Launch,
    /// For an array, further arguments for each task, in order. Empty if they are all alike.
    pub task_arguments: Vec<Vec<OsText>>,
    /// What stdin reads. `None` is an empty stdin.
    pub input: Option<OutputPattern>,
    /// Where stdout goes. `None` discards it.
    pub output: Option<OutputPattern>,
    /// Where stderr goes.
    pub errors: Errors<OutputPattern>,
    /// Keep what those files hold already.
    pub append: bool,
    /// Its dialect, signals and attendance.
    pub conduct: Conduct,
    /// Where mail goes. With none, to the owner.
    pub mail_to: Vec<String>,
    /// Nothing runs, and the cores are held for this long: a practice site's background load.
    pub pretend: Option<Duration>,
}

impl Payload {
    /// Runs `launch` with no input, and discards its output.
    pub fn new(launch: Launch) -> Self {
        let (task_arguments, input, output, errors, conduct, mail_to, pretend) = Default::default();
        let append = false;
        Self { launch, task_arguments, input, output, errors, append, conduct, mail_to, pretend }
    }
}

/// What is wrong with a [`JobSpec`], whatever the state of the queue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum SpecError {
    /// The job's or the queue's name is empty, too long or holds a NUL byte.
    #[error("the {of} name must be 1 to {} bytes long, with no NUL byte", JobSpec::MAX_NAME_BYTES)]
    BadName {
        /// `job` or `queue`.
        of: String,
    },
    /// A count or limit is zero.
    #[error("the job's {limit} must be more than zero")]
    Zero {
        /// Which one.
        limit: String,
    },
    /// Over [`Limits::MAX_WALLTIME`].
    #[error("the walltime must be at most {}", Time(Limits::MAX_WALLTIME))]
    WalltimeTooLong,
    /// There is not even a program name.
    #[error("the command is empty")]
    NoCommand,
    /// The program, the working folder or a grant.
    #[error("the path {path} must be absolute and at most 4095 bytes long")]
    BadPath {
        /// The start of the path.
        path: String,
    },
    /// No program can be handed one.
    #[error("an argument, variable or path holds a NUL byte")]
    NulByte,
    /// The name is empty or holds `=`.
    #[error("the name of an environment variable is empty or holds '='")]
    BadVariableName,
    /// Over [`JobSpec::MAX_LAUNCH_BYTES`].
    #[error(
        "the arguments and environment take {}, over the limit of {}",
        Size(*bytes),
        Size(JobSpec::MAX_LAUNCH_BYTES)
    )]
    LaunchTooLarge {
        /// What they take.
        bytes: u64,
    },
}

impl JobSpec {
    /// The longest name, which leaves room for an id beside it in a file name.
    pub const MAX_NAME_BYTES: usize = 200;
    /// The most that arguments, variables and paths may take together: Linux's usual `ARG_MAX`.
    pub const MAX_LAUNCH_BYTES: u64 = 2 << 20;

    /// A single job in the default queue, with its ranks' cores, default limits and no output.
    pub fn new(name: impl Into<String>, launch: Launch) -> Self {
        let cores = launch.ranks.cores();
        Self {
            name: name.into(),
            queue: DEFAULT_QUEUE.into(),
            cores,
            limits: RequestedLimits::default_for(cores, launch.profile),
            array: None,
            requeue: false,
            held: false,
            output: None,
            launch,
        }
    }

    /// Checks everything that does not depend on the queue or its nodes.
    pub fn validate(&self) -> Result<(), SpecError> {
        for (of, name) in [("job", &self.name), ("queue", &self.queue)] {
            if !(1..=Self::MAX_NAME_BYTES).contains(&name.len()) || name.contains('\0') {
                return Err(SpecError::BadName { of: of.into() });
            }
        }
        let zeros = [
            ("number of cores", self.cores == 0),
            ("walltime", self.limits.walltime.is_zero()),
            ("memory", self.limits.memory_bytes == Some(0)),
            ("fuel", self.limits.fuel == Some(0)),
            ("disk limit", self.limits.disk_bytes == Some(0)),
            ("number of processes", self.limits.processes == 0),
        ];
        if let Some(&(limit, _)) = zeros.iter().find(|(_, is_zero)| *is_zero) {
            return Err(SpecError::Zero { limit: limit.into() });
        }
        if self.limits.walltime > Limits::MAX_WALLTIME {
            return Err(SpecError::WalltimeTooLong);
        }
        validate_launch(&self.launch)
    }

    /// Validates the job, and parts what the core keeps from what it never sees.
    pub fn split(self) -> Result<(JobRequest, Payload), SpecError> {
        self.validate()?;
        let Self { name, queue, cores, limits, array, requeue, held, output, launch } = self;
        let request = JobRequest { name, queue, cores, limits, array, requeue, held };
        Ok((request, Payload { launch, output }))
    }
}

fn validate_launch(launch: &Launch) -> Result<(), SpecError> {
    let grants = launch.grants.iter().map(|grant| &grant.path);
    let paths = [&launch.path, &launch.work_dir].into_iter().chain(grants);
    let variables = launch.env.iter().flat_map(|(name, value)| [name, value]);
    let mut texts = paths.clone().chain(&launch.command).chain(variables);

    // Like the kernel, count a pointer for each string, so that empty ones are not free.
    let bytes = texts.clone().map(|text| text.len() as u64 + 8).sum();
    if bytes > JobSpec::MAX_LAUNCH_BYTES {
        return Err(SpecError::LaunchTooLarge { bytes });
    }
    if launch.command.is_empty() {
        return Err(SpecError::NoCommand);
    }
    if texts.any(|text| text.as_bytes().contains(&0)) {
        return Err(SpecError::NulByte);
    }
    if launch.env.keys().any(|name| name.is_empty() || name.as_bytes().contains(&b'=')) {
        return Err(SpecError::BadVariableName);
    }
    let unusable = |path: &&OsText| !path.as_path().is_absolute() || path.len() > 4095;
    match paths.clone().find(unusable) {
        Some(path) => Err(SpecError::BadPath { path: format!("{path:.100}") }),
        None => Ok(()),
    }
}
