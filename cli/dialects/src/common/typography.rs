//! The characters that word processors and web pages put in place of a hyphen, a blank or a quote.

use std::fmt;

use super::{Notices, Origin};

/// A character that looks like one which means something in a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookalike {
    /// What was written.
    pub written: char,
    /// What was meant: a hyphen, a blank or a straight quote.
    pub meant: char,
    name: &'static str,
}

const LOOKALIKES: [(char, char, &str); 19] = [
    ('\u{2010}', '-', "a typographic hyphen"),
    ('\u{2011}', '-', "a no-break hyphen"),
    ('\u{2012}', '-', "a figure dash"),
    ('\u{2013}', '-', "an en dash"),
    ('\u{2014}', '-', "an em dash"),
    ('\u{2212}', '-', "a minus sign"),
    ('\u{a0}', ' ', "a no-break space"),
    ('\u{2007}', ' ', "a figure space"),
    ('\u{2009}', ' ', "a thin space"),
    ('\u{202f}', ' ', "a narrow no-break space"),
    ('\u{3000}', ' ', "an ideographic space"),
    ('\u{200b}', ' ', "a zero-width space"),
    ('\u{2018}', '\'', "a curly quote"),
    ('\u{2019}', '\'', "a curly quote"),
    ('\u{201a}', '\'', "a low quote"),
    ('\u{2032}', '\'', "a prime"),
    ('\u{201c}', '"', "a curly quote"),
    ('\u{201d}', '"', "a curly quote"),
    ('\u{201e}', '"', "a low quote"),
];

impl Lookalike {
    /// What `written` stands in for, if anything.
    pub fn of(written: char) -> Option<Self> {
        let &(_, meant, name) = LOOKALIKES.iter().find(|entry| entry.0 == written)?;
        Some(Self { written, meant, name })
    }

    /// The one that `text` starts with, and what follows it.
    pub fn leading(text: &[u8]) -> Option<(Self, &[u8])> {
        let head = &text[..text.len().min(4)];
        let found = Self::of(head.utf8_chunks().next()?.valid().chars().next()?)?;
        Some((found, &text[found.written.len_utf8()..]))
    }

    /// The first one in `text`.
    pub fn first_in(text: &[u8]) -> Option<Self> {
        text.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).find_map(Self::of)
    }

    /// Says that it was read as meant.
    pub fn report(self, origin: Origin, notices: &mut Notices) {
        let meant = match self.meant {
            '-' => "a hyphen",
            ' ' => "a blank",
            _ => "a straight quote",
        };
        notices.add(origin, format_args!("{self} was read as {meant}"));
    }
}

impl fmt::Display for Lookalike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ('{}', U+{:04X})", self.name, self.written, u32::from(self.written))
    }
}

/// Replaces every lookalike, with a warning. It is for expressions; in a name they may be meant.
pub fn mend(text: &str, origin: Origin, notices: &mut Notices) -> String {
    let plain = |written| {
        Lookalike::of(written).map_or(written, |found| {
            found.report(origin, notices);
            found.meant
        })
    };
    text.chars().map(plain).collect()
}
