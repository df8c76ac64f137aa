//! What a node agent and a supervisor process say to each other, as frames on a socket.
//!
//! The agent sends [`Order::Adopt`] once, then one [`Order::Run`] at a time. The supervisor answers
//! each `Run` with one [`Word::Ended`], whatever goes wrong. When the socket closes, it kills what
//! is running, cleans up and exits.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Account, Conduct, Environment, Identity, Launch, Limits, OsText, Outcome, Placement, Signal,
    Verdict,
};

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
    /// Stops the running task and its walltime clock. Ignored if it is suspended or has ended.
    Suspend,
    /// Undoes a suspension. Ignored if there is none.
    Resume,
    /// Signals the running task.
    Signal(Signal),
    /// Gives the running task another walltime, counted from its start.
    Walltime(Duration),
    /// Ends a follower's part at once, because the task is over on the lead.
    Dismiss,
    /// Answers [`Word::Over`] with the outcome of the task on all its machines.
    Settle(Outcome),
}

/// From a supervisor to the agent. All but the first two are for a job on several machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Word {
    /// The last word on a task.
    Ended(Outcome),
    /// The last word on a task that was only looked up in the cache, and is not there.
    Miss,
    /// A follower's part can be reached.
    Ready,
    /// The lead has begun the task's grace, which the other parts are to begin too.
    Stopping {
        /// Why it must end.
        verdict: Verdict,
        /// The outcome's message.
        message: String,
    },
    /// The lead has sent the task its warning.
    Warned(Signal),
    /// What this part has used so far.
    Spent(Spent),
    /// The lead's part has ended so, and it waits for [`Order::Settle`].
    Over(Outcome),
}

/// Use of the limits that hold over all the machines of a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    /// Wasm instructions.
    pub fuel: u64,
    /// Bytes written.
    pub disk_bytes: u64,
}

/// What the tasks of one job on one set of cores have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Whose rights the tasks have.
    pub account: Account,
    /// Whose content, compiled code and cache they use. It differs under a throwaway id.
    pub owner: u32,
    /// What they run. Captured content is in the owner's content store on this node.
    pub launch: Launch,
    /// What each may use.
    pub limits: Limits,
    /// The kernel's numbers of the processors that they are pinned to.
    pub cpus: Vec<usize>,
    /// Output files are made for the owner alone, because other accounts share the instance.
    pub private_output: bool,
    /// Its dialect, signals and attendance.
    pub conduct: Conduct,
    /// Its names and nodes. `None` outside the queue.
    pub placement: Option<Placement>,
    /// The device files that it may open, of those that the site lists.
    pub devices: Vec<OsText>,
    /// The site's other device files, which it must not reach.
    pub withheld_devices: Vec<OsText>,
    /// The most real memory that all the jobs of this instance may hold together, on virtual nodes.
    pub shared_memory_bytes: Option<u64>,
    /// Set if its nodes are several machines. The limits and processors are then this one's share.
    pub part: Option<Part>,
    /// A folder that stands for `/`. The job's own folders and files lie under it, and it sees them
    /// at the paths that its launch names.
    pub stage: Option<OsText>,
}

/// One machine's part of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The node that this machine is. The job's first runs its script, and gives its outcome.
    pub node: String,
    /// All the job's machines, the lead first.
    pub addresses: Vec<(String, IpAddr)>,
    /// They all see the same files at the same paths.
    pub shares_files: bool,
    /// The job's stderr goes where its stdout does.
    pub joins_streams: bool,
}

impl Part {
    /// The node that runs the script, keeps the time and writes the output.
    pub fn lead(&self) -> &str {
        self.addresses.first().map_or(&self.node, |(node, _)| node)
    }

    /// Whether this machine is that one.
    pub fn leads(&self) -> bool {
        self.lead() == self.node
    }
}

impl Job {
    /// Whether this is a part of the job that another machine leads.
    pub fn follows(&self) -> bool {
        self.part.as_ref().is_some_and(|part| !part.leads())
    }

    /// A job outside the queue, which the command that asked for it supervises.
    pub fn unqueued(account: Account, launch: Launch, limits: Limits, cpus: Vec<usize>) -> Self {
        Self {
            account,
            owner: account.uid,
            launch,
            limits,
            cpus,
            private_output: false,
            conduct: Conduct { grace: Duration::from_secs(2), ..Conduct::default() },
            placement: None,
            devices: Vec::new(),
            withheld_devices: Vec::new(),
            shared_memory_bytes: None,
            part: None,
            stage: None,
        }
    }
}

/// Where a task's stderr goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errors<Path> {
    /// Where its stdout goes.
    #[default]
    WithOutput,
    /// Nowhere.
    Discarded,
    /// To a file, which may turn out to be the same as stdout's.
    To(Path),
}

/// What differs between the tasks of one job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Variables that name the job and the task.
    pub env: Environment,
    /// Its id and its place in its array.
    pub identity: Identity,
    /// Arguments that follow the job's own.
    pub arguments: Vec<OsText>,
    /// The absolute path that stdin reads. `None` is an empty stdin.
    pub input: Option<OsText>,
    /// The absolute path that takes stdout; missing folders are made. `None` discards it.
    pub output: Option<OsText>,
    /// Where stderr goes.
    pub errors: Errors<OsText>,
    /// Keep what the output file holds, because other tasks or an earlier attempt write to it.
    pub append: bool,
    /// More tasks may follow. If not, nothing of the job is left by the time the outcome is sent.
    pub more_follow: bool,
    /// Only the cache is consulted. A miss is answered with nil in the place of an outcome, and
    /// leaves no trace.
    pub lookup: bool,
}
