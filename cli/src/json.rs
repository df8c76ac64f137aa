//! The JSON that scripts read. A field may be added here, but never renamed or removed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use wasq_core::{JobId, JobState, Payload, TaskCounts};
use wasq_protocol::{JobDetail, JobView};
use wasq_task::{OsText, Outcome, Profile};

use crate::text::{AccountNames, moment};

pub fn print(value: &impl Serialize) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// JSON has no way to hold bytes that are not UTF-8, so they become U+FFFD.
pub fn string(text: &OsText) -> String {
    text.to_string_lossy().into_owned()
}

#[derive(Serialize)]
pub struct Job<'a> {
    id: JobId,
    name: &'a str,
    state: JobState,
    nodes: &'a [String],
    outcome: Option<&'a Outcome>,
    reason: Option<String>,
    user: String,
    uid: u32,
    queue: &'a str,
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
    pub fn new(view: &'a JobView, names: &mut AccountNames) -> Self {
        let status = &view.status;
        let wasq_task::Limits { walltime, memory_bytes, fuel, disk_bytes, processes } = view.limits;
        let wall_seconds = walltime.as_secs_f64();
        let time = |time| moment(time).to_string();
        Self {
            id: view.id,
            name: &view.name,
            state: status.state,
            nodes: &status.nodes,
            outcome: status.outcome.as_ref(),
            reason: status.waiting.map(|reason| reason.to_string()),
            user: names.of(view.owner).to_owned(),
            uid: view.owner,
            queue: &view.queue,
            cores: view.cores,
            limits: Limits { wall_seconds, memory_bytes, fuel, disk_bytes, processes },
            submitted_at: time(view.submitted_at),
            started_at: status.started_at.map(time),
            ended_at: status.ended_at.map(time),
            tasks: status.tasks.as_ref(),
            array_id: view.task_of.map(|task| task.array),
            array_index: view.task_of.map(|task| task.index),
        }
    }
}

#[derive(Serialize)]
pub struct Detail<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    array: Option<String>,
    requeue: bool,
    /// Absent for anyone but the owner and administrators.
    #[serde(flatten)]
    private: Option<Private>,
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
}

#[derive(Serialize)]
struct Dir {
    path: String,
    writable: bool,
}

impl<'a> Detail<'a> {
    pub fn new(detail: &'a JobDetail) -> Self {
        let private = |Payload { launch, output }: &Payload| Private {
            command: launch.command.iter().map(string).collect(),
            work_dir: string(&launch.work_dir),
            ranks: launch.ranks.count,
            sandbox: launch.profile,
            dirs: (launch.grants.iter())
                .map(|grant| Dir { path: string(&grant.path), writable: grant.writable })
                .collect(),
            env: launch.env.iter().map(|(name, value)| (string(name), string(value))).collect(),
            output: detail
                .output_file
                .as_ref()
                .map(string)
                .or(output.as_ref().map(ToString::to_string)),
        };
        Self {
            job: Job::new(&detail.view, &mut AccountNames::default()),
            array: detail.array.as_ref().map(ToString::to_string),
            requeue: detail.requeue,
            private: detail.payload.as_ref().map(private),
        }
    }
}
