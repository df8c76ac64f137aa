//! Finds out why a job cannot go on, and says so with the ranks, calls and source lines involved.
//!
//! Ranks are named by their number in `MPI_COMM_WORLD` throughout.

mod awaited;
mod conclusion;
mod ending;
mod monitor;
mod site;
mod warnings;

pub(crate) use self::awaited::{Awaited, Need, ranks_in_words};
pub use self::conclusion::{Conclusion, Failure};
pub(crate) use self::ending::{Cause, Ending};
pub(crate) use self::monitor::Monitor;
pub(crate) use self::site::{Party, Site, Sites};
