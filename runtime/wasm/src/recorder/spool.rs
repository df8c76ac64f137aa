//! The bytes of a record.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::io::Errno;
use wasq_task::record::Piece;

use super::Spoiled;

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Spool {
    file: File,
    /// What follows the `stored` bytes that the file has.
    buffer: Vec<u8>,
    stored: u64,
    max_bytes: u64,
    keeps_inputs: bool,
}

/// A [`Piece`] that is still being read.
pub(super) struct Reading {
    pub at: Range<u64>,
    hasher: blake3::Hasher,
    /// blake3 is several times as fast on long runs as on what a C library reads at once.
    unhashed: Vec<u8>,
    kept: Vec<Range<u64>>,
}

impl Spool {
    pub fn new(file: File, max_bytes: u64, keeps_inputs: bool) -> Self {
        Self { file, buffer: Vec::new(), stored: 0, max_bytes, keeps_inputs }
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<Range<u64>, Spoiled> {
        let start = self.stored + self.buffer.len() as u64;
        let end = start + bytes.len() as u64;
        if end > self.max_bytes {
            return Err(Spoiled::TooLarge);
        }
        if self.buffer.len() + bytes.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.store(bytes)?;
        }
        Ok(start..end)
    }

    /// Whether `bytes` are what it has from `start` on.
    pub fn holds(&mut self, start: u64, bytes: &[u8]) -> Result<bool, Spoiled> {
        self.store(&[])?;
        let mut own = vec![0; bytes.len().min(BUFFER_BYTES)];
        for (part, at) in bytes.chunks(BUFFER_BYTES).zip((start..).step_by(BUFFER_BYTES)) {
            self.file.read_exact_at(&mut own[..part.len()], at).map_err(failed)?;
            if own[..part.len()] != *part {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn finish(&mut self, record: &[u8]) -> Result<Range<u64>, Spoiled> {
        self.store(record)?;
        Ok(self.stored - record.len() as u64..self.stored)
    }

    fn store(&mut self, more: &[u8]) -> Result<(), Spoiled> {
        for bytes in [&self.buffer[..], more] {
            self.file.write_all_at(bytes, self.stored).map_err(failed)?;
            self.stored += bytes.len() as u64;
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Reading {
    pub fn starting_at(offset: u64) -> Self {
        Self {
            at: offset..offset,
            hasher: blake3::Hasher::new(),
            unhashed: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// Takes in the next bytes, and says whether keeping them took a further range.
    pub fn add(&mut self, bytes: &[u8], spool: &mut Spool) -> Result<bool, Spoiled> {
        self.at.end += bytes.len() as u64;
        if self.unhashed.len() + bytes.len() > BUFFER_BYTES {
            self.hasher.update(&self.unhashed);
            self.unhashed.clear();
        }
        if bytes.len() > BUFFER_BYTES {
            self.hasher.update(bytes);
        } else {
            self.unhashed.extend_from_slice(bytes);
        }
        if !spool.keeps_inputs || bytes.is_empty() {
            return Ok(false);
        }
        let kept = spool.add(bytes)?;
        let continued = self.kept.last_mut().filter(|last| last.end == kept.start);
        let is_further = continued.map(|last| last.end = kept.end).is_none();
        self.kept.extend(is_further.then_some(kept));
        Ok(is_further)
    }
}

impl From<Reading> for Piece {
    fn from(Reading { at, mut hasher, unhashed, kept }: Reading) -> Self {
        Self { at, hash: hasher.update(&unhashed).finalize().into(), kept }
    }
}

fn failed(error: io::Error) -> Spoiled {
    Spoiled::Error(Errno::from_io_error(&error).unwrap_or(Errno::IO))
}
