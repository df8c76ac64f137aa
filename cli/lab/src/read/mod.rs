//! From a lab file to a [`Lab`], or to the line and cause of its first mistake.

mod build;
mod folder;
mod settings;
mod test;

use std::io;
use std::path::{Path, PathBuf};

use wasq_toml::{Read, Table, Value, file};

use crate::Lab;
use folder::Folder;

const SETTINGS: [&str; 4] = ["title", "toolchain", "source", "reference"];
const SECTIONS: [&str; 4] = ["build", "defaults", "group", "test"];

/// Why a lab file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// It cannot be read.
    #[error("cannot read the lab file {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It holds a mistake.
    #[error("{}, line {line}: {cause}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Where the mistake is, from 1.
        line: usize,
        /// What it is.
        cause: String,
    },
}

impl Lab {
    /// Reads a lab file, and all the data that it names.
    pub fn read(path: &Path) -> Result<Self, LabError> {
        let bytes =
            file::read(path).map_err(|cause| LabError::Unreadable { path: path.into(), cause })?;
        let text = file::decode(&bytes);
        let folder = Folder::new(path.parent().unwrap_or(Path::new("")));
        let lab = file::parse(&text).and_then(|document| {
            read(Value::new("", &document).table(&[SETTINGS, SECTIONS].concat())?, &folder)
        });
        lab.map_err(|mut mistake| {
            if mistake.stray_key.is_some_and(|key| SETTINGS.contains(&&*key)) {
                mistake.cause +=
                    "; as a setting of the whole lab it must come before the first [section]";
            }
            let (line, cause) = (file::line_of(&text, mistake.at), mistake.cause);
            LabError::Invalid { path: path.into(), line, cause: wasq_task::printable(&cause) }
        })
    }
}

fn read(top: Table, folder: &Folder) -> Read<Lab> {
    let names_toolchain = top.get("toolchain", toolchain)?.is_some();
    // Before anything is said to be missing, since it may only be in the wrong place.
    let tests = test::Sections::of(top)?;
    let build = build::read(top, folder)?;
    let reference = top.get("reference", |value| folder.existing(value))?;
    let context = settings::Context {
        folder,
        is_native: build.is_native(),
        has_reference: reference.is_some(),
    };
    Ok(Lab {
        title: top.get("title", Value::text)?.unwrap_or_else(|| build.sources[0].clone()),
        tests: tests.read(context)?,
        names_toolchain,
        build,
        reference,
    })
}

fn toolchain(value: Value) -> Read<()> {
    let (named, ours) = (value.count()?, wasq_toolchain::VERSION);
    if named == ours {
        return Ok(());
    }
    Err(value.mistake(format_args!(
        "this wasq has toolchain {ours}, so marks could differ from those under {named}; use a \
         release that has {named}, or write {ours} here and run `wasq lab check`"
    )))
}

/// The arguments of a command. One text is refused, since it would not be split as a shell does.
fn words(value: Value) -> Read<Vec<String>> {
    let wanted = "a list with one text for each word, such as [\"-n\", \"10\"]";
    value.raw().as_array().ok_or_else(|| value.expected(wanted))?;
    value.each(word)
}

/// Text that a program can be handed. A whole number stands for its digits.
fn word(value: Value) -> Read<String> {
    if value.raw().is_integer() {
        return value.integer(i64::MIN..=i64::MAX).map(|number| number.to_string());
    }
    let text = value.str()?;
    if text.contains('\0') || text.len() > 100_000 {
        return Err(value.mistake("it must be at most 100,000 bytes long, with no NUL byte"));
    }
    Ok(text.to_owned())
}
