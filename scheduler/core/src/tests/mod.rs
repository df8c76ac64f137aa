//! Tests on a pretend clock. The whole state is audited after every event.

mod arrays;
mod audit;
mod backfill;
mod build;
mod changes;
mod dependencies;
mod faults;
mod harness;
mod lookups;
mod preemption;
mod priority;
mod quotas;
mod reservations;
mod shapes;
mod simulation;
mod specs;
mod starts;
