//! A door on another machine, reached over one byte stream.
//!
//! Descriptors cannot travel, so each end keeps its own and [`lanes`] copy between them. The caller's
//! end is a [`Link`]. The other is a bridge: a process of the job's account, which is an ordinary
//! caller at the door of its own machine. Neither end trusts the other.

mod bridge;
mod lanes;
mod link;
mod shape;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::OsText;

pub use bridge::bridge;
pub(super) use link::{Link, Tether};

use super::{DoorError, Ended, WindowSize};
use crate::step::{Terms, Wish};
use shape::Shape;

/// Processes go by numbers that the link gives them.
#[derive(Serialize, Deserialize)]
enum ToBridge {
    /// One at a time.
    Ask(Question),
    Signal {
        process: u32,
        number: i32,
    },
    Resize {
        process: u32,
        size: WindowSize,
    },
    HangUp {
        process: u32,
    },
}

#[derive(Serialize, Deserialize)]
enum Question {
    /// Comes first.
    Open {
        patience: Duration,
    },
    NextStep,
    Suspended,
    /// With no wish, the process is the attended job's own program.
    Start {
        process: u32,
        wish: Option<Box<Wish>>,
        shape: Shape,
    },
}

#[derive(Serialize, Deserialize)]
enum FromBridge {
    Answer(Result<Answer, Denial>),
    /// The last of its output may follow.
    Ended {
        process: u32,
        ended: Ended,
        notice: String,
    },
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Opened(Box<Terms>),
    NextStep(u32),
    Suspended(Duration),
    Started,
}

/// A [`DoorError`] as it is sent.
#[derive(Serialize, Deserialize)]
enum Denial {
    Absent { id: u64 },
    JobEnded,
    Refused { reason: String },
    NotStarted { path: OsText, cause: String, is_missing: bool },
}

impl From<DoorError> for Denial {
    fn from(error: DoorError) -> Self {
        match error {
            DoorError::Absent { id } => Self::Absent { id },
            DoorError::JobEnded => Self::JobEnded,
            DoorError::NotStarted { path, cause, is_missing } => {
                Self::NotStarted { path, cause, is_missing }
            }
            other => Self::Refused { reason: other.to_string() },
        }
    }
}

impl From<Denial> for DoorError {
    fn from(denial: Denial) -> Self {
        let shown = |text: String| wasq_task::printable(&text);
        match denial {
            Denial::Absent { id } => Self::Absent { id },
            Denial::JobEnded => Self::JobEnded,
            Denial::Refused { reason } => Self::Refused { reason: shown(reason) },
            Denial::NotStarted { path, cause, is_missing } => {
                Self::NotStarted { path, cause: shown(cause), is_missing }
            }
        }
    }
}
