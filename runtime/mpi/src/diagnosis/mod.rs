//! Finds out why a job cannot go on, and says so with the ranks, calls and source lines involved.
//!
//! Ranks are named by their number in `MPI_COMM_WORLD` throughout.

mod account;
mod awaited;
mod conclusion;
mod ending;
mod monitor;
mod need;
mod site;
mod survey;
mod warnings;

pub(crate) use self::account::Account;
pub(crate) use self::awaited::{Awaited, ranks_in_words};
pub use self::conclusion::{Conclusion, Failure};
pub(crate) use self::ending::{Cause, Ending};
pub(crate) use self::monitor::{Monitor, Standing};
pub(crate) use self::need::Need;
pub(crate) use self::site::{Party, Places, Site, Sites};
pub(crate) use self::survey::Survey;
