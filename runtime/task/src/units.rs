//! Times, sizes and counts, as people type and read them.

use std::fmt;
use std::time::Duration;

use crate::Limits;

/// Why a time, size or count was not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    /// Not a time.
    #[error("expected a time such as 90s, 5m, 1h30m, 2d or 01:30:00")]
    NotATime,
    /// Slurm reads a bare number as minutes and Torque as seconds; OAR reads `1:30` as hours.
    #[error("this could mean seconds, minutes or hours; give a unit, as in 90s, 5m or 1h30m")]
    AmbiguousTime,
    /// Not a size.
    #[error("expected a size such as 512K, 64M or 2G")]
    NotASize,
    /// Slurm reads a bare number as MiB and Torque as bytes.
    #[error("this could mean bytes or megabytes; give a unit, as in 4096B, 64M or 2G")]
    AmbiguousSize,
    /// Not a count.
    #[error("expected a whole number such as 1000000, 1_000_000 or 1e6")]
    NotACount,
    /// Zero, or rounds to it.
    #[error("it must be more than zero")]
    Zero,
    /// Past what wasq can hold.
    #[error("it must be at most {limit}")]
    TooLarge {
        /// The largest value, as it would be typed.
        limit: String,
    },
}

const TIME_UNITS: [(&[&str], u128); 5] = [
    (&["d", "day", "days"], 86_400_000),
    (&["h", "hr", "hour", "hours"], 3_600_000),
    (&["m", "min", "mins", "minute", "minutes"], 60_000),
    (&["s", "sec", "secs", "second", "seconds"], 1000),
    (&["ms"], 1),
];
const SIZE_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
const MAX_SIZE: u64 = 1 << 60;

/// Reads `90s`, `1.5h`, `1h30m`, `HH:MM:SS` or `D-HH:MM:SS`.
pub fn parse_time(text: &str) -> Result<Duration, UnitError> {
    let text = text.trim().to_ascii_lowercase();
    let text = spell_out_clock_time(&text).unwrap_or(text);
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == ':' || c == '.') {
        return Err(UnitError::AmbiguousTime);
    }
    let mut rest = text.as_str();
    let mut millis = 0u128;
    loop {
        let (number, tail) = split_number(rest);
        let unit_end = tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len());
        let (unit, tail) = tail.split_at(unit_end);
        let part = TIME_UNITS
            .iter()
            .find(|(names, _)| names.contains(&unit))
            .and_then(|&(_, scale)| scale_decimal(number, scale));
        millis = millis.saturating_add(part.ok_or(UnitError::NotATime)?);
        rest = tail.trim_start();
        if rest.is_empty() {
            break;
        }
    }
    let most = Limits::MAX_WALLTIME;
    within(millis, most.as_secs() * 1000, Time(most)).map(Duration::from_millis)
}

/// Reads `512K`, `64M`, `1.5GiB` and the like. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let (number, unit) = split_number(text.trim());
    if unit.is_empty() && !number.is_empty() {
        return Err(UnitError::AmbiguousSize);
    }
    let spelled_as = |name: &&str| {
        [*name, &name[..1], &name.replace('i', "")]
            .iter()
            .any(|spelling| spelling.eq_ignore_ascii_case(unit))
    };
    let bytes = SIZE_UNITS
        .iter()
        .position(spelled_as)
        .and_then(|power| scale_decimal(number, 1 << (10 * power)));
    within(bytes.ok_or(UnitError::NotASize)?, MAX_SIZE, Size(MAX_SIZE))
}

/// Reads `1000000`, `1_000_000` or `1e6`.
pub fn parse_count(text: &str) -> Result<u64, UnitError> {
    let text = text.trim().replace('_', "");
    let count = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => exponent
            .parse()
            .ok()
            .and_then(|exponent| scale_decimal(number, 10u128.saturating_pow(exponent))),
        None => text.parse().ok(),
    };
    let most = i64::MAX.unsigned_abs();
    within(count.ok_or(UnitError::NotACount)?, most, most)
}

fn spell_out_clock_time(text: &str) -> Option<String> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    match clock.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes, seconds] => Some(format!("{days}d{hours}h{minutes}m{seconds}s")),
        _ => None,
    }
}

fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (&text[..end], text[end..].trim_start())
}

/// A decimal number times `scale`, in integers so that large values stay exact.
fn scale_decimal(number: &str, scale: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    Some(digits.saturating_mul(scale) / divisor)
}

fn within(value: u128, most: u64, limit: impl fmt::Display) -> Result<u64, UnitError> {
    match u64::try_from(value) {
        Ok(0) => Err(UnitError::Zero),
        Ok(value) if value <= most => Ok(value),
        _ => Err(UnitError::TooLarge { limit: limit.to_string() }),
    }
}

/// Shows a time as `250ms`, `2.5s` or `1h30m`, to the millisecond.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub Duration);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut millis = self.0.as_millis();
        if (1..1000).contains(&millis) {
            return write!(f, "{millis}ms");
        }
        let under_a_minute = millis < 60_000;
        for (names, scale) in &TIME_UNITS[..3] {
            if millis >= *scale {
                write!(f, "{}{}", millis / scale, names[0])?;
                millis %= scale;
            }
        }
        if millis > 0 || under_a_minute {
            write!(f, "{}s", millis as f64 / 1000.0)?;
        }
        Ok(())
    }
}

/// Shows a size as `64 MiB` or `1.5 GiB`.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() as usize / 10).min(SIZE_UNITS.len() - 1);
        let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
        write!(f, "{} {}", (amount * 10.0).round() / 10.0, SIZE_UNITS[power])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_usual_spellings() {
        for text in ["5400s", "90m", "1.5h", "1h30m", "1H 30min", "01:30:00", "0-1:30:00"] {
            assert_eq!(parse_time(text), Ok(Duration::from_secs(5400)), "{text}");
        }
    }

    #[test]
    fn unclear_times_are_refused_with_the_cause() {
        for text in ["banana", "", "-5s", "5x", "1.2.3s", "s", "1h30"] {
            assert_eq!(parse_time(text), Err(UnitError::NotATime), "{text}");
        }
        assert_eq!(parse_time("30"), Err(UnitError::AmbiguousTime));
        assert_eq!(parse_time("1:30"), Err(UnitError::AmbiguousTime));
        assert_eq!(parse_time("0s"), Err(UnitError::Zero));
        assert!(matches!(parse_time("4000d"), Err(UnitError::TooLarge { .. })));
    }

    #[test]
    fn a_shown_time_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let magnitude = 10u64.pow(random.u32(1..11));
            let time = Duration::from_millis(random.u64(1..magnitude));
            assert_eq!(parse_time(&Time(time).to_string()), Ok(time));
        }
    }

    #[test]
    fn sizes_are_powers_of_1024_in_any_spelling() {
        for text in ["1536M", "1536m", "1536 MB", "1.5GiB", "1572864k", "1610612736B"] {
            assert_eq!(parse_size(text), Ok(1536 << 20), "{text}");
        }
        assert_eq!(Size(1536 << 20).to_string(), "1.5 GiB");
        assert_eq!(parse_size("512"), Err(UnitError::AmbiguousSize));
        assert_eq!(parse_size("1,5G"), Err(UnitError::NotASize));
    }

    #[test]
    fn counts_take_separators_and_exponents() {
        for text in ["2500000", "2_500_000", "2.5e6"] {
            assert_eq!(parse_count(text), Ok(2_500_000), "{text}");
        }
        assert_eq!(parse_count("1.000"), Err(UnitError::NotACount));
        assert!(matches!(parse_count("1e99"), Err(UnitError::TooLarge { .. })));
    }
}
