//! The one place where errors become a message, a next step and an exit code.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};
use wasq_content::ContentError;
use wasq_core::{Lack, Rejection, SpecError};
use wasq_program::{BuildError, FindError, Problem};
use wasq_protocol::web::WebRefusal;
use wasq_protocol::{ClientError, MemberRefusal, Refusal};
use wasq_sandbox::SandboxError;
use wasq_supervisor::TaskError;
use wasq_supervisor::session::DoorError;
use wasq_supervisor::step::StepError;
use wasq_task::{Outcome, Verdict};

use crate::places;

/// wasq's own error, or a refusal.
pub const REFUSED: u8 = 125;
pub const TIMED_OUT: u8 = 124;
const ENDED_BADLY: u8 = 137;
/// What a shell shows for a command that SIGPIPE ended.
const READER_LEFT: u8 = 141;

/// A command's exit code, or why it could not do its work.
pub type Exit = Result<u8, Failure>;

/// What `run`, `wait` and `submit --wait` exit with.
pub fn exit_code(outcome: &Outcome) -> u8 {
    match (outcome.exit_code, outcome.verdict) {
        (Some(code), _) => u8::try_from(code).unwrap_or(u8::MAX),
        (None, Verdict::Timeout) => TIMED_OUT,
        (None, Verdict::Error) => REFUSED,
        (None, _) => ENDED_BADLY,
    }
}

/// A cause and the next step. A starting controller sends one to the command that started it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    Explained {
        cause: String,
        hint: Option<String>,
    },
    /// The controller said no. A dialect may have words and a code of its own for that.
    Refused(Refusal),
    /// Worded by a dialect, and printed as it is.
    Exiting {
        code: u8,
        text: String,
    },
    /// Whoever read our stdout has stopped, as `head` does, and needs no message.
    ReaderLeft,
    /// A command line that is wrong, or that asks for help.
    #[serde(skip)]
    Usage(clap::Error),
}

impl Failure {
    pub fn new(cause: impl Display, hint: impl Display) -> Self {
        Self::Explained { cause: cause.to_string(), hint: Some(hint.to_string()) }
    }

    /// For a cause that already says all there is to do.
    pub fn plain(cause: impl Display) -> Self {
        Self::Explained { cause: cause.to_string(), hint: None }
    }

    pub fn exiting(code: u8, text: impl Display) -> Self {
        Self::Exiting { code, text: text.to_string() }
    }

    /// The same cause and hint, after a dialect's prefix and with its exit code.
    pub fn reworded(self, prefix: &str, code: u8) -> Self {
        self.worded(prefix).map_or(self, |text| Self::Exiting { code, text })
    }

    /// Prints it, and returns the exit code.
    pub fn show(&self) -> u8 {
        match self {
            Self::Explained { .. } | Self::Refused(_) => {
                say!("{}", self.worded("wasq: ").unwrap_or_default());
                REFUSED
            }
            Self::Exiting { code, text } => {
                text.lines().for_each(|line| say!("{line}"));
                *code
            }
            Self::ReaderLeft => READER_LEFT,
            Self::Usage(message) => {
                // With nowhere to print, the exit code is all that is left to give.
                let _ = message.print();
                if message.use_stderr() { REFUSED } else { 0 }
            }
        }
    }

    fn worded(&self, prefix: &str) -> Option<String> {
        let (cause, hint) = match self {
            Self::Explained { cause, hint } => (cause.clone(), hint.clone()),
            Self::Refused(refusal) => (refusal.to_string(), hint_for(refusal)),
            _ => return None,
        };
        Some(
            hint.map_or(format!("{prefix}{cause}"), |hint| {
                format!("{prefix}{cause}\nhint: {hint}")
            }),
        )
    }
}

impl From<clap::Error> for Failure {
    fn from(message: clap::Error) -> Self {
        Self::Usage(message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ReaderLeft
        } else {
            Self::plain(error)
        }
    }
}

impl From<FindError> for Failure {
    fn from(error: FindError) -> Self {
        let name = &error.name;
        let hint = match &error.problem {
            Problem::Missing => "check the spelling; wasq looked in this folder and on the PATH",
            Problem::Ambiguous { command } => &format!("write ./{name} or {command}"),
            Problem::Unreadable(_) => "check the file's permissions with `ls -l`",
            Problem::NotAFile => "name the program's file",
            Problem::Empty | Problem::NotWasm => "build or copy it again",
            Problem::TooLarge => "strip it, or move its data into files",
            Problem::SourceTooLarge => "move its data into files, or build it first",
            Problem::Text(_) => "mend that line",
            Problem::NotExecutable => &format!("run `chmod +x {name}`"),
            Problem::OtherMachine => "build it for this machine, or for wasm32-wasip1",
            Problem::NoInterpreter { .. } => "give the full path, as in `#!/bin/sh`",
            Problem::NotAScript => "submit a script that starts the program",
            Problem::Utf16 => "save it as UTF-8",
            Problem::UnknownKind => {
                &format!("add a #! line, or name its interpreter first, as in `python3 {name}`")
            }
        };
        Self::new(&error, hint)
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        let hint = match error {
            BuildError::Task(error) => return error.into(),
            BuildError::Toolchain(error) => return error.into(),
            BuildError::NoRust { .. } => "install Rust with rustup, or give a ready .wasm file",
            BuildError::NoTarget { .. } => "run `rustup target add wasm32-wasip1`",
            BuildError::Failed { .. } => {
                "its messages are above. A build sees only its source, the working folder and \
                 folders given with `--dir PATH:ro`"
            }
            BuildError::NotOneProgram { .. } => {
                "name one package's folder, and set `default-run` in its Cargo.toml if it has several"
            }
            BuildError::File { .. } => "remove or mend that file, and try again",
        };
        Self::new(format_args!("the build failed: {error}"), hint)
    }
}

impl From<TaskError> for Failure {
    fn from(error: TaskError) -> Self {
        let hint = match &error {
            TaskError::Sandbox(SandboxError::NamespacesDenied { .. }) => {
                "ready wasm programs still run; `wasq doctor` says how to allow the rest"
            }
            TaskError::Sandbox(SandboxError::Exec { .. }) => {
                "a strict job sees the system's folders and its own; grant others with \
                 `--dir PATH:ro`, or use `--sandbox account`"
            }
            TaskError::Sandbox(SandboxError::Path { .. }) | TaskError::Output { .. } => {
                "check that it exists and that you may use it"
            }
            TaskError::Inputs(_) => "name other paths with --input, or list some in .wasqignore",
            TaskError::NoStage(_) => "make room with `wasq cache gc`, or leave out --cache",
            TaskError::LoneInput { .. } => return Self::plain(error),
            TaskError::CannotHide { .. } => "run the job from a folder that holds neither",
            TaskError::Program { .. } | TaskError::Content(_) => return Self::plain(error),
            _ => "`wasq doctor` checks this machine",
        };
        Self::new(error, hint)
    }
}

impl From<ContentError> for Failure {
    fn from(error: ContentError) -> Self {
        Self::new(error, "try again once nothing is writing to it")
    }
}

impl From<DoorError> for Failure {
    fn from(error: DoorError) -> Self {
        Self::plain(error)
    }
}

impl From<StepError> for Failure {
    fn from(error: StepError) -> Self {
        Self::plain(error)
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        let hint = match error {
            ClientError::Refused(refusal) => return refusal.into(),
            ClientError::NotRunning | ClientError::Crashed if places::is_users_site() => {
                "ask an administrator to start it; the queue and its history are kept"
            }
            ClientError::NotRunning | ClientError::Crashed => {
                "start it with `wasq up`; the queue and its history are kept"
            }
            ClientError::Unreachable { .. } | ClientError::Untrusted { .. } => {
                "set WASQ_HOME to a folder of your own, or unset it"
            }
            ClientError::VersionMismatch { .. } | ClientError::Garbled { .. } => {
                "stop the controller with the wasq that started it, then run `wasq up`"
            }
            ClientError::Silent | ClientError::Disconnected => {
                "`wasq jobs` shows whether the request took effect; wasq.log in the state folder \
                 says what happened"
            }
        };
        Self::new(error, hint)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

fn hint_for(refusal: &Refusal) -> Option<String> {
    let hint = match refusal {
        Refusal::Queue(Rejection::UnknownQueue { .. }) => "name one of them, or none",
        Refusal::Queue(
            Rejection::QueueClosed { .. }
            | Rejection::WalltimeOverLimit { .. }
            | Rejection::OverLimit { .. }
            | Rejection::NoRoute { .. },
        ) => "`wasq queues` lists the queues and their limits",
        Refusal::Queue(Rejection::NeverFits { lack: Lack::Nodes, .. }) => {
            "`wasq nodes` lists the nodes, and `wasq node token` lets more join"
        }
        Refusal::Queue(Rejection::NeverFits { .. }) => "ask for less; `wasq nodes` lists the nodes",
        Refusal::Queue(Rejection::UnknownNode { .. }) => "`wasq nodes` lists the nodes",
        Refusal::Member(MemberRefusal::NotListening) => "run `wasq up --listen 0.0.0.0` first",
        Refusal::Member(MemberRefusal::AlreadyListening(_)) => "stop it with `wasq down` first",
        Refusal::Member(MemberRefusal::NoSuchMember(_)) => "`wasq node list` shows those that have",
        Refusal::Member(MemberRefusal::Connected(_)) => "stop its agent, or use `wasq node revoke`",
        Refusal::Web(WebRefusal::Off) => "`wasq up --web 8080` starts it, also while jobs run",
        Refusal::Web(WebRefusal::AlreadyOpen(_)) => "stop it with `wasq down` first",
        Refusal::Web(WebRefusal::CannotOpen { .. }) => "give another address with --web",
        Refusal::Web(WebRefusal::NoSuchToken(_) | WebRefusal::TooManyTokens) => {
            "`wasq web list` lists your tokens, and `wasq web revoke` ends them"
        }
        Refusal::NotRelayed => "use the queue on the controller's machine",
        Refusal::BadSite { .. } => {
            "the old policy is still in force; `wasq reload --config FILE` tries a file"
        }
        Refusal::Queue(Rejection::NoSuchJob { .. }) => {
            "`wasq jobs --all` lists the jobs, but for old ones that have been archived"
        }
        Refusal::Queue(Rejection::NoSuchTask { selector }) => {
            &format!("`wasq jobs --tasks {}` lists its tasks", selector.id)
        }
        Refusal::Queue(Rejection::AlreadyRunning { selector }) => {
            &format!("`wasq cancel {selector}` ends it")
        }
        Refusal::Queue(
            Rejection::AlreadyEnded { selector }
            | Rejection::NotHeld { selector }
            | Rejection::WrongState { selector, .. },
        )
        | Refusal::NoOutput { selector } => &format!("`wasq show {selector}` says how it stands"),
        Refusal::Spec(SpecError::LaunchTooLarge { .. }) => "pass the data in a file",
        Refusal::NotOwner { .. }
        | Refusal::NotAdministrator { .. }
        | Refusal::Queue(Rejection::ForAdministrators { .. }) => "ask an administrator",
        Refusal::OtherAccount => "set WASQ_HOME to a folder of your own, or unset it",
        Refusal::InsideStrictJob => {
            "submit the outer job with `--sandbox account`, to a node that has your files"
        }
        Refusal::TooManyConnections { .. } => "one `wasq wait` can take many ids",
        Refusal::AnswersUnread { .. } => "end the pagers and other commands of yours that wait",
        Refusal::StorageLimit { .. } => {
            "cancel some jobs or let them end; a site file can raise `account_storage`"
        }
        Refusal::DiskFull { .. } => {
            "make room beside the state folder, as with `wasq cache clear`; no job is lost"
        }
        Refusal::Storage { .. } => "check the free space in the state folder, and its wasq.log",
        Refusal::ShuttingDown => "start it again with `wasq up`",
        _ => return None,
    };
    Some(hint.to_owned())
}
