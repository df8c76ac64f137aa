//! The parts of the Chrome trace format that wasq uses. Its times are microseconds.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Raised if a file comes to mean something else.
pub(crate) const VERSION: u32 = 1;

/// An event's category.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Outside MPI.
    Computing,
    /// In a call that needs another rank.
    Waiting,
    /// In any other call.
    Mpi,
    /// The trace had no room for this stretch.
    Unrecorded,
    /// A message of the program's own.
    Message,
    /// A message within a collective.
    Collective,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[serde(rename = "M")]
    Metadata,
    #[serde(rename = "X")]
    Slice,
    #[serde(rename = "s")]
    ArrowTail,
    #[serde(rename = "f")]
    ArrowHead,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Event<'a> {
    pub ph: Phase,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cat: Option<Activity>,
    pub pid: u32,
    pub tid: u32,
    pub ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dur: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    /// `e` binds an arrow's head to the slice around it, and not to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bp: Option<char>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Details>,
}

/// What a viewer lists for an event.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub never_returned: Option<bool>,
}

/// The file's `otherData`.
#[derive(Serialize, Deserialize)]
pub(crate) struct About {
    pub wasq_trace: u32,
    pub job: Option<u64>,
    pub modelled: bool,
    pub duration_us: f64,
    pub threads: Vec<Summary>,
}

/// All that one thread did, also where the trace had no room for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// What its events have as theirs.
    pub tid: u32,
    /// Its rank.
    pub rank: u16,
    /// Zero for the one that runs `main`.
    pub thread: u16,
    /// Where it ran.
    pub node: String,
    /// Its time outside MPI.
    pub computing_us: f64,
    /// Its time in calls that need another rank.
    pub waiting_us: f64,
    /// Its time in other calls.
    pub mpi_us: f64,
    /// How many messages it sent.
    pub sent_messages: u64,
    /// Their size.
    pub sent_bytes: u64,
}

impl Summary {
    /// The part of its time that it waited, from 0 to 1.
    pub fn waiting_share(&self) -> f64 {
        let share = self.waiting_us / (self.computing_us + self.waiting_us + self.mpi_us);
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }
}
