//! Streams over files, pipes and terminals.
//!
//! Nothing is buffered: a write has reached the system when it returns, so a flush has no work.

use std::sync::Arc;

use rustix::event::PollFlags;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sync::io::streams::{self, HostInputStream, HostOutputStream};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, StreamError, StreamResult};

use super::{Backed, Context};
use crate::wasi::{At, Event, Fault, File, Host};

/// The most that one call reads, and that `check-write` offers.
const MAX_TRANSFER_BYTES: u64 = 64 << 10;

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

pub(super) struct Stream {
    pub file: Arc<File>,
    pub at: At,
}

impl Backed for DynInputStream {
    type By = Stream;
}

impl Backed for DynOutputStream {
    type By = Stream;
}

impl From<Fault> for StreamError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Os(errno) => Self::LastOperationFailed(errno.into()),
            Fault::Stop(stop) => Self::Trap(stop.into()),
        }
    }
}

/// Reads up to `length` bytes, and says whether that was the end.
pub(super) fn read(
    host: &Host,
    file: &File,
    length: u64,
    at: At,
) -> Result<(Vec<u8>, bool), Fault> {
    let mut bytes = zeroes(length);
    let count = file.read(host, &mut bytes, at)?;
    bytes.truncate(count);
    Ok((bytes, count == 0 && length > 0))
}

fn zeroes(length: u64) -> Vec<u8> {
    vec![0; length.min(MAX_TRANSFER_BYTES) as usize]
}

impl Context {
    fn watch<T>(
        &mut self,
        stream: &Resource<T>,
        flags: PollFlags,
    ) -> wasmtime::Result<Resource<DynPollable>>
    where
        T: Backed<By = Stream>,
    {
        let file = Arc::clone(&self.get(stream)?.file);
        Ok(self.give(Event::File(file, flags))?)
    }
}

impl streams::Host for Context {
    fn convert_stream_error(
        &mut self,
        error: StreamError,
    ) -> wasmtime::Result<streams::StreamError> {
        streams::Host::convert_stream_error(&mut self.table, error)
    }
}

impl HostInputStream for Context {
    fn read(&mut self, stream: Input, length: u64) -> StreamResult<Vec<u8>> {
        let ready = self.get(&stream)?.file.is_ready(PollFlags::IN)?;
        if ready { self.blocking_read(stream, length) } else { Ok(Vec::new()) }
    }

    fn blocking_read(&mut self, stream: Input, length: u64) -> StreamResult<Vec<u8>> {
        let host = Arc::clone(&self.host);
        let stream = self.get(&stream)?;
        let (bytes, ended) = read(&host, &stream.file, length, stream.at)?;
        stream.at = stream.at.after(bytes.len());
        if ended { Err(StreamError::Closed) } else { Ok(bytes) }
    }

    fn skip(&mut self, stream: Input, length: u64) -> StreamResult<u64> {
        Ok(self.read(stream, length)?.len() as u64)
    }

    fn blocking_skip(&mut self, stream: Input, length: u64) -> StreamResult<u64> {
        Ok(self.blocking_read(stream, length)?.len() as u64)
    }

    fn subscribe(&mut self, stream: Input) -> wasmtime::Result<Resource<DynPollable>> {
        self.watch(&stream, PollFlags::IN)
    }

    fn drop(&mut self, stream: Input) -> wasmtime::Result<()> {
        self.discard(stream)
    }
}

impl HostOutputStream for Context {
    fn check_write(&mut self, stream: Output) -> StreamResult<u64> {
        let ready = self.get(&stream)?.file.is_ready(PollFlags::OUT)?;
        Ok(if ready { MAX_TRANSFER_BYTES } else { 0 })
    }

    fn write(&mut self, stream: Output, bytes: Vec<u8>) -> StreamResult<()> {
        let host = Arc::clone(&self.host);
        let stream = self.get(&stream)?;
        let mut rest = bytes.as_slice();
        // A stream has no short writes, so go on until the error that cut one short shows itself.
        while !rest.is_empty() {
            let count = stream.file.write(&host, rest, stream.at)?;
            stream.at = stream.at.after(count);
            rest = &rest[count..];
        }
        Ok(())
    }

    fn blocking_write_and_flush(&mut self, stream: Output, bytes: Vec<u8>) -> StreamResult<()> {
        self.write(stream, bytes)
    }

    fn write_zeroes(&mut self, stream: Output, length: u64) -> StreamResult<()> {
        if length > MAX_TRANSFER_BYTES {
            return Err(StreamError::trap("wrote more zeroes than check-write allows"));
        }
        self.write(stream, zeroes(length))
    }

    fn blocking_write_zeroes_and_flush(&mut self, stream: Output, length: u64) -> StreamResult<()> {
        self.write_zeroes(stream, length)
    }

    fn flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    fn blocking_flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    fn splice(&mut self, to: Output, from: Input, length: u64) -> StreamResult<u64> {
        let ready = self.get(&from)?.file.is_ready(PollFlags::IN)?;
        if ready { self.blocking_splice(to, from, length) } else { Ok(0) }
    }

    fn blocking_splice(&mut self, to: Output, from: Input, length: u64) -> StreamResult<u64> {
        let bytes = self.blocking_read(from, length)?;
        let count = bytes.len() as u64;
        self.write(to, bytes).map(|()| count)
    }

    fn subscribe(&mut self, stream: Output) -> wasmtime::Result<Resource<DynPollable>> {
        self.watch(&stream, PollFlags::OUT)
    }

    fn drop(&mut self, stream: Output) -> wasmtime::Result<()> {
        self.discard(stream)
    }
}
