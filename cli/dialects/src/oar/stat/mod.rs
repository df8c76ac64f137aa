//! `oarstat`: jobs of every dialect, as OAR would list them.

mod entry;
mod fields;
mod listing;
mod options;
mod wanted;

pub(super) use entry::command;
pub use entry::{Context, array_of, state_name};
pub use fields::Condition;
pub use listing::Listing;
pub use options::Stat;
