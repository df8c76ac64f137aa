//! A task on several machines, as each machine's supervisor sees it.
//!
//! The agents keep the parts in step. A supervisor only asks its own for connections to the other
//! parts, and the lead's writes what the followers of a wasm task print.

mod gathering;
mod links;
mod switchboard;

pub(crate) use gathering::Gathering;
pub(crate) use links::{Layout, Links};
pub(crate) use switchboard::dial;
