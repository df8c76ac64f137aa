//! Tests on a pretend clock. The whole state is audited after every event.

mod absences;
mod arrays;
mod audit;
mod backfill;
mod build;
mod changes;
mod dependencies;
mod faults;
mod harness;
<<<<<<< HEAD
mod lookups;
=======
mod machines;
>>>>>>> e072a9f (Test absences, unlike nodes and pilots in the core, and warn of a job too long for its nodes)
mod preemption;
mod priority;
mod quotas;
mod reservations;
mod scale;
mod shapes;
mod simulation;
mod specs;
mod starts;
