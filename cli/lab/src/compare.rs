//! Compares an output with the expected one.

use std::cmp::Ordering;

/// How much of a line or word a message quotes.
const QUOTED_CHARACTERS: usize = 60;

/// What may differ between two outputs that count as the same. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    /// Only the words count.
    pub ignores_white_space: bool,
    /// The lines may come in any order.
    pub any_order: bool,
    /// Numbers may differ by this much. White space is then ignored too.
    pub tolerance: Option<Tolerance>,
}

/// How far a number may be from the expected one. Either bound is enough.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// As a difference.
    pub absolute: f64,
    /// As a fraction of the expected number.
    pub relative: f64,
}

/// A piece of an output that is compared as one.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a [u8],
    number: Option<f64>,
    /// From 1.
    line: usize,
}

impl Comparison {
    /// The first difference that counts, as a line for the student.
    pub fn difference(&self, expected: &[u8], actual: &[u8]) -> Option<String> {
        if expected == actual {
            return None;
        }
        if self.any_order {
            return self.unmatched_line(expected, actual);
        }
        if self.splits_words() {
            return self.first_unlike(self.tokens(expected), self.tokens(actual));
        }
        let words = Self { ignores_white_space: true, ..*self };
        let hint = match words.difference(expected, actual) {
            None => "; only the white space differs",
            Some(_) => "",
        };
        let [expected, actual] = [expected, actual].map(|text| {
            let lines = text.split_inclusive(|&byte| byte == b'\n').zip(1..);
            lines.map(|(text, line)| Token { text, number: None, line })
        });
        self.first_unlike(expected, actual).map(|difference| difference + hint)
    }

    /// A clause such as `in any line order`. Empty if it is exact.
    pub fn describe(&self) -> String {
        let numbers = self.tolerance.map(|Tolerance { absolute, relative }| match () {
            () if relative == 0.0 => format!("with numbers within {absolute:e}"),
            () if absolute == 0.0 => format!("with numbers within {relative:e} of their size"),
            () => format!("with numbers within {absolute:e}, or {relative:e} of their size"),
        });
        let order = self.any_order.then(|| "in any line order".to_owned());
        let spaces = self.splits_words().then(|| "ignoring white space".to_owned());
        [order, spaces, numbers].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn splits_words(&self) -> bool {
        self.ignores_white_space || self.tolerance.is_some()
    }

    fn tokens<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = Token<'a>> {
        let lines = text.split(|&byte| byte == b'\n').zip(1..);
        lines.flat_map(|(text, line)| self.tokens_of_line(text, line))
    }

    fn tokens_of_line<'a>(&self, text: &'a [u8], line: usize) -> impl Iterator<Item = Token<'a>> {
        let mut rest = text;
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let number = self.tolerance.and_then(|_| number_at(rest));
            let ends_word = |&at: &usize| {
                rest[at].is_ascii_whitespace()
                    || self.tolerance.is_some() && starts_number(rest, at)
            };
            let word = || (1..rest.len()).find(ends_word).unwrap_or(rest.len());
            let text = rest.split_off(..number.map_or_else(word, |(length, _)| length))?;
            (!text.is_empty()).then_some(Token { text, number: number.map(|it| it.1), line })
        })
    }

    fn are_alike(&self, expected: Token, actual: Token) -> bool {
        let is_near = |(tolerance, (wanted, found)): (Tolerance, (f64, f64))| {
            let allowed = tolerance.absolute.max(tolerance.relative * wanted.abs());
            // 1.1 - 1.0 is a little over 0.1 in binary, and must count as within it.
            let rounding = if allowed > 0.0 { wanted.abs() * f64::EPSILON } else { 0.0 };
            wanted.is_finite() && (wanted - found).abs() <= allowed + rounding
        };
        expected.text == actual.text
            || self.tolerance.zip(expected.number.zip(actual.number)).is_some_and(is_near)
    }

    fn first_unlike<'a>(
        &self,
        mut expected: impl Iterator<Item = Token<'a>>,
        mut actual: impl Iterator<Item = Token<'a>>,
    ) -> Option<String> {
        loop {
            return match (expected.next(), actual.next()) {
                (Some(wanted), Some(found)) if self.are_alike(wanted, found) => continue,
                (Some(wanted), Some(Token { text, line, .. })) => Some(format!(
                    "line {line}: expected {}, got {}",
                    quote(wanted.text),
                    quote(text)
                )),
                (Some(wanted), None) => {
                    Some(format!("the output ends where {} should come", quote(wanted.text)))
                }
                (None, Some(Token { text, line, .. })) => {
                    Some(format!("line {line}: expected nothing more, got {}", quote(text)))
                }
                (None, None) => None,
            };
        }
    }

    /// Sorts both, numbers by their value, and compares line with line.
    fn unmatched_line(&self, expected: &[u8], actual: &[u8]) -> Option<String> {
        let (expected, actual) = (self.sorted_lines(expected), self.sorted_lines(actual));
        let is_alike = |(wanted, found): &(&(_, Vec<Token>), &(_, Vec<Token>))| {
            wanted.1.len() == found.1.len()
                && wanted.1.iter().zip(&found.1).all(|(&one, &other)| self.are_alike(one, other))
        };
        let alike = expected.iter().zip(&actual).take_while(is_alike).count();
        match (expected.get(alike), actual.get(alike)) {
            (Some(wanted), found) if found.is_none_or(|it| order(&wanted.1, &it.1).is_lt()) => {
                Some(format!("the line {} is missing", quote(wanted.0)))
            }
            (_, found) => found.map(|found| format!("the line {} is not expected", quote(found.0))),
        }
    }

    fn sorted_lines<'a>(&self, text: &'a [u8]) -> Vec<(&'a [u8], Vec<Token<'a>>)> {
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        let with_tokens = lines.map(|text| match self.splits_words() {
            true => (text, self.tokens_of_line(text, 0).collect()),
            false => (text, vec![Token { text, number: None, line: 0 }]),
        });
        let mut lines: Vec<(_, Vec<_>)> = with_tokens.filter(|it| !it.1.is_empty()).collect();
        lines.sort_by(|one, other| order(&one.1, &other.1));
        lines
    }
}

/// By their words first, so that a small error in a number does not change which lines are paired.
fn order(one: &[Token], other: &[Token]) -> Ordering {
    fn word<'a>(token: &Token<'a>) -> Option<&'a [u8]> {
        token.number.is_none().then_some(token.text)
    }
    let number = |token: &Token| token.number.unwrap_or(0.0);
    one.iter().map(word).cmp(other.iter().map(word)).then_with(|| {
        one.iter().map(number).partial_cmp(other.iter().map(number)).unwrap_or(Ordering::Equal)
    })
}

/// A digit in a name such as `x2` starts no number, and one after `=` or `(` does.
fn starts_number(text: &[u8], at: usize) -> bool {
    !text[at - 1].is_ascii_alphanumeric() && number_at(&text[at..]).is_some()
}

/// The length and value of the decimal number that `text` starts with.
fn number_at(text: &[u8]) -> Option<(usize, f64)> {
    let after_sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let after_digits =
        |at: usize| at + text[at..].iter().take_while(|it| it.is_ascii_digit()).count();
    let start = after_sign(0);
    let mut end = after_digits(start);
    if text.get(end) == Some(&b'.') && after_digits(end + 1) > end + 1 {
        end = after_digits(end + 1);
    }
    if end == start {
        return None;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let exponent = after_sign(end + 1);
        end = Some(after_digits(exponent)).filter(|&past| past > exponent).unwrap_or(end);
    }
    Some((end, str::from_utf8(&text[..end]).ok()?.parse().ok()?))
}

fn quote(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(4 * QUOTED_CHARACTERS + 1)]);
    let shown: String = text.chars().take(QUOTED_CHARACTERS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXACT: Comparison =
        Comparison { ignores_white_space: false, any_order: false, tolerance: None };
    const WORDS: Comparison = Comparison { ignores_white_space: true, ..EXACT };
    const LINES: Comparison = Comparison { any_order: true, ..EXACT };
    const NEAR: Comparison =
        Comparison { tolerance: Some(Tolerance { absolute: 0.1, relative: 0.0 }), ..EXACT };

    fn difference(how: Comparison, expected: &str, actual: &str) -> String {
        how.difference(expected.as_bytes(), actual.as_bytes()).unwrap_or_default()
    }

    #[test]
    fn an_exact_comparison_names_the_line() {
        let differs = |actual| difference(EXACT, "a\n5\n", actual);
        assert_eq!(differs("a\n5\n"), "");
        assert_eq!(differs("a\n6\n"), r#"line 2: expected "5\n", got "6\n""#);
        assert!(differs("a\n5").ends_with(r#"got "5"; only the white space differs"#));
        assert_eq!(differs("a\n"), r#"the output ends where "5\n" should come"#);
        assert_eq!(differs("a\n5\nb"), r#"line 3: expected nothing more, got "b""#);
    }

    #[test]
    fn white_space_may_differ_but_still_parts_words() {
        assert_eq!(difference(WORDS, "1 2\n3\n", "  1\t2 3\r\n\n"), "");
        assert_ne!(difference(WORDS, "1 2", "12"), "");
        assert_ne!(difference(WORDS, "1.0", "1"), "");
    }

    #[test]
    fn lines_in_any_order_are_counted() {
        assert_eq!(difference(LINES, "a\nb\na\n", "b\na\na"), "");
        assert_eq!(difference(LINES, "a\na\nb\n", "a\nb\nb\n"), r#"the line "a" is missing"#);
        assert_eq!(difference(LINES, "b\n", "b\nb\n"), r#"the line "b" is not expected"#);
        assert_ne!(difference(LINES, "a b\n", "a  b\n"), "");
        let both = Comparison { any_order: true, ..WORDS };
        assert_eq!(difference(both, "a b\nc\n", "c \n\na  b\n"), "");
        assert_ne!(difference(both, "a b\n", "b a\n"), "");
    }

    #[test]
    fn numbers_may_differ_within_the_tolerance() {
        for (expected, actual) in [
            ("1.0", "1.1"),
            ("pi=3.14, done.", "pi= 3.1415 , done."),
            ("(0,1e3)", "(-0.0,1000)"),
            ("took 5.", "took 5.01."),
            ("nan 1", "nan +1"),
        ] {
            assert_eq!(difference(NEAR, expected, actual), "", "{expected}");
        }
        for (expected, actual) in [
            ("1.0", "1.11"),
            ("1", "nan"),
            ("1e999", "5"),
            ("5", "1e999"),
            ("x2", "x02"),
            ("1", "-1"),
        ] {
            assert_ne!(difference(NEAR, expected, actual), "", "{expected}");
        }
        let tolerance = Some(Tolerance { absolute: 0.0, relative: 0.01 });
        let relative = Comparison { tolerance, ..EXACT };
        assert_eq!(difference(relative, "1000", "1009"), "");
        assert_ne!(difference(relative, "0.001", "0.002"), "");
        let shuffled = Comparison { any_order: true, ..NEAR };
        assert_eq!(difference(shuffled, "1.0 a\n1.01 b\n9.99\n", "10\n1.0 b\n1.02 a\n"), "");
    }

    #[test]
    fn any_bytes_compare_and_a_longer_output_never_passes() {
        let mut random = fastrand::Rng::with_seed(8);
        let alphabet = b"019.eE+- \n\r\xffx";
        for _ in 0..5000 {
            let mut text = || -> Vec<u8> {
                (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
            };
            let (one, other) = (text(), text());
            for how in [EXACT, WORDS, LINES, NEAR, Comparison { any_order: true, ..NEAR }] {
                how.difference(&one, &other);
                assert!(how.difference(&one, &[&one, b"\nmore".as_slice()].concat()).is_some());
            }
            assert_eq!(NEAR.difference(&one, &[b" ", one.as_slice(), b"\n"].concat()), None);
        }
    }
}
