//! Tests on a pretend clock. The whole state is audited after every event.

mod absences;
mod arrays;
mod audit;
mod backfill;
mod build;
mod changes;
mod clock;
mod dependencies;
mod faults;
mod harness;
mod lookups;
mod machines;
mod preemption;
mod priority;
mod quotas;
mod reservations;
mod scale;
mod shapes;
mod simulation;
mod specs;
mod starts;
