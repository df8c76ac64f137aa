//! What a submitting command says when the queue refuses its job.

use wasq_core::{Lack, Rejection};
use wasq_protocol::Refusal;
use wasq_task::printable;

use super::Tool;

const NO_SUCH_NODES: &str = "Requested node configuration is not available";

/// Slurm's own words, which programs look for, with wasq's cause on a line before them.
pub fn refusal_lines(tool: Tool, refusal: &Refusal) -> Vec<String> {
    let failed = match tool {
        Tool::Sbatch => "Batch job submission failed",
        Tool::Srun => "Unable to allocate resources",
        Tool::Salloc => "Job submit/allocate failed",
    };
    let cause = printable(&refusal.to_string());
    let Refusal::Queue(rejection) = refusal else { return vec![format!("{failed}: {cause}")] };
    let first = match rejection {
        Rejection::UnknownQueue { queue, .. } => {
            Some(format!("invalid partition specified: {}", printable(queue)))
        }
        Rejection::NeverFits { lack: Lack::Memory, .. } => {
            Some("Memory specification can not be satisfied".into())
        }
        _ => None,
    };
    first.into_iter().chain([cause, format!("{failed}: {}", summary(rejection))]).collect()
}

fn summary(rejection: &Rejection) -> &'static str {
    match rejection {
        Rejection::UnknownQueue { .. } => "Invalid partition name specified",
        Rejection::QueueClosed { .. } => "User's group not permitted to use this partition",
        Rejection::WalltimeOverLimit { .. } => {
            "Requested time limit is invalid (missing or exceeds some limit)"
        }
        Rejection::NeverFits { lack: Lack::Devices, .. } => {
            "Invalid generic resource (gres) specification"
        }
        Rejection::NeverFits { .. } => NO_SUCH_NODES,
        Rejection::UnknownNode { .. } => "Invalid node name specified",
        Rejection::UnknownProperty { .. } => "Invalid feature specification",
        Rejection::Reservation { .. } => "Requested reservation is invalid",
        Rejection::BadDependency { .. } => "Job dependency problem",
        Rejection::ForAdministrators { .. } => "Access/permission denied",
        _ => "Job violates the site's limits or rules",
    }
}
