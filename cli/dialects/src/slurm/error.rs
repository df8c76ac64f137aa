//! Why a command stops before it has asked the queue for anything.

use wasq_task::{OsText, printable};

use crate::common::{Mistake, OptionError, Origin, ScriptError, UnmatchedQuote};

/// What the three submitting commands exit with when they cannot read their options.
const BAD_USAGE: u8 = 255;

/// Options whose bad values Slurm reports in other words than `Invalid --NAME specification`. It exits
/// with 1 for these.
const HEADLINES: &[(&str, &str)] = &[
    ("--array", "Batch job submission failed: Invalid job array specification"),
    ("--constraint", "Batch job submission failed: Invalid feature specification"),
    ("--cpus-per-task", "Invalid numeric value \"{}\" for --cpus-per-task."),
    ("--dependency", "Batch job submission failed: Job dependency problem"),
    ("--gpus", "Invalid generic resource (gres) specification"),
    ("--gres", "Invalid generic resource (gres) specification"),
    ("--hint", "unrecognized --hint argument \"{}\""),
    ("--nodes", "\"{}\" is not a valid node count"),
    ("--ntasks", "Invalid numeric value \"{}\" for --ntasks."),
];

/// Why a command stops.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Help was asked for, and this is it.
    #[error("{0}")]
    Help(String),
    /// The version was asked for.
    #[error("{}", super::VERSION)]
    Version,
    /// An option cannot be used.
    #[error("{error}")]
    Option {
        /// What is wrong with it.
        error: Box<OptionError>,
        /// Its first long name.
        long_name: &'static str,
    },
    /// The script cannot be read as lines.
    #[error(transparent)]
    Script(#[from] ScriptError),
    /// A directive has a quote with no end.
    #[error(transparent)]
    Quote(#[from] UnmatchedQuote),
    /// A directive has a word that is neither an option nor the value of one.
    #[error(
        "Invalid directive found in batch script: {word:.100}\n{origin}quote a value that holds blanks, and start a comment with #"
    )]
    StrayWord {
        /// Its line.
        origin: Origin,
        /// The word.
        word: OsText,
    },
    /// The script has no bytes.
    #[error("Batch script is empty!")]
    EmptyScript,
    /// It has only blanks.
    #[error("Batch script contains only whitespace!")]
    BlankScript,
    /// It does not start with `#!`.
    #[error(
        "This does not look like a batch script.  The first\n\
         line must start with #! followed by the path to an interpreter.\nFor instance: #!/bin/sh"
    )]
    NoInterpreterLine,
    /// It holds a NUL byte, for which a shell would take it for a binary.
    #[error("{0}the script holds a NUL byte; save it as plain text")]
    NulByte(Origin),
    /// Both `--wrap` and a script are given.
    #[error("Script arguments not permitted with --wrap option")]
    WrapWithScript,
    /// Two ways to ask for memory are given in one place.
    #[error("--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.")]
    MemoryTwice,
    /// `srun` has nothing to run.
    #[error("No command given to execute.")]
    NoCommand,
    /// Values that cannot be used together, or on this site. The text has no control characters but
    /// the ends of its lines.
    #[error("{0}")]
    Unusable(String),
    /// The same, where Slurm prints no name of a command before it.
    #[error("{0}")]
    Bare(String),
}

impl Error {
    pub(super) fn unusable(cause: impl std::fmt::Display) -> Self {
        Self::Unusable(printable(&format!("{cause:.1000}")))
    }

    pub(super) fn bare(cause: impl std::fmt::Display) -> Self {
        Self::Bare(printable(&format!("{cause:.1000}")))
    }

    /// What `command` exits with.
    pub fn exit_code(&self, command: &str) -> u8 {
        let submits = matches!(command, "sbatch" | "srun" | "salloc");
        match self {
            Self::Help(_) | Self::Version => 0,
            Self::StrayWord { .. } => BAD_USAGE,
            Self::Option { error, long_name } if submits => match error.mistake {
                Mistake::BadValue { .. } if headline(long_name).is_some() => 1,
                Mistake::Refused { .. } => 1,
                _ => BAD_USAGE,
            },
            _ => 1,
        }
    }

    /// What `command` prints: Slurm's own line where programs may look for it, and then the cause.
    pub fn report(&self, command: &str) -> String {
        let lines = |level: &str, text: &str| {
            let lines = text.lines().map(|line| format!("{command}: {level}: {line}"));
            lines.collect::<Vec<_>>().join("\n")
        };
        match self {
            Self::Option { error, long_name } => match &error.mistake {
                Mistake::BadValue { value, .. } => {
                    let general = || format!("Invalid {long_name} specification");
                    let own = |text: &str| text.replace("{}", &format!("{value:.100}"));
                    let headline = headline(long_name).map_or_else(general, own);
                    lines("error", &format!("{headline}\n{error}"))
                }
                Mistake::Refused { .. } => lines("error", &error.to_string()),
                _ => format!("{command}: {error}\nTry \"{command} --help\" for more information"),
            },
            Self::Help(_) | Self::Version | Self::Bare(_) => self.to_string(),
            Self::Quote(_) | Self::MemoryTwice | Self::NoCommand => {
                lines("fatal", &self.to_string())
            }
            _ => lines("error", &self.to_string()),
        }
    }
}

fn headline(long_name: &str) -> Option<&'static str> {
    HEADLINES.iter().find(|(name, _)| *name == long_name).map(|&(_, text)| text)
}
