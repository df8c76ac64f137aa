//! What each MPI rank did and when, and the trace file that holds it.
//!
//! A runner records a [`Timeline`] for its machine, and the first machine [adds](Timeline::add) the
//! others'. That is [written](Timeline::write) in the Chrome trace format, from which the dashboard
//! reads a [`Chart`]. Times are nanoseconds since the task started.

mod chart;
mod format;
mod joining;
#[cfg(test)]
mod tests;
mod writing;

use serde::{Deserialize, Serialize};

pub use chart::{Arrow, Chart, Lane, ReadError, Slice};
pub use format::{Activity, Summary};

/// The calls and ends of messages that are recorded. Each rank has an equal share.
pub const MAX_RECORDS: usize = 100_000;
/// The threads of one rank that are recorded.
pub const MAX_THREADS: u16 = 16;
/// The most ranks in a timeline.
pub const MAX_RANKS: u16 = 256;
/// No trace file is larger.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

const MAX_TRACKS: usize = MAX_RANKS as usize * MAX_THREADS as usize;
const MAX_NAME_BYTES: usize = 64;
/// Sums of a few times stay far within an `i64`.
const END_OF_TIME: u64 = 1 << 58;

/// One run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// The names that [`Call::function`] picks from.
    pub functions: Vec<String>,
    /// The threads that called MPI, and the first of each rank.
    pub tracks: Vec<Track>,
    /// When the last rank had ended.
    pub end: u64,
    /// The times are those of a reproducible run.
    pub is_modelled: bool,
}

/// One thread of a rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Track {
    /// In `MPI_COMM_WORLD`.
    pub rank: u16,
    /// Zero for the one that runs `main`.
    pub thread: u16,
    /// Where it ran.
    pub node: String,
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// Its first calls, in order. It computed between them.
    pub calls: Vec<Call>,
    /// Its last call, if there was no room for all of them.
    pub last: Option<Call>,
    /// Over all its calls, also those without room.
    pub totals: Totals,
}

/// What a thread's calls add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The time in calls that wait.
    pub waiting: u64,
    /// The time in the others.
    pub calling: u64,
    /// How many messages it sent.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
}

/// A call to MPI, or several of one function that followed at once and moved nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// Its place in [`Timeline::functions`].
    pub function: u16,
    /// When it was made.
    pub start: u64,
    /// When it returned.
    pub end: u64,
    /// How many calls it stands for.
    pub count: u32,
    /// It could not end without another rank, or asked whether one was ready.
    pub waits: bool,
    /// The job ended before it returned.
    pub is_stuck: bool,
    /// What it sent and received, in order.
    pub messages: Vec<Message>,
}

/// One end of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// This is the sender's end.
    pub is_sent: bool,
    /// The rank at the other.
    pub peer: u16,
    /// Messages between two ranks that agree in this and in their tag arrive in order.
    pub context: u32,
    /// For a collective, its number.
    pub tag: i32,
    /// It is a part of a collective.
    pub is_collective: bool,
    /// Its size.
    pub bytes: u32,
}

impl Timeline {
    /// Whether it keeps to the bounds that a recording does. Ask this of one from another process.
    pub fn is_sound(&self) -> bool {
        let is_name = |name: &String| {
            name.len() <= MAX_NAME_BYTES
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let is_sound_call = |call: &Call| {
            usize::from(call.function) < self.functions.len()
                && call.start.max(call.end) < END_OF_TIME
        };
        let is_sound_track = |track: &Track| {
            track.rank < MAX_RANKS
                && track.thread < MAX_THREADS
                && track.start.max(track.end) < END_OF_TIME
                && track.all_calls().all(is_sound_call)
        };
        let calls = self.tracks.iter().flat_map(Track::all_calls);
        self.end < END_OF_TIME
            && self.tracks.len() <= MAX_TRACKS
            && self.functions.iter().all(is_name)
            && self.tracks.iter().all(is_sound_track)
            && calls.map(|call| 1 + call.messages.len()).sum::<usize>()
                <= MAX_RECORDS + 2 * MAX_TRACKS
    }

    /// Whether every call had room.
    pub fn is_complete(&self) -> bool {
        self.tracks.iter().all(|track| track.last.is_none())
    }
}

impl Track {
    fn all_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().chain(&self.last)
    }
}
