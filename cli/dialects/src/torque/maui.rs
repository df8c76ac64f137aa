//! Maui's `showq`, `showstart` and `checkjob`.

use std::ffi::OsString;
use std::time::Duration;

use wasq_core::{JobState, NodeState, NodeStatus, Requeue, Timestamp, WaitReason};
use wasq_protocol::{ArrayRows, JobView, Part, Query};
use wasq_task::printable;

use super::id::sequence_of;
use super::listing::facts;
use super::listing::table::{Column, rows, word};
use super::usage::{set, texts};
use super::{Asked, Server, Usage};
use crate::common::{Notices, Opt, Style, clock};

/// The three parts of `showq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Section {
    Active,
    Idle,
    Blocked,
}

/// A command line of `showq`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Showq {
    only: Option<Section>,
    users: Vec<String>,
    queues: Vec<String>,
}

#[rustfmt::skip]
const SHOWQ: Usage<Showq> = Usage { name: "showq", synopsis: "[OPTIONS]", style: Style::Mixed, tables: &[&[
    Opt::flag(&["-r"], "only the jobs that run", |showq, _| set(&mut showq.only, Some(Section::Active))),
    Opt::flag(&["-i"], "only those that wait for their turn", |showq, _| set(&mut showq.only, Some(Section::Idle))),
    Opt::flag(&["-b"], "only those that something else keeps back", |showq, _| set(&mut showq.only, Some(Section::Blocked))),
    Opt::value(&["-u"], "USER", "only this user's", |showq, given| set(&mut showq.users, vec![given.lossy()])),
    Opt::value(&["-w"], "user=USER|class=QUEUE", "only this user's, or this queue's",
        |showq, given| match given.text()?.split_once('=') {
            Some(("user", user)) => set(&mut showq.users, vec![user.to_owned()]),
            Some(("class", queue)) => set(&mut showq.queues, vec![queue.to_owned()]),
            _ => Err("expected user=USER or class=QUEUE".into()),
        }),
]]};

const ID: Column<JobView> = Column::left(18, |view, _| sequence_of(view));
const USER: Column<JobView> = Column::right(8, |view, _| word(&view.job.user));
const STATE: Column<JobView> = Column::right(10, |view, _| state(view).to_owned());
const PROCS: Column<JobView> = Column::right(5, |view, _| facts::cores(view).to_string());

const ACTIVE_HEADER: &str =
    "JOBNAME            USERNAME      STATE  PROC   REMAINING            STARTTIME";
#[rustfmt::skip]
const ACTIVE: &[Column<JobView>] = &[
    ID, USER, STATE, PROCS,
    Column::right(11, |view, _| span(remaining(view))),
    Column::right(20, |view, server| date(view.status.started_at.unwrap_or(server.now))),
];

const WAITING_HEADER: &str =
    "JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME";
#[rustfmt::skip]
const WAITING: &[Column<JobView>] = &[
    ID, USER, STATE, PROCS,
    Column::right(11, |view, _| span(facts::walltime(view))),
    Column::right(20, |view, _| date(view.job.submitted_at)),
];

/// `00:59:42`, `5:20:52` or `1:05:20:52`.
fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    let rest = format!("{:02}:{:02}", seconds / 60 % 60, seconds % 60);
    match (seconds / 86_400, seconds / 3600 % 24) {
        (0, 0) => format!("00:{rest}"),
        (0, hours) => format!("{hours}:{rest}"),
        (days, hours) => format!("{days}:{hours:02}:{rest}"),
    }
}

/// How far ahead `moment` is, with a minus sign if it is past.
fn offset(moment: Timestamp, now: Timestamp) -> String {
    match now.since(moment) {
        past if past.as_secs() > 0 => format!("-{}", span(past)),
        _ => span(moment.since(now)),
    }
}

fn date(moment: Timestamp) -> String {
    clock::format(moment, "%a %b %e %H:%M:%S")
}

fn remaining(view: &JobView) -> Duration {
    facts::walltime(view).saturating_sub(view.status.elapsed)
}

fn state(view: &JobView) -> &'static str {
    match (view.status.state, &view.status.waiting) {
        (JobState::Running, _) => "Running",
        (JobState::Suspended, _) => "Suspended",
        (JobState::Ended, _) => "Completed",
        (JobState::Held, _) => "Hold",
        (_, Some(WaitReason::Dependency { .. } | WaitReason::DependencyFailed { .. })) => "Hold",
        (_, Some(WaitReason::Impossible { .. })) => "Deferred",
        (JobState::Pending, _) => "Idle",
    }
}

fn section(view: &JobView) -> Section {
    match (state(view), &view.status.waiting) {
        ("Running" | "Suspended", _) => Section::Active,
        (
            _,
            Some(WaitReason::StartTime | WaitReason::Limit { .. } | WaitReason::Throttle { .. }),
        ) => Section::Blocked,
        ("Idle", _) => Section::Idle,
        _ => Section::Blocked,
    }
}

fn priority(view: &JobView) -> f64 {
    view.status.priority.map_or(0.0, |priority| priority.total)
}

/// The waiting members of an array share a row, and each counts as a job.
fn job_count(views: &[&JobView]) -> usize {
    let jobs = |view: &&JobView| match &view.part {
        Part::Tasks(ranges) => ranges.iter().map(ExactSizeIterator::len).sum(),
        _ => 1,
    };
    views.iter().map(jobs).sum()
}

fn plural(count: usize, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

fn load(used: u32, all: u32, what: &str) -> String {
    format!(
        "{used:4} of {all:4} {what:17} ({:.2}%)",
        100.0 * f64::from(used) / f64::from(all.max(1))
    )
}

impl Showq {
    /// Reads a command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, Asked> {
        match SHOWQ.parse(words, notices)? {
            (showq, operands) if operands.words.is_empty() => Ok(showq),
            _ => Err(SHOWQ.wrong("it takes no operand; checkjob shows one job")),
        }
    }

    /// What to ask the controller.
    pub fn query(&self) -> Query {
        let (users, queues) = (self.users.clone(), self.queues.clone());
        Query { users, queues, arrays: ArrayRows::Grouped, ..Query::default() }
    }

    /// Running jobs in the order that they will end, and idle ones in the order that they should start.
    pub fn show(&self, views: &[JobView], nodes: &[NodeStatus], server: &Server) -> String {
        let of = |wanted| views.iter().filter(|view| section(view) == wanted).collect::<Vec<_>>();
        let (mut active, mut idle, blocked) =
            (of(Section::Active), of(Section::Idle), of(Section::Blocked));
        active.sort_by_key(|view| remaining(view));
        idle.sort_by(|first, second| priority(second).total_cmp(&priority(first)));
        let counts = [&active, &idle, &blocked].map(|views| job_count(views));

        let up = || nodes.iter().filter(|node| node.state == NodeState::Up);
        let cores = load(
            up().map(|node| node.used_cores).sum(),
            up().map(|node| node.cores).sum(),
            "Processors Active",
        );
        let busy = up().map(|node| u32::from(node.used_cores > 0)).sum();
        let hosts = load(busy, up().map(|_| 1).sum(), "Nodes Active");
        let active_end = format!(
            "{:6} {:14} {cores}\n{:22}{hosts}\n\n",
            counts[0],
            plural(counts[0], "Active Job"),
            ""
        );
        let idle_end = format!("{} {}\n\n", counts[1], plural(counts[1], "Idle Job"));
        let sections = [
            (
                Section::Active,
                "ACTIVE JOBS--------------------",
                ACTIVE_HEADER,
                ACTIVE,
                active,
                active_end,
            ),
            (
                Section::Idle,
                "IDLE JOBS----------------------",
                WAITING_HEADER,
                WAITING,
                idle,
                idle_end,
            ),
            (
                Section::Blocked,
                "BLOCKED JOBS----------------",
                WAITING_HEADER,
                WAITING,
                blocked,
                String::new(),
            ),
        ];
        let mut text = String::new();
        for (section, title, header, columns, views, end) in sections {
            if self.only.is_none_or(|only| only == section) {
                text += &format!("{title}\n{header}\n\n");
                rows(&mut text, columns, views, server);
                text += &format!("\n{end}");
            }
        }
        let ([active, idle, blocked], total) = (counts, counts.iter().sum::<usize>());
        text + &format!(
            "Total Jobs: {total}   Active Jobs: {active}   Idle Jobs: {idle}   Blocked Jobs: {blocked}\n"
        )
    }
}

/// `showstart`.
pub const SHOWSTART: Usage<bool> =
    Usage { name: "showstart", synopsis: "JOB...", tables: &[], style: Style::Mixed };
/// `checkjob`, and whether it is to say more.
pub const CHECKJOB: Usage<bool> = Usage {
    name: "checkjob",
    synopsis: "[-v] JOB...",
    tables: &[&[Opt::flag(&["-v"], "also say what the priority is made of", |verbose, _| {
        set(verbose, true)
    })]],
    style: Style::Mixed,
};

/// Reads the command line of `showstart` or `checkjob`: the jobs, and whether `-v` is given.
pub fn parse_jobs(
    usage: &Usage<bool>,
    words: Vec<OsString>,
    notices: &mut Notices,
) -> Result<(Vec<String>, bool), Asked> {
    match usage.parse(words, notices)? {
        (_, operands) if operands.words.is_empty() => Err(usage.wrong("no job is named")),
        (verbose, operands) => Ok((texts(operands), verbose)),
    }
}

/// When a job starts and ends, or why that cannot be told.
pub fn showstart(view: &JobView, server: &Server) -> Result<String, String> {
    let (status, now, walltime) = (&view.status, server.now, facts::walltime(view));
    let (start, end) = match (status.state, status.started_at, &status.estimate) {
        (JobState::Running | JobState::Suspended, Some(start), _) => (start, now + remaining(view)),
        (JobState::Pending, _, Some(estimate)) => {
            (estimate.start.max(now), estimate.start.max(now) + walltime)
        }
        _ => {
            return Err(printable(
                &facts::comment(view).unwrap_or_else(|| "it has no estimate yet".to_owned()),
            ));
        }
    };
    let cores = facts::cores(view);
    let when = |moment| format!("{:>11} on {}", offset(moment, now), date(moment));
    Ok(format!(
        "job {} requires {cores} {} for {}\nEarliest start in      {}\nEarliest completion in {}\nBest Partition: DEFAULT\n\n",
        sequence_of(view),
        plural(cores as usize, "proc"),
        span(walltime),
        when(start),
        when(end),
    ))
}

type Line = fn(&JobView, &Server) -> Option<String>;

/// Paragraphs of lines, each left out where it has nothing to say.
#[rustfmt::skip]
const CHECKS: &[&[Line]] = &[
    &[|view, _| Some(format!("checking job {}", sequence_of(view)))],
    &[
        |view, _| Some(format!("State: {}", state(view))),
        |view, server| Some(format!("Completion Code: {}", facts::exit_status(view, server)?)),
        |view, _| {
            let account = view.job.project.as_ref().map_or(String::new(), |project| format!("  account:{project}"));
            Some(format!("Creds:  user:{}{account}  class:{}  qos:DEFAULT", view.job.user, view.job.queue))
        },
        |view, _| Some(format!("WallTime: {} of {}", span(view.status.elapsed), span(facts::walltime(view)))),
        |view, _| Some(format!("SubmitTime: {}", date(view.job.submitted_at))),
        |view, server| {
            let until = view.status.started_at.or(view.status.ended_at).unwrap_or(server.now);
            Some(format!("  (Time Queued  Total: {})", span(until.since(view.job.submitted_at))))
        },
    ],
    &[
        |view, _| Some(format!("StartTime: {}", date(view.status.started_at?))),
        |view, _| Some(format!("Total Tasks: {}", facts::cores(view))),
    ],
    &[
        |view, _| Some(format!("Req[0]  TaskCount: {}  Partition: DEFAULT", facts::cores(view))),
        |view, _| {
            let each = facts::memory(view) / u64::from(facts::cores(view).max(1));
            Some(format!("Dedicated Resources Per Task: PROCS: 1  MEM: {}M", each.div_ceil(1 << 20)))
        },
        |view, _| Some(format!("NodeCount: {}", facts::nodes(view))),
        |view, _| facts::granted(view).first().map(|_| "Allocated Nodes:".to_owned()),
        |view, _| {
            let nodes = facts::granted(view).iter().map(|node| format!("[{}:{}]", node.node, node.cores.count()));
            Some(nodes.collect::<String>()).filter(|nodes| !nodes.is_empty())
        },
    ],
    &[
        |view, _| Some(format!("IWD: {}", view.private.as_ref()?.payload.launch.work_dir)),
        |view, _| Some(format!("StartCount: {}", view.status.restarts + u32::from(view.status.started_at.is_some()))),
        |view, _| (view.job.requeue != Requeue::Never).then(|| "Flags:       RESTARTABLE".to_owned()),
    ],
    &[
        |view, server| {
            let (start, walltime) = (view.status.estimate.as_ref().filter(|estimate| estimate.reserved)?.start, facts::walltime(view));
            let (from, to) = (offset(start, server.now), offset(start + walltime, server.now));
            Some(format!("Reservation '{}' ({from} -> {to}  Duration: {})", sequence_of(view), span(walltime)))
        },
        |view, _| Some(format!("PE:  {}.00  StartPriority:  {:.0}", facts::cores(view), priority(view))),
        |view, _| facts::comment(view),
    ],
];

/// All that Maui would say of a job.
pub fn checkjob(view: &JobView, verbose: bool, server: &Server) -> String {
    let paragraph = |lines: &&[Line]| {
        let lines = lines.iter().filter_map(|line| line(view, server));
        lines.map(|line| printable(&line) + "\n").collect::<String>()
    };
    let mut text = CHECKS.iter().map(paragraph).collect::<Vec<_>>().join("\n");
    if let Some(parts) = view.status.priority.filter(|_| verbose) {
        let (queue, age, size, share, nice) =
            (parts.queue, parts.age, parts.size, parts.fair_share, view.job.nice);
        text += &format!(
            "Priority:  class:{queue:.0}  queuetime:{age:.0}  size:{size:.0}  fairshare:{share:.0}  nice:{nice}\n"
        );
    }
    format!("\n{text}\n")
}
