//! For programs that run under wasq: what they can learn about their job, and [`mpi`].
//!
//! wasq tells a task through environment variables, so that part works the same as wasm and natively.
//! Outside wasq they are not set, and a program can fall back on its arguments:
//!
//! ```
//! let slice = wasq_guest::array_index().unwrap_or(0);
//! println!("slice {slice}, on {} cores", wasq_guest::cores());
//! ```

pub mod mpi;

use std::num::NonZeroUsize;
use std::str::FromStr;

/// This job's id, from `WASQ_JOB_ID`. `None` outside the queue.
pub fn job_id() -> Option<u64> {
    number("WASQ_JOB_ID")
}

/// The id of the array that this task belongs to, from `WASQ_ARRAY_ID`. `None` outside an array.
pub fn array_id() -> Option<u64> {
    number("WASQ_ARRAY_ID")
}

/// Which of the array's indices this task has, from `WASQ_ARRAY_INDEX`. `None` outside an array.
pub fn array_index() -> Option<u64> {
    number("WASQ_ARRAY_INDEX")
}

/// How many cores this task was given, from `WASQ_CORES`. One outside wasq.
pub fn cores() -> NonZeroUsize {
    number("WASQ_CORES").unwrap_or(NonZeroUsize::MIN)
}

fn number<T: FromStr>(variable: &str) -> Option<T> {
    std::env::var(variable).ok()?.parse().ok()
}
