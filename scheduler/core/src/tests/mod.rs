//! Policy on a pretend clock, with an audit of the whole state after every event.

mod arrays;
mod audit;
mod faults;
mod harness;
mod order;
mod simulation;
mod specs;
