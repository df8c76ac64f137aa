//! Moments in the local time zone.

use std::sync::LazyLock;
use std::time::SystemTime;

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
