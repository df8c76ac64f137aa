//! Reads and writes between guest memory and a file.
//!
//! A C library passes its own buffer and the caller's together. Small ones are joined, so that a
//! line goes out in one piece and a read fills both; large ones are not copied, unless the memory
//! is shared: then they are copied a piece at a time.

use rustix::event::PollFlags;
use rustix::io::Errno;
use wasmtime_wasi::p1::types::{Fdflags, Iovec};
use wiggle::GuestPtr;

use super::descriptors::Descriptor;
use super::{Call, size};
use crate::wasi::{At, Fault, File, Result, Stop};

/// `IOV_MAX` of Linux and of wasi-libc.
const MAX_BUFFERS: u32 = 1024;
const PIECE_BYTES: u32 = 64 << 10;
const MAX_JOINED_BYTES: usize = PIECE_BYTES as usize;

type Buffer = GuestPtr<[u8]>;

pub(super) fn fd_read(call: &mut Call<'_>, fd: u32, list: u32, count: u32, out: u32) -> Result<()> {
    let done = read(call, fd, &buffers(call, list, count)?, At::Cursor)?;
    call.put(out, size(done)?)
}

pub(super) fn fd_pread(
    call: &mut Call<'_>,
    fd: u32,
    list: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Result<()> {
    let done = read(call, fd, &buffers(call, list, count)?, At::Offset(offset))?;
    call.put(out, size(done)?)
}

pub(super) fn fd_write(
    call: &mut Call<'_>,
    fd: u32,
    list: u32,
    count: u32,
    out: u32,
) -> Result<()> {
    let descriptor = call.descriptors.get(fd)?;
    let at = if descriptor.flags.contains(Fdflags::APPEND) { At::End } else { At::Cursor };
    let done = write(call, &descriptor, &buffers(call, list, count)?, at)?;
    call.put(out, size(done)?)
}

pub(super) fn fd_pwrite(
    call: &mut Call<'_>,
    fd: u32,
    list: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Result<()> {
    let descriptor = call.descriptors.get(fd)?;
    let done = write(call, &descriptor, &buffers(call, list, count)?, At::Offset(offset))?;
    call.put(out, size(done)?)
}

/// The buffers that are not empty. Those for reading and for writing have one layout.
fn buffers(call: &Call<'_>, list: u32, count: u32) -> Result<Vec<Buffer>> {
    if count > MAX_BUFFERS {
        return Err(Errno::INVAL.into());
    }
    let mut buffers = Vec::new();
    for item in GuestPtr::<[Iovec]>::new((list, count)).iter() {
        let Iovec { buf, buf_len } = call.memory.read(item?)?;
        if buf_len > 0 && buf.offset() < call.null_bytes {
            return Err(Stop::NullInCopy.into());
        }
        buffers.extend((buf_len > 0).then(|| buf.as_array(buf_len)));
    }
    Ok(buffers)
}

fn total(buffers: &[Buffer]) -> usize {
    buffers.iter().map(|buffer| buffer.len() as usize).sum()
}

fn read(call: &mut Call<'_>, fd: u32, buffers: &[Buffer], at: At) -> Result<usize> {
    let Descriptor { handle, flags } = call.descriptors.get(fd)?;
    let file = handle.file()?;
    if flags.contains(Fdflags::NONBLOCK) && !file.is_ready(PollFlags::IN)? {
        return Err(Errno::AGAIN.into());
    }
    if let [first, rest @ ..] = buffers
        && (rest.is_empty() || first.len() as usize >= MAX_JOINED_BYTES)
        && let Some(direct) = call.memory.as_slice_mut(*first)?
    {
        return file.read(call.host, direct, at);
    }

    // A program expects all that it asks of a regular file in one read.
    if let [only] = buffers
        && file.is_seekable()
    {
        let mut done = 0;
        for piece in pieces(*only) {
            let count = read_joined(call, file, &[piece], at.after(done))?;
            done += count;
            if count < piece.len() as usize {
                break;
            }
            call.host.clock.left()?;
        }
        return Ok(done);
    }
    read_joined(call, file, buffers, at)
}

fn read_joined(call: &mut Call<'_>, file: &File, buffers: &[Buffer], at: At) -> Result<usize> {
    let mut joined = vec![0; total(buffers).min(MAX_JOINED_BYTES)];
    let done = file.read(call.host, &mut joined, at)?;
    let mut rest = &joined[..done];
    for buffer in buffers {
        let (part, after) = rest.split_at(rest.len().min(buffer.len() as usize));
        call.put_bytes(buffer.offset_base(), part)?;
        rest = after;
    }
    Ok(done)
}

fn pieces(buffer: Buffer) -> impl Iterator<Item = Buffer> {
    (0..buffer.len()).step_by(MAX_JOINED_BYTES).map(move |start| {
        let length = (buffer.len() - start).min(PIECE_BYTES);
        GuestPtr::new((buffer.offset_base().saturating_add(start), length))
    })
}

fn write(
    call: &Call<'_>,
    descriptor: &Descriptor,
    buffers: &[Buffer],
    mut at: At,
) -> Result<usize> {
    let file = descriptor.handle.file()?;
    if buffers.len() != 1 && total(buffers) <= MAX_JOINED_BYTES {
        let mut joined = Vec::with_capacity(total(buffers));
        for &buffer in buffers {
            joined.extend_from_slice(&call.memory.as_cow(buffer)?);
        }
        return file.write(call.host, &joined, at);
    }

    let mut done = 0;
    let parts: Box<dyn Iterator<Item = Buffer>> = match call.memory.is_shared_memory() {
        true => Box::new(buffers.iter().copied().flat_map(pieces)),
        false => Box::new(buffers.iter().copied()),
    };
    for buffer in parts {
        let count = match file.write(call.host, &call.memory.as_cow(buffer)?, at) {
            Err(Fault::Os(_)) if done > 0 => break,
            result => result?,
        };
        done += count;
        if count < buffer.len() as usize {
            break;
        }
        at = at.after(count);
        if done < total(buffers) {
            call.host.clock.left()?;
        }
    }
    Ok(done)
}
