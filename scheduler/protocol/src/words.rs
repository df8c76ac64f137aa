//! How jobs and nodes are put in words, by the commands and by the dashboard.

use std::fmt::Display;
use std::time::Duration;

use wasq_core::{NodeState, NodeStatus, Requeue, Status, TaskCounts, hostlist};
use wasq_task::units::{Size, Time};
use wasq_task::{OsText, Outcome};

use crate::{JobView, Private};

/// Labels, each with its value where it applies.
pub type Rows = Vec<(&'static str, Option<String>)>;

/// A measured time, without digits that mean nothing.
pub fn elapsed(time: Duration) -> Time {
    Time(if time.as_secs() < 10 { time } else { Duration::from_secs(time.as_secs()) })
}

/// The same, from seconds.
pub fn seconds(seconds: f64) -> Time {
    elapsed(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Such as `1 core` or `4 cores`.
pub fn count(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The first `most` items with commas between them, or `-`.
pub fn list(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let left_out = items.len().saturating_sub(most);
    match (items.take(most).collect::<Vec<_>>().join(", "), left_out) {
        (shown, _) if shown.is_empty() => "-".into(),
        (shown, 0) => shown,
        (shown, _) => format!("{shown} and {left_out} more"),
    }
}

/// Such as `n[01-04],n09`, or `-`.
pub fn nodes<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Some(hostlist::compress(names)).filter(|list| !list.is_empty()).unwrap_or("-".into())
}

/// An array's tasks by state, leaving out the states that none is in.
pub fn task_counts(tasks: &TaskCounts) -> String {
    let ended = tasks.verdicts.iter().map(|(verdict, &count)| (count, verdict.to_string()));
    let live = [
        (tasks.running, "running"),
        (tasks.suspended, "suspended"),
        (tasks.pending, "pending"),
        (tasks.held, "held"),
    ];
    let counts = ended.chain(live.map(|(count, state)| (count, state.to_owned())));
    let counts = counts.filter(|&(count, _)| count > 0);
    counts.map(|(count, state)| format!("{count} {state}")).collect::<Vec<_>>().join(", ")
}

/// The one thing that is most worth knowing about a job in this state.
pub fn detail(status: &Status) -> String {
    match (&status.tasks, &status.outcome, &status.waiting) {
        (Some(tasks), _, Some(reason)) => format!("{}; {reason}", task_counts(tasks)),
        (Some(tasks), _, None) => task_counts(tasks),
        (None, Some(outcome), _) => match outcome.exit_code.filter(|&code| code != 0) {
            Some(code) => format!("{}, exit code {code}", outcome.verdict),
            None => outcome.verdict.to_string(),
        },
        (None, None, Some(reason)) => reason.to_string(),
        (None, None, None) => format!("on {}", nodes(&status.nodes)),
    }
}

/// The rows of `wasq show` that anyone may see.
pub fn standing(view: &JobView) -> Rows {
    let JobView { job, status, .. } = view;
    let verdict = |outcome: &Outcome| format!("{}: {}", outcome.verdict, outcome.message);
    let mut asked =
        format!("{} and {} of memory", Time(view.walltime()), Size(view.memory_bytes()));
    asked.extend(job.limits.disk_bytes.map(|bytes| format!(", {} written", Size(bytes))));
    asked.extend(job.limits.fuel.map(|fuel| format!(", {fuel} fuel")));
    let conditions: Vec<_> = job.dependencies.conditions.iter().map(ToString::to_string).collect();
    let conditions = conditions.join(if job.dependencies.any { " or " } else { " and " });
    vec![
        ("job", Some(view.selector().to_string())),
        ("name", Some(job.name.clone())),
        ("user", Some(job.user.to_string())),
        ("project", job.project.as_ref().map(ToString::to_string)),
        ("state", Some(status.state.to_string())),
        ("reason", status.waiting.as_ref().map(ToString::to_string)),
        ("verdict", status.outcome.as_ref().map(verdict)),
        ("array", job.array.as_ref().map(ToString::to_string)),
        ("tasks", status.tasks.as_ref().map(task_counts)),
        ("queue", Some(job.queue.to_string())),
        ("priority", status.priority.map(|priority| format!("{:.0}", priority.total))),
        ("request", Some(job.resources.to_string())),
        ("cores", Some(view.cores().to_string())),
        ("limits", Some(asked)),
        ("waits until", Some(conditions).filter(|conditions| !conditions.is_empty())),
        ("requeue", (job.requeue != Requeue::Never).then(|| "if pre-empted or lost".into())),
        ("restarts", (status.restarts > 0).then(|| status.restarts.to_string())),
        ("copy of", job.copy_of.as_ref().map(|copy| format!("job {}", copy.previous))),
    ]
}

/// Those that only a job's owner and administrators may.
pub fn request(view: &JobView, Private { payload, output_file, error_file }: &Private) -> Rows {
    let (launch, output) = (&payload.launch, &payload.output);
    let quote = |word: &OsText| match word.to_string() {
        word if word.is_empty() || word.contains([' ', '\'', '"']) => format!("{word:?}"),
        word => word,
    };
    let hidden = if launch.hide_work_dir { " (the job gets an empty one)" } else { "" };
    let pattern = output.as_ref().map_or("/dev/null".into(), ToString::to_string);
    let mut rows = vec![
        ("command", Some(launch.command.iter().map(quote).collect::<Vec<_>>().join(" "))),
        ("ranks", (launch.ranks.count > 1).then(|| launch.ranks.count.to_string())),
        ("sandbox", Some(view.job.profile.to_string())),
        ("folder", Some(format!("{}{hidden}", launch.work_dir))),
    ];
    for grant in &launch.grants {
        rows.push((
            "granted",
            Some(format!("{}{}", grant.path, if grant.writable { "" } else { ":ro" })),
        ));
    }
    let inputs = list(launch.inputs.iter().map(ToString::to_string), 8);
    rows.push(("inputs", (!launch.inputs.is_empty()).then_some(inputs)));
    rows.push(("output", Some(output_file.as_ref().map_or(pattern, ToString::to_string))));
    let apart = error_file.as_ref().filter(|_| error_file != output_file);
    rows.push(("errors", apart.map(ToString::to_string)));
    rows
}

/// Sorts `n2` before `n10`.
pub fn by_stem_and_number(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|last: char| last.is_ascii_digit()), name.len(), name)
}

/// Such as `idle` or `draining`.
pub fn node_state(node: &NodeStatus) -> &'static str {
    match (node.state, node.drained.is_some(), node.tasks.is_empty()) {
        (NodeState::Down, ..) => "down",
        (_, true, true) => "drained",
        (_, true, false) => "draining",
        (_, false, true) => "idle",
        _ if node.used_cores < node.cores => "in use",
        _ => "full",
    }
}

/// Such as `1 of 2 gpu`, or `-`.
pub fn devices(node: &NodeStatus) -> String {
    let kinds = node.devices.iter();
    list(kinds.map(|(kind, them)| format!("{} of {} {kind}", them.used, them.count)), 4)
}
