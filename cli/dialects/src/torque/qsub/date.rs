//! The start time of `-a`: `[[[[CC]YY]MM]DD]hhmm[.SS]`.

use std::str::FromStr;

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time};

const FORM: &str = "expected [[[[CC]YY]MM]DD]hhmm[.SS], such as 1830 or 12241830";

/// A time of day, with as much of the date as was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StartTime {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    time: Time,
}

impl FromStr for StartTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (digits, seconds) = text.split_once('.').unwrap_or((text, "00"));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let fits = matches!(digits.len(), 4 | 6 | 8 | 10 | 12) && seconds.len() == 2;
        if !(fits && is_digits(digits) && is_digits(seconds)) {
            return Err(FORM.to_owned());
        }
        let pair = |from_end: usize| {
            let start = digits.len().checked_sub(2 * from_end + 2)?;
            digits[start..start + 2].parse::<i8>().ok()
        };
        let field = |from_end| pair(from_end).unwrap_or_default();
        let time = Time::new(field(1), field(0), seconds.parse().unwrap_or_default(), 0);
        let year = pair(4).map(|year| i16::from(pair(5).unwrap_or(20)) * 100 + i16::from(year));
        let (month, day) = (pair(3), pair(2));
        // January of a leap year has every day that a month or a year which is left open can have.
        Date::new(year.unwrap_or(2000), month.unwrap_or(1), day.unwrap_or(1))
            .and(time)
            .map(|time| Self { year, month, day, time })
            .map_err(|_| format!("there is no such date or time; {FORM}"))
    }
}

impl StartTime {
    /// The reading that is meant. What is left out is the next day, month or year that is not over.
    pub fn after(self, now: DateTime) -> Option<DateTime> {
        let today = now.date();
        let mut dates = (0..48).filter_map(|ahead: i16| match (self.year, self.month, self.day) {
            (Some(year), Some(month), Some(day)) => Date::new(year, month, day).ok(),
            (None, Some(month), Some(day)) => Date::new(today.year() + ahead, month, day).ok(),
            (_, None, Some(day)) => {
                let month = today.first_of_month().checked_add(ahead.months()).ok()?;
                Date::new(month.year(), month.month(), day).ok()
            }
            (.., None) => today.checked_add(ahead.days()).ok(),
        });
        let minute = |time: Time| (time.hour(), time.minute());
        let is_over = |date: Date| match (self.year, self.month, self.day) {
            (Some(_), ..) => false,
            (None, Some(_), _) => date < today.first_of_month(),
            (None, None, Some(_)) => date < today,
            (None, None, None) => date == today && minute(self.time) < minute(now.time()),
        };
        dates.find(|&date| !is_over(date)).map(|date| date.to_datetime(self.time))
    }
}
