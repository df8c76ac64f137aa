//! Parting a line into words. Nothing is expanded: `$`, `~` and backticks are plain text.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::typography::Lookalike;
use super::{Notices, Origin};

/// One argument, and where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// The argument.
    pub text: OsString,
    /// Where.
    pub origin: Origin,
}

impl<T: Into<OsString>> From<T> for Word {
    fn from(text: T) -> Self {
        Self { text: text.into(), origin: Origin::CommandLine }
    }
}

/// Where a `#` outside quotes starts a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comments {
    /// Nowhere.
    None,
    /// At the start of a word.
    BetweenWords,
    /// Also in the middle of one.
    Anywhere,
}

/// A quote is opened and never closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}the quote {quote} is never closed")]
pub struct UnmatchedQuote {
    /// Where.
    pub origin: Origin,
    /// Which, as it was written.
    pub quote: char,
}

/// Parts `line` at blanks. Quotes group, and a backslash outside single quotes protects what follows.
///
/// A typographic blank parts words too. A curly quote groups where it opens a word or a value, and is
/// text elsewhere, as in `l’été`. Both give a warning.
pub fn split_words(
    line: &[u8],
    origin: Origin,
    comments: Comments,
    notices: &mut Notices,
) -> Result<Vec<Word>, UnmatchedQuote> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut rest = line;
    while let Some((&written, after)) = rest.split_first() {
        let opens_value = word.as_ref().is_none_or(|word| word.ends_with(b"="));
        let stands_in = |found: &Lookalike| found.meant == ' ' || found.meant != '-' && opens_value;
        let lookalike = Lookalike::leading(rest).filter(|(found, _)| stands_in(found));
        let (character, after) =
            lookalike.map_or((char::from(written), after), |(found, after)| {
                found.report(origin, notices);
                (found.meant, after)
            });
        rest = after;
        match character {
            ' ' | '\t' | '\r' | '\n' | '\x0c' => words.extend(word.take()),
            '#' if comments == Comments::Anywhere => break,
            '#' if comments == Comments::BetweenWords && word.is_none() => break,
            '\'' | '"' => {
                let quote = lookalike.map_or(character, |(found, _)| found.written);
                rest = quoted(rest, character, lookalike.is_some(), word.get_or_insert_default())
                    .ok_or(UnmatchedQuote { origin, quote })?;
            }
            '\\' => {
                if let Some(&protected) = rest.split_off_first() {
                    word.get_or_insert_default().push(protected);
                }
            }
            _ => word.get_or_insert_default().push(written),
        }
    }
    words.extend(word);
    Ok(words.into_iter().map(|text| Word { text: OsString::from_vec(text), origin }).collect())
}

/// Adds what comes before the closing quote to `word`, and returns what follows it.
fn quoted<'a>(
    mut rest: &'a [u8],
    quote: char,
    curly: bool,
    word: &mut Vec<u8>,
) -> Option<&'a [u8]> {
    loop {
        if let Some((found, after)) = Lookalike::leading(rest)
            && curly
            && found.meant == quote
            && !after.first().is_some_and(|&next| next.is_ascii_alphanumeric() || next > 0xc2)
        {
            return Some(after);
        }
        match *rest.split_off_first()? {
            byte if char::from(byte) == quote => return Some(rest),
            b'\\' if quote == '"' && matches!(rest.first(), Some(b'"' | b'\\')) => {
                word.push(*rest.split_off_first()?);
            }
            byte => word.push(byte),
        }
    }
}
