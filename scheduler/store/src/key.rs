//! The names of records in the one tree.
//!
//! A key is a letter and two big-endian numbers, so records sort by kind and then by number. A run
//! of ids or tasks is named by its end, which makes "the run that holds this one" a forward scan.

use std::fmt;
use std::ops::RangeInclusive;

use wasq_core::{Job, JobId, Timestamp};

/// The kinds of record, with what their two numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The format version.
    Version = b'v',
    /// The highest ids given out.
    Counters = b'c',
    /// A node: its id.
    Node = b'n',
    /// An agent's journal: the agent's id.
    Agent = b'a',
    /// What a user or project has used: its number.
    Usage = b'u',
    /// A job as it was accepted or amended: the last id of its run.
    Job = b'j',
    /// What a job runs: its id.
    Payload = b'p',
    /// A job's summary: its id.
    Progress = b's',
    /// Tasks that have not ended: the job, and the end of their range.
    Mark = b'm',
    /// An open lease: its id.
    Lease = b'l',
    /// Tasks that have ended: the job, and the end of their range.
    Result = b'r',
    /// A job that has ended: when, and the low half of its id.
    Ended = b'e',
    /// A job that is gone but for some of its results: its id.
    Forgotten = b'f',
    /// The number of commits.
    Commits = b'w',
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub kind: Kind,
    pub major: u64,
    pub minor: u32,
}

pub type KeyBytes = [u8; 13];

/// What the name of every further piece starts with.
pub const PIECE: u8 = b'x';

impl Kind {
    pub const fn key(self, major: u64, minor: u32) -> Key {
        Key { kind: self, major, minor }
    }

    /// The key in `bytes`, which came from a scan over this kind.
    pub fn parse(self, bytes: &[u8]) -> Option<Key> {
        let (major, minor) = bytes.get(1..)?.split_first_chunk()?;
        Some(self.key(u64::from_be_bytes(*major), u32::from_be_bytes(minor.try_into().ok()?)))
    }
}

impl Key {
    pub const VERSION: Self = Kind::Version.key(0, 0);
    pub const COUNTERS: Self = Kind::Counters.key(0, 0);
    pub const COMMITS: Self = Kind::Commits.key(0, 0);

    pub fn job(job: &Job) -> Self {
        Kind::Job.key(job.task_id(job.tasks() - 1).0, 0)
    }

    pub fn ended(job: JobId, at: Timestamp) -> Self {
        Kind::Ended.key(at.0, u32::try_from(job.0 & u64::from(u32::MAX)).unwrap_or_default())
    }

    pub fn bytes(self) -> KeyBytes {
        let mut bytes = [self.kind as u8; 13];
        bytes[1..9].copy_from_slice(&self.major.to_be_bytes());
        bytes[9..].copy_from_slice(&self.minor.to_be_bytes());
        bytes
    }

    /// The name of a further piece of a long record. These sort apart from all first pieces.
    pub fn piece(self, number: u32) -> Vec<u8> {
        [&[PIECE][..], &self.bytes(), &number.to_be_bytes()].concat()
    }

    /// From this key to the last of its kind.
    pub fn onwards(self) -> RangeInclusive<KeyBytes> {
        self.bytes()..=self.kind.key(u64::MAX, u32::MAX).bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}/{}", self.kind, self.major, self.minor)
    }
}
