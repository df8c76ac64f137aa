//! `showq`.

use std::ffi::OsString;

use wasq_core::{NodeState, NodeStatus, WaitReason};
use wasq_protocol::{ArrayRows, JobView, Part, Query};

use super::{date, plural, priority, remaining, span, state};
use crate::common::{Notices, Opt, Style};
use crate::torque::id::sequence_of;
use crate::torque::listing::facts;
use crate::torque::listing::table::{Column, rows, word};
use crate::torque::usage::set;
use crate::torque::{Asked, Server, Usage};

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

/// The waiting members of an array share a row, and each counts as a job.
fn job_count(views: &[&JobView]) -> usize {
    let jobs = |view: &&JobView| match &view.part {
        Part::Tasks(ranges) => ranges.iter().map(ExactSizeIterator::len).sum(),
        _ => 1,
    };
    views.iter().map(jobs).sum()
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
