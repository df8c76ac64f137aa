//! A site, a caller and jobs, made of plain values.

mod census;
mod changes;
mod fuzzed;
mod inside;
mod listings;
mod properties;
mod resources;
mod submission;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wasq_core::{Granted, Job, JobId, JobState, NodeUse, Policy, Queue, Status, Timestamp};
use wasq_protocol::{JobView, Part, PbsFlavour, SiteView};
use wasq_task::{Account, Environment, Limits, Outcome, Profile};

use super::qsub::{Caller, CommandLine, QsubError, Translated};
use super::{Asked, Server};
use crate::common::Notices;

const NOW: Timestamp = Timestamp(1_798_192_800_000_000);
const HOUR: Duration = Duration::from_secs(3600);

fn server(pbs: PbsFlavour) -> Server {
    let mut batch = Queue { name: "batch".into(), ..Queue::default() };
    batch.limits.walltime = Some(24 * HOUR);
    let policy = Policy { queues: vec![batch], default_queue: "batch".into(), ..Policy::default() };
    let site = SiteView {
        name: "grid".into(),
        front_end: "server".into(),
        is_virtual: false,
        pbs,
        keep_ended: Duration::from_secs(300),
        sends_mail: false,
        is_administrator: false,
        user: "alice".into(),
        policy: Arc::new(policy),
    };
    Server { site, now: NOW }
}

fn torque() -> Server {
    server(PbsFlavour::Torque)
}

fn pro() -> Server {
    server(PbsFlavour::Pro)
}

fn words(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
}

/// What `qsub` makes of its words and a script, and its warnings; or its exit code and message.
type Submitted = Result<(Translated, String), (u8, String)>;

fn submit_at(server: &Server, words: Vec<OsString>, script: &[u8]) -> Submitted {
    let variables = [
        ("PATH", "/opt/bin:/bin"),
        ("LANG", "fr_FR.UTF-8"),
        ("SECRET", "hunter2"),
        ("PBS_ARRAYID", "7"),
        ("MODULEPATH", "/opt/modules"),
        ("BASH_FUNC_module%%", "() { :; }"),
    ];
    let env: Environment = variables.map(|(name, value)| (name.into(), value.into())).into();
    let caller = Caller {
        server,
        hosts: &["n1".to_owned(), "n2".to_owned()],
        folder: Path::new("/home/alice/work"),
        home: Path::new("/home/alice"),
        shell: "/bin/bash".as_ref(),
        env: &env,
        inheritable: &env,
        is_folder: |path| ["alice", "work", "logs"].iter().any(|name| path.ends_with(name)),
    };
    let mut notices = Notices::default();
    let job = CommandLine::parse(words, &mut notices).and_then(|line| {
        line.over(script, None, &mut notices)?.translate(&line.source, &caller, &mut notices)
    });
    job.map(|job| (job, notices.to_string())).map_err(|error| match error {
        QsubError::Usage(Asked::Text(text)) => (0, text),
        QsubError::Usage(Asked::Wrongly(text)) => (Asked::MISUSE, text),
        QsubError::Unusable(cause) => (1, format!("qsub: {cause}")),
        QsubError::Server(error) => {
            (error.code.exit_code(server.flavour()), error.at_submission(server.flavour()))
        }
    })
}

fn submit(line: &str, script: &str) -> Submitted {
    submit_at(&torque(), words(line), script.as_bytes())
}

#[track_caller]
fn job(line: &str) -> Translated {
    submit(line, "").unwrap().0
}

#[track_caller]
fn refused(line: &str, script: &str, code: u8, cause: &str) {
    let (exit, message) = submit(line, script).unwrap_err();
    assert!(exit == code && message.contains(cause), "{line} {script}: {exit} {message}");
}

/// A waiting job, as the controller would show what `qsub` sends for `line`.
fn waiting(id: u64, line: &str) -> JobView {
    let request = job(line).request;
    let job = Job {
        id: JobId(id),
        owner: Account { uid: 1000, gid: 1000 },
        user: "alice".into(),
        name: request.name,
        dialect: request.dialect,
        queue: "batch".into(),
        project: request.project.map(Into::into),
        types: Vec::new(),
        labels: request.labels,
        resources: Arc::new(request.resources),
        cores: 1,
        nodes: 1,
        limits: Limits {
            walltime: HOUR,
            memory_bytes: 1 << 30,
            fuel: None,
            disk_bytes: None,
            processes: 64,
        },
        profile: Profile::Account,
        array: request.array,
        requeue: request.requeue,
        start: request.start,
        reservation: None,
        dependencies: request.dependencies,
        nice: request.nice,
        mail_on: request.mail_on,
        asked: Default::default(),
        copy_of: None,
        submitted_at: NOW - HOUR,
    };
    let status = Status {
        state: JobState::Pending,
        waiting: None,
        nodes: Vec::new(),
        granted: None,
        priority: None,
        estimate: None,
        elapsed: Duration::ZERO,
        restarts: 0,
        stopping: false,
        started_at: None,
        ended_at: None,
        outcome: None,
        tasks: None,
    };
    JobView { job: Arc::new(job), part: Part::Whole, status, private: None }
}

/// The same, five seconds into its run on four cores of `node1`.
fn running(id: u64, line: &str) -> JobView {
    let mut view = waiting(id, line);
    let node = NodeUse {
        node: "node1".into(),
        cores: (0..4).collect(),
        memory_bytes: 2 << 30,
        devices: [].into(),
    };
    view.status.state = JobState::Running;
    view.status.elapsed = Duration::from_secs(5);
    view.status.started_at = Some(NOW - view.status.elapsed);
    view.status.granted =
        Some(Box::new(Granted { alternative: 0, walltime: HOUR, nodes: vec![node] }));
    view
}

fn ended(id: u64, line: &str, outcome: Outcome) -> JobView {
    let mut view = running(id, line);
    view.status.state = JobState::Ended;
    view.status.ended_at = Some(NOW);
    view.status.outcome = Some(outcome);
    view
}
