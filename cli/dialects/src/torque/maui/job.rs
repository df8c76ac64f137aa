//! `showstart` and `checkjob`.

use std::ffi::OsString;

use wasq_core::{JobState, Requeue, Timestamp};
use wasq_protocol::JobView;
use wasq_task::printable;

use super::{date, plural, priority, remaining, span, state};
use crate::common::{Notices, Opt, Style};
use crate::torque::id::sequence_of;
use crate::torque::listing::facts;
use crate::torque::usage::{set, texts};
use crate::torque::{Asked, Server, Usage};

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

/// How far ahead `moment` is, with a minus sign if it is past.
fn offset(moment: Timestamp, now: Timestamp) -> String {
    match now.since(moment) {
        past if past.as_secs() > 0 => format!("-{}", span(past)),
        _ => span(moment.since(now)),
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
