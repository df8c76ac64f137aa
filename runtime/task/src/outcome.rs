//! How a task ended. The field and verdict names are the JSON that scripts read.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::printable;

/// Why a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It exited with code 0.
    Completed,
    /// It exited with another code, was killed by a signal, or could not be started as submitted.
    Failed,
    /// A wasm trap, or a native crash such as a segmentation fault.
    Trapped,
    /// It ran past its walltime.
    Timeout,
    /// It passed its memory limit, or ended badly after being refused memory.
    OutOfMemory,
    /// It used all its fuel.
    OutOfFuel,
    /// It wrote more than its limit.
    OutOfDisk,
    /// Its ranks waited on each other.
    Deadlock,
    /// It misused MPI.
    MpiError,
    /// Its owner or an administrator ended it.
    Cancelled,
    /// Its cores were needed for another job.
    Preempted,
    /// The node that ran it went away.
    NodeLost,
    /// wasq's fault, not the job's.
    Error,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A formatter is a serializer of plain variants, so people read the names that scripts do.
        self.serialize(f)
    }
}

/// A verdict, its reason, and what the task used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Why it ended.
    pub verdict: Verdict,
    /// The code that the program itself exited with.
    pub exit_code: Option<i32>,
    /// The signal that killed the program.
    pub signal: Option<i32>,
    /// The reason, as a clause that can follow the job's name.
    pub message: String,
    /// Time from start to end.
    pub wall_seconds: f64,
    /// Processor time, user and system.
    pub cpu_seconds: f64,
    /// The most memory held at once.
    pub peak_memory_bytes: u64,
    /// Fuel used, where the task had a fuel limit.
    pub fuel_used: Option<u64>,
    /// The result came from the cache, and nothing ran.
    pub cached: bool,
    /// When a reproducible task ended on its own clock, which gives each thread a processor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modelled_seconds: Option<f64>,
}

impl Outcome {
    /// The longest message, which keeps a stored outcome small.
    pub const MAX_MESSAGE_BYTES: usize = 600;

    /// An outcome with no exit code and nothing used. The message becomes one short, plain line.
    pub fn new(verdict: Verdict, message: impl fmt::Display) -> Self {
        let mut message = printable(&message.to_string());
        if message.len() > Self::MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(Self::MAX_MESSAGE_BYTES - 3));
            message.push_str("...");
        }
        Self {
            verdict,
            exit_code: None,
            signal: None,
            message,
            wall_seconds: 0.0,
            cpu_seconds: 0.0,
            peak_memory_bytes: 0,
            fuel_used: None,
            cached: false,
            modelled_seconds: None,
        }
    }

    /// The outcome of a program that exited by itself, with no limit in its way.
    pub fn exited(code: i32) -> Self {
        let verdict = if code == 0 { Verdict::Completed } else { Verdict::Failed };
        Self {
            exit_code: Some(code),
            ..Self::new(verdict, format_args!("exited with code {code}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_reads_the_same_in_text_and_json() {
        assert_eq!(Verdict::OutOfMemory.to_string(), "out_of_memory");
        assert_eq!(serde_json::json!(Verdict::OutOfMemory), "out_of_memory");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let outcome = Outcome::new(Verdict::Failed, "é".repeat(1000));
        assert!(outcome.message.len() <= Outcome::MAX_MESSAGE_BYTES);
        assert!(outcome.message.ends_with("é..."));
    }
}
