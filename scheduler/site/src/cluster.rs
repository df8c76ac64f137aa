//! How the machines of a cluster work together.

use std::time::Duration;

use wasq_core::Policy;
use wasq_task::units::Time;
use wasq_toml::{Read, Value};

const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(10 * 60);

/// What the `[cluster]` table says, but for [`Policy::lost_after`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterSettings {
    /// How often a node and the controller hear from each other, at the least.
    pub heartbeat: Duration,
    /// MPI messages between machines are encrypted, and not only their connections authenticated.
    pub encrypt_mpi: bool,
    /// The most that is shipped for one job to a node that lacks the controller's files.
    pub ship_limit_bytes: u64,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self { heartbeat: Duration::from_secs(5), encrypt_mpi: false, ship_limit_bytes: 2 << 30 }
    }
}

pub(crate) fn read(section: Value<'_>, policy: &mut Policy) -> Read<ClusterSettings> {
    let table = section.table(&["heartbeat", "lost_after", "encrypt_mpi", "ship_limit"])?;
    let usual = ClusterSettings::default();
    policy.lost_after = table.get("lost_after", Value::time)?.unwrap_or(policy.lost_after);
    Ok(ClusterSettings {
        heartbeat: table.get("heartbeat", heartbeat)?.unwrap_or(usual.heartbeat),
        encrypt_mpi: table.or_default("encrypt_mpi", Value::flag)?,
        ship_limit_bytes: table.get("ship_limit", Value::size)?.unwrap_or(usual.ship_limit_bytes),
    })
}

fn heartbeat(value: Value<'_>) -> Read<Duration> {
    let (least, most) = (SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT);
    Some(value.time()?).filter(|time| (least..=most).contains(time)).ok_or_else(|| {
        value.mistake(format_args!("it must be from {} to {}", Time(least), Time(most)))
    })
}
