//! A supervisor's side of a queued task. The test is the node agent, and the binary the supervisor.

mod agent;
mod attendance;
mod bridges;
mod doors;
mod lookups;
mod orders;
mod queued;
mod stages;
mod streams;
mod surroundings;
