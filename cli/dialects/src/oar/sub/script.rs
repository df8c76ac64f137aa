//! `#OAR` lines. Each holds one option, whose value is the rest of the line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::options::{JOB_ROWS, Sub};
use crate::common::typography::Lookalike;
use crate::common::{
    Directive, Notices, Options, Origin, Scan, Style, Word, directives, lines, review_header,
};
use crate::oar::OarError;

const SCAN: Scan<'static> =
    Scan { prefix: "#OAR", ends_at_command: false, may_be_indented: false, continues: false };
const QUOTES: [(&str, &str); 4] = [("\"", "\""), ("'", "'"), ("“", "”"), ("‘", "’")];

/// The options in the `#OAR` lines of `script`, which messages call `file`. `None` if it has none.
pub fn parse_script(
    script: &[u8],
    file: &OsStr,
    notices: &mut Notices,
) -> Result<Option<Sub>, OarError> {
    let found = directives(script, SCAN, notices).map_err(|error| OarError::File {
        action: "read the file",
        file: file.into(),
        cause: error.to_string(),
    })?;
    review(script, notices);
    let options = Options { tables: &[JOB_ROWS], style: Style::Mixed };
    let mut sub = None;
    for Directive { origin, text } in found.into_iter().filter(|line| !line.text.is_empty()) {
        let words = words(&text, origin, notices).into_iter().map(|text| Word { text, origin });
        let cause = match options.parse(words, sub.get_or_insert_default(), notices) {
            Ok(operands) if operands.words.is_empty() => continue,
            Ok(_) => format!("{origin}expected one option, with its value if it takes one"),
            Err(error) => error.to_string(),
        };
        let (file, text) = (file.into(), OsStr::from_bytes(&text).into());
        return Err(OarError::Directive { file, text, cause });
    }
    Ok(sub)
}

/// Warns of what is amiss in a script's header, whether or not its `#OAR` lines are read.
pub fn review(script: &[u8], notices: &mut Notices) {
    review_header(script, "oarsub", &[SCAN.prefix], notices);
}

/// The line at which a shell would meet a NUL byte. An archive may follow a script's `exit` or `exec`.
pub fn line_with_nul(script: &[u8]) -> Option<Origin> {
    fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
        line.split(|byte| byte.is_ascii_whitespace() || *byte == b';')
    }
    let mut lines = lines(script).ok()?.peekable();
    let interpreter = lines.peek()?.1.strip_prefix(b"#!");
    if interpreter.is_some_and(|line| !words(line).any(|word| word.ends_with(b"sh"))) {
        return None;
    }
    let leaves = |line| words(line).any(|word| matches!(word, b"exit" | b"exec"));
    let (origin, line) = lines.find(|(_, line)| line.contains(&0) || leaves(line))?;
    line.contains(&0).then_some(origin)
}

/// The option, and its value if it has one.
///
/// OAR keeps a comment, quotes and a leading `=` in the value. In a name they do no harm, and but for
/// the `=` they stay. Anywhere else they would cost the job, so they are read as meant.
fn words(line: &[u8], origin: Origin, notices: &mut Notices) -> Vec<OsString> {
    let (option, mut value) = split_option(line, origin, notices);
    let meant = unquoted(before_comment(value));
    let holds_option = meant.windows(3).any(|part| part.starts_with(b" -") && part[2] > b'9');
    if matches!(option, b"-n" | b"--name") {
        if meant != value {
            notices.add(origin, "as in OAR, the name keeps its quotes or its comment");
        }
    } else if meant != value {
        notices.add(origin, "OAR takes quotes and comments for part of the value; wasq does not");
        value = meant;
    }
    if holds_option {
        notices.add(origin, "a #OAR line holds one option, and all that follows is its value");
    }
    let words = [option, value].into_iter().filter(|word| !word.is_empty());
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

fn split_option<'a>(line: &'a [u8], origin: Origin, notices: &mut Notices) -> (&'a [u8], &'a [u8]) {
    let is_blank = |rest: &[u8]| {
        rest[0].is_ascii_whitespace()
            || Lookalike::leading(rest).is_some_and(|it| it.0.meant == ' ')
    };
    let end = match line {
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => 2,
        _ => (0..line.len())
            .find(|&at| line[at] == b'=' || is_blank(&line[at..]))
            .unwrap_or(line.len()),
    };
    let (option, mut value) = line.split_at(end);
    if let [b'=', rest @ ..] = value {
        notices.add(origin, "OAR takes an = after the option for part of the value; wasq does not");
        value = rest;
    }
    loop {
        value = value.trim_ascii();
        let last = &value[value.len().saturating_sub(2)..];
        let leading = Lookalike::leading(value);
        let trailing =
            Lookalike::leading(last).map(|(found, _)| (found, &value[..value.len() - 2]));
        match leading.into_iter().chain(trailing).find(|(found, _)| found.meant == ' ') {
            Some((blank, rest)) => {
                blank.report(origin, notices);
                value = rest;
            }
            None => return (option, value),
        }
    }
}

/// A comment starts with a `#` that is at the start or after a blank, and outside quotes.
fn before_comment(value: &[u8]) -> &[u8] {
    let (mut open, mut follows_blank) = (None, true);
    for (at, &byte) in value.iter().enumerate() {
        match (byte, open) {
            (b'#', None) if follows_blank => return value[..at].trim_ascii_end(),
            (b'\'' | b'"', None) if value[at + 1..].contains(&byte) => open = Some(byte),
            (_, Some(quote)) if quote == byte => open = None,
            _ => {}
        }
        follows_blank = byte.is_ascii_whitespace();
    }
    value
}

fn unquoted(value: &[u8]) -> &[u8] {
    let inside = |&(open, close): &(&str, &str)| {
        let inside = value.strip_prefix(open.as_bytes())?.strip_suffix(close.as_bytes())?;
        (!inside.windows(close.len()).any(|part| part == close.as_bytes())).then_some(inside)
    };
    QUOTES.iter().find_map(inside).unwrap_or(value)
}
