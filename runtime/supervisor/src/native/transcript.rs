//! What a cached native task takes from its stdin and prints.
//!
//! Its stdin is a pipe that the supervisor feeds. What is still in that pipe at the end was never
//! read, so it is no input, and a task that ignores an endless stdin can still be kept.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::OFlags;
use wasq_task::record::{Effect, Piece, Record, Sink, Stdin};

use crate::caching::MAX_KEPT_BYTES;
use crate::waiting::Interest;

const READ_BYTES: usize = 64 << 10;

pub(crate) struct Transcript {
    spool: File,
    printed: u64,
    effects: Vec<Effect>,
    feed: Feed,
    bytes_in_files: u64,
    /// Why the run cannot be kept.
    spoiled: Option<String>,
}

#[derive(Default)]
struct Feed {
    /// Read in turn, each to its end.
    sources: VecDeque<File>,
    /// The near end, until the sources have ended or the task has.
    writer: Option<PipeWriter>,
    reader: Option<PipeReader>,
    unsent: Vec<u8>,
    /// Sent, and not known to have been read.
    in_pipe: VecDeque<u8>,
    read: blake3::Hasher,
}

impl Transcript {
    /// The task's stdin is what was `read_ahead`, and then the rest of `stdin`.
    pub(crate) fn new(
        spool: File,
        read_ahead: File,
        stdin: Option<BorrowedFd>,
    ) -> io::Result<Self> {
        let rest = stdin.map(|stdin| stdin.try_clone_to_owned()).transpose()?.map(File::from);
        let feed =
            Feed { sources: [read_ahead].into_iter().chain(rest).collect(), ..Feed::default() };
        Ok(Self { spool, printed: 0, effects: Vec::new(), feed, bytes_in_files: 0, spoiled: None })
    }

    /// Makes the task's stdin.
    pub(super) fn open_input(&mut self) -> io::Result<PipeReader> {
        let (reader, writer) = io::pipe()?;
        rustix::fs::fcntl_setfl(&writer, OFlags::NONBLOCK)?;
        (self.feed.reader, self.feed.writer) = (Some(reader.try_clone()?), Some(writer));
        Ok(reader)
    }

    pub(super) fn interest<T>(&self, name: T) -> Option<Interest<'_, T>> {
        let Feed { sources, writer, unsent, .. } = &self.feed;
        let writer = writer.as_ref()?;
        match unsent.is_empty() {
            true => Some(Interest::readable(sources.front()?.as_fd(), name)),
            false => Some(Interest::writable(writer.as_fd(), name)),
        }
    }

    /// Moves stdin one step on.
    pub(super) fn feed(&mut self) {
        match self.feed.advance() {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            Err(error) => {
                self.feed.writer = None;
                self.spoil(format_args!("its stdin could not be read: {error}"));
            }
            Ok(()) => {}
        }
    }

    pub(super) fn note_printed(&mut self, sink: Sink, bytes: &[u8]) {
        if bytes.is_empty() || self.spoiled.is_some() {
            return;
        }
        let range = self.printed..self.printed + bytes.len() as u64;
        self.printed = range.end;
        match self.effects.last_mut() {
            Some(Effect::Write(last, earlier)) if *last == sink => earlier.end = range.end,
            _ => self.effects.push(Effect::Write(sink, range)),
        }
        if self.printed > MAX_KEPT_BYTES || self.effects.len() > Record::MAX_ENTRIES {
            self.spoil("it printed too much");
        } else if let Err(error) = self.spool.write_all(bytes) {
            self.spoil(error);
        }
    }

    pub(super) fn spoil(&mut self, why: impl std::fmt::Display) {
        self.spoiled.get_or_insert_with(|| why.to_string());
    }

    /// The task is dead, and has written this much to files.
    pub(super) fn close(&mut self, bytes_in_files: u64) {
        (self.feed.writer, self.bytes_in_files) = (None, bytes_in_files);
    }

    pub(crate) fn bytes_in_files(&self) -> u64 {
        self.bytes_in_files
    }

    /// The record, and the spool that it points into, positioned at its end.
    pub(crate) fn finish(mut self) -> io::Result<(Record, File)> {
        if let Some(why) = self.spoiled {
            return Err(io::Error::other(why));
        }
        self.feed.count_what_was_read()?;
        let Feed { sources, in_pipe, read, .. } = self.feed;
        // It may have seen the end. Whether it looked cannot be told.
        let ended = sources.is_empty() && in_pipe.is_empty();
        let piece = Piece { at: 0..read.count(), hash: read.finalize().into(), kept: Vec::new() };
        let stdin = (ended || read.count() > 0).then_some(Stdin { piece, ended });
        Ok((Record { stdin, effects: self.effects, ..Record::default() }, self.spool))
    }
}

impl Feed {
    fn advance(&mut self) -> io::Result<()> {
        let (Some(writer), Some(source)) = (&mut self.writer, self.sources.front_mut()) else {
            return Ok(());
        };
        if !self.unsent.is_empty() {
            let sent = writer.write(&self.unsent)?;
            self.in_pipe.extend(self.unsent.drain(..sent));
            return self.count_what_was_read();
        }
        let mut chunk = vec![0; READ_BYTES];
        match source.read(&mut chunk)? {
            0 => drop(self.sources.pop_front()),
            count => self.unsent.extend_from_slice(&chunk[..count]),
        }
        self.writer.take_if(|_| self.sources.is_empty());
        Ok(())
    }

    fn count_what_was_read(&mut self) -> io::Result<()> {
        let Some(reader) = &self.reader else { return Ok(()) };
        let left =
            usize::try_from(rustix::io::ioctl_fionread(reader)?).map_err(io::Error::other)?;
        let read = self.in_pipe.len().checked_sub(left);
        let read = read.ok_or_else(|| io::Error::other("the job wrote to it"))?;
        self.read.update(&self.in_pipe.make_contiguous()[..read]);
        self.in_pipe.drain(..read);
        Ok(())
    }
}
