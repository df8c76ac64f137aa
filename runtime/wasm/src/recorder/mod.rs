//! Makes the [`Record`] of a reproducible run.
//!
//! It keeps a shadow of every name and byte that the guest has seen or written. A first sight is a fact.
//! A later one must agree with the shadow, or something outside has changed the files, and the record
//! is spoiled. So is it by any error that the facts do not explain.

mod contents;
mod names;
mod spool;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rangemap::RangeMap;
use rustix::fs::FileType;
use rustix::io::Errno;
use wasq_task::record::{Effect, Fact, Record, Sink, Stdin};
use wasq_task::{OsText, codec};

pub(crate) use self::contents::Tap;
pub(crate) use self::names::Name;
use self::spool::{Reading, Spool};
use crate::lock;

/// What a runner needs for the largest record.
pub const RECORDER_BYTES: u64 = 128 << 20;

/// Asks for the [`Record`] of a reproducible run.
#[derive(Debug)]
pub struct Recording {
    /// An empty file. It gets the spool, and after that the encoded record.
    pub spool: File,
    /// The most that the spool may hold.
    pub max_bytes: u64,
    /// Also keeps what the guest reads.
    pub keep_inputs: bool,
    /// The guest paths of folders that start empty and are thrown away.
    pub private: Vec<PathBuf>,
    /// What has been taken from stdin already. The guest reads it first.
    pub read_ahead: Option<File>,
}

/// Why a run has no record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Spoiled {
    /// Another program changed it.
    #[error("{0} changed while the job ran")]
    Changed(OsText),
    /// The machine refused something, such as for lack of rights or of room.
    #[error("the job met an error that depends on the machine: {0}")]
    Error(Errno),
    /// What is done under one name would show under the other.
    #[error("{0} has a second name")]
    TwoNames(OsText),
    /// No effect stands for this.
    #[error("the job {0}")]
    Unrecordable(&'static str),
    /// It is past a limit on its size.
    #[error("the job uses more files or bytes than a record may hold")]
    TooLarge,
}

impl Spoiled {
    pub(crate) const SETS_TIMES: Self = Self::Unrecordable("sets the times of a file");
}

pub(crate) struct Recorder {
    shadow: Mutex<Shadow>,
    private: Vec<PathBuf>,
    pub read_ahead: Option<File>,
}

/// One file, folder or link of the shadow.
#[derive(Clone)]
pub(crate) struct Traced {
    recorder: Arc<Recorder>,
    id: usize,
}

struct Shadow {
    nodes: Vec<Node>,
    /// The folders that were there before, by device and inode.
    folders: HashMap<(u64, u64), usize>,
    record: Record,
    entries: usize,
    last_file: u32,
    open_files: usize,
    stdin: Option<(Reading, bool)>,
    spool: Spool,
    spoiled: Option<Spoiled>,
}

struct Node {
    kind: FileType,
    /// The path of its fact. `None` for what the job has made or emptied.
    origin: Option<OsText>,
    /// The folder that holds it now, and its name there; for a folder of the job's, its whole path.
    place: (Option<usize>, OsString),
    identity: Option<(u64, u64)>,
    /// A folder's names that have been looked at, with `None` for those that lead nowhere.
    names: BTreeMap<OsString, Option<usize>>,
    /// It has no others.
    is_listed: bool,
    size: Option<u64>,
    /// What the job has put in a file: by how much the spool is ahead there, or `None` for zeros.
    written: RangeMap<u64, Option<u64>>,
    target: Option<OsText>,
}

impl Recorder {
    pub fn new(recording: Recording) -> Arc<Self> {
        let Recording { spool, max_bytes, keep_inputs, private, read_ahead } = recording;
        let shadow = Shadow {
            nodes: Vec::new(),
            folders: HashMap::new(),
            record: Record::default(),
            entries: 0,
            last_file: 0,
            open_files: 0,
            stdin: None,
            spool: Spool::new(spool, max_bytes, keep_inputs),
            spoiled: None,
        };
        Arc::new(Self { shadow: Mutex::new(shadow), private, read_ahead })
    }

    pub fn spoil(&self, why: Spoiled) {
        lock(&self.shadow).spoiled.get_or_insert(why);
    }

    /// Writes the record, once no file is open, and says where in the spool's file it is.
    pub fn finish(&self) -> Result<Range<u64>, Spoiled> {
        let mut shadow = lock(&self.shadow);
        shadow.spoiled.clone().map_or(Ok(()), Err)?;
        if shadow.open_files > 0 {
            return Err(Spoiled::Unrecordable("still had a file open when it was over"));
        }
        let mut record = std::mem::take(&mut shadow.record);
        record.stdin = shadow.stdin.take().map(|(read, ended)| Stdin { piece: read.into(), ended });
        shadow.spool.finish(&codec::encode(&record))
    }

    /// Nothing more is noted once the record is spoiled.
    fn note<T>(&self, note: impl FnOnce(&mut Shadow) -> Result<T, Spoiled>) -> Option<T> {
        let mut shadow = lock(&self.shadow);
        if shadow.spoiled.is_some() {
            return None;
        }
        note(&mut shadow).map_err(|why| shadow.spoiled = Some(why)).ok()
    }
}

impl Shadow {
    fn add(
        &mut self,
        kind: FileType,
        origin: Option<OsText>,
        place: (Option<usize>, OsString),
    ) -> Result<usize, Spoiled> {
        if self.nodes.len() >= Record::MAX_NAMES {
            return Err(Spoiled::TooLarge);
        }
        let is_new = origin.is_none();
        self.nodes.push(Node {
            kind,
            origin,
            place,
            identity: None,
            names: BTreeMap::new(),
            is_listed: is_new,
            size: is_new.then_some(0),
            written: RangeMap::new(),
            target: None,
        });
        Ok(self.nodes.len() - 1)
    }

    /// The fact about what a node was before the run, if it was there.
    fn fact_of(&mut self, id: usize) -> Option<&mut Fact> {
        self.record.facts.get_mut(self.nodes[id].origin.as_ref()?)
    }

    fn path_of(&self, id: usize) -> PathBuf {
        let places = std::iter::successors(Some(&self.nodes[id].place), |place| {
            Some(&self.nodes[place.0?].place)
        });
        let names: Vec<_> = places.map(|place| &place.1).collect();
        names.into_iter().rev().collect()
    }

    fn expect(&self, id: usize, is_so: bool) -> Result<(), Spoiled> {
        if is_so { Ok(()) } else { Err(Spoiled::Changed(self.path_of(id).into())) }
    }

    fn count_entry(&mut self) -> Result<(), Spoiled> {
        self.entries += 1;
        if self.entries > Record::MAX_ENTRIES { Err(Spoiled::TooLarge) } else { Ok(()) }
    }

    fn effect(&mut self, effect: Effect) -> Result<(), Spoiled> {
        if let (Some(Effect::Write(sink, before)), Effect::Write(next, bytes)) =
            (self.record.effects.last_mut(), &effect)
        {
            let continued = match *sink {
                Sink::File { file, offset } => {
                    Sink::File { file, offset: offset + before.end - before.start }
                }
                stream => stream,
            };
            if continued == *next && before.end == bytes.start {
                before.end = bytes.end;
                return Ok(());
            }
        }
        self.record.effects.push(effect);
        self.count_entry()
    }
}
