//! What a supervisor asks of the front end that a job came through.

use wasq_task::supervision::Job;
use wasq_task::{Identity, Outcome, Surroundings};

/// Gives [`Dialect`](wasq_task::Dialect) its meaning.
pub trait Dialects {
    /// The variables, files and slots that a task of `job` finds.
    fn surroundings(&self, job: &Job, identity: Identity) -> Surroundings;

    /// The dialect's last line in the task's stderr. It takes the place of wasq's own.
    fn farewell(&self, job: &Job, identity: Identity, outcome: &Outcome) -> Option<String>;
}
