//! The JSON of the command line and of the API. A field may be added here, but never renamed or
//! removed, and `scheduler/web/openapi.json` describes each.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use wasq_core::{
    Condition, DeviceStatus, JobId, JobState, Lifetime, NodeState, NodeStatus, Priority, Requeue,
    TaskCounts, Timestamp,
};
use wasq_task::{Dialect, OsText, Outcome, Profile, Properties, Topology};

use crate::JobView;

/// It prints as RFC 3339, in UTC.
pub fn moment(time: Timestamp) -> jiff::Timestamp {
    SystemTime::from(time).try_into().unwrap_or(jiff::Timestamp::MAX)
}

/// JSON has no way to hold bytes that are not UTF-8, so they become U+FFFD.
pub fn string(text: &OsText) -> String {
    text.to_string_lossy().into_owned()
}

/// A job, an array or a task in a listing.
#[derive(Serialize)]
pub struct Job<'a> {
    id: JobId,
    name: &'a str,
    state: JobState,
    nodes: &'a [String],
    outcome: Option<&'a Outcome>,
    reason: Option<String>,
    expected_start: Option<String>,
    priority: Option<Priority>,
    user: &'a str,
    uid: u32,
    queue: &'a str,
    project: Option<&'a str>,
    dialect: Dialect,
    restarts: u32,
    cores: u32,
    limits: Limits,
    submitted_at: String,
    started_at: Option<String>,
    ended_at: Option<String>,
    tasks: Option<&'a TaskCounts>,
    array_id: Option<JobId>,
    array_index: Option<u32>,
}

#[derive(Serialize)]
struct Limits {
    wall_seconds: f64,
    memory_bytes: u64,
    fuel: Option<u64>,
    disk_bytes: Option<u64>,
    processes: u32,
}

impl<'a> Job<'a> {
    /// That of `view`.
    pub fn new(view: &'a JobView) -> Self {
        let JobView { job, status, .. } = view;
        let wasq_task::Limits { fuel, disk_bytes, processes, .. } = job.limits;
        let (wall_seconds, memory_bytes) = (view.walltime().as_secs_f64(), view.memory_bytes());
        let time = |time| moment(time).to_string();
        Self {
            id: view.id(),
            name: &job.name,
            state: status.state,
            nodes: &status.nodes,
            outcome: status.outcome.as_ref(),
            reason: status.waiting.as_ref().map(ToString::to_string),
            expected_start: status.estimate.as_ref().map(|estimate| time(estimate.start)),
            priority: status.priority,
            user: &job.user,
            uid: job.owner.uid,
            queue: &job.queue,
            project: job.project.as_deref(),
            dialect: job.dialect,
            restarts: status.restarts,
            cores: view.cores(),
            limits: Limits { wall_seconds, memory_bytes, fuel, disk_bytes, processes },
            submitted_at: time(job.submitted_at),
            started_at: status.started_at.map(time),
            ended_at: status.ended_at.map(time),
            tasks: status.tasks.as_ref(),
            array_id: view.index().map(|_| job.id),
            array_index: view.index(),
        }
    }
}

/// All about one of them.
#[derive(Serialize)]
pub struct Detail<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    array: Option<String>,
    requeue: bool,
    request: String,
    dependencies: Vec<Dependency>,
    /// One of them is enough.
    any_dependency: bool,
    /// Absent for anyone but the owner and administrators.
    #[serde(flatten)]
    private: Option<Private>,
}

#[derive(Serialize)]
struct Dependency {
    on: &'static str,
    job: Option<JobId>,
    index: Option<u32>,
    delay_seconds: f64,
}

impl Dependency {
    fn new(condition: &Condition) -> Self {
        let (on, job, delay) = match *condition {
            Condition::Started(job, delay) => ("start", Some(job), delay),
            Condition::Ok(job) => ("ok", Some(job), Duration::ZERO),
            Condition::NotOk(job) => ("not_ok", Some(job), Duration::ZERO),
            Condition::Ended(job) => ("end", Some(job), Duration::ZERO),
            Condition::Corresponding(job) => ("each", Some(job), Duration::ZERO),
            Condition::Singleton => ("singleton", None, Duration::ZERO),
        };
        let (job, index) = (job.map(|job| job.id), job.and_then(|job| job.index));
        Self { on, job, index, delay_seconds: delay.as_secs_f64() }
    }
}

#[derive(Serialize)]
struct Private {
    command: Vec<String>,
    work_dir: String,
    ranks: u32,
    sandbox: Profile,
    dirs: Vec<Dir>,
    env: BTreeMap<String, String>,
    output: Option<String>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Dir {
    path: String,
    writable: bool,
}

impl<'a> Detail<'a> {
    /// That of `view`.
    pub fn new(view: &'a JobView) -> Self {
        let private = |private: &crate::Private| {
            let (launch, pattern) = (&private.payload.launch, &private.payload.output);
            let output = private.output_file.as_ref().map(string);
            Private {
                command: launch.command.iter().map(string).collect(),
                work_dir: string(&launch.work_dir),
                ranks: launch.ranks.count,
                sandbox: view.job.profile,
                dirs: (launch.grants.iter())
                    .map(|grant| Dir { path: string(&grant.path), writable: grant.writable })
                    .collect(),
                env: launch.env.iter().map(|(name, value)| (string(name), string(value))).collect(),
                output: output.or(pattern.as_ref().map(ToString::to_string)),
                error: private.error_file.as_ref().map(string),
            }
        };
        let job = &view.job;
        Self {
            job: Job::new(view),
            array: job.array.as_ref().map(ToString::to_string),
            requeue: job.requeue != Requeue::Never,
            request: job.resources.to_string(),
            dependencies: job.dependencies.conditions.iter().map(Dependency::new).collect(),
            any_dependency: job.dependencies.any,
            private: view.private.as_deref().map(private),
        }
    }
}

/// A node.
#[derive(Serialize)]
pub struct Node<'a> {
    name: &'a str,
    state: NodeState,
    /// The reason.
    drained: Option<&'a str>,
    cores: u32,
    used_cores: u32,
    memory_bytes: u64,
    used_memory_bytes: u64,
    #[serde(flatten)]
    topology: Topology,
    properties: &'a Properties,
    devices: &'a BTreeMap<String, DeviceStatus>,
    shares_files: bool,
    wasm_only: bool,
    only_for_uid: Option<u32>,
    /// When its jobs must have ended.
    ends_at: Option<String>,
    queues: &'a [String],
    jobs: Vec<JobId>,
}

impl<'a> Node<'a> {
    /// That of `node`.
    pub fn new(node: &'a NodeStatus) -> Self {
        Self {
            name: &node.name,
            state: node.state,
            drained: node.drained.as_ref().map(|drain| &*drain.reason),
            cores: node.cores,
            used_cores: node.used_cores,
            memory_bytes: node.memory_bytes,
            used_memory_bytes: node.used_memory_bytes,
            topology: node.topology,
            properties: &node.properties,
            devices: &node.devices,
            shares_files: !node.traits.apart,
            wasm_only: node.traits.wasm_only,
            only_for_uid: node.traits.only_for,
            ends_at: match node.traits.lifetime {
                Lifetime::Until(end) => Some(moment(end).to_string()),
                _ => None,
            },
            queues: &node.queues,
            jobs: node.tasks.iter().map(|task| task.id).collect(),
        }
    }
}
