//! What all the commands do with their words: `--help`, `--version`, and saying what is wrong.

use std::ffi::OsString;
use std::fmt::Display;

use crate::common::{Notices, Operands, Opt, OptionError, Options, Style};

/// A command line that asks for no work, or that is wrong.
#[derive(Debug)]
pub enum Asked {
    /// This goes to stdout, and the command succeeds.
    Text(String),
    /// This goes to stderr, and the command exits with [`Asked::MISUSE`].
    Wrongly(String),
}

impl Asked {
    /// The exit code for a wrong command line.
    pub const MISUSE: u8 = 2;
}

/// A command's name, synopsis and options.
pub struct Usage<T: 'static> {
    pub(super) name: &'static str,
    pub(super) synopsis: &'static str,
    pub(super) tables: &'static [&'static [Opt<T>]],
    pub(super) style: Style,
}

impl<T> Usage<T> {
    pub(super) fn options(&self) -> Options<'static, T> {
        Options { tables: self.tables, style: self.style }
    }

    /// The synopsis, and where to learn more.
    pub fn short(&self) -> String {
        let Self { name, synopsis, .. } = self;
        format!("usage: {name} {synopsis}\n`{name} --help` lists the options.")
    }

    /// Says what is wrong with the command line.
    pub fn wrong(&self, cause: impl Display) -> Asked {
        Asked::Wrongly(format!("{}: {cause}\n{}", self.name, self.short()))
    }

    /// What `error` comes to. `--help` and `--version` are in no table, so they arrive as one.
    pub(super) fn answer(&self, error: &OptionError) -> Option<Asked> {
        let Self { name, synopsis, .. } = self;
        match error.option.as_str() {
            "--help" => Some(format!("usage: {name} {synopsis}\n\n{}", self.options().help())),
            "--version" => Some(format!("Version: {} (wasq)\n", env!("CARGO_PKG_VERSION"))),
            _ => None,
        }
        .map(Asked::Text)
    }
}

impl<T: Default> Usage<T> {
    /// Reads a command line.
    pub fn parse(
        &self,
        words: Vec<OsString>,
        notices: &mut Notices,
    ) -> Result<(T, Operands), Asked> {
        let mut options = T::default();
        match self.options().parse(words, &mut options, notices) {
            Ok(operands) => Ok((options, operands)),
            Err(error) => Err(self.answer(&error).unwrap_or_else(|| self.wrong(error))),
        }
    }
}

/// Sets a field, in a table of options.
pub(super) fn set<T, E>(field: &mut T, value: T) -> Result<(), E> {
    *field = value;
    Ok(())
}

/// The operands as text.
pub(super) fn texts(operands: Operands) -> Vec<String> {
    operands.words.iter().map(|word| word.text.to_string_lossy().trim().to_owned()).collect()
}
