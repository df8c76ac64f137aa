//! OAR's commands.

mod change;
mod listings;
mod program;
mod shell;
mod sub;
mod tasks;

use std::ffi::OsString;
use std::io::Write;

use wasq_dialects::common::Notices;
use wasq_dialects::oar::change::Change;
use wasq_dialects::oar::{Asked, OarError};

use crate::failure::{Exit, Failure};

type Parser<T> = fn(Vec<OsString>, &mut Notices) -> Result<Asked<T>, OarError>;

pub fn run(name: &str, words: Vec<OsString>) -> Exit {
    let mut warnings =
        Warnings { prefix: format!("{name}: warning: "), notices: Notices::default() };
    let exit = match name {
        "oarsub" => sub::run(words, &mut warnings),
        "oarstat" => listings::stat(words, &mut warnings),
        "oarnodes" => listings::nodes(words, &mut warnings),
        "oarprint" => listings::print(words, &mut warnings),
        "oarsh" => shell::run(words, &mut warnings),
        "oarhold" => change::run(Change::hold, words, &mut warnings),
        "oarresume" => change::run(Change::resume, words, &mut warnings),
        _ => change::run(Change::delete, words, &mut warnings),
    };
    warnings.print();
    let code = if name == "oarsh" { wasq_dialects::oar::shell::FAILED } else { 1 };
    exit.map_err(|failure| failure.reworded(&format!("{name}: "), code))
}

/// What is still to be said on stderr.
struct Warnings {
    prefix: String,
    notices: Notices,
}

impl Warnings {
    fn print(&mut self) {
        super::warn(&self.prefix, &mut self.notices);
    }

    /// Reads a command line. One that asks for help gets it, and ends the command.
    fn parse<T>(&mut self, parser: Parser<T>, words: Vec<OsString>) -> Result<T, Failure> {
        match parser(words, &mut self.notices)? {
            Asked::Work(work) => Ok(work),
            Asked::Text(text) => {
                print(&text)?;
                Err(Failure::exiting(0, ""))
            }
        }
    }
}

fn print(text: &str) -> Result<(), Failure> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// Prints the part that OAR gives on stdout.
impl From<OarError> for Failure {
    fn from(error: OarError) -> Self {
        let (stdout, stderr) = error.streams();
        print(&stdout).err().unwrap_or_else(|| Self::exiting(error.exit_code(), stderr))
    }
}
