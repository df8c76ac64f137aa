//! OAR 2.5: `oarsub`, `oarstat`, `oardel`, `oarhold`, `oarresume`, `oarnodes`, `oarsh` and `oarprint`.
//!
//! OAR gives every member of an array an id of its own, so an id here always means one task, even
//! where the queue takes it for the whole array.

pub mod change;
mod command_line;
mod document;
mod error;
mod kept;
pub mod nodes;
pub mod print;
mod resource;
pub mod shell;
pub mod stat;
pub mod sub;
mod surroundings;
#[cfg(test)]
mod tests;

pub use command_line::Asked;
pub use document::{Document, Notation};
pub use error::OarError;
pub use surroundings::{farewell, login_environment, surroundings};
