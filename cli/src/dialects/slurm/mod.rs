//! Slurm's commands.

mod attended;
mod changes;
mod ledger;
mod listings;
mod sbatch;
mod step;

use std::ffi::OsString;
use std::io::Write;

use nix::unistd::{Uid, User};
use wasq_dialects::common::Notices;
use wasq_dialects::slurm::{Error, Tool, VERSION, refusal_lines};
use wasq_task::Environment;

use crate::failure::{Exit, Failure};

type Driver = fn(&mut Call) -> Result<u8, Stop>;

const COMMANDS: [(&str, Driver); 10] = [
    ("sbatch", sbatch::run),
    ("srun", attended::srun),
    ("salloc", attended::salloc),
    ("squeue", listings::squeue),
    ("sinfo", listings::sinfo),
    ("sacct", listings::sacct),
    ("sprio", listings::sprio),
    ("sshare", listings::sshare),
    ("scancel", changes::scancel),
    ("scontrol", changes::scontrol),
];

/// One use of a command.
struct Call {
    name: &'static str,
    words: Vec<OsString>,
    env: Environment,
    notices: Notices,
}

/// Why a command ends early.
enum Stop {
    Dialect(Error),
    Failure(Failure),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Dialect(error)
    }
}

macro_rules! stop_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Stop {
            fn from(error: $error) -> Self {
                Self::Failure(error.into())
            }
        }
    )*};
}
stop_from!(
    Failure,
    std::io::Error,
    wasq_content::ContentError,
    wasq_protocol::ClientError,
    wasq_supervisor::session::DoorError
);

pub fn run(name: &str, words: Vec<OsString>) -> Exit {
    let found = COMMANDS.into_iter().find(|command| command.0 == name);
    let (name, driver) =
        found.ok_or_else(|| Failure::plain(format_args!("Slurm has no {name}")))?;
    let env = std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect();
    let mut call = Call { name, words, env, notices: Notices::default() };
    let ended = driver(&mut call);
    call.warn();
    match ended {
        Ok(code) => Ok(code),
        Err(Stop::Dialect(Error::Help(text))) => print(&text).map(|()| 0),
        Err(Stop::Dialect(Error::Version)) => {
            say!(
                "{name}: this is wasq {}, which answers as this version of Slurm does:",
                env!("CARGO_PKG_VERSION")
            );
            print(&format!("{VERSION}\n")).map(|()| 0)
        }
        Err(Stop::Dialect(error)) => {
            Err(Failure::exiting(error.exit_code(name), error.report(name)))
        }
        Err(Stop::Failure(failure)) => Err(failure.reworded(&format!("{name}: error: "), 1)),
    }
}

impl Call {
    /// Prints the warnings so far.
    fn warn(&mut self) {
        super::warn(&format!("{}: warning: ", self.name), &mut self.notices);
    }

    /// Gives a refused submission Slurm's words.
    fn refused(&self, tool: Tool, failure: impl Into<Failure>) -> Stop {
        match failure.into() {
            Failure::Refused(refusal) => {
                Error::Unusable(refusal_lines(tool, &refusal).join("\n")).into()
            }
            other => other.into(),
        }
    }
}

fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = std::io::stdout().lock();
    Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
}

/// Turns the numbers among `users` into names, and returns one that names no account.
fn resolve_users(users: &mut [String]) -> Option<String> {
    let mut unknown = None;
    for user in users {
        match user.parse() {
            Ok(uid) => User::from_uid(Uid::from_raw(uid))
                .into_iter()
                .flatten()
                .for_each(|found| *user = found.name),
            Err(_) if matches!(User::from_name(user), Ok(None)) => {
                unknown = Some(wasq_task::printable(user))
            }
            Err(_) => {}
        }
    }
    unknown
}
