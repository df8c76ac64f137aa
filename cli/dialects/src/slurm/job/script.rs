//! Batch scripts and their `#SBATCH` lines.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use wasq_core::Timestamp;
use wasq_task::Environment;

use super::{Asked, Tool};
use crate::common::{
    Comments, Notices, Origin, Scan, Word, directives, lines, review_header, split_words,
};
use crate::slurm::Error;
use crate::torque;

const WASM_MAGIC: &[u8] = b"\0asm";

/// Where `sbatch` gets its script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// It is made from `--wrap`.
    Wrapped(Vec<u8>),
    /// From a file.
    File(PathBuf),
    /// From stdin.
    Input,
}

impl Source {
    /// What a script that comes from no file is called in its job.
    pub const UNNAMED: &str = "slurm_script";

    /// What a command line names.
    pub fn of(asked: &Asked) -> Result<Self, Error> {
        match (&asked.wrap, asked.command.first()) {
            (Some(_), Some(_)) => Err(Error::WrapWithScript),
            (Some(text), None) => {
                let head = b"#!/bin/sh\n# This script was created by sbatch --wrap.\n\n";
                Ok(Self::Wrapped([head, text.as_bytes(), b"\n"].concat()))
            }
            (None, Some(path)) if **path != *"/dev/stdin" => Ok(Self::File(path.as_path().into())),
            (None, _) => Ok(Self::Input),
        }
    }
}

/// Reads what a script's directives ask for.
pub fn parse_script(script: &[u8], now: Timestamp, notices: &mut Notices) -> Result<Asked, Error> {
    Asked::of_script(script, false, now, notices)
}

impl Asked {
    /// What `sbatch` is asked for in all: `self` is what its variables and `words` say alone.
    pub fn with_script(
        &self,
        script: &[u8],
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let from_script = match self.wrap {
            Some(_) => Self { now: self.now, ..Self::default() },
            None => Self::of_script(script, self.ignore_pbs, self.now, notices)?,
        };
        from_script.overridden(words, env, notices)
    }

    fn of_script(
        script: &[u8],
        ignore_pbs: bool,
        now: Timestamp,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut asked = Self { tool: Tool::Sbatch, now, ignore_pbs, ..Self::default() };
        if is_wasm(script)? {
            return Ok(asked);
        }
        if let Some((origin, _)) = lines(script)?.find(|(_, line)| line.contains(&0)) {
            return Err(Error::NulByte(origin));
        }
        review_header(script, "sbatch", &["#SBATCH", "#SLURM", "#PBS"], notices);
        let old = words_of(script, "#SLURM", notices)?;
        if let Some(first) = old.first() {
            notices.add(first.origin, "#SLURM is read as #SBATCH, which is its name today");
        }
        let words = [old, words_of(script, "#SBATCH", notices)?].concat();
        let has_own = !words.is_empty();
        asked.read_directives(words, notices)?;
        if let Some((origin, _)) = lines(script)?.find(|(_, line)| line.starts_with(b"#BSUB")) {
            notices.add(origin, "#BSUB lines are ignored");
        }
        if !asked.ignore_pbs {
            let borrowed = torque::as_sbatch_options(script);
            borrowed.warnings.iter().for_each(|warning| notices.note(warning));
            if has_own && !borrowed.words.is_empty() {
                notices.note("#PBS lines override #SBATCH lines, unless --ignore-pbs is given");
            }
            let origin = Origin::Variable("#PBS");
            let words = borrowed.words.into_iter().map(|text| Word { text, origin });
            asked.read_directives(words.collect(), notices)?;
        }
        Ok(asked)
    }

    fn read_directives(&mut self, words: Vec<Word>, notices: &mut Notices) -> Result<(), Error> {
        match self.read(words, notices)?.into_iter().next() {
            Some(Word { text, .. }) if text == "hetjob" || text == "packjob" => {
                Err(Error::unusable("heterogeneous jobs are not provided; submit each part alone"))
            }
            Some(Word { text, origin }) => Err(Error::StrayWord { origin, word: text.into() }),
            None => Ok(()),
        }
    }
}

/// Whether it is a wasm program, perhaps behind a launcher line. What is neither that nor a script is
/// refused.
fn is_wasm(script: &[u8]) -> Result<bool, Error> {
    let mut lines = lines(script)?.map(|(_, line)| line);
    match lines.next() {
        None => Err(Error::EmptyScript),
        Some(first) if first.starts_with(WASM_MAGIC) => Ok(true),
        Some(first) if first.starts_with(b"#!") => {
            Ok(lines.next().is_some_and(|second| second.starts_with(WASM_MAGIC)))
        }
        Some(_) if script.trim_ascii().is_empty() => Err(Error::BlankScript),
        Some(_) => Err(Error::NoInterpreterLine),
    }
}

/// All directives form one command line, so a value may stand on the line after its option.
fn words_of(script: &[u8], prefix: &str, notices: &mut Notices) -> Result<Vec<Word>, Error> {
    let scan = Scan { prefix, ends_at_command: true, may_be_indented: false, continues: false };
    let mut words = Vec::new();
    for directive in directives(script, scan, notices)? {
        words.extend(split_words(&directive.text, directive.origin, Comments::Anywhere, notices)?);
    }
    Ok(words)
}
