//! What clients and node agents say to the controller, and how they find it.

mod cache;
mod client;
mod client_error;
mod front_end;
pub mod json;
mod listing;
pub mod lock;
mod members;
mod message;
pub mod node;
pub mod peer;
pub mod pilot;
mod refusal;
pub mod socket;
mod view;
pub mod web;
pub mod words;

pub use cache::{CacheReply, CacheRequest};
pub use client::Client;
pub use client_error::ClientError;
pub use front_end::FrontEndLimits;
pub use listing::PackedRows;
pub use members::{
    MAX_TOKEN_LIFE, MAX_TOKEN_NODES, MemberRefusal, MemberRequest, MemberView, Members,
};
pub use message::{
    Answer, Greeting, MAX_CONTENT_BYTES, MAX_REQUEST_BYTES, PROTOCOL_VERSION, Reply, Request, Until,
};
pub use refusal::Refusal;
pub use view::{
    Accepted, ArrayRows, Info, JobView, LogChunk, LogTail, Mode, Part, PbsFlavour, Private, Query,
    QueueStatus, SiteView, Stream,
};

/// This build's version, for messages about a mismatch.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
