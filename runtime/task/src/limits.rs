use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What one task may use, summed over all its processes and threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Time from start to end.
    pub walltime: Duration,
    /// Memory held at any one moment.
    pub memory_bytes: u64,
    /// Wasm instructions, as wasmtime counts them.
    pub fuel: Option<u64>,
    /// Bytes written to files, stdout and stderr.
    pub disk_bytes: Option<u64>,
    /// Native processes and threads alive at any one moment.
    pub processes: u32,
}

impl Limits {
    /// The walltime of a job that names none.
    pub const DEFAULT_WALLTIME: Duration = Duration::from_secs(2 * 60 * 60);
    /// The longest walltime: ten years, which keeps sums of times far from overflow.
    pub const MAX_WALLTIME: Duration = Duration::from_secs(3650 * 24 * 60 * 60);
    /// The memory for each core of a job that names none, where the machine has that much.
    pub const DEFAULT_MEMORY_PER_CORE: u64 = 1 << 30;
    /// What a `strict` job may write if it names no limit.
    pub const DEFAULT_STRICT_DISK: u64 = 10 << 30;
    /// The processes and threads for each core of a job that names no limit.
    pub const DEFAULT_PROCESSES_PER_CORE: u32 = 256;
}
