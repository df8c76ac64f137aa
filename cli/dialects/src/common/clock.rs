//! Moments in the local time zone, and spans as a clock shows them.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use jiff::Zoned;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use wasq_core::Timestamp;

static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// `moment` on the local calendar.
pub fn local(moment: Timestamp) -> Zoned {
    let moment = jiff::Timestamp::try_from(SystemTime::from(moment));
    moment.unwrap_or(jiff::Timestamp::MAX).to_zoned(ZONE.clone())
}

/// `moment` in a `strftime` layout, such as `%Y-%m-%d %H:%M:%S`.
pub fn format(moment: Timestamp, layout: &str) -> String {
    local(moment).strftime(layout).to_string()
}

/// The moment at which the local clock shows `reading`. One before 1970 gives 1970.
pub fn moment(reading: DateTime) -> Result<Timestamp, jiff::Error> {
    Ok(SystemTime::from(ZONE.to_timestamp(reading)?).into())
}

/// The hours, minutes and seconds of `span`, with as many hours as it takes.
pub fn parts(span: Duration) -> [u64; 3] {
    let seconds = span.as_secs();
    [seconds / 3600, seconds / 60 % 60, seconds % 60]
}
