//! What a test says of one property's value.

use std::cmp::Ordering;

use super::{Operator, Test};

impl Test {
    pub(super) fn passes(&self, actual: Option<&str>) -> bool {
        match self {
            Self::IsOn => actual.is_some_and(|text| as_switch(text).unwrap_or(true)),
            Self::IsNull { wanted } => actual.is_none() == *wanted,
            Self::Compare(Operator::Equal, value) => equal(actual, value) == Some(true),
            Self::Compare(Operator::Unequal, value) => equal(actual, value) == Some(false),
            Self::Compare(operator, value) => {
                actual.is_some_and(|actual| operator.accepts(order(actual, value)))
            }
            Self::In { values, wanted } => actual.is_some_and(|actual| {
                values.iter().any(|value| equal(Some(actual), value) == Some(true)) == *wanted
            }),
            Self::Like { pattern, wanted } => {
                actual.is_some_and(|actual| like(actual, pattern) == *wanted)
            }
        }
    }
}

impl Operator {
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

/// `None` if the property is absent. Scripts from OAR sites say `gpu='YES'` and `gpu='NO'`, so a count
/// answers to those words, and an absent property is `NO`.
fn equal(actual: Option<&str>, value: &str) -> Option<bool> {
    let switches = yes_or_no(value).zip(actual.map_or(Some(false), as_switch));
    match switches {
        Some((wanted, is_on)) => Some(wanted == is_on),
        None => actual.map(|actual| order(actual, value).is_eq()),
    }
}

fn yes_or_no(text: &str) -> Option<bool> {
    let words = [("yes", true), ("true", true), ("no", false), ("false", false)];
    words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, meaning)| meaning)
}

fn as_switch(text: &str) -> Option<bool> {
    let empty = text.is_empty().then_some(false);
    empty.or_else(|| yes_or_no(text)).or_else(|| number(text).map(|number| number != 0.0))
}

fn order(actual: &str, value: &str) -> Ordering {
    let numeric = number(value).and_then(|value| number(actual)?.partial_cmp(&value));
    numeric.unwrap_or_else(|| actual.cmp(value))
}

/// Plain decimals only: `inf` and `1e5` may well be names.
pub(super) fn number(text: &str) -> Option<f64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| text.parse().ok())?
}

/// `%` is any text, `_` any character, and `\` makes the next one plain.
fn like(mut text: &str, mut pattern: &str) -> bool {
    // Only the latest `%` is ever given more text, which keeps the cost to the product of the lengths.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        let (mut symbols, mut characters) = (pattern.chars(), text.chars());
        let agrees = match symbols.next() {
            None if text.is_empty() => return true,
            None => false,
            Some('%') => {
                pattern = symbols.as_str();
                retry = Some((text, pattern));
                continue;
            }
            Some('_') => characters.next().is_some(),
            Some('\\') => characters.next() == Some(symbols.next().unwrap_or('\\')),
            plain => characters.next() == plain,
        };
        if agrees {
            (text, pattern) = (characters.as_str(), symbols.as_str());
            continue;
        }
        let Some((earlier_text, rest_of_pattern)) = retry else { return false };
        let mut later_text = earlier_text.chars();
        if later_text.next().is_none() {
            return false;
        }
        (text, pattern) = (later_text.as_str(), rest_of_pattern);
        retry = Some((text, pattern));
    }
}
