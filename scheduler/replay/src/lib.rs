//! Replays a trace in the Standard Workload Format through the controller's own scheduling core.
//!
//! Processors are interchangeable. The policy plans with the time that a job requested, and the job
//! ends after its recorded run time or at that limit, whichever comes first.

mod policies;
mod replay;
mod summary;
#[cfg(test)]
mod tests;
mod trace;

pub use policies::Discipline;
pub use replay::{ReplayError, replay};
pub use summary::Summary;
pub use trace::{Trace, TraceError, TraceJob};
