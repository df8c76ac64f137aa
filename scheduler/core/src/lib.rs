//! The scheduling core: events and the time go in, actions come out.
//!
//! It does no IO and reads no clock. Whoever drives a [`Scheduler`] must make the [`Change`]s of an
//! event durable, all or none, before sending its [`Order`]s or answering anyone. A scheduler
//! restored from those changes then carries on where the old one stopped.

mod admission;
mod array;
mod control;
mod cores;
mod event;
mod id;
mod job;
mod lease;
mod marks;
mod node;
mod output;
mod placement;
mod progress;
mod records;
mod reports;
mod scheduler;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod time;

pub use array::{ArrayError, ArraySpec};
pub use cores::CoreSet;
pub use event::{Actions, Control, Event, Order, Rejection};
pub use id::{JobId, LeaseId, NodeId, Selector, SelectorError};
pub use job::Job;
pub use lease::{Cancellation, Lease, LeaseReport, TaskEnd};
pub use marks::Mark;
pub use node::{JournalId, NodeOffer};
pub use output::{OutputError, OutputPattern};
pub use progress::{Progress, TaskResult};
pub use records::{Change, Counters, JobRecords, Records};
pub use scheduler::Scheduler;
pub use spec::{DEFAULT_QUEUE, JobRequest, JobSpec, Payload, RequestedLimits, SpecError};
pub use status::{JobState, NodeState, NodeStatus, QueueCounts, Status, TaskCounts, WaitReason};
pub use time::Timestamp;
