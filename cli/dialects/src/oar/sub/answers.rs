//! What `oarsub` prints.

use std::io::{self, Write};

use wasq_core::{Job, JobRequest, Policy, Preemption, Rejection};
use wasq_protocol::Accepted;
use wasq_task::printable;

use super::options::Sub;
use super::types::BESTEFFORT;
use crate::common::Notices;
use crate::oar::{Document, OarError};

/// The line before the verdict on `-r`.
pub const VALIDATING: &str = "Reservation mode: waiting validation...";

/// The `[ADMISSION RULE]` lines: the site's own, and those of the rules that every OAR has.
pub fn admission_lines(
    sub: &Sub,
    request: &JobRequest,
    accepted: Option<&Accepted>,
    policy: &Policy,
    notices: &mut Notices,
) -> String {
    let mut lines = accepted.map(|accepted| accepted.messages.clone()).unwrap_or_default();
    let asked_queue = request.queues.first().unwrap_or(&policy.default_queue);
    let queue = policy.queue(accepted.map_or(asked_queue.as_str(), |it| &it.job.queue));
    if request.types.iter().any(|kind| kind == BESTEFFORT) {
        if !sub.types.iter().any(|kind| kind == BESTEFFORT) {
            lines.push("Automatically add the besteffort type".into());
        } else if request.queues.first() != sub.queue.as_ref() {
            lines.push("Automatically redirect in the besteffort queue".into());
        }
        match queue.map(|queue| queue.preemption) {
            Some(Preemption::Never) if accepted.is_some() => notices.note(
                "-t besteffort has no effect: this site has no queue whose jobs give way to others",
            ),
            _ => lines.push("Automatically add the besteffort constraint on the resources".into()),
        }
    }
    let alternatives = &request.resources.alternatives;
    if alternatives.is_empty() || alternatives.iter().any(|it| it.walltime.is_none()) {
        let given = accepted.filter(|_| alternatives.len() < 2).map(|it| it.job.limits.walltime);
        let queue = queue.or(policy.queue(&policy.default_queue));
        let walltime = given.or(queue.map(|queue| queue.defaults.walltime)).unwrap_or_default();
        lines.push(format!("Set default walltime to {}.", walltime.as_secs()));
    }
    lines.push("Modify resource description with type constraints".into());
    let mut text = String::new();
    for line in lines {
        let line = format!("[ADMISSION RULE] {}\n", printable(&line));
        if !text.contains(&line) {
            text.push_str(&line);
        }
    }
    text
}

/// Writes the id of each job, that of their array, and the same for a program if that was asked.
pub fn id_lines(sub: &Sub, job: &Job, out: &mut impl Write) -> io::Result<()> {
    let ids = || (0..job.tasks()).map(|task| job.task_id(task));
    ids().try_for_each(|id| writeln!(out, "OAR_JOB_ID={id}"))?;
    if job.array.is_some() {
        writeln!(out, "OAR_ARRAY_ID={}", job.id)?;
    }
    if sub.reservation.is_some() {
        writeln!(out, "{VALIDATING}\nReservation valid --> OK")?;
    }
    let Some(notation) = sub.notation() else { return Ok(()) };
    writeln!(out, "\n##########")?;
    for id in ids() {
        let mut document = Document::new(notation);
        write!(out, "{}{}", document.entry("job_id", &id.0.into()), document.end())?;
    }
    writeln!(out, "\n##########\n")
}

/// The queue's refusal, as OAR would give it.
pub fn refusal(rejection: &Rejection) -> OarError {
    let cause = printable(&rejection.to_string());
    match rejection {
        Rejection::UnknownQueue { queue, known } => {
            OarError::NoQueue { queue: printable(queue), known: known.join(", ") }
        }
        Rejection::NeverFits { .. } | Rejection::UnknownNode { .. } => {
            OarError::NotEnough { cause }
        }
        Rejection::UnknownProperty { .. } | Rejection::BadDependency { .. } => {
            OarError::BadRequest { cause }
        }
        Rejection::Reservation { .. } => OarError::Reservation { cause },
        Rejection::ByRule { .. } => OarError::NotAdmitted { cause },
        _ => OarError::NotAdmitted { cause: format!("Error: {cause}") },
    }
}
