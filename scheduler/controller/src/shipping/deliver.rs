//! Taking in a task's logs, and the files that it has changed.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use wasq_bundle::{Applier, BundleError, Change, Kind, Tree};
use wasq_protocol::Stream;
use wasq_protocol::node::shipping::{Delivered, Failure, Parcel};
use wasq_task::OsText;

use super::call::{Call, Halt, broken, out_of_turn};
use super::lock;
use super::logs::{self, Piece};
use super::progress::Progress;
use super::scope::Scope;

struct Delivery<'a> {
    scope: &'a Scope,
    task: u32,
    is_lead: bool,
    applier: Applier<'a>,
    progress: Arc<Mutex<Progress>>,
    failure: Option<Failure>,
}

pub fn serve(call: &mut Call<Parcel>) -> Result<Delivered, Halt> {
    let Parcel::From { lease, task } = call.receive()? else { return Err(out_of_turn()) };
    let held = call.hold(lease)?;
    let progress = held.lease.tasks.contains(&task).then(|| call.shared.progresses.of(lease, task));
    let progress = progress.flatten().ok_or(Halt::Failed(Failure::Stale))?;
    let (owner, is_lead) = (held.job.owner, held.lease.agent == call.agent);
    let scope = call.scope(held)?;
    let tree = Tree::host().map_err(broken)?;
    call.as_owner(owner, |call| {
        let (may_write, held) = (|path: &_| scope.may_write(path), &scope.held);
        let mut applier = Applier::new(&tree, &may_write);
        // The tasks of an array and the machines of a job do not set each other's files aside.
        applier.keeps_edits = held.job.array.is_none() && held.placement.allotments.len() == 1;
        let began = if held.job.array.is_some() { held.job.submitted_at } else { held.lease.since };
        applier.keeps_from_before = began.into();
        Delivery { scope: &scope, task, is_lead, applier, progress, failure: None }.take(call)
    })
}

impl Delivery<'_> {
    fn take(mut self, call: &mut Call<Parcel>) -> Result<Delivered, Halt> {
        loop {
            match call.receive()? {
                Parcel::Log { stream, offset, append, bytes } if self.is_lead => {
                    self.take_log(stream, &Piece { offset, append, bytes: &bytes })?;
                }
                Parcel::Change(change) => self.take_change(call, &change)?,
                Parcel::End => break,
                Parcel::From { .. } | Parcel::Log { .. } | Parcel::Bytes(_) => {
                    return Err(out_of_turn());
                }
            }
        }
        let notes = if self.is_lead { lock(&self.progress).notes.clone() } else { Vec::new() };
        Ok(Delivered { failure: self.failure, notes })
    }

    fn take_log(&mut self, stream: Stream, piece: &Piece) -> Result<(), Halt> {
        let path: OsText = self.scope.log_path(self.task, stream).ok_or_else(out_of_turn)?.into();
        self.admit(&path, piece.offset.saturating_add(piece.bytes.len() as u64))?;
        let mut progress = lock(&self.progress);
        let written = &mut progress.logs[usize::from(stream == Stream::Errors)];
        if let Err(cause) = logs::write(self.scope.log_terms, path.as_path(), piece, written) {
            self.failure.get_or_insert(unwritten(BundleError::Io { path, cause }));
        }
        Ok(())
    }

    fn take_change(&mut self, call: &mut Call<Parcel>, change: &Change) -> Result<(), Halt> {
        let bytes = change.now.as_ref().and_then(Kind::file).map_or(0, |file| file.bytes);
        self.admit(&change.path, bytes)?;
        let mut content = Content { call, left: bytes, piece: Bytes::new(), halt: None };
        let (path, applied) = (&change.path, self.applier.apply(change, || Ok(&mut content)));
        content.finish()?;
        match applied {
            Ok(applied) => {
                applied.note(path).into_iter().for_each(|it| lock(&self.progress).note(it))
            }
            Err(error) => drop(self.failure.get_or_insert(unwritten(error))),
        }
        Ok(())
    }

    fn admit(&self, path: &OsText, bytes: u64) -> Result<(), Halt> {
        let fits = lock(&self.progress).admit(path, bytes, self.scope.return_limits());
        let cause = || format!("with {path}, its outputs are more than it may write");
        fits.then_some(()).ok_or_else(|| Halt::Failed(Failure::NoRoom(cause())))
    }
}

fn unwritten(error: BundleError) -> Failure {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let text = format!("cannot write {error}");
    match error {
        BundleError::Io { cause, .. }
            if matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge) =>
        {
            Failure::NoRoom(text)
        }
        BundleError::Io { .. } => Failure::Files(text),
        other => Failure::Files(other.to_string()),
    }
}

/// The bytes of one file, as they arrive.
struct Content<'a> {
    call: &'a mut Call<Parcel>,
    /// How many have yet to.
    left: u64,
    piece: Bytes,
    halt: Option<Halt>,
}

impl Content<'_> {
    fn advance(&mut self) -> Result<(), Halt> {
        let Parcel::Bytes(piece) = self.call.receive()? else { return Err(out_of_turn()) };
        let left = self.left.checked_sub(piece.len() as u64).filter(|_| !piece.is_empty());
        (self.left, self.piece) = (left.ok_or_else(out_of_turn)?, piece.into());
        Ok(())
    }

    /// Passes over what was not read.
    fn finish(mut self) -> Result<(), Halt> {
        self.halt.take().map_or(Ok(()), Err)?;
        while self.left > 0 {
            self.advance()?;
        }
        Ok(())
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty()
            && self.left > 0
            && let Err(halt) = self.advance()
        {
            self.halt = Some(halt);
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        (&mut self.piece).reader().read(buffer)
    }
}
