//! Moments as people type them.

use jiff::civil::{DateTime, Time};
use wasq_core::Timestamp;
use wasq_dialects::common::clock;
use wasq_task::units::parse_time;

use crate::submission::now;

/// Reads `now`, `+90m`, `18:30` (the next such time) or `2027-01-15 09:00`, in local time.
pub fn parse_moment(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    if text == "now" {
        return Ok(now());
    }
    if let Some(delay) = text.strip_prefix('+') {
        return parse_time(delay).map(|delay| now() + delay).map_err(|error| error.to_string());
    }
    let reading = text.parse::<DateTime>().ok().or_else(|| {
        let (time, present) = (Time::strptime("%H:%M", text).ok()?, clock::local(now()).datetime());
        let today = present.date().to_datetime(time);
        if today > present { Some(today) } else { today.tomorrow().ok() }
    });
    let expected = "expected a time such as +90m, 18:30 or '2027-01-15 09:00'";
    clock::moment(reading.ok_or(expected)?).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use wasq_fuzz::{Fuzzer, accepted};

    #[test]
    fn any_moment_is_refused_or_can_be_shown() {
        let samples = ["now", "+90m", "18:30", "2027-01-15 09:00", "9999-12-29T09:00:30.5"];
        Fuzzer::new(samples)
            .text(|text| Some(super::clock::format(accepted(super::parse_moment(text))?, "%F %T")));
    }
}
