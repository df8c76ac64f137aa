//! What a reproducible run saw of its files and did to them.
//!
//! The facts are what the guest was really told, at the moment that it was told. So a file that changes
//! during the run gives facts that may never hold again, but never ones under which the run would go
//! otherwise. Bytes are kept apart, in a *spool* that the ranges here point into.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{ContentHash, OsText};

/// Wherever its facts hold, the same run has these effects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// What was at each path before the run. The folders above a path are here too, up to one that the
    /// job was given.
    pub facts: BTreeMap<OsText, Fact>,
    /// What was read of stdin, if anything was asked of it.
    pub stdin: Option<Stdin>,
    /// In order.
    pub effects: Vec<Effect>,
}

impl Record {
    /// The most facts in one.
    pub const MAX_NAMES: usize = 100_000;
    /// The most effects, pieces and kept ranges together.
    pub const MAX_ENTRIES: usize = 400_000;
}

/// What was at a path. No link is followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// Nothing.
    Missing,
    /// Nothing, or a regular file with one name that may be written. The run replaced it unseen.
    Replaceable,
    /// A folder.
    Folder {
        /// It held no name but those that have a fact.
        listed: bool,
        /// Names could be made and removed in it.
        changed: bool,
    },
    /// A regular file.
    File(FileFact),
    /// A symbolic link, with its target if that was read or measured.
    Link(Option<OsText>),
    /// A pipe, socket or device, by the type bits of its mode.
    Special(u32),
}

/// What is known of a regular file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFact {
    /// Its length.
    pub size: Option<u64>,
    /// It could be opened for reading.
    pub readable: bool,
    /// It could be opened for writing, and had no other name.
    pub writable: bool,
    /// What was read of it.
    pub pieces: Vec<Piece>,
}

/// Bytes that were read in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// Where in their file.
    pub at: Range<u64>,
    /// Their hash.
    pub hash: ContentHash,
    /// Where they are in the spool, in order, if inputs were kept.
    pub kept: Vec<Range<u64>>,
}

/// What was read of stdin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stdin {
    /// Its first bytes.
    pub piece: Piece,
    /// The guest found that no more follow.
    pub ended: bool,
}

/// Where bytes were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// To stdout.
    Stdout,
    /// To stderr.
    Stderr,
    /// To an open file.
    File {
        /// The number that [`Effect::Open`] gave it.
        file: u32,
        /// Where in it.
        offset: u64,
    },
}

/// One thing that a run did. A path is as it was at that moment: absolute, with no link in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Opened a file in order to change it, and made it if it was missing.
    Open {
        /// What later effects call it.
        file: u32,
        /// Its path.
        path: OsText,
        /// It was emptied.
        truncate: bool,
    },
    /// Wrote this range of the spool.
    Write(Sink, Range<u64>),
    /// Gave an open file this length.
    Resize(u32, u64),
    /// Closed a file.
    Close(u32),
    /// Made a folder.
    MakeFolder(OsText),
    /// Made a symbolic link.
    MakeLink {
        /// Its path.
        path: OsText,
        /// What it holds.
        target: OsText,
    },
    /// Gave the file at the first path the second as a further name.
    AddName(OsText, OsText),
    /// Moved what was at the first path to the second.
    Rename(OsText, OsText),
    /// Removed a file or link.
    RemoveFile(OsText),
    /// Removed an empty folder.
    RemoveFolder(OsText),
}
