//! Why a job waits.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::units::Time;

use crate::{Condition, Holder, JobId};

/// Why a job or task has not started, or is suspended. It is shown as a few words for a listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// It must be released first.
    Held,
    /// An administrator must release it first.
    HeldByAdministrator,
    /// It is next, and too few cores are free.
    Cores,
    /// It is next, and too little memory is free.
    Memory,
    /// It is next, and too few devices of this kind are free.
    Devices {
        /// Such as `gpu`.
        kind: String,
    },
    /// Another job goes first, and this one would delay it or does not fit either.
    Behind {
        /// That job.
        job: JobId,
    },
    /// Its array runs as many tasks as it may.
    Throttle {
        /// How many that is.
        most: u32,
    },
    /// Too many of the nodes that could run it are down.
    NodeDown,
    /// Too many of them are drained.
    NodeDrained,
    /// It needs nodes that pilots have yet to bring.
    NodeExpected,
    /// The nodes that could run it would end before it does.
    NodeLifetime {
        /// The longest walltime that they could give it.
        longest: Duration,
    },
    /// Its nodes could not start it, and it pauses before the next try.
    StartFailed {
        /// Which, such as `pc[1-3]`.
        nodes: String,
        /// How many tries in a row have failed.
        tries: u32,
    },
    /// The nodes or the policy have changed since it was accepted, and it cannot run now.
    Impossible {
        /// What a submission would be told today.
        explanation: String,
    },
    /// A dependency is not met yet.
    Dependency {
        /// The first such one.
        condition: Condition,
    },
    /// A dependency can no longer be met.
    DependencyFailed {
        /// Which.
        condition: Condition,
    },
    /// Its start time has not come.
    StartTime,
    /// The reservation that it runs in has not begun, or another reservation is in its way.
    Reservation {
        /// The name of the site's reservation, or `job 12` for an advance reservation.
        name: String,
    },
    /// With it, a queue's limit or a quota would be passed.
    Limit {
        /// Which kind of limit.
        kind: LimitKind,
        /// Whose: the queue's, user's or project's name.
        holder: String,
        /// What is held now.
        held: u64,
        /// The limit.
        most: u64,
    },
    /// It starts as soon as the jobs that give way to it have gone.
    Preempting,
    /// It is suspended, and another job has its cores.
    GaveWay {
        /// That job.
        job: JobId,
    },
    /// An administrator has suspended it.
    SuspendedByAdministrator,
}

/// A sum that running jobs may not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// The cores of a queue.
    QueueCores,
    /// One user's cores in a queue.
    QueueCoresPerUser,
    /// A quota on running jobs.
    Jobs(Holder),
    /// A quota on cores.
    Cores(Holder),
    /// A quota on core-hours.
    CoreHours(Holder),
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held => f.write_str("held until it is released"),
            Self::HeldByAdministrator => f.write_str("held by an administrator"),
            Self::Cores => f.write_str("waiting for cores"),
            Self::Memory => f.write_str("waiting for memory"),
            Self::Devices { kind } => write!(f, "waiting for a free {kind}"),
            Self::Behind { job } => write!(f, "behind job {job}"),
            Self::Throttle { most } => write!(f, "at the array's limit of {most} at once"),
            Self::NodeDown => f.write_str("waiting for a node to come up"),
            Self::NodeDrained => f.write_str("waiting for a drained node"),
            Self::NodeExpected => f.write_str("waiting for a pilot"),
            Self::NodeLifetime { longest } => {
                write!(f, "too long for nodes that have {} left", Time(*longest))
            }
            Self::StartFailed { nodes, .. } => write!(f, "waiting after a failed start on {nodes}"),
            Self::Impossible { explanation } => write!(f, "cannot run any more: {explanation}"),
            Self::Dependency { condition } => write!(f, "waiting until {condition}"),
            Self::DependencyFailed { condition } => write!(f, "waiting in vain until {condition}"),
            Self::StartTime => f.write_str("waiting for its start time"),
            Self::Reservation { name } => write!(f, "waiting on reservation {name}"),
            Self::Limit { kind, holder, most, .. } => match kind {
                LimitKind::QueueCores => write!(f, "at queue {holder}'s limit of {most} cores"),
                LimitKind::QueueCoresPerUser => {
                    write!(f, "at the queue's limit of {most} cores a user")
                }
                LimitKind::Jobs(_) => write!(f, "at {holder}'s quota of {most} running jobs"),
                LimitKind::Cores(_) => write!(f, "at {holder}'s quota of {most} cores"),
                LimitKind::CoreHours(_) => write!(f, "at {holder}'s quota of {most} core-hours"),
            },
            Self::Preempting => f.write_str("waiting for jobs to give way"),
            Self::GaveWay { job } => write!(f, "gave way to job {job}"),
            Self::SuspendedByAdministrator => f.write_str("suspended by an administrator"),
        }
    }
}
