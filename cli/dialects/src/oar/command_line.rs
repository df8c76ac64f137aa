//! What the command lines of all OAR commands share.

use std::ffi::{OsStr, OsString};

use wasq_core::JobId;
use wasq_task::OsText;

use super::{Notation, OarError};
use crate::common::{Given, Invalid, Notices, Opt, Options, Style, Takes, Word};

/// Programs look for this line to tell which OAR they talk to.
const VERSION: &str = "OAR version : 2.5.9 (wasq)\n";

/// What a command line asks for.
#[derive(Debug)]
pub enum Asked<T> {
    /// The command's work.
    Work(T),
    /// Its help or version, for stdout.
    Text(String),
}

/// The options that are not one command's own.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct General {
    help: bool,
    version: bool,
    pub notation: Option<Notation>,
}

/// The options of one command.
pub(super) trait CommandLine: Default + Sized + 'static {
    /// The start of its help.
    const USAGE: &str;
    const TABLES: &[&[Opt<Self>]];
    const STYLE: Style = Style::Mixed;

    fn general(&mut self) -> &mut General;

    /// Takes the words that are no options, and checks the whole.
    fn finish(&mut self, operands: Vec<Word>, notices: &mut Notices) -> Result<(), OarError>;

    fn help() -> String {
        let options = Options { tables: Self::TABLES, style: Self::STYLE };
        format!("{}\nOptions:\n{}", Self::USAGE, options.help())
    }

    fn read(
        mut self,
        words: Vec<OsString>,
        notices: &mut Notices,
    ) -> Result<Asked<Self>, OarError> {
        let options = Options { tables: Self::TABLES, style: Self::STYLE };
        let operands = options.parse(words, &mut self, notices)?;
        match self.general() {
            General { help: true, .. } => Ok(Asked::Text(Self::help())),
            General { version: true, .. } => Ok(Asked::Text(VERSION.into())),
            _ => self.finish(operands.words, notices).map(|()| Asked::Work(self)),
        }
    }
}

/// Stores an option's value.
pub(super) fn set<T>(field: &mut T, value: impl Into<T>) -> Result<(), Invalid> {
    *field = value.into();
    Ok(())
}

/// Adds the value of an option that may be repeated.
pub(super) fn add<T>(list: &mut Vec<T>, value: T) -> Result<(), Invalid> {
    list.push(value);
    Ok(())
}

pub(super) const fn about<T: CommandLine>() -> [Opt<T>; 2] {
    [
        Opt::flag(&["-h", "--help"], "Shows this help", |to, _| set(&mut to.general().help, true)),
        Opt::flag(&["-V", "--version"], "Shows which OAR these commands follow", |to, _| {
            set(&mut to.general().version, true)
        }),
    ]
}

pub(super) const fn notations<T: CommandLine>() -> [Opt<T>; 3] {
    [
        Opt::flag(&["-J", "--json"], "Answers in JSON", |to, _| {
            set(&mut to.general().notation, Notation::Json)
        }),
        Opt::flag(&["-Y", "--yaml"], "Answers in YAML", |to, _| {
            set(&mut to.general().notation, Notation::Yaml)
        }),
        Opt::refused(&["-X", "--xml", "-D", "--dumper"], Takes::Nothing, "use -J or -Y"),
    ]
}

pub(super) fn job_id(given: &Given<'_>) -> Result<JobId, Invalid> {
    Ok(JobId(given.parse().or(Err("expected a job id"))?))
}

/// Reads an operand as an id. The commands differ in their exit code for a bad one.
pub(super) fn operand_id(word: &OsStr, code: u8) -> Result<JobId, OarError> {
    word.to_str().and_then(|text| text.trim().parse().ok()).map(JobId).ok_or_else(|| {
        let word = OsText::from(word);
        OarError::misuse(code, format!("[ERROR] \"{word:.100}\" is not a valid job identifier"))
    })
}
