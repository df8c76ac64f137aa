//! What clients and node agents say to the controller, and how they find it.

mod client;
pub mod lock;
mod message;
pub mod node;
mod refusal;
pub mod socket;
mod view;

pub use client::{Client, ClientError};
pub use message::{
    Answer, Greeting, MAX_CONTENT_BYTES, MAX_REQUEST_BYTES, PROTOCOL_VERSION, Reply, Request,
};
pub use refusal::Refusal;
pub use view::{Info, JobDetail, JobView, LogChunk, Mode, Page, TaskOf};

/// This build's version, for messages about a mismatch.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
