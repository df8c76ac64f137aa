//! What a user submits. Every front end translates into [`JobSpec`].

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::supervision::Errors;
use wasq_task::units::{Size, Time};
use wasq_task::{Conduct, Launch, Limits, OsText};

use crate::validation::{MAX_WORDS, at_most};
use crate::{ArraySpec, Group, JobRequest, OutputPattern, Resources, Shape};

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
    /// The variables that were passed on unasked, which the job loses if its queue makes it `strict`.
    pub merely_inherited: Vec<OsText>,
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
        let (append, merely_inherited) = (false, Vec::new());
        Self {
            launch,
            merely_inherited,
            task_arguments,
            input,
            output,
            errors,
            append,
            conduct,
            mail_to,
            pretend,
        }
    }
}

/// What is wrong with a [`JobSpec`], whatever the state of the queue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum SpecError {
    /// A name is empty, too long or holds a NUL byte.
    #[error("the {of} name must be 1 to {} bytes long, with no NUL byte", JobSpec::MAX_NAME_BYTES)]
    BadName {
        /// Such as `job` or `queue`.
        of: String,
    },
    /// A name that must match one of the site's holds a control character.
    #[error("the {of} name holds a control character")]
    ControlCharacter {
        /// Such as `node`.
        of: String,
    },
    /// A list is over its limit.
    #[error("the job has more than {most} {what}")]
    TooMany {
        /// Such as `dependencies`.
        what: String,
        /// The limit.
        most: usize,
    },
    /// Two parts of the request exclude each other.
    #[error("{cause}")]
    Contradiction {
        /// Which, as a sentence with no full stop.
        cause: String,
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
    /// Over [`Conduct::MAX_GRACE`].
    #[error("the grace must be at most {}", Time(Conduct::MAX_GRACE))]
    GraceTooLong,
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

    /// A single job in the default queue, with default limits and no output. It gets the queue's
    /// default cores, or its ranks' if those are more than one.
    pub fn new(name: impl Into<String>, launch: Launch) -> Self {
        let resources = match launch.ranks.cores() {
            1 => Resources::default(),
            _ => Group::from(Shape::anywhere(launch.ranks.count, launch.ranks.cores_each)).into(),
        };
        let request = JobRequest { name: name.into(), resources, ..JobRequest::default() };
        Self { request, payload: Payload::new(launch) }
    }

    /// Checks everything that does not depend on the queue or its nodes.
    pub fn validate(&self) -> Result<(), SpecError> {
        self.request.validate()?;
        at_most("mail addresses", self.payload.mail_to.len(), MAX_WORDS)?;
        let lines = self.payload.task_arguments.len();
        let tasks = self.request.array.as_ref().map_or(1, ArraySpec::tasks);
        if lines != 0 && lines != tasks as usize {
            let cause = format!("the job has {tasks} tasks, and arguments for {lines}");
            return Err(SpecError::Contradiction { cause });
        }
        if self.payload.conduct.grace > Conduct::MAX_GRACE {
            return Err(SpecError::GraceTooLong);
        }
        validate_texts(&self.payload)
    }
}

fn validate_texts(payload: &Payload) -> Result<(), SpecError> {
    let launch = &payload.launch;
    let grants = launch.grants.iter().map(|grant| &grant.path);
    let paths = [&launch.path, &launch.work_dir].into_iter().chain(grants).chain(&launch.inputs);
    let variables = launch.env.iter().flat_map(|(name, value)| [name, value]);
    let variables = variables.chain(&payload.merely_inherited);
    let arguments = launch.command.iter().chain(payload.task_arguments.iter().flatten());
    let mut texts =
        paths.clone().chain(arguments).chain(variables).chain(payload.conduct.notes.values());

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
