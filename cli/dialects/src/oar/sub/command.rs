//! A job's command is shell text. This tells which file it starts, and whether it needs a shell.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::common::{Comments, Notices, Origin, split_words};

/// What a shell expands.
const EXPANDED: &[u8] = b"$`*?[{~";
/// What ends a word and does more than a blank.
const OPERATORS: &[u8] = b";&|<>()\n";
/// A path is not looked for beyond this many blanks.
const MOST_BLANKS: usize = 16;

/// What follows a program's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// As shell text.
    pub text: OsString,
    /// As words, unless only a shell can tell what they come to.
    pub words: Option<Vec<OsString>>,
}

impl Arguments {
    pub(super) fn of_text(text: &[u8]) -> Self {
        let needs_shell =
            text.iter().any(|byte| EXPANDED.contains(byte) || OPERATORS.contains(byte));
        let words = shlex::bytes::split(text).filter(|_| !needs_shell);
        let words = words.map(|words| words.into_iter().map(OsString::from_vec).collect());
        Self { text: OsStr::from_bytes(text).to_owned(), words }
    }
}

/// One way to part a command into a program and the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The program's name or path.
    pub program: PathBuf,
    /// What follows, with its leading blank.
    pub rest: Arguments,
    /// A shell would read it so.
    pub is_the_shells: bool,
}

/// How a shell reads the start of `command`, if that can be told; then how a person might who has left
/// a path with blanks unquoted.
pub fn readings(command: &OsStr, home: Option<&Path>) -> Vec<Reading> {
    let text = command.as_bytes().trim_ascii();
    let reading = |program, rest, is_the_shells| Reading {
        program,
        rest: Arguments::of_text(rest),
        is_the_shells,
    };
    let (first, rest) = text.split_at(end_of_word(text));
    let shells = plain_path(first, home).map(|program| reading(program, rest, true));
    let blanks = (0..text.len()).filter(|&at| text[at] == b' ').take(MOST_BLANKS);
    let literal = blanks.chain([text.len()]).map(|end| text.split_at(end));
    let literal = literal.map(|(path, rest)| reading(OsStr::from_bytes(path).into(), rest, false));
    shells.into_iter().chain(literal).collect()
}

/// Shell text that gives exactly these words.
pub fn shell_text<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> OsString {
    // A NUL byte is let through here, to be refused with the job.
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    OsString::from_vec(quoter.join(words.into_iter().map(OsStr::as_bytes)).unwrap_or_default())
}

fn end_of_word(text: &[u8]) -> usize {
    let (mut open, mut is_escaped) = (None, false);
    let ends = |&byte: &u8| {
        match (byte, open) {
            _ if std::mem::take(&mut is_escaped) => {}
            (b'\\', None | Some(b'"')) => is_escaped = true,
            (b'\'' | b'"', None) => open = Some(byte),
            (_, Some(quote)) => open = open.filter(|_| quote != byte),
            (_, None) => return byte.is_ascii_whitespace() || OPERATORS.contains(&byte),
        }
        false
    };
    text.iter().position(ends).unwrap_or(text.len())
}

/// The path that `word` names, unless it is a comment or an assignment, or has parts to expand.
fn plain_path(word: &[u8], home: Option<&Path>) -> Option<PathBuf> {
    let in_home = [&b"~/"[..], b"$HOME/", b"${HOME}/"].iter().find_map(|it| word.strip_prefix(*it));
    let (start, word) = match in_home {
        Some(rest) => (home?, rest),
        None => (Path::new(""), word),
    };
    let assigns = word.split(|&byte| byte == b'/').next()?.contains(&b'=');
    if assigns || word.iter().any(|byte| EXPANDED.contains(byte)) {
        return None;
    }
    let mut typographic = Notices::default();
    let words = split_words(word, Origin::CommandLine, Comments::BetweenWords, &mut typographic);
    match &words.ok()?[..] {
        // A shell knows nothing of typography, and looks for a file of this very name.
        _ if !typographic.is_empty() => Some(start.join(OsStr::from_bytes(word))),
        [only] => Some(start.join(&only.text)),
        _ => None,
    }
}
