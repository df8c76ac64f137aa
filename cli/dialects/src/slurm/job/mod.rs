//! What `sbatch`, `srun` and `salloc` are asked for.

mod options;
mod own_options;
mod refusals;
mod request;
mod resources;
mod script;
mod variables;

use std::ffi::OsString;
use std::time::Duration;

use wasq_core::{ArraySpec, Dependencies, Devices, Labels, MailEvents, Timestamp};
use wasq_task::{Environment, OsText, Warning};

pub use refusals::refusal_lines;
pub(super) use request::BATCH_GRACE;
pub use request::Setting;
pub use script::{Source, parse_script};

use super::command::{Command, has_general};
use super::values::constraint::Choices;
use super::values::words::Export;
use super::{Error, General};
use crate::common::{Notices, Style, Word};

/// A command that submits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tool {
    /// It queues a script.
    #[default]
    Sbatch,
    /// It runs tasks, and waits for them.
    Srun,
    /// It gives a shell in an allocation.
    Salloc,
}

/// What a job's own program is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A batch script.
    Batch,
    /// The one task of an `srun`.
    Task,
    /// An `srun` that starts the tasks as a step.
    Steps,
    /// The shell or command of a `salloc`.
    Shell,
}

impl Kind {
    const NAMES: [(Self, &str); 3] =
        [(Self::Task, "task"), (Self::Steps, "steps"), (Self::Shell, "shell")];
    /// The label and note that hold it. A batch job has none.
    pub(super) const KEY: &str = "slurm_program";

    pub(super) fn name(self) -> Option<&'static str> {
        Self::NAMES.iter().find(|(kind, _)| *kind == self).map(|&(_, name)| name)
    }

    pub(super) fn named(text: Option<&str>) -> Self {
        Self::NAMES
            .iter()
            .find(|(_, name)| Some(*name) == text)
            .map_or(Self::Batch, |&(kind, _)| kind)
    }
}

/// What `--mem`, `--mem-per-cpu` and `--mem-per-gpu` count for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MemoryPer {
    Node,
    Cpu,
    Gpu,
}

/// The options that decide what the command does, rather than what the job gets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    /// Print only the id.
    pub parsable: bool,
    /// Wait for the job to end.
    pub wait: bool,
    /// Say when it would start, and queue nothing.
    pub test_only: bool,
    /// Give up unless it starts within this time.
    pub immediate: Option<Duration>,
    /// Leave the allocation running, with no shell.
    pub no_shell: bool,
    /// Run the step in this job.
    pub job_id: Option<u64>,
    /// Give the first task a terminal.
    pub pty: bool,
    /// Start each line of output with its task's number.
    pub label: bool,
    /// End all tasks when one fails.
    pub kill_on_failure: bool,
    /// The command names a file with a program for each task.
    pub multi_prog: bool,
    /// Share cores with the job's other steps.
    pub overlap: bool,
    /// Whether the tasks are the ranks of a native MPI program, if `--mpi` says.
    pub native_mpi: Option<bool>,
    /// The job was submitted by this very `srun`, which has applied the job's options already.
    pub own_job: bool,
    /// Keep what the output files hold, if `--open-mode` says.
    pub append: Option<bool>,
    /// Where the job starts.
    pub work_dir: Option<OsString>,
}

/// The options of one command, from its script, its variables and its command line.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    /// Those that all commands have.
    pub general: General,
    /// Those that the command acts on.
    pub switches: Switches,
    /// The script or program, and its arguments.
    pub command: Vec<OsText>,
    pub(super) tool: Tool,
    pub(super) now: Timestamp,
    pub(super) name: Option<String>,
    pub(super) partitions: Vec<String>,
    pub(super) account: Option<String>,
    pub(super) reservation: Option<String>,
    pub(super) labels: Labels,
    pub(super) time: Option<Duration>,
    pub(super) time_min: Option<Duration>,
    pub(super) begin: Option<Timestamp>,
    pub(super) array: Option<ArraySpec>,
    pub(super) dependencies: Dependencies,
    pub(super) cancel_if_unmet: bool,
    pub(super) hold: bool,
    pub(super) no_requeue: bool,
    pub(super) nice: i32,
    pub(super) warning: Option<Warning>,
    pub(super) mail_on: MailEvents,
    pub(super) mail_to: Vec<String>,
    pub(super) export: Option<Export>,
    pub(super) wrap: Option<OsString>,
    pub(super) ignore_pbs: bool,
    pub(super) input: Option<OsString>,
    pub(super) output: Option<OsString>,
    pub(super) errors: Option<OsString>,
    pub(super) nodes: Option<(u32, u32)>,
    pub(super) tasks: Option<u32>,
    pub(super) tasks_per_node: Option<u32>,
    pub(super) tasks_per_gpu: Option<u32>,
    pub(super) cpus_per_task: Option<u32>,
    pub(super) cpus_per_gpu: Option<u32>,
    pub(super) whole_cores: bool,
    pub(super) least_sockets: Option<u32>,
    pub(super) least_cores_per_socket: Option<u32>,
    pub(super) least_threads_per_core: Option<u32>,
    pub(super) exclusive: bool,
    pub(super) overcommit: bool,
    pub(super) memory: Option<(MemoryPer, u64)>,
    /// The kinds of memory option in the place that is being read. One place may have only one.
    memory_kinds: Vec<MemoryPer>,
    pub(super) gres: Vec<Devices>,
    pub(super) gpus: Option<Devices>,
    pub(super) gpus_per_node: Option<Devices>,
    pub(super) gpus_per_task: Option<Devices>,
    pub(super) features: Choices,
    pub(super) required_nodes: Vec<String>,
    pub(super) excluded_nodes: Vec<String>,
    pub(super) relative: Option<u32>,
    pub(super) plane: Option<u32>,
}

has_general!(Asked);

static SBATCH: Command<Asked> = Command {
    usage: "sbatch [OPTIONS] [SCRIPT [ARGUMENTS]]\nQueues a script, or a wasm program. Its #SBATCH lines hold further options.",
    tables: &[
        own_options::SBATCH,
        options::STREAMS,
        options::JOB,
        options::RESOURCES,
        options::UNPROVIDED,
    ],
    style: Style::OptionsFirst,
    variables: variables::SBATCH,
};

static SRUN: Command<Asked> = Command {
    usage: "srun [OPTIONS] PROGRAM [ARGUMENTS]\nRuns tasks in the present job, or in a new one, and waits for them.",
    tables: &[
        own_options::SRUN,
        own_options::ATTENDED,
        options::STREAMS,
        options::JOB,
        options::RESOURCES,
        options::UNPROVIDED,
    ],
    style: Style::OptionsFirst,
    variables: variables::SRUN,
};

static SALLOC: Command<Asked> = Command {
    usage: "salloc [OPTIONS] [COMMAND [ARGUMENTS]]\nWaits for an allocation, and runs a command or your shell in it.",
    tables: &[
        own_options::SALLOC,
        own_options::ATTENDED,
        options::JOB,
        options::RESOURCES,
        options::UNPROVIDED,
    ],
    style: Style::OptionsFirst,
    variables: variables::SALLOC,
};

impl Tool {
    fn command(self) -> &'static Command<Asked> {
        match self {
            Self::Sbatch => &SBATCH,
            Self::Srun => &SRUN,
            Self::Salloc => &SALLOC,
        }
    }
}

impl Asked {
    /// Reads a command's variables, and then its words.
    pub fn parse(
        tool: Tool,
        words: &[OsString],
        env: &Environment,
        now: Timestamp,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let asked = Self { tool, now, ..Self::default() }.overridden(words, env, notices)?;
        if tool == Tool::Srun && asked.command.is_empty() {
            return Err(Error::NoCommand);
        }
        Ok(asked)
    }

    /// Lays variables, and then a command line, over what a script has asked for.
    pub fn overridden(
        mut self,
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        self.tool.command().read_variables(env, &mut self, notices)?;
        self.check_memory()?;
        let operands = self.read(words.iter().map(Word::from).collect(), notices)?;
        self.command = operands.into_iter().map(|word| word.text.into()).collect();
        if self.command.iter().any(|word| **word == *":") && self.tool == Tool::Srun {
            notices.note("':' is passed to the program: heterogeneous jobs are not provided");
        }
        Ok(self)
    }

    fn read(&mut self, words: Vec<Word>, notices: &mut Notices) -> Result<Vec<Word>, Error> {
        let operands = self.tool.command().read_words(words, self, notices)?;
        self.check_memory()?;
        Ok(operands)
    }

    fn check_memory(&mut self) -> Result<(), Error> {
        let kinds = std::mem::take(&mut self.memory_kinds);
        if kinds.windows(2).any(|pair| pair[0] != pair[1]) {
            Err(Error::MemoryTwice)
        } else {
            Ok(())
        }
    }
}
