//! The calls on an open descriptor, other than transfers and metadata.

use rustix::fs::SeekFrom;
use rustix::io::Errno;
use wasmtime_wasi::p1::types::{Advice, Prestat, PrestatDir, Whence};

use super::metadata::file_type;
use super::{Call, decode, size};
use crate::wasi::{Dir, Result};

pub(super) fn fd_close(call: &mut Call<'_>, fd: u32) -> Result<()> {
    call.descriptors.remove(fd).map(drop)
}

pub(super) fn fd_renumber(call: &mut Call<'_>, from: u32, to: u32) -> Result<()> {
    call.descriptors.renumber(from, to).map(drop)
}

pub(super) fn fd_seek(
    call: &mut Call<'_>,
    fd: u32,
    offset: i64,
    whence: i32,
    out: u32,
) -> Result<()> {
    let to = match decode(whence)? {
        Whence::Set => SeekFrom::Start(offset.try_into().map_err(|_| Errno::INVAL)?),
        Whence::Cur => SeekFrom::Current(offset),
        Whence::End => SeekFrom::End(offset),
    };
    call.put(out, call.descriptors.file(fd)?.seek(to)?)
}

pub(super) fn fd_tell(call: &mut Call<'_>, fd: u32, out: u32) -> Result<()> {
    call.put(out, call.descriptors.file(fd)?.seek(SeekFrom::Current(0))?)
}

pub(super) fn fd_sync(call: &mut Call<'_>, fd: u32) -> Result<()> {
    call.descriptors.get(fd)?.handle.sync()
}

pub(super) fn fd_datasync(call: &mut Call<'_>, fd: u32) -> Result<()> {
    fd_sync(call, fd)
}

/// Advice may be ignored, and is.
pub(super) fn fd_advise(call: &mut Call<'_>, fd: u32, _: u64, _: u64, advice: i32) -> Result<()> {
    decode::<Advice>(advice)?;
    call.descriptors.file(fd).map(drop)
}

pub(super) fn fd_allocate(call: &mut Call<'_>, fd: u32, offset: u64, length: u64) -> Result<()> {
    call.descriptors.file(fd)?.extend(call.host, offset.checked_add(length).ok_or(Errno::FBIG)?)
}

pub(super) fn fd_filestat_set_size(call: &mut Call<'_>, fd: u32, size: u64) -> Result<()> {
    call.descriptors.file(fd)?.set_size(call.host, size)
}

pub(super) fn fd_prestat_get(call: &mut Call<'_>, fd: u32, out: u32) -> Result<()> {
    call.put(out, Prestat::Dir(PrestatDir { pr_name_len: size(preopen_name(call, fd)?.len())? }))
}

pub(super) fn fd_prestat_dir_name(call: &mut Call<'_>, fd: u32, out: u32, room: u32) -> Result<()> {
    let name = preopen_name(call, fd)?;
    if (room as usize) < name.len() {
        return Err(Errno::NAMETOOLONG.into());
    }
    call.put_bytes(out, name.as_bytes()).map(drop)
}

fn preopen_name(call: &Call<'_>, fd: u32) -> Result<&'static str> {
    let preopened = call.descriptors.dir(fd).is_ok_and(|dir| dir.is_preopened());
    if preopened { Ok(Dir::PREOPEN_NAME) } else { Err(Errno::BADF.into()) }
}

/// Fills the buffer, cutting the last entry short if need be: room to spare means the end.
pub(super) fn fd_readdir(
    call: &mut Call<'_>,
    fd: u32,
    mut buffer: u32,
    length: u32,
    mut position: u64,
    out: u32,
) -> Result<()> {
    let dir = call.descriptors.dir(fd)?;
    let mut room = length as usize;
    while room > 0 {
        let entries = call.host.list(&dir, position)?;
        let Some(last) = entries.last() else { break };
        position = last.next;
        let mut records = Vec::new();
        for entry in &entries {
            records.extend(entry.next.to_le_bytes());
            records.extend(entry.inode.to_le_bytes());
            records.extend(size(entry.name.len())?.to_le_bytes());
            records.extend([file_type(entry.kind) as u8, 0, 0, 0]);
            records.extend(&entry.name);
        }
        records.truncate(room);
        buffer = call.put_bytes(buffer, &records)?;
        room -= records.len();
    }
    call.put(out, length - size(room)?)
}

pub(super) fn sock_accept(call: &mut Call<'_>, fd: u32, _: u32, _: u32) -> Result<()> {
    not_a_socket(call, fd)
}

pub(super) fn sock_recv(
    call: &mut Call<'_>,
    fd: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
) -> Result<()> {
    not_a_socket(call, fd)
}

pub(super) fn sock_send(
    call: &mut Call<'_>,
    fd: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
) -> Result<()> {
    not_a_socket(call, fd)
}

pub(super) fn sock_shutdown(call: &mut Call<'_>, fd: u32, _: u32) -> Result<()> {
    not_a_socket(call, fd)
}

/// A guest has no network, even where its stdin or stdout is a socket.
fn not_a_socket(call: &Call<'_>, fd: u32) -> Result<()> {
    call.descriptors.get(fd).and(Err(Errno::NOTSOCK.into()))
}
