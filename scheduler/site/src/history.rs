//! How much of the past is kept.

use std::time::Duration;

use wasq_toml::{Read, Value};

/// What the `[history]` table says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    /// How many of the latest ended jobs stay in the store.
    pub jobs: u32,
    /// No job is archived sooner after its end.
    pub min_age: Duration,
    /// The most that the archive holds.
    pub archive_bytes: u64,
}

impl Default for History {
    fn default() -> Self {
        Self { jobs: 100_000, min_age: Duration::from_secs(3600), archive_bytes: 1 << 30 }
    }
}

pub(crate) fn read(section: Value<'_>) -> Read<History> {
    let (table, usual) = (section.table(&["jobs", "min_age", "archive"])?, History::default());
    Ok(History {
        jobs: table.get("jobs", |value| value.integer(10..=u32::MAX))?.unwrap_or(usual.jobs),
        min_age: table.get("min_age", Value::time)?.unwrap_or(usual.min_age),
        archive_bytes: table.get("archive", Value::size)?.unwrap_or(usual.archive_bytes),
    })
}
