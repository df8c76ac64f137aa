//! Pools of pilots: agents that run as jobs of another scheduler while there is work for them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;
use wasq_task::{Environment, OsText};

use crate::client::expect_reply;
use crate::{Client, ClientError, Reply, Request};

/// The scheduler that runs a pool's pilots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchSystem {
    /// `sbatch`, `squeue` and `scancel`.
    Slurm,
    /// `oarsub`, `oarstat` and `oardel`.
    Oar,
    /// `qsub`, `qstat` and `qdel`, of Torque or PBS Pro.
    Pbs,
}

impl fmt::Display for BatchSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a site's scheduler is called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteCommands {
    /// Which it is.
    pub system: BatchSystem,
    /// The absolute path of the command that submits a job.
    pub submit: OsText,
    /// Of the one that lists jobs.
    pub status: OsText,
    /// Of the one that ends a job.
    pub cancel: OsText,
    /// All the variables that they get.
    pub env: Environment,
}

/// What a pool's pilots are like.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolSpec {
    /// What commands call it. Its nodes have this name and a number.
    pub name: String,
    /// The site.
    pub commands: SiteCommands,
    /// The cores of one pilot.
    pub cores: u32,
    /// Its memory. `None` leaves that to the site.
    pub memory_bytes: Option<u64>,
    /// Its walltime at the site.
    pub walltime: Duration,
    /// The most pilots at once, queued ones included.
    pub most: u32,
    /// How long a pilot stays with no job.
    pub idle: Duration,
    /// What OAR's or PBS's `-l` gets in place of the usual request for the cores.
    pub resources: Option<String>,
    /// Further arguments of the submit command.
    pub arguments: Vec<OsText>,
    /// Jobs have their files shipped, even where the pilot could reach them.
    pub apart: bool,
    /// The host, with or without a port, by which the site's nodes reach the controller.
    pub address: Option<String>,
    /// The wasq binary, as the site's nodes see it.
    pub program: OsText,
    /// Holds the pilots' scripts, tokens and logs. The site's nodes must see it.
    pub folder: OsText,
    /// Where on its node a pilot keeps its state. `None` is the temporary folder there.
    pub scratch: Option<OsText>,
}

/// From a client to the controller. Each is answered with all the pools as they then stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PilotRequest {
    /// Changes nothing.
    List,
    /// Makes a pool, whose pilots are submitted as the caller.
    Add(Box<PoolSpec>),
    /// Submits no more pilots of this pool, and cancels the queued ones.
    Pause(String),
    /// Undoes that, and ends any wait after a failure.
    Resume(String),
    /// Ends a pool and its pilots.
    Remove {
        /// The pool.
        name: String,
        /// Even if jobs are running on them.
        force: bool,
    },
}

/// How far a pilot has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PilotState {
    /// It waits in the site's queue.
    Queued,
    /// The site runs it, and it has not joined yet.
    Starting,
    /// Its node is up, with no job.
    Idle,
    /// Its node runs jobs.
    Busy,
    /// It has joined and is not connected now. Mostly that is because it is ending.
    Away,
    /// It was not needed, and the site has yet to drop it.
    Cancelled,
}

impl fmt::Display for PilotState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One pilot that has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PilotView {
    /// The node that it is, or will be.
    pub node: String,
    /// Its id at the site, once it has one.
    pub job: Option<String>,
    /// How far it has come.
    pub state: PilotState,
    /// Since when.
    pub since: Timestamp,
    /// Why the site has not started it, if the site says.
    pub reason: Option<String>,
}

/// How a pool stands. Every account may see this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolView {
    /// What it was made with, less the variables.
    pub spec: PoolSpec,
    /// It submits nothing.
    pub paused: bool,
    /// How many more nodes of its kind the waiting jobs could use.
    pub wanted: u32,
    /// Its pilots, oldest first.
    pub pilots: Vec<PilotView>,
    /// How many the site has ever accepted.
    pub submitted: u64,
    /// How many attempts in a row have failed.
    pub failures: u32,
    /// What went wrong last, unless a pilot has worked since.
    pub trouble: Option<String>,
    /// No pilot is submitted before this.
    pub retry_at: Option<Timestamp>,
}

impl Client {
    /// Lists or changes the pools of pilots.
    pub fn pilots(&mut self, request: PilotRequest) -> Result<Vec<PoolView>, ClientError> {
        expect_reply!(self.ask(&Request::Pilot(request))?, Reply::Pools(pools) => pools)
    }
}
