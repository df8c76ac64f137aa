//! `oarprint`: the resources of a job, one line for each value of a property.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;

use wasq_task::{Properties, printable};

use super::command_line::{CommandLine, General, about, set};
use super::resource::{self, WITHIN_NODE};
use super::{Asked, OarError};
use crate::common::{Notices, Opt, Takes, Word, lines};

const FAILED: u8 = 255;

/// What `oarprint` is asked.
#[derive(Debug, Default)]
pub struct Print {
    general: General,
    /// The file of resource properties, if not the job's own. `-` is stdin.
    pub file: Option<PathBuf>,
    key: Option<String>,
    shown: Option<String>,
    format: Option<String>,
    token: Option<String>,
    separator: Option<String>,
    lists_names: bool,
}

const ROWS: &[Opt<Print>] = &[
    Opt::value(
        &["-f", "--file"],
        "FILE",
        "Reads the resources from FILE; - is stdin",
        |to, given| set(&mut to.file, PathBuf::from(given.os())),
    ),
    Opt::value(&["-P", "--properties"], "A,B", "Shows these instead of the key", |to, given| {
        set(&mut to.shown, given.mended()?.to_lowercase())
    }),
    Opt::value(&["-F", "--format"], "TEXT", "Lays out a line; each % takes one", |to, given| {
        set(&mut to.format, given.lossy())
    }),
    Opt::value(&["-T", "--token"], "TEXT", "Stands in the format instead of %", |to, given| {
        set(&mut to.token, Some(given.lossy()).filter(|token| !token.is_empty()))
    }),
    Opt::value(
        &["-C", "--comma"],
        "TEXT",
        "Parts several values instead of a comma",
        |to, given| set(&mut to.separator, given.lossy()),
    ),
    Opt::flag(&["-l", "--list"], "Lists the properties", |to, _| set(&mut to.lists_names, true)),
    Opt::ignored(&["-d", "--debug"], Takes::Nothing, "there is nothing more to show"),
];

impl CommandLine for Print {
    const USAGE: &str = "Usage: oarprint [options] KEY\n\
        Prints a line for each value that the property KEY has among the job's resources.";
    const TABLES: &[&[Opt<Self>]] = &[ROWS, &about()];

    fn general(&mut self) -> &mut General {
        &mut self.general
    }

    fn finish(&mut self, operands: Vec<Word>, _: &mut Notices) -> Result<(), OarError> {
        match &operands[..] {
            [key] => self.key = Some(key.text.to_string_lossy().to_lowercase()),
            [] if self.lists_names => {}
            [] => return Err(failure("Need a property name")),
            _ => return Err(failure("Give one property as the key, and others with -P")),
        }
        Ok(())
    }
}

impl Print {
    /// Reads the command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Self::default().read(words, notices)
    }

    /// What to print for this file of resource properties.
    pub fn render(&self, file: &[u8]) -> Result<String, OarError> {
        let resources = read_resources(file)?;
        let first = resources.first().ok_or_else(|| failure("no input data available"))?;
        let Some(key) = self.key.as_deref().filter(|_| !self.lists_names) else {
            let names: Vec<_> = first.keys().map(String::as_str).collect();
            return Ok(format!("List of properties:\n{}\n", names.join(", ")));
        };
        let shown: Vec<_> =
            self.shown.as_deref().unwrap_or(key).split(',').map(str::trim).collect();
        let is_known =
            |name: &&&str| resources.iter().any(|resource| resource.contains_key(**name));
        if let Some(unknown) = [key].iter().chain(&shown).find(|name| !is_known(name)) {
            return Err(failure(&format!("Unknown property '{:.100}'", printable(unknown))));
        }

        let (mut groups, mut places) = (Vec::<Vec<&Properties>>::new(), HashMap::new());
        for resource in resources.iter().filter(|resource| resource.contains_key(key)) {
            let place = *places.entry(identity(resource, key)).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(resource);
        }
        let values = |group: &[&Properties], name: &str| {
            let mut seen = HashSet::new();
            let distinct = group.iter().filter(|resource| seen.insert(identity(resource, name)));
            let values: Vec<_> = distinct.filter_map(|it| Some(it.get(name)?.as_str())).collect();
            values.join(self.separator.as_deref().unwrap_or(","))
        };
        let line = |group: &Vec<_>| self.line(shown.iter().map(|name| values(group, name)));
        Ok(groups.iter().map(line).collect())
    }

    /// Values for which the format has no place follow it, parted by blanks.
    fn line(&self, values: impl Iterator<Item = String>) -> String {
        let token = self.token.as_deref().unwrap_or("%");
        let mut around = self.format.as_deref().unwrap_or_default().split_terminator(token);
        let mut line = around.next().unwrap_or_default().to_owned();
        let mut values = values.peekable();
        while let Some(value) = values.next() {
            line.push_str(&value);
            line.push_str(around.next().unwrap_or(if values.peek().is_some() { " " } else { "" }));
        }
        line + "\n"
    }
}

fn identity<'a>(resource: &'a Properties, name: &str) -> [Option<&'a String>; 2] {
    [resource.get(name), resource.get("host").filter(|_| WITHIN_NODE.contains(&name))]
}

fn read_resources(file: &[u8]) -> Result<Vec<Properties>, OarError> {
    let lines = lines(file).map_err(|error| failure(&error.to_string()))?;
    let read = |(origin, line)| {
        resource::parse_line(&String::from_utf8_lossy(line))
            .ok_or_else(|| failure(&format!("{origin}expected NAME = 'VALUE' , NAME = 'VALUE'")))
    };
    lines.filter(|(_, line)| !line.trim_ascii().is_empty()).map(read).collect()
}

fn failure(cause: &str) -> OarError {
    OarError::misuse(FAILED, format!("oarprint: {cause}"))
}
