//! Looks at the start of stdin without taking it from the run that may follow.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::MemfdFlags;
use wasq_content::hash_file;
use wasq_task::record::Stdin;

use crate::entry::CHUNK_BYTES;

/// A writer that is slower than this makes a miss. The run might never have asked for those bytes.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// What has been taken from stdin so far.
pub struct ReadAhead<'a> {
    source: Option<BorrowedFd<'a>>,
    taken: File,
    length: u64,
    has_ended: bool,
}

impl<'a> ReadAhead<'a> {
    /// It keeps what it takes in a nameless file in `folder`.
    pub fn of(source: Option<BorrowedFd<'a>>, folder: &Path) -> io::Result<Self> {
        Ok(Self {
            source,
            taken: tempfile::tempfile_in(folder)?,
            length: 0,
            has_ended: source.is_none(),
        })
    }

    /// Whether stdin is as an earlier run found it. What someone has yet to type never is.
    pub fn matches(&mut self, earlier: &Stdin) -> io::Result<bool> {
        let length = earlier.piece.at.end;
        let wanted = length.saturating_add(earlier.ended.into());
        while let Some(source) = self.source.filter(|_| self.length < wanted && !self.has_ended) {
            let mut watched = [PollFd::new(&source, PollFlags::IN)];
            if rustix::termios::isatty(source) || poll(&mut watched, Some(&PATIENCE))? == 0 {
                return Ok(false);
            }
            let mut chunk = vec![
                0;
                usize::try_from(wanted - self.length)
                    .map_or(CHUNK_BYTES, |left| left.min(CHUNK_BYTES))
            ];
            let count = rustix::io::read(source, &mut chunk)?;
            self.keep(&chunk[..count])?;
            (self.length, self.has_ended) = (self.length + count as u64, count == 0);
        }
        let is_long_enough =
            if earlier.ended { self.length == length } else { self.length >= length };
        Ok(is_long_enough
            && hash_file(&self.taken, earlier.piece.at.clone(), 1)? == earlier.piece.hash)
    }

    /// These bytes are gone from stdin, so a full disk must not lose them.
    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.taken.write_all(bytes).is_ok() {
            return Ok(());
        }
        let mut in_memory = File::from(rustix::fs::memfd_create("stdin", MemfdFlags::CLOEXEC)?);
        self.taken.rewind()?;
        io::copy(&mut (&self.taken).take(self.length), &mut in_memory)?;
        self.taken = in_memory;
        self.taken.write_all(bytes)
    }

    /// What was taken, from its start, for the run to read first.
    pub fn into_file(mut self) -> io::Result<File> {
        self.taken.rewind().map(|()| self.taken)
    }
}
