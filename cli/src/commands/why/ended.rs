//! How a job fared: its verdict, what it used of what it asked for, and what to ask for next time.

use std::time::Duration;

use wasq_protocol::JobView;
use wasq_task::units::{Size, Time};
use wasq_task::{Outcome, Verdict};

use crate::text;

/// A shorter run says too little about what the program needs.
const TELLING_RUN: Duration = Duration::from_secs(10);

pub fn explain(view: &JobView, outcome: &Outcome) -> Vec<String> {
    let id = view.selector();
    // Of another account's job only the verdict is known.
    if view.private.is_none() {
        return vec![format!("Job {id} has ended: {}.", outcome.verdict)];
    }
    let mut sentences = vec![match view.status.tasks {
        Some(_) => format!("Job {id} has ended: {}.", outcome.message),
        None => format!("Job {id} {}.", outcome.message),
    }];
    if outcome.cached && view.status.tasks.is_none() {
        sentences.push("Nothing ran: its result came from the cache.".into());
    } else if view.status.started_at.is_some() {
        sentences.push(used(view, outcome));
    }
    sentences.extend(advice(view, outcome));
    sentences
}

fn used(view: &JobView, outcome: &Outcome) -> String {
    let (walltime, limit) = (Time(view.walltime()), Size(view.memory_bytes()));
    let (peak, cores) = (Size(outcome.peak_memory_bytes), text::count(view.cores(), "core"));
    let (wall, cpu) = (text::seconds(outcome.wall_seconds), text::seconds(outcome.cpu_seconds));
    if view.status.tasks.is_some() {
        return format!(
            "Its tasks had {cores}, {walltime} and {limit} of memory each. They used {cpu} of \
             processor time in all, and at most {peak} of memory."
        );
    }
    let fuel = outcome.fuel_used.zip(view.job.limits.fuel);
    let fuel = fuel.map(|(used, most)| format!(" {used} of its {most} fuel,")).unwrap_or_default();
    format!(
        "It used {wall} of its {walltime}, {peak} of its {limit} of memory,{fuel} and {:.0}% of its {cores}.",
        busy_share(view, outcome) * 100.0
    )
}

fn busy_share(view: &JobView, outcome: &Outcome) -> f64 {
    let offered = outcome.wall_seconds * f64::from(view.cores());
    if offered > 0.0 { (outcome.cpu_seconds / offered).min(1.0) } else { 0.0 }
}

fn advice(view: &JobView, outcome: &Outcome) -> Option<String> {
    let id = view.selector();
    let is_telling =
        view.status.tasks.is_none() && outcome.wall_seconds >= TELLING_RUN.as_secs_f64();
    Some(match outcome.verdict {
        Verdict::Timeout => "Ask for more time, or look for a loop that never ends.".into(),
        Verdict::OutOfMemory => "Ask for more memory, or look for a leak.".into(),
        Verdict::OutOfFuel => "Give it more fuel, or look for a loop that never ends.".into(),
        Verdict::OutOfDisk => "Raise --disk, or write less.".into(),
        Verdict::Preempted | Verdict::NodeLost if view.job.requeue == wasq_core::Requeue::Never => {
            "With --requeue it would have been queued again.".into()
        }
        Verdict::Failed | Verdict::Trapped | Verdict::Deadlock | Verdict::MpiError => {
            format!("`wasq logs {id}` shows what it printed.")
        }
        Verdict::Error => {
            "The fault is wasq's or the node's; show this to an administrator.".into()
        }
        Verdict::Completed
            if is_telling && view.cores() > 1 && busy_share(view, outcome) < 0.25 =>
        {
            "Its cores were mostly idle; with fewer it would wait less.".into()
        }
        Verdict::Completed
            if is_telling && outcome.wall_seconds < view.walltime().as_secs_f64() / 10.0 =>
        {
            "With a time limit nearer to what it needs, it could start in gaps between other jobs."
                .into()
        }
        _ => return None,
    })
}
