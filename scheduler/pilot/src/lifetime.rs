//! How long a pilot can take jobs.

use std::time::Duration;

/// What is set aside at each end of the walltime: to start and join, and to send results home.
fn margin(walltime: Duration) -> Duration {
    (walltime / 10).min(Duration::from_secs(60))
}

/// The lifetime that a fresh pilot with this walltime can be counted on to have.
pub fn expected_lifetime(walltime: Duration) -> Duration {
    walltime - 2 * margin(walltime)
}

/// The lifetime of a pilot that asked for `walltime`, if the site says that `left` remains.
pub fn remaining_lifetime(walltime: Duration, left: Option<Duration>) -> Duration {
    left.unwrap_or(walltime).min(walltime).saturating_sub(margin(walltime))
}
