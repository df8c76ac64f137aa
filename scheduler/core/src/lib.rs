//! The scheduling core: events and the time go in, actions come out.
//!
//! It does no IO and reads no clock. Whoever drives a [`Scheduler`] must make the [`Change`]s of an
//! event durable, all or none, before sending its [`Order`]s or answering anyone. A scheduler
//! restored from those changes then carries on where the old one stopped.

mod absence;
mod admission;
mod agents;
mod amend;
mod array;
mod asked;
mod board;
mod booking;
mod chart;
mod clock;
mod control;
mod cores;
mod crew;
mod dependency;
mod diary;
mod event;
mod filter;
mod fit;
mod forecast;
pub mod hostlist;
mod id;
mod job;
mod lease;
mod ledger;
mod line;
mod live;
mod lookup;
mod marks;
mod node;
mod offers;
mod output;
mod pass;
mod platform;
mod policy;
mod progress;
mod prospects;
mod records;
mod rejection;
mod reports;
mod request;
mod resources;
mod scheduler;
mod setback;
mod spec;
mod standing;
mod status;
mod submit;
mod tenure;
#[cfg(test)]
mod tests;
mod time;
mod validation;
mod words;

pub use admission::{Admitted, Capacity, Nominal, RULE_FACTS, admit};
pub use array::{ArrayError, ArraySpec};
pub use asked::Asked;
pub use chart::Span;
pub use cores::CoreSet;
pub use dependency::Past;
pub use diary::JobEvent;
pub use event::{Actions, Control, Event, Milestone, MilestoneKind, Order, Submission};
pub use filter::{Filter, FilterError};
pub use forecast::{Forecast, Snapshot, Trial};
pub use id::{AgentId, JobId, LeaseId, NodeId, Selector, SelectorError};
pub use job::{CopyOf, Job};
pub use lease::{Cancellation, Lease, LeaseReport, Share, Suspension, TaskEnd};
pub use ledger::UsageRecord;
pub use marks::Mark;
pub use node::{DeviceOffer, JournalId, NodeOffer, NodeRecord};
pub use output::{OutputError, OutputPattern};
pub use platform::{Lifetime, NodeTraits, Platform, Unfit};
pub use policy::{
    Access, Backfill, DEFAULT_QUEUE, Defaults, Holder, NodeSet, Policy, Preemption,
    PriorityWeights, Queue, QueueLimits, Quota, Reservation, Rule,
};
pub use progress::{Progress, TaskResult};
pub use prospects::Prospect;
pub use records::{Change, Counters, JobRecords, Records};
pub use rejection::{Lack, Rejection};
pub use request::{
    Amendment, Condition, Dependencies, JobRequest, Labels, MailEvents, RequestedLimits, Requeue,
    Start, Submitter,
};
pub use resources::{
    Alternative, Chunk, Devices, Group, Memory, NodePart, Per, Resources, Shape, Spread, Within,
};
pub use scheduler::Scheduler;
pub use spec::{JobSpec, Payload, SpecError};
pub use status::{
    DeviceStatus, Drain, Estimate, Granted, JobState, LimitKind, NodeState, NodeStatus, NodeTask,
    NodeUse, Priority, QueueCounts, Status, TaskCounts, Usage, WaitReason,
};
pub use time::Timestamp;
