//! What every Slurm command takes, and how one reads its words.

use std::ffi::OsString;

use wasq_protocol::SiteView;
use wasq_task::{Environment, OsText};

use super::Error;
use crate::common::{Notices, Opt, OptionError, Options, Origin, Style, Takes, Word};

/// The version whose behaviour is followed, as programs that choose their options by it expect to read.
pub const VERSION: &str = "slurm-wlm 22.05.8";

/// The options that all commands have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct General {
    /// Say more.
    pub verbose: bool,
    /// Say only what goes wrong.
    pub quiet: bool,
    /// The clusters that `-M` names.
    pub clusters: Vec<String>,
    help: bool,
    version: bool,
}

impl General {
    /// Refuses a `-M` that leaves this site out.
    pub fn check_cluster(&self, site: &SiteView) -> Result<(), Error> {
        let is_here = |name: &String| name == "all" || *name == site.name;
        match self.clusters.first() {
            Some(other) if !self.clusters.iter().any(is_here) => Err(Error::unusable(
                format_args!("there is no cluster '{other}'; this one is '{}'", site.name),
            )),
            _ => Ok(()),
        }
    }
}

/// A command's usage and options.
pub(super) struct Command<T: 'static> {
    pub usage: &'static str,
    pub tables: &'static [&'static [Opt<T>]],
    pub style: Style,
    /// Variables that stand for options.
    pub variables: &'static [(&'static str, &'static str)],
}

impl<T: AsMut<General>> Command<T> {
    /// Applies the variables and then the command line. Returns the operands.
    pub fn read(
        &self,
        words: &[OsString],
        env: &Environment,
        target: &mut T,
        notices: &mut Notices,
    ) -> Result<Vec<OsString>, Error> {
        self.read_variables(env, target, notices)?;
        let operands = self.read_words(words.iter().map(Word::from).collect(), target, notices)?;
        Ok(operands.into_iter().map(|word| word.text).collect())
    }

    pub fn read_words(
        &self,
        words: Vec<Word>,
        target: &mut T,
        notices: &mut Notices,
    ) -> Result<Vec<Word>, Error> {
        self.with_options(|options| {
            let parsed = options.parse(words, target, notices);
            if target.as_mut().help {
                return Err(Error::Help(format!("Usage: {}\n\n{}", self.usage, options.help())));
            }
            if target.as_mut().version {
                return Err(Error::Version);
            }
            Ok(parsed.map_err(|error| named(options, error))?.words)
        })
    }

    pub fn read_variables(
        &self,
        env: &Environment,
        target: &mut T,
        notices: &mut Notices,
    ) -> Result<(), Error> {
        self.with_options(|options| {
            for &(variable, option) in self.variables {
                let Some(value) = env.get(&OsText::from(variable)) else { continue };
                let is_flag = options.row(option).is_some_and(|row| row.takes == Takes::Nothing);
                if value.is_empty() || is_flag && ["0", "no"].iter().any(|no| **value == **no) {
                    continue;
                }
                let origin = Origin::Variable(variable);
                let applied = options.apply(option, Some(value), origin, target, notices);
                applied.map_err(|error| named(options, error))?;
            }
            Ok(())
        })
    }

    fn with_options<R>(&self, work: impl FnOnce(&Options<'_, T>) -> R) -> R {
        let general = general_options();
        let tables: Vec<_> = self.tables.iter().copied().chain([&general[..]]).collect();
        work(&Options { tables: &tables, style: self.style })
    }
}

fn named<T>(options: &Options<'_, T>, error: OptionError) -> Error {
    let names = options.row(&error.option).map_or(&[][..], |row| row.names);
    let long_name = names.iter().find(|name| name.starts_with("--")).unwrap_or(&"option");
    Error::Option { error: Box::new(error), long_name }
}

/// Stores an option's value, for rows that need do nothing more.
pub(super) fn set<V>(place: &mut V, value: V) -> Result<(), crate::common::Invalid> {
    *place = value;
    Ok(())
}

/// Adds the items of a list with commas.
pub(super) fn add(list: &mut Vec<String>, text: &str) -> Result<(), crate::common::Invalid> {
    list.extend(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from));
    Ok(())
}

fn general_options<T: AsMut<General>>() -> [Opt<T>; 6] {
    [
        Opt::value(
            &["-M", "--clusters", "--cluster"],
            "NAME",
            "this site's name, or all",
            |t: &mut T, v| add(&mut t.as_mut().clusters, v.text()?),
        ),
        // There is one cluster, so these change nothing.
        Opt::flag(&["--local", "--federation"], "", |_, _| Ok(())),
        Opt::flag(&["-Q", "--quiet"], "say only what goes wrong", |t: &mut T, _| {
            set(&mut t.as_mut().quiet, true)
        }),
        Opt::flag(&["-v", "--verbose"], "say more", |t: &mut T, _| {
            set(&mut t.as_mut().verbose, true)
        }),
        Opt::flag(
            &["-V", "--version"],
            "print the Slurm version that is followed",
            |t: &mut T, _| set(&mut t.as_mut().version, true),
        ),
        Opt::flag(&["-h", "--help", "--usage"], "print this", |t: &mut T, _| {
            set(&mut t.as_mut().help, true)
        }),
    ]
}

/// Lets a command's options hold the general ones in a field named `general`.
macro_rules! has_general {
    ($options:ty) => {
        impl AsMut<$crate::slurm::General> for $options {
            fn as_mut(&mut self) -> &mut $crate::slurm::General {
                &mut self.general
            }
        }
    };
}
pub(super) use has_general;

/// Refuses operands, for a command that takes none.
pub(super) fn no_operands(operands: &[OsString]) -> Result<(), Error> {
    match operands.first() {
        Some(word) => Err(Error::unusable(format_args!("Unrecognized option: {}", word.display()))),
        None => Ok(()),
    }
}
