//! What the guest reads and writes.

use std::sync::{Arc, Mutex};

use rustix::fs::Stat;
use wasq_task::record::{Effect, Fact, Piece, Sink};

use super::spool::Reading;
use super::{Name, Recorder, Shadow, Spoiled, Traced};
use crate::lock;
use crate::wasi::Access;

/// What a file of the guest's tells the recorder.
pub(crate) enum Tap {
    Stdin(Arc<Recorder>),
    Output(Arc<Recorder>, Sink),
    File(Watched),
}

/// A regular file that is open.
pub(crate) struct Watched {
    node: Traced,
    /// What effects call it, if it may be changed.
    number: Option<u32>,
    reading: Mutex<Option<Box<Reading>>>,
}

impl Recorder {
    pub fn read_stdin(&self, bytes: &[u8], has_ended: bool) {
        self.note(|shadow| {
            let (reading, ended) = shadow.stdin.get_or_insert((Reading::starting_at(0), false));
            if *ended && !bytes.is_empty() {
                return Err(Spoiled::Changed("stdin".into()));
            }
            *ended |= has_ended;
            if reading.add(bytes, &mut shadow.spool)? { shadow.count_entry() } else { Ok(()) }
        });
    }

    pub fn printed(&self, sink: Sink, bytes: &[u8]) {
        self.note(|shadow| {
            let kept = shadow.spool.add(bytes)?;
            shadow.effect(Effect::Write(sink, kept))
        });
    }
}

impl Traced {
    /// The guest was told this file's size.
    pub fn measured(&self, size: u64) {
        self.recorder.note(|shadow| shadow.measure(self.id, size));
    }

    /// This file, at `name`, has been opened and now has `stat`. It was `made` or `emptied` by that.
    pub fn opened(
        self,
        name: &Name,
        access: Access,
        (made, emptied): (bool, bool),
        stat: &Stat,
    ) -> Option<Watched> {
        let number = self.recorder.note(|shadow| {
            let (id, identity) = (self.id, (stat.st_dev, stat.st_ino));
            let changes = access.write || made || emptied;
            let is_same = *shadow.nodes[id].identity.get_or_insert(identity) == identity;
            shadow.expect(id, is_same)?;
            if let Some(Fact::File(fact)) = shadow.fact_of(id) {
                fact.readable |= access.read;
                fact.writable |= changes;
                if changes && stat.st_nlink != 1 {
                    return Err(Spoiled::TwoNames(name.path(shadow)));
                }
            }
            if emptied {
                shadow.resize(id, 0);
            }
            shadow.measure(id, stat.st_size.unsigned_abs())?;
            shadow.open_files += 1;
            if !changes {
                return Ok(None);
            }
            shadow.last_file += 1;
            let (file, path) = (shadow.last_file, name.path(shadow));
            shadow
                .effect(Effect::Open { file, path, truncate: made || emptied })
                .map(|()| Some(file))
        })?;
        Some(Watched { node: self, number, reading: Mutex::default() })
    }
}

impl Watched {
    pub fn node(&self) -> &Traced {
        &self.node
    }

    /// `wanted` bytes were asked for at `offset`, and `bytes` came.
    pub fn read(&self, offset: u64, wanted: usize, bytes: &[u8]) {
        let id = self.node.id;
        self.node.recorder.note(|shadow| {
            let left = shadow.nodes[id].size.unwrap_or(0).saturating_sub(offset);
            shadow.expect(id, bytes.len() as u64 == left.min(wanted as u64))?;
            let (mut at, mut rest) = (offset, bytes);
            while !rest.is_empty() {
                let end = at + rest.len() as u64;
                let next = shadow.nodes[id].written.overlapping(at..end).next();
                let (until, source) = match next.map(|(range, source)| (range.clone(), *source)) {
                    Some((range, source)) if range.start <= at => {
                        (range.end.min(end), Some(source))
                    }
                    other => (other.map_or(end, |(range, _)| range.start), None),
                };
                let part;
                (part, rest) = rest.split_at(usize::try_from(until - at).unwrap_or(rest.len()));
                let is_as_written = match source {
                    Some(Some(ahead)) => shadow.spool.holds(at.wrapping_add(ahead), part)?,
                    Some(None) => part.iter().all(|&byte| byte == 0),
                    None => self.first_sight(shadow, at, part).map(|()| true)?,
                };
                shadow.expect(id, is_as_written)?;
                at = until;
            }
            Ok(())
        });
    }

    /// `bytes` went to `offset`, which was the file's end if they were `appended`.
    pub fn wrote(&self, offset: u64, bytes: &[u8], appended: bool) {
        let (id, end) = (self.node.id, offset + bytes.len() as u64);
        let Some(file) = self.number.filter(|_| !bytes.is_empty()) else { return };
        self.node.recorder.note(|shadow| {
            let size = shadow.nodes[id].size.unwrap_or(0);
            shadow.expect(id, !appended || offset == size)?;
            shadow.resize(id, size.max(end));
            let kept = shadow.spool.add(bytes)?;
            shadow.nodes[id].written.insert(offset..end, Some(kept.start.wrapping_sub(offset)));
            shadow.effect(Effect::Write(Sink::File { file, offset }, kept))
        });
    }

    pub fn resized(&self, size: u64) {
        let Some(file) = self.number else { return };
        self.node.recorder.note(|shadow| {
            shadow.resize(self.node.id, size);
            shadow.effect(Effect::Resize(file, size))
        });
    }

    fn first_sight(&self, shadow: &mut Shadow, at: u64, bytes: &[u8]) -> Result<(), Spoiled> {
        let mut reading = lock(&self.reading);
        if let Some(done) = reading.take_if(|reading| reading.at.end != at) {
            shadow.keep_piece(self.node.id, (*done).into())?;
        }
        let reading = reading.get_or_insert_with(|| Box::new(Reading::starting_at(at)));
        if reading.add(bytes, &mut shadow.spool)? { shadow.count_entry() } else { Ok(()) }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.node.recorder.note(|shadow| {
            let done = lock(&self.reading).take();
            done.map_or(Ok(()), |done| shadow.keep_piece(self.node.id, (*done).into()))?;
            shadow.open_files -= 1;
            self.number.map_or(Ok(()), |file| shadow.effect(Effect::Close(file)))
        });
    }
}

impl Shadow {
    fn measure(&mut self, id: usize, size: u64) -> Result<(), Spoiled> {
        if self.nodes[id].size.is_none()
            && let Some(Fact::File(fact)) = self.fact_of(id)
        {
            fact.size = Some(size);
        }
        let is_same = *self.nodes[id].size.get_or_insert(size) == size;
        self.expect(id, is_same)
    }

    /// Whatever is cut off reads as zeros if the file grows again.
    fn resize(&mut self, id: usize, size: u64) {
        let node = &mut self.nodes[id];
        let shorter = node.size.replace(size).unwrap_or(0).min(size);
        node.written.insert(shorter..u64::MAX, None);
    }

    fn keep_piece(&mut self, id: usize, piece: Piece) -> Result<(), Spoiled> {
        let Some(Fact::File(fact)) = self.fact_of(id) else { return self.expect(id, false) };
        // Ranks often read one file alike, and a program its table again and again.
        let is_same = |known: &Piece| (&known.at, known.hash) == (&piece.at, piece.hash);
        if fact.pieces.iter().rev().take(16).any(is_same) {
            return Ok(());
        }
        fact.pieces.push(piece);
        self.count_entry()
    }
}
