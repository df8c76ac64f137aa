//! What a step is to run, and how it ended.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_supervisor::session::Ended;
use wasq_task::{Environment, OsText};

use super::Stream;

#[derive(Clone, Debug, Default)]
pub struct StepPlan {
    /// The program and its arguments, for the tasks that name none.
    pub command: Vec<OsText>,
    pub tasks: Vec<StepTask>,
    /// The variables of all tasks. With `None`, this process's; from outside the job, the job's.
    pub env: Option<Environment>,
    /// With `None`, as for `env`.
    pub work_dir: Option<OsText>,
    /// The first task gets a terminal of its own, if stdin is one.
    pub terminal: bool,
    /// Once a task has ended badly, the others are ended too.
    pub kill_on_failure: bool,
    pub walltime: Option<Duration>,
    pub label: Labels,
    /// Output files keep what they hold.
    pub append: bool,
    /// Each task starts when the one before has ended. The ranks of an MPI program never do.
    pub one_at_a_time: bool,
    /// Zero is what the job gives each rank.
    pub cores_each: u32,
    pub native_mpi: NativeMpi,
    /// Options for the system's `mpirun`, if it comes to that.
    pub launcher_options: Vec<OsString>,
    /// Options of `wasq run`, for a wasm program.
    pub wasm_options: Vec<OsString>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepTask {
    /// With `None`, the job's first.
    pub node: Option<String>,
    /// Laid over the plan's.
    pub env: Environment,
    pub command: Option<Vec<OsText>>,
    pub input: Input,
    /// With `None`, this process's stdout. Tasks and streams may share a file.
    pub output: Option<PathBuf>,
    pub errors: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// A copy of this process's stdin.
    #[default]
    Shared,
    Empty,
    File(PathBuf),
}

/// What starts each line of output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Labels {
    #[default]
    None,
    /// Slurm's: ` 3: `, with all numbers of one width.
    Numbers,
    /// Open MPI's: `[1,3]<stdout>:`.
    Tags,
    /// MPICH's: `[3] `.
    Brackets,
    /// These, for stdout and stderr.
    Fixed([String; 2]),
}

/// When native programs go to the system's MPI launcher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NativeMpi {
    /// If they are seen to use MPI.
    #[default]
    Detect,
    /// Only if the program itself links MPI.
    Linked,
    Always,
    Never,
}

#[derive(Debug)]
pub struct StepEnd {
    /// In the plan's order. The ranks of an MPI program all have the status of the whole.
    pub tasks: Vec<Ended>,
    pub cut: Option<Cut>,
}

/// Why the tasks were not left to end by themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// This one ended badly, and the plan has the others ended for it.
    Failure {
        task: usize,
    },
    Walltime,
    /// This process got the signal, and passed it on.
    Signal(i32),
    /// A program could not be started, which has been said. The tasks' code is the error's number.
    Unstartable,
}

impl StepPlan {
    pub(super) fn command_of<'a>(&'a self, task: &'a StepTask) -> &'a [OsText] {
        task.command.as_deref().unwrap_or(&self.command)
    }

    pub(super) fn label_of(&self, task: usize, stream: Stream) -> String {
        match &self.label {
            Labels::None => String::new(),
            Labels::Numbers => {
                let width = self.tasks.len().saturating_sub(1).to_string().len();
                format!("{task:width$}: ")
            }
            Labels::Tags => format!("[1,{task}]<{}>:", ["stdout", "stderr"][stream as usize]),
            Labels::Brackets => format!("[{task}] "),
            Labels::Fixed(labels) => labels[stream as usize].clone(),
        }
    }
}

impl StepTask {
    pub(super) fn file_of(&self, stream: Stream) -> Option<&PathBuf> {
        match stream {
            Stream::Output => self.output.as_ref(),
            Stream::Errors => self.errors.as_ref(),
        }
    }
}

impl StepEnd {
    /// The highest of the tasks' codes.
    pub fn exit_code(&self) -> u8 {
        self.tasks.iter().copied().map(Self::code_of).max().unwrap_or(0)
    }

    /// What a shell would show for a task.
    pub fn code_of(ended: Ended) -> u8 {
        let code = match ended {
            Ended::Code(code) => code,
            Ended::Signal(signal) => 128 + signal,
            Ended::JobEnded => 128 + nix::sys::signal::SIGKILL as i32,
        };
        u8::try_from(code).unwrap_or(u8::MAX)
    }
}
