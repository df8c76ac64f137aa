//! Time limits and moments.

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::{Date, Time};
use wasq_core::Timestamp;
use wasq_task::Limits;

use super::digits;
use crate::common::{Invalid, clock};

/// What `--time=UNLIMITED` asks for. Every job has a limit, and this is the longest.
pub const UNLIMITED: Duration = Limits::MAX_WALLTIME;

const DAY: u64 = 86_400;
const UNITS: [(&str, u64); 5] =
    [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", DAY), ("weeks", 7 * DAY)];
const TIMES_OF_DAY: [(&str, i8); 5] =
    [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];

/// Reads `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, and keeps the seconds.
pub fn parse_limit(text: &str) -> Result<Duration, Invalid> {
    let text = text.trim();
    if ["unlimited", "infinite", "-1"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Ok(UNLIMITED);
    }
    let seconds = seconds_of(text)
        .ok_or("expected minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S, such as 30 or 1-12:00:00")?;
    match Duration::from_secs(seconds) {
        Duration::ZERO => Ok(UNLIMITED),
        limit if limit > UNLIMITED => Err("the longest limit is 3650 days".into()),
        limit => Ok(limit),
    }
}

fn seconds_of(text: &str) -> Option<u64> {
    let (days, clock) = match text.split_once('-') {
        Some((days, "")) => (Some(digits::<u32>(days)?), "0"),
        Some((days, clock)) => (Some(digits(days)?), clock),
        None => (None, text),
    };
    let parts: Vec<u32> = clock.splitn(3, ':').map(digits).collect::<Option<_>>()?;
    let units = if days.is_some() || parts.len() == 3 { &[3600, 60, 1][..] } else { &[60, 1] };
    let clock: u64 = parts.iter().zip(units).map(|(&part, unit)| u64::from(part) * unit).sum();
    Some(u64::from(days.unwrap_or(0)) * DAY + clock)
}

/// As `squeue` shows it: `5:00`, `1:30:00` or `1-02:00:00`.
pub fn short_span(span: Duration) -> String {
    match clock::parts(span) {
        [0, minutes, seconds] => format!("{minutes}:{seconds:02}"),
        [hours @ ..24, minutes, seconds] => format!("{hours}:{minutes:02}:{seconds:02}"),
        _ => long_span(span),
    }
}

/// As `scontrol` and `sacct` show it: `00:05:00` or `1-02:00:00`.
pub fn long_span(span: Duration) -> String {
    let [hours, minutes, seconds] = clock::parts(span);
    let clock = format!("{:02}:{minutes:02}:{seconds:02}", hours % 24);
    match hours / 24 {
        _ if span >= UNLIMITED => "UNLIMITED".into(),
        0 => clock,
        days => format!("{days}-{clock}"),
    }
}

/// A moment in local time, as every Slurm command shows it.
pub fn moment_text(moment: Timestamp) -> String {
    clock::format(moment, "%Y-%m-%dT%H:%M:%S")
}

/// Which day a time with no date is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lean {
    /// It has not come yet.
    Future,
    /// It is today's.
    Past,
}

/// Reads `now+1hour`, `noon`, `16:00`, `4:30pm`, `tomorrow`, `2030-01-02T03:04`, `01/02/30` or `010230`.
pub fn parse_moment(text: &str, now: Timestamp, lean: Lean) -> Result<Timestamp, Invalid> {
    let text = text.trim().to_ascii_lowercase();
    let found = match text.strip_prefix("now") {
        Some(offset) => from_now(offset, now),
        None => on_calendar(&text, now, lean),
    };
    Ok(found.ok_or("expected a time such as 16:00, now+1hour, tomorrow or 2030-01-02T03:04:05")?)
}

fn from_now(offset: &str, now: Timestamp) -> Option<Timestamp> {
    if offset.is_empty() {
        return Some(now);
    }
    let (sign, rest) = offset.split_at_checked(1)?;
    let (count, unit) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let (_, seconds) = UNITS.iter().find(|(name, _)| name.starts_with(unit))?;
    let span = Duration::from_secs(u64::from(digits::<u32>(count)?) * seconds);
    let micros = u64::try_from(span.as_micros()).ok().filter(|_| span <= UNLIMITED)?;
    match sign {
        "+" => now.0.checked_add(micros).map(Timestamp),
        "-" => Some(Timestamp(now.0.saturating_sub(micros))),
        _ => None,
    }
}

fn on_calendar(text: &str, now: Timestamp, lean: Lean) -> Option<Timestamp> {
    let today = clock::local(now).date();
    if let Some(time) = time_of_day(text) {
        let moment = clock::moment(today.to_datetime(time)).ok()?;
        if lean == Lean::Past || moment > now {
            return Some(moment);
        }
        return clock::moment(today.tomorrow().ok()?.to_datetime(time)).ok();
    }
    if let Some(date) = date(text, today, lean) {
        return clock::moment(date.into()).ok();
    }
    let mut cuts = text.rmatch_indices(['t', ' ', '-']).take(4);
    let (date, time) = cuts.find_map(|(at, _)| {
        Some((date(&text[..at], today, lean)?, time_of_day(&text[at + 1..])?))
    })?;
    clock::moment(date.to_datetime(time)).ok()
}

fn time_of_day(text: &str) -> Option<Time> {
    if let Some(&(_, hour)) = TIMES_OF_DAY.iter().find(|(name, _)| *name == text) {
        return Time::new(hour, 0, 0, 0).ok();
    }
    let half = [("am", 0), ("pm", 12)].into_iter().find(|(half, _)| text.ends_with(half));
    let clock = if half.is_some() { text[..text.len() - 2].trim_end() } else { text };
    let parts: Vec<i8> = clock.splitn(3, ':').map(digits).collect::<Option<_>>()?;
    let hour = match half {
        Some((_, start)) if (1..=12).contains(&parts[0]) => parts[0] % 12 + start,
        None if parts.len() > 1 => parts[0],
        _ => return None,
    };
    let part = |at: usize| parts.get(at).copied().unwrap_or(0);
    Time::new(hour, part(1), part(2), 0).ok()
}

fn date(text: &str, today: Date, lean: Lean) -> Option<Date> {
    let parts: Vec<&str> = match text {
        "today" => return Some(today),
        "tomorrow" => return today.tomorrow().ok(),
        _ if text.contains('-') => {
            let [year, month, day] = text.split('-').collect::<Vec<_>>()[..] else { return None };
            let year = digits(year).filter(|_| year.len() == 4)?;
            return Date::new(year, digits(month)?, digits(day)?).ok();
        }
        _ if text.contains(['/', '.']) => text.split(['/', '.']).collect(),
        _ => vec![text.get(..2)?, text.get(2..4)?, text.get(4..)?],
    };
    let on = |year| Date::new(year, digits(parts[0])?, digits(parts[1])?).ok();
    match parts[2..] {
        [] | [""] => match on(today.year())? {
            date if lean == Lean::Future && date < today => date.checked_add(1.year()).ok(),
            date => Some(date),
        },
        [year] if year.len() == 2 => on(2000 + digits::<i16>(year)?),
        [year] if year.len() == 4 => on(digits(year)?),
        _ => None,
    }
}
