//! Walks over the words of a command.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::{Given, Mistake, Operands, Opt, OptionError, Options, Style, Takes};
use crate::common::typography::Lookalike;
use crate::common::{Notices, Origin, Word};

struct Parser<'a, T> {
    options: &'a Options<'a, T>,
    words: VecDeque<Word>,
    target: &'a mut T,
    notices: &'a mut Notices,
}

pub(super) fn parse<T>(
    options: &Options<'_, T>,
    words: VecDeque<Word>,
    target: &mut T,
    notices: &mut Notices,
) -> Result<Operands, OptionError> {
    let mut parser = Parser { options, words, target, notices };
    let mut operands = Operands::default();
    while let Some(word) = parser.words.pop_front() {
        let (dashes, typographic, rest) = leading_dashes(word.text.as_bytes());
        if let Some(dash) = typographic {
            dash.report(word.origin, parser.notices);
        }
        match (dashes, rest) {
            (2, []) => {
                operands.before_separator = Some(operands.words.len());
                break;
            }
            (0, _) | (_, []) => {
                operands.words.push(word);
                if options.style != Style::Mixed {
                    break;
                }
            }
            _ => {
                let rest = parser.cut_at_typographic_blank(rest, word.origin);
                parser.option(dashes, typographic.is_some(), rest, word.origin)?;
            }
        }
    }
    operands.words.extend(parser.words);
    Ok(operands)
}

/// How many dashes, up to two, start `word`; one of them that is no hyphen; and what follows.
fn leading_dashes(mut word: &[u8]) -> (usize, Option<Lookalike>, &[u8]) {
    let (mut dashes, mut typographic) = (0, None);
    while dashes < 2 {
        match (word, Lookalike::leading(word)) {
            ([b'-', rest @ ..], _) => word = rest,
            (_, Some((found, rest))) if found.meant == '-' => {
                (word, typographic) = (rest, Some(found));
            }
            _ => break,
        }
        dashes += 1;
    }
    (dashes, typographic, word)
}

/// The row of `name`, which has its dashes and may be the start of one long name.
pub(super) fn look_up<'a, T>(
    options: &'a Options<'_, T>,
    name: &str,
    origin: Origin,
) -> Result<(&'static str, &'a Opt<T>), OptionError> {
    let any_dashes = options.style == Style::OneDash;
    let bare = name.trim_start_matches('-');
    let is_exact =
        |known: &str| known == name || any_dashes && known.trim_start_matches('-') == bare;
    if let Some(found) = options.spellings().find(|(known, _)| is_exact(known)) {
        return Ok(found);
    }
    let may_be_short = !any_dashes && name.starts_with("--") && !bare.is_empty();
    let mut candidates: Vec<(&str, &Opt<T>)> = Vec::new();
    for (known, row) in
        options.spellings().filter(|(known, _)| may_be_short && known.starts_with(name))
    {
        if !candidates.iter().any(|&(name, other)| name == known || std::ptr::eq(other, row)) {
            candidates.push((known, row));
        }
    }
    let mistake = match candidates[..] {
        [only] => return Ok(only),
        [] => Mistake::Unknown { nearest: nearest(options, bare) },
        _ => Mistake::Ambiguous { candidates: candidates.iter().map(|found| found.0).collect() },
    };
    Err(OptionError { origin, option: name.to_owned(), mistake })
}

fn nearest<T>(options: &Options<'_, T>, bare: &str) -> Option<&'static str> {
    let distance = |known: &str| strsim::osa_distance(known.trim_start_matches('-'), bare);
    let names = options.spellings().map(|(name, _)| name).filter(|_| (4..40).contains(&bare.len()));
    names.min_by_key(|name| distance(name)).filter(|name| distance(name) <= 2)
}

impl<T> Parser<'_, T> {
    /// A shell takes `-n 4` for one word if the blank is typographic. What follows it is put back.
    fn cut_at_typographic_blank<'w>(&mut self, word: &'w [u8], origin: Origin) -> &'w [u8] {
        for at in 1..word.len() {
            let Some((blank, rest)) = Lookalike::leading(&word[at..]) else { continue };
            let in_value =
                word[..at].contains(&b'=') && !rest.is_empty() && leading_dashes(rest).0 == 0;
            if blank.meant == ' ' && !in_value {
                blank.report(origin, self.notices);
                if !rest.is_empty() {
                    self.words.push_front(Word { text: OsStr::from_bytes(rest).into(), origin });
                }
                return &word[..at];
            }
        }
        word
    }

    fn option(
        &mut self,
        dashes: usize,
        typographic: bool,
        word: &[u8],
        origin: Origin,
    ) -> Result<(), OptionError> {
        let mut parts = word.splitn(2, |&byte| byte == b'=');
        let written = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let inner_dash = Lookalike::first_in(written.as_bytes()).filter(|found| found.meant == '-');
        let name =
            inner_dash.map_or(written.to_string(), |dash| written.replace(dash.written, "-"));
        let one_dash = self.options.style == Style::OneDash;
        let start = if one_dash && dashes == 1 { "-" } else { "--" };
        let long = || look_up(self.options, &format!("{start}{name}"), origin);
        // Word processors turn both one hyphen and two into a single dash.
        let is_long = dashes == 2 || one_dash || typographic && name.len() > 1 && long().is_ok();
        if !is_long {
            return self.short_options(word, origin);
        }
        let (name, row) = long()?;
        if let Some(dash) = inner_dash {
            dash.report(origin, self.notices);
        }
        self.apply(name, row, parts.next(), origin)
    }

    fn short_options(&mut self, mut letters: &[u8], origin: Origin) -> Result<(), OptionError> {
        while let Some(letter) =
            String::from_utf8_lossy(&letters[..letters.len().min(4)]).chars().next()
        {
            let (name, row) = look_up(self.options, &format!("-{letter}"), origin)?;
            letters = &letters[1..];
            if row.takes != Takes::Nothing {
                return self.apply(
                    name,
                    row,
                    Some(letters).filter(|rest| !rest.is_empty()),
                    origin,
                );
            }
            self.apply(name, row, None, origin)?;
        }
        Ok(())
    }

    fn apply(
        &mut self,
        name: &'static str,
        row: &Opt<T>,
        joined: Option<&[u8]>,
        origin: Origin,
    ) -> Result<(), OptionError> {
        let error = |mistake| OptionError { origin, option: name.to_owned(), mistake };
        let next_is_value =
            self.words.front().is_some_and(|next| leading_dashes(next.text.as_bytes()).0 == 0);
        let mut next = || {
            self.words.pop_front().map(|word| word.text).ok_or_else(|| error(Mistake::MissingValue))
        };
        let value = match (row.takes, joined) {
            (Takes::Nothing, Some(_)) => return Err(error(Mistake::UnwantedValue)),
            (_, Some(joined)) => Some(OsStr::from_bytes(joined).to_owned()),
            (Takes::Value(_) | Takes::Pair(_), None) => Some(next()?),
            (Takes::MaybeNext(_), None) if next_is_value => Some(next()?),
            _ => None,
        };
        let second = matches!(row.takes, Takes::Pair(_)).then(next).transpose()?;
        let value = value.map(|value| self.unquote(value, origin));
        let (value, second) = (value.as_deref(), second.as_deref());
        row.apply(self.target, &mut Given { name, origin, value, second, notices: self.notices })
    }

    /// A shell leaves curly quotes in a value, and parts it at the blanks between them.
    fn unquote(&mut self, value: OsString, origin: Origin) -> OsString {
        let Some((quote, start)) = Lookalike::leading(value.as_bytes()) else { return value };
        let closed = |word: &[u8]| {
            let last = word.len().checked_sub(quote.written.len_utf8())?;
            Lookalike::leading(&word[last..]).filter(|(found, _)| found.meant == quote.meant)?;
            Some(last)
        };
        let parts =
            std::iter::once(start).chain(self.words.iter().map(|word| word.text.as_bytes()));
        let is_quote = matches!(quote.meant, '\'' | '"') && origin == Origin::CommandLine;
        let end = parts.clone().take(64).position(|part| closed(part).is_some());
        let Some(end) = end.filter(|_| is_quote) else { return value };
        let mut whole = parts.take(end + 1).collect::<Vec<_>>().join(&b' ');
        whole.truncate(closed(&whole).unwrap_or(whole.len()));
        self.words.drain(..end);
        quote.report(origin, self.notices);
        OsString::from_vec(whole)
    }
}
