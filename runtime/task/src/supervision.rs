//! What a node agent and a supervisor process say to each other, as frames on a socket.
//!
//! The agent sends [`Order::Adopt`] once, then one [`Order::Run`] at a time. The supervisor answers
//! each `Run` with one [`Outcome`](crate::Outcome), whatever goes wrong. When the socket closes, it
//! kills what is running, cleans up and exits.

use serde::{Deserialize, Serialize};

use crate::{Account, Environment, Launch, Limits, OsText, Verdict};

/// From the agent to a supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Names the one job whose tasks this supervisor will ever run.
    Adopt(Box<Job>),
    /// Starts a task.
    Run(Task),
    /// Ends the running task with this verdict. Ignored if it has ended already.
    Stop {
        /// Why it must end.
        verdict: Verdict,
        /// The outcome's message.
        message: String,
    },
}

/// What the tasks of one job on one set of cores have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Whose rights the tasks have.
    pub account: Account,
    /// What they run. Captured content is in the account's content store on this node.
    pub launch: Launch,
    /// What each may use.
    pub limits: Limits,
    /// The kernel's numbers of the processors that they are pinned to.
    pub cpus: Vec<usize>,
    /// Output files are made for the owner alone, because other accounts share the instance.
    pub private_output: bool,
}

/// What differs between the tasks of one job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Variables that name the job and the task.
    pub env: Environment,
    /// The absolute path that takes stdout and stderr. `None` discards them.
    pub output: Option<OsText>,
    /// Keep what the output file holds, because other tasks or an earlier attempt write to it.
    pub append: bool,
    /// More tasks may follow. If not, nothing of the job is left by the time the outcome is sent.
    pub more_follow: bool,
}
