//! Slurm's names for how a job stands, and why.

use wasq_core::{Holder, JobState, LimitKind, Status, WaitReason};
use wasq_task::Verdict;

/// A state, with its place in the order of listings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub long: &'static str,
    pub short: &'static str,
    /// The states of the queue that it covers. wasq has none for some, which may still be asked for.
    pub covers: &'static [JobState],
}

const fn state(long: &'static str, short: &'static str, covers: &'static [JobState]) -> State {
    State { long, short, covers }
}

const ENDED: &[JobState] = &[JobState::Ended];
pub const PENDING: State = state("PENDING", "PD", &[JobState::Pending, JobState::Held]);
pub const RUNNING: State = state("RUNNING", "R", &[JobState::Running]);
pub const SUSPENDED: State = state("SUSPENDED", "S", &[JobState::Suspended]);
pub const COMPLETING: State = state("COMPLETING", "CG", &[JobState::Running, JobState::Suspended]);
pub const COMPLETED: State = state("COMPLETED", "CD", ENDED);
pub const CANCELLED: State = state("CANCELLED", "CA", ENDED);
pub const FAILED: State = state("FAILED", "F", ENDED);
pub const TIMEOUT: State = state("TIMEOUT", "TO", ENDED);
pub const NODE_FAIL: State = state("NODE_FAIL", "NF", ENDED);
pub const PREEMPTED: State = state("PREEMPTED", "PR", ENDED);
pub const OUT_OF_MEMORY: State = state("OUT_OF_MEMORY", "OOM", ENDED);

#[rustfmt::skip]
const ALL: [State; 24] = [
    COMPLETING, PENDING, RUNNING, SUSPENDED, COMPLETED, CANCELLED, FAILED, TIMEOUT, NODE_FAIL, PREEMPTED, OUT_OF_MEMORY,
    state("BOOT_FAIL", "BF", &[]), state("CONFIGURING", "CF", &[]), state("DEADLINE", "DL", &[]),
    state("REQUEUED", "RQ", &[]), state("REQUEUE_FED", "RF", &[]), state("REQUEUE_HOLD", "RH", &[]),
    state("RESIZING", "RS", &[]), state("RESV_DEL_HOLD", "RD", &[]), state("REVOKED", "RV", &[]),
    state("SIGNALING", "SI", &[]), state("SPECIAL_EXIT", "SE", &[]), state("STAGE_OUT", "SO", &[]),
    state("STOPPED", "ST", &[]),
];

impl State {
    pub fn of(status: &Status) -> Self {
        match (status.state, status.outcome.as_ref().map(|outcome| outcome.verdict)) {
            (JobState::Pending | JobState::Held, _) => PENDING,
            (JobState::Running | JobState::Suspended, _) if status.stopping => COMPLETING,
            (JobState::Running, _) => RUNNING,
            (JobState::Suspended, _) => SUSPENDED,
            (_, Some(Verdict::Completed)) => COMPLETED,
            (_, Some(Verdict::Cancelled)) => CANCELLED,
            (_, Some(Verdict::Timeout)) => TIMEOUT,
            (_, Some(Verdict::OutOfMemory)) => OUT_OF_MEMORY,
            (_, Some(Verdict::Preempted)) => PREEMPTED,
            (_, Some(Verdict::NodeLost)) => NODE_FAIL,
            _ => FAILED,
        }
    }

    pub fn rank(self) -> usize {
        ALL.iter().position(|state| state.short == self.short).unwrap_or(0)
    }
}

/// Reads a list of long or short names, or `all`.
pub fn parse(list: &str) -> Result<Vec<State>, String> {
    let mut states = Vec::new();
    for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let is_it = |state: &State| {
            [state.long, state.short, "all"].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        if !ALL.iter().any(is_it) {
            let known: Vec<_> = ALL
                .iter()
                .filter(|state| !state.covers.is_empty())
                .map(|state| state.long)
                .collect();
            return Err(format!(
                "Invalid job state specified: {name:.100}; the states are {}",
                known.join(",")
            ));
        }
        states.extend(ALL.into_iter().filter(is_it));
    }
    Ok(states)
}

/// Why a job waits, or why it ended.
pub fn reason(status: &Status) -> &'static str {
    let Some(waiting) = status.waiting.as_ref().filter(|_| State::of(status) == PENDING) else {
        return match status.outcome.as_ref().map(|outcome| outcome.verdict) {
            None | Some(Verdict::Completed | Verdict::Cancelled) => "None",
            Some(Verdict::Timeout) => "TimeLimit",
            Some(Verdict::OutOfMemory) => "OutOfMemory",
            Some(Verdict::Preempted) => "Preempted",
            Some(Verdict::NodeLost) => "NodeDown",
            Some(Verdict::Error) => "JobLaunchFailure",
            Some(_) => "NonZeroExitCode",
        };
    };
    match waiting {
        WaitReason::Held => "JobHeldUser",
        WaitReason::HeldByAdministrator => "JobHeldAdmin",
        WaitReason::Behind { .. } => "Priority",
        WaitReason::Throttle { .. } => "JobArrayTaskLimit",
        WaitReason::NodeDown | WaitReason::NodeDrained | WaitReason::NodeLifetime { .. } => {
            "ReqNodeNotAvail"
        }
        WaitReason::StartFailed { .. } => "BeginTime",
        WaitReason::Impossible { .. } => "PartitionConfig",
        WaitReason::Dependency { .. } => "Dependency",
        WaitReason::DependencyFailed { .. } => "DependencyNeverSatisfied",
        WaitReason::StartTime => "BeginTime",
        WaitReason::Reservation { .. } => "Reservation",
        WaitReason::Limit { kind, .. } => match kind {
            LimitKind::QueueCores => "QOSGrpCpuLimit",
            LimitKind::QueueCoresPerUser | LimitKind::Cores(Holder::User) => {
                "QOSMaxCpuPerUserLimit"
            }
            LimitKind::Jobs(Holder::User) => "QOSMaxJobsPerUserLimit",
            LimitKind::Jobs(Holder::Project) => "AssocGrpJobsLimit",
            LimitKind::Cores(Holder::Project) => "AssocGrpCpuLimit",
            LimitKind::CoreHours(_) => "AssocGrpCPURunMinutesLimit",
        },
        _ => "Resources",
    }
}
