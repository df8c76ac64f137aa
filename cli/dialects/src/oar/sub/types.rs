//! The types of `-t`.

use wasq_core::{Policy, Rule};
use wasq_task::printable;

use crate::common::Notices;
use crate::oar::OarError;

pub(super) const BESTEFFORT: &str = "besteffort";
pub(super) const IDEMPOTENT: &str = "idempotent";

enum Treatment {
    Honoured,
    Ignored(&'static str),
    Refused(&'static str),
}

/// The types that OAR itself knows. A site's rule gives any type, these included, its own meaning.
const TYPES: [(&str, Treatment); 10] = [
    (BESTEFFORT, Treatment::Honoured),
    (IDEMPOTENT, Treatment::Honoured),
    ("allow_classic_ssh", Treatment::Ignored("nodes are reached with oarsh")),
    ("timesharing", Treatment::Ignored("each job has cores of its own")),
    ("container", Treatment::Refused("no job runs inside another's resources")),
    ("inner", Treatment::Refused("no job runs inside another's resources")),
    ("cosystem", Treatment::Refused("every job runs on its own nodes")),
    ("deploy", Treatment::Refused("nodes keep their operating system")),
    ("desktop_computing", Treatment::Refused("there are no such nodes")),
    ("noop", Treatment::Refused("use -r with no command")),
];

pub(super) fn check(written: &str, policy: &Policy, notices: &mut Notices) -> Result<(), OarError> {
    let kind = written.split_once('=').map_or(written, |(kind, _)| kind);
    let cause = match TYPES.iter().find(|(name, _)| *name == kind) {
        _ if policy.rules.iter().any(|rule| is_about(rule, kind)) => return Ok(()),
        Some((_, Treatment::Honoured)) => return Ok(()),
        Some((_, Treatment::Ignored(why))) => {
            notices.note(format_args!("-t {kind} is ignored: {why}"));
            return Ok(());
        }
        Some((_, Treatment::Refused(why))) => format!("the job type {kind} is not provided: {why}"),
        None => format!("unknown job type: {:.200}", printable(written)),
    };
    Err(OarError::NotAdmitted { cause: format!("Error: {cause}") })
}

/// Whether the site has a queue for besteffort jobs, and no rule that sends them anywhere.
pub(super) fn besteffort_needs_sending(policy: &Policy) -> bool {
    policy.queue(BESTEFFORT).is_some()
        && !policy.rules.iter().any(|rule| is_about(rule, BESTEFFORT) && rule.set_queue.is_some())
}

fn is_about(rule: &Rule, kind: &str) -> bool {
    let fact = format!("type.{}", kind.to_lowercase());
    rule.job_type.as_deref() == Some(kind)
        || rule.when.as_ref().is_some_and(|when| when.properties().contains(&fact.as_str()))
}
