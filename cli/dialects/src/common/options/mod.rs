//! Options as tables, read the way `getopt_long` reads them.
//!
//! Every option in a table is honoured, ignored with a warning or refused with a reason.

mod error;
mod parser;

use std::ffi::OsStr;
use std::fmt::{Display, Write};
use std::str::FromStr;

pub use error::{Mistake, OptionError};

use super::typography::{self, Lookalike};
use super::{Notices, Origin, Word};

/// Why an option's value is refused. `"text".into()` and `?` both make one.
pub type Invalid = Box<dyn std::error::Error + Send + Sync>;

type Setter<T> = fn(&mut T, &mut Given<'_>) -> Result<(), Invalid>;

/// Whether an option has a value, and what the help calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// None.
    Nothing,
    /// One, joined to it or as the next word.
    Value(&'static str),
    /// One if it is joined to it.
    Optional(&'static str),
    /// One if it is joined to it, or if the next word is no option.
    MaybeNext(&'static str),
    /// The next two words; see [`Given::second`].
    Pair(&'static str),
}

enum Action<T> {
    Set(Setter<T>),
    Ignore,
    Refuse,
}

/// One row of a table of options, which fill in a `T`.
pub struct Opt<T> {
    /// Its spellings, such as `-n` and `--ntasks`.
    pub names: &'static [&'static str],
    /// Whether it has a value.
    pub takes: Takes,
    /// What it does, or why it does nothing.
    text: &'static str,
    action: Action<T>,
}

impl<T> Opt<T> {
    /// An option that is honoured. With no help text it is left out of the help.
    pub const fn new(
        names: &'static [&'static str],
        takes: Takes,
        help: &'static str,
        set: Setter<T>,
    ) -> Self {
        Self { names, takes, text: help, action: Action::Set(set) }
    }

    /// One with no value.
    pub const fn flag(names: &'static [&'static str], help: &'static str, set: Setter<T>) -> Self {
        Self::new(names, Takes::Nothing, help, set)
    }

    /// One that needs a value.
    pub const fn value(
        names: &'static [&'static str],
        placeholder: &'static str,
        help: &'static str,
        set: Setter<T>,
    ) -> Self {
        Self::new(names, Takes::Value(placeholder), help, set)
    }

    /// One that is accepted with the warning `NAME is ignored: WHY`.
    pub const fn ignored(names: &'static [&'static str], takes: Takes, why: &'static str) -> Self {
        Self { names, takes, text: why, action: Action::Ignore }
    }

    /// One that the job cannot do without, and that wasq does not provide.
    pub const fn refused(names: &'static [&'static str], takes: Takes, why: &'static str) -> Self {
        Self { names, takes, text: why, action: Action::Refuse }
    }
}

/// One use of an option, as its row's function sees it.
pub struct Given<'a> {
    /// The option's spelling in its table.
    pub name: &'static str,
    /// Where it was written.
    pub origin: Origin,
    /// Its value, if it has one.
    pub value: Option<&'a OsStr>,
    /// The second value of a [`Takes::Pair`].
    pub second: Option<&'a OsStr>,
    /// Takes warnings.
    pub notices: &'a mut Notices,
}

impl<'a> Given<'a> {
    /// The value as it was written, for a path or an argument. It is empty if there is none.
    pub fn os(&self) -> &'a OsStr {
        self.value.unwrap_or_default()
    }

    /// The value as text.
    pub fn text(&self) -> Result<&'a str, Invalid> {
        Ok(self.os().to_str().ok_or("it is not UTF-8 text")?)
    }

    /// The value as a name or comment, where bytes that are no UTF-8 need not stop the job.
    pub fn lossy(&self) -> String {
        self.os().to_string_lossy().into_owned()
    }

    /// The value as an expression, with [`typography::mend`] applied.
    pub fn mended(&mut self) -> Result<String, Invalid> {
        Ok(typography::mend(self.text()?, self.origin, self.notices))
    }

    /// The value as a number, or anything else that parses.
    pub fn parse<N: FromStr<Err: Into<Invalid>>>(&self) -> Result<N, Invalid> {
        self.text()?.trim().parse().map_err(Into::into)
    }

    /// The value as a whole number of at least 1.
    pub fn count(&self) -> Result<u32, Invalid> {
        let count = self.parse().ok().filter(|&count| count > 0);
        Ok(count.ok_or("expected a whole number of at least 1")?)
    }

    /// Adds a warning about this use.
    pub fn warn(&mut self, text: impl Display) {
        self.notices.add(self.origin, text);
    }
}

/// How a command reads its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Options may follow operands.
    Mixed,
    /// The first operand ends the options, because what follows belongs to a program.
    OptionsFirst,
    /// The same, and one dash or two may start any option, which is never abbreviated or bundled.
    OneDash,
}

/// The words that are no options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operands {
    /// In order.
    pub words: Vec<Word>,
    /// How many came before `--`, if that was given.
    pub before_separator: Option<usize>,
}

/// The options of one command. A name in an earlier table hides the same name in a later one.
pub struct Options<'a, T> {
    /// Its rows.
    pub tables: &'a [&'a [Opt<T>]],
    /// How it reads them.
    pub style: Style,
}

impl<T> Options<'_, T> {
    /// Applies the options among `words` to `target`, in order.
    ///
    /// Typographic dashes, blanks and quotes are read as meant, with a warning. A value that is refused
    /// as it stands is tried once more with them replaced, so a row's function must change nothing
    /// before it has accepted its value.
    pub fn parse(
        &self,
        words: impl IntoIterator<Item = impl Into<Word>>,
        target: &mut T,
        notices: &mut Notices,
    ) -> Result<Operands, OptionError> {
        parser::parse(self, words.into_iter().map(Into::into).collect(), target, notices)
    }

    /// The row of a name that is spelled in full, with its dashes.
    pub fn row(&self, name: &str) -> Option<&Opt<T>> {
        self.spellings().find(|&(spelling, _)| spelling == name).map(|(_, row)| row)
    }

    /// Applies one option whose name and value are already apart, as in a variable.
    pub fn apply(
        &self,
        name: &str,
        value: Option<&OsStr>,
        origin: Origin,
        target: &mut T,
        notices: &mut Notices,
    ) -> Result<(), OptionError> {
        let (name, row) = parser::look_up(self, name, origin)?;
        let value = value.filter(|_| row.takes != Takes::Nothing);
        row.apply(target, &mut Given { name, origin, value, second: None, notices })
    }

    /// The options that are honoured, each with what it does.
    pub fn help(&self) -> String {
        let mut help = String::new();
        for row in self.tables.iter().copied().flatten() {
            let is_its_own = |name: &&str| self.row(name).is_some_and(|own| std::ptr::eq(own, row));
            let names: Vec<_> = row.names.iter().copied().filter(is_its_own).collect();
            if names.is_empty() || row.text.is_empty() || !matches!(row.action, Action::Set(_)) {
                continue;
            }
            let usage = match row.takes {
                Takes::Nothing => names.join(", "),
                Takes::Value(value) | Takes::Pair(value) => format!("{} {value}", names.join(", ")),
                Takes::Optional(value) => format!("{}[={value}]", names.join(", ")),
                Takes::MaybeNext(value) => format!("{} [{value}]", names.join(", ")),
            };
            // Writing to a string cannot fail.
            let _ = writeln!(help, "  {usage:<32}  {}", row.text);
        }
        help
    }

    fn spellings(&self) -> impl Iterator<Item = (&'static str, &Opt<T>)> {
        let rows = self.tables.iter().copied().flatten();
        rows.flat_map(|row| row.names.iter().map(move |&name| (name, row)))
    }
}

impl<T> Opt<T> {
    fn apply(&self, target: &mut T, given: &mut Given<'_>) -> Result<(), OptionError> {
        let (name, origin) = (given.name, given.origin);
        let error = |mistake| OptionError { origin, option: name.to_owned(), mistake };
        let set = match self.action {
            Action::Set(set) => set,
            Action::Refuse => return Err(error(Mistake::Refused { why: self.text })),
            Action::Ignore => {
                given.warn(format_args!("{name} is ignored: {}", self.text));
                return Ok(());
            }
        };
        let Err(cause) = set(target, given) else { return Ok(()) };
        let lookalike = Lookalike::first_in(given.os().as_encoded_bytes());
        if let (Some(_), Ok(written)) = (lookalike, given.text()) {
            let plain = typography::mend(written, origin, &mut Notices::default());
            let (value, second) = (Some(OsStr::new(plain.trim())), given.second);
            if set(target, &mut Given { name, origin, value, second, notices: given.notices })
                .is_ok()
            {
                typography::mend(written, origin, given.notices);
                return Ok(());
            }
        }
        Err(error(Mistake::BadValue { value: given.os().into(), cause, lookalike }))
    }
}
