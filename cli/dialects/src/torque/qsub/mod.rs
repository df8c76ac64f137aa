//! `qsub`: from a command line and a script to a job.

mod date;
pub(super) mod depend;
mod error;
mod extras;
pub(super) mod options;
mod paths;
mod translate;
mod variables;

use std::ffi::OsString;
use std::path::PathBuf;

pub use date::StartTime;
pub use depend::{Depend, Follower};
pub use error::QsubError;
pub use options::{JobOptions, QSUB};
pub use translate::{Caller, Translated};

use super::quoted;
use crate::common::{Comments, Notices, Scan, directives, review_header, split_words};

/// What starts a directive, unless `-C` or `PBS_DPREFIX` says otherwise.
pub const PREFIX: &str = "#PBS";

/// What a job runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A script on stdin, or for an interactive job a shell.
    Stdin,
    /// A script or a wasm program in a file.
    File(PathBuf),
    /// A program and its arguments.
    Program(Vec<OsString>),
}

/// The words that `qsub` was given.
#[derive(Clone, Debug)]
pub struct CommandLine {
    /// What they say, with no script read.
    pub options: JobOptions,
    /// What is to run.
    pub source: Source,
    words: Vec<OsString>,
}

impl CommandLine {
    /// Reads the words.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, QsubError> {
        let mut options = JobOptions::default();
        let operands = QSUB.options().parse(words.clone(), &mut options, notices);
        let operands = operands
            .map_err(|error| QSUB.answer(&error).map_or_else(|| error.into(), QsubError::Usage))?;
        let is_program = operands.before_separator == Some(0);
        let operands: Vec<_> = operands.words.into_iter().map(|word| word.text).collect();
        let source = match &operands[..] {
            [] => Source::Stdin,
            _ if is_program => Source::Program(operands),
            _ if options.interactive && options.runs_operand => {
                let text = operands.join(" ".as_ref());
                Source::Program(vec!["/bin/sh".into(), "-c".into(), text])
            }
            [dash] if dash == "-" => Source::Stdin,
            [script] => Source::File(script.into()),
            [_, extra, ..] => {
                let extra = quoted(&extra.to_string_lossy());
                let cause = format!(
                    "index issues: {extra} follows the script; give its arguments with -F \"...\""
                );
                return Err(QsubError::Usage(QSUB.wrong(cause)));
            }
        };
        Ok(Self { options, source, words })
    }

    /// The options of `script` under those of the command line. `prefix` is `PBS_DPREFIX`.
    pub fn over(
        &self,
        script: &[u8],
        prefix: Option<&str>,
        notices: &mut Notices,
    ) -> Result<JobOptions, QsubError> {
        let prefix = self.options.prefix.as_deref().or(prefix).unwrap_or(PREFIX);
        let mut options = parse_script(script, prefix, notices)?;
        review_header(script, "qsub", &[prefix], notices);
        let mut resources = std::mem::take(&mut options.resources);
        // Its warnings were given the first time.
        QSUB.options().parse(self.words.clone(), &mut options, &mut Notices::default())?;
        resources.overlay(options.resources);
        Ok(JobOptions { resources, ..options })
    }
}

/// The options in a script's directives. A wasm program has none.
pub fn parse_script(
    script: &[u8],
    prefix: &str,
    notices: &mut Notices,
) -> Result<JobOptions, QsubError> {
    let mut options = JobOptions::default();
    if is_wasm(script) {
        return Ok(options);
    }
    let scan = Scan { prefix, ends_at_command: true, may_be_indented: true, continues: true };
    let found = directives(script, scan, notices)?;
    if script
        .iter()
        .take(50)
        .any(|&byte| byte.is_ascii_control() && !b"\t\n\r\x0c\x1b".contains(&byte))
    {
        let cause = " file must be an ascii script; `qsub -- PROGRAM` submits a native program";
        return Err(QsubError::Unusable(cause.to_owned()));
    }
    for directive in found {
        let origin = directive.origin;
        let words = split_words(&directive.text, origin, Comments::BetweenWords, notices)?;
        if let Some(extra) = QSUB.options().parse(words, &mut options, notices)?.words.first() {
            let extra = quoted(&extra.text.to_string_lossy());
            let cause = format!(
                "{origin}directive error: {extra} is no option, and a value holds no blank"
            );
            return Err(QsubError::Usage(QSUB.wrong(cause)));
        }
    }
    if options.prefix.take().is_some() {
        notices.note("-C is ignored in a script: give it on the command line");
    }
    Ok(options)
}

/// A module, which may follow the `#!` line that `mpicc` writes.
fn is_wasm(script: &[u8]) -> bool {
    let second_line =
        script.splitn(2, |&byte| byte == b'\n').nth(1).filter(|_| script.starts_with(b"#!"));
    second_line.unwrap_or(script).starts_with(b"\0asm")
}
