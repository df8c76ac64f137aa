//! One run in a file: a cache entry or a receipt.
//!
//! The file holds a line that names the format, the bytes that the record's ranges point into, the
//! [`Summary`] as MessagePack, its length in 8 bytes, and its blake3 hash.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use wasq_task::record::Record;
use wasq_task::{ContentHash, Outcome, codec};

use crate::{Snapshot, Terms};

/// What every receipt starts with.
pub const MAGIC: &[u8] = b"wasq receipt ";
const FIRST_LINE: &[u8] = b"wasq receipt 1\n";
const TRAILER_BYTES: u64 = 8 + 32;
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// All of a run but its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// What it started with.
    pub terms: Terms,
    /// What it saw and did.
    pub record: Record,
    /// How it ended.
    pub outcome: Outcome,
    /// Where it was stopped.
    pub backtrace: Option<String>,
    /// What its user was told.
    pub note: Option<String>,
    /// In a receipt, where the module is.
    pub module: Option<Range<u64>>,
    /// The files of a native run.
    #[serde(default)]
    pub snapshot: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
struct Sealed<S> {
    summary: S,
    bytes: ContentHash,
}

/// Why a file is of no use as an entry.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    /// It does not start as one.
    #[error("it is not a receipt")]
    NotOne,
    /// It cannot be read from its end.
    #[error("it is not a plain file")]
    NotAFile,
    /// It holds nothing.
    #[error("it is empty, as it is left by a run that could not be recorded")]
    Empty,
    /// It was taken for text on its way.
    #[error("its line ends have been converted; have it sent again as a binary file")]
    Converted,
    /// Its version is another.
    #[error("it is a receipt of a later version of wasq")]
    Newer,
    /// It does not match its hashes.
    #[error("it is damaged or cut short")]
    Damaged,
    /// It cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An open entry, whose summary matches its hash.
#[derive(Debug)]
pub struct Entry {
    /// All but its bytes.
    pub summary: Summary,
    file: File,
    length: u64,
    hash: ContentHash,
}

impl Entry {
    /// The most that a summary may take.
    pub const MAX_SUMMARY_BYTES: u64 = 256 << 20;

    /// Writes an entry whose bytes come from `bytes`.
    pub fn write(to: &File, summary: &Summary, mut bytes: impl Read) -> io::Result<()> {
        let (mut out, mut hasher) = (BufWriter::new(to), blake3::Hasher::new());
        out.write_all(FIRST_LINE)?;
        let mut chunk = vec![0; CHUNK_BYTES];
        while let count @ 1.. = bytes.read(&mut chunk)? {
            hasher.update(&chunk[..count]);
            out.write_all(&chunk[..count])?;
        }
        let sealed = codec::encode(&Sealed { summary, bytes: hasher.finalize().into() });
        for part in
            [&sealed[..], &(sealed.len() as u64).to_be_bytes(), blake3::hash(&sealed).as_bytes()]
        {
            out.write_all(part)?;
        }
        out.flush()
    }

    /// Reads the summary. The bytes are left to [`verify`](Self::verify).
    pub fn open(file: File) -> Result<Self, EntryError> {
        let found = file.metadata()?;
        let (size, first) = (found.len(), FIRST_LINE.len() as u64);
        if !found.is_file() {
            return Err(EntryError::NotAFile);
        }
        match read(&file, 0..first.min(size))?.strip_prefix(MAGIC) {
            Some(b"1\n") => {}
            Some(b"1\r") => return Err(EntryError::Converted),
            Some([b'2'..=b'9', _] | [b'1', b'0'..=b'9']) => return Err(EntryError::Newer),
            Some(_) => return Err(EntryError::Damaged),
            None if size == 0 => return Err(EntryError::Empty),
            None => return Err(EntryError::NotOne),
        }
        let end = size.checked_sub(TRAILER_BYTES).ok_or(EntryError::Damaged)?;
        let trailer = read(&file, end..size)?;
        let (length, hash) = trailer.split_first_chunk().ok_or(EntryError::Damaged)?;
        let length = Some(u64::from_be_bytes(*length)).filter(|&it| it <= Self::MAX_SUMMARY_BYTES);
        let start =
            length.and_then(|length| end.checked_sub(length)).filter(|&start| start >= first);
        let start = start.ok_or(EntryError::Damaged)?;
        let sealed = Some(read(&file, start..end)?).filter(|sealed| blake3::hash(sealed) == *hash);
        let sealed = sealed.and_then(|sealed| codec::decode::<Sealed<Summary>>(&sealed).ok());
        let Sealed { summary, bytes } = sealed.ok_or(EntryError::Damaged)?;
        Ok(Self { summary, file, length: start - first, hash: bytes })
    }

    /// Checks the bytes against their hash.
    pub fn verify(&self) -> Result<(), EntryError> {
        let mut hasher = blake3::Hasher::new();
        self.copy(&(0..self.length), |chunk| hasher.write_all(chunk))?;
        if self.hash == hasher.finalize().into() { Ok(()) } else { Err(EntryError::Damaged) }
    }

    /// How many bytes it has.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Reads a range of its bytes, as far as it has them.
    pub fn reader(&self, range: Range<u64>) -> impl Read {
        let within = |at: u64| FIRST_LINE.len() as u64 + at.min(self.length);
        Part { file: &self.file, left: within(range.start)..within(range.end) }
    }

    /// Hands a range of its bytes to `take`, a chunk at a time.
    pub fn copy(
        &self,
        range: &Range<u64>,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if range.end > self.length {
            return Err(io::Error::other(EntryError::Damaged));
        }
        let first = FIRST_LINE.len() as u64;
        range.clone().step_by(CHUNK_BYTES).try_for_each(|at| {
            take(&read(&self.file, first + at..first + range.end.min(at + CHUNK_BYTES as u64))?)
        })
    }
}

struct Part<'a> {
    file: &'a File,
    left: Range<u64>,
}

impl Read for Part<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = usize::try_from(self.left.end.saturating_sub(self.left.start));
        let most = left.map_or(buffer.len(), |left| left.min(buffer.len()));
        let count = self.file.read_at(&mut buffer[..most], self.left.start)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start).try_into().map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}
