//! Times, sizes and counts as PBS writes them.

use std::time::Duration;

use wasq_task::Limits;
use wasq_task::units::{Size, Time};
use winnow::ascii::{alpha0, digit1};
use winnow::combinator::{opt, preceded, separated};
use winnow::error::EmptyError;
use winnow::prelude::*;

use super::quoted;
use crate::common::clock;

const MAX_BYTES: u64 = 1 << 60;
const WORD_BYTES: u128 = 8;
const PREFIXES: [&str; 6] = ["", "k", "m", "g", "t", "p"];

/// Reads `[[[DD:]HH:]MM:]SS[.FRACTION]`. The fraction is dropped, as in Torque.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    fn fields(input: &mut &str) -> Result<Vec<u64>, EmptyError> {
        let fields = separated(1..=4, digit1.parse_to::<u64>(), ':').parse_next(input)?;
        opt(preceded('.', digit1)).parse_next(input)?;
        Ok(fields)
    }
    let fields = fields
        .parse(text)
        .map_err(|_| format!("{} is not a time such as 01:30:00 or 5400", quoted(text)))?;
    let parts = fields.iter().rev().zip([1, 60, 3600, 86_400]);
    let seconds =
        parts.fold(0u64, |sum, (count, unit)| sum.saturating_add(count.saturating_mul(unit)));
    match Duration::from_secs(seconds) {
        Duration::ZERO => Err("the time must be at least one second".to_owned()),
        time if time > Limits::MAX_WALLTIME => {
            Err(format!("the time must be at most {}", Time(Limits::MAX_WALLTIME)))
        }
        time => Ok(time),
    }
}

/// Reads a number with a unit such as `kb`, `G` or `mw`. A bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    fn parts<'a>(input: &mut &'a str) -> Result<(&'a str, Option<&'a str>, &'a str), EmptyError> {
        (digit1, opt(preceded('.', digit1)), alpha0).parse_next(input)
    }
    let bytes = parts.parse(text).ok().and_then(|(whole, fraction, unit)| {
        let unit = unit.to_ascii_lowercase();
        let (prefix, each) = match unit.strip_suffix('w') {
            Some(prefix) => (prefix, WORD_BYTES),
            None => (unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit), 1),
        };
        let scale = each << (10 * PREFIXES.iter().position(|&known| known == prefix)?);
        let fraction = fraction.unwrap_or_default();
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        Some(digits.saturating_mul(scale) / 10u128.checked_pow(fraction.len().try_into().ok()?)?)
    });
    let bytes =
        bytes.ok_or_else(|| format!("{} is not a size such as 500mb or 2gb", quoted(text)))?;
    let bytes = u64::try_from(bytes).ok().filter(|&bytes| bytes <= MAX_BYTES);
    bytes.ok_or_else(|| format!("the size must be at most {}", Size(MAX_BYTES)))
}

/// A size that a program could run in.
pub fn parse_memory(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        bytes if bytes < 1 << 20 => Err(format!(
            "no program runs in {}; a bare number is bytes, so give a unit, as in 4096mb",
            Size(bytes)
        )),
        bytes => Ok(bytes),
    }
}

/// A whole number from `least` to `most`.
pub fn parse_number<T>(text: &str, least: T, most: T) -> Result<T, String>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    let number = text.parse().ok().filter(|number| *number >= least && *number <= most);
    number.ok_or_else(|| format!("{} is not a whole number from {least} to {most}", quoted(text)))
}

/// `HH:MM:SS`, with as many hours as it takes.
pub fn clock(time: Duration) -> String {
    let [hours, minutes, seconds] = clock::parts(time);
    format!("{hours:02}:{minutes:02}:{seconds:02}")
}

/// `HH:MM`.
pub fn short_clock(time: Duration) -> String {
    let [hours, minutes, _] = clock::parts(time);
    format!("{hours:02}:{minutes:02}")
}

/// A size in the largest unit that divides it, such as `1536mb`.
pub fn size(bytes: u64) -> String {
    let kibibytes = bytes.div_ceil(1024);
    let power = (kibibytes.max(1).trailing_zeros() as usize / 10).min(PREFIXES.len() - 2);
    format!("{}{}b", kibibytes >> (10 * power), PREFIXES[power + 1])
}

/// A size as `kb`, in which use is reported.
pub fn kilobytes(bytes: u64) -> String {
    format!("{}kb", bytes.div_ceil(1024))
}
