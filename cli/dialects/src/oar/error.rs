//! Why an OAR command does nothing, with the first words and the exit code that OAR has for it.

use wasq_core::FilterError;
use wasq_task::OsText;

use crate::common::{Mistake, OptionError, Origin};

/// A command that cannot be carried out as it was written. No text in it has control characters.
#[derive(Debug, thiserror::Error)]
pub enum OarError {
    /// An option on the command line.
    #[error("{}", describe_option(.0))]
    Option(#[from] OptionError),
    /// Options and operands that do not go together.
    #[error("{cause}")]
    Misuse {
        /// What is wrong.
        cause: String,
        /// The exit code.
        code: u8,
    },
    /// The same, where OAR also prints its help.
    #[error("/!\\ {cause}")]
    Usage {
        /// What is wrong.
        cause: String,
        /// For stdout.
        help: String,
        /// The exit code.
        code: u8,
    },
    /// A `#OAR` line.
    #[error(
        "/!\\ Not able to scan file line: #OAR {text:.200} ({cause})\n\
         [ERROR] 1 error(s) encountered while parsing the file {file}."
    )]
    Directive {
        /// The script.
        file: OsText,
        /// The line, after its prefix.
        text: OsText,
        /// Its number and what is wrong with it.
        cause: String,
    },
    /// The script or the parameter file.
    #[error("[ERROR] Cannot {action} {file:.300}: {cause}.")]
    File {
        /// Such as `open the parameter file`.
        action: &'static str,
        /// As it was named.
        file: OsText,
        /// Why not.
        cause: String,
    },
    /// The text of `-l`.
    #[error("/!\\ Cannot recognize {}\n{origin}{cause}", describe_resources(text))]
    Resources {
        /// Where it was written.
        origin: Origin,
        /// What was written.
        text: String,
        /// What was expected.
        cause: String,
    },
    /// A request that can be read, and that names or orders things in a way that no site serves.
    #[error("Bad resource request ({cause})\n{}", Self::FAILED)]
    BadRequest {
        /// What is wrong.
        cause: String,
    },
    /// A request that these nodes can never serve.
    #[error("There are not enough resources for your request\n{cause}\n{}", Self::FAILED)]
    NotEnough {
        /// What they lack.
        cause: String,
    },
    /// The queue is unknown.
    #[error("ERROR : The queue {queue:.200} does not exist\nThe queues are: {known}")]
    NoQueue {
        /// What was named.
        queue: String,
        /// Those that exist.
        known: String,
    },
    /// The site does not take the job.
    #[error("[ADMISSION RULE] {cause}\n")]
    NotAdmitted {
        /// Why not.
        cause: String,
    },
    /// The cores of `-r` cannot be promised. OAR says so on stdout.
    #[error("Reservation not valid --> KO ({cause})")]
    Reservation {
        /// Why not.
        cause: String,
    },
    /// The condition of `--sql` cannot be read.
    #[error("[ERROR] Bad --sql condition: {0}")]
    Sql(#[from] FilterError),
    /// It names what is not there.
    #[error("[ERROR] Bad --sql condition: there is no column '{column}'; the columns are: {known}")]
    NoColumn {
        /// What was named.
        column: String,
        /// Those that exist.
        known: String,
    },
}

impl OarError {
    const FAILED: &str = "[ERROR] Oarsub failed, please verify your request syntax.";

    /// What the command exits with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Option(_) | Self::Sql(_) | Self::NoColumn { .. } => 1,
            Self::Misuse { code, .. } | Self::Usage { code, .. } => *code,
            Self::BadRequest { .. } | Self::NotEnough { .. } => 8,
            Self::Reservation { .. } => 10,
            Self::Directive { .. } | Self::File { .. } => 12,
            Self::NoQueue { .. } => 248,
            Self::NotAdmitted { .. } => 254,
            Self::Resources { .. } => 255,
        }
    }

    /// What goes to stdout and to stderr, the second without its last newline.
    pub fn streams(&self) -> (String, String) {
        match self {
            Self::Usage { help, .. } => (help.clone(), self.to_string()),
            Self::BadRequest { .. } | Self::NotEnough { .. } => {
                ("OAR_JOB_ID=-5\n".into(), self.to_string())
            }
            Self::Reservation { .. } => {
                (format!("{}\n{self}\n", super::sub::VALIDATING), String::new())
            }
            _ => (String::new(), self.to_string()),
        }
    }

    pub(super) fn misuse(code: u8, cause: impl Into<String>) -> Self {
        Self::Misuse { cause: cause.into(), code }
    }
}

fn describe_option(error: &OptionError) -> String {
    let name = wasq_task::printable(error.option.trim_start_matches('-'));
    match &error.mistake {
        Mistake::Unknown { nearest: None } if name.is_ascii() => {
            format!("Unknown option: {name:.100}")
        }
        Mistake::Unknown { .. } => format!("Unknown option: {name:.100}\n{error}"),
        _ => error.to_string(),
    }
}

fn describe_resources(text: &str) -> String {
    let text = wasq_task::printable(text);
    if text.contains("walltime") {
        format!("-- {text:.300} -- resource")
    } else {
        format!("the resource description : {text:.300}")
    }
}
