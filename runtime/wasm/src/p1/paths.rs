//! The calls that take a path. A path is bytes, and need not be UTF-8.

use rustix::fs::OFlags;
use rustix::io::Errno;
use wasmtime_wasi::p1::types::{Fdflags, Lookupflags, Oflags, Rights};
use wiggle::GuestPtr;

use super::descriptors::Descriptor;
use super::{Call, decode, size};
use crate::wasi::{Access, Links, MAX_PATH_BYTES, Open, Result};

pub(super) fn path(call: &Call<'_>, address: u32, length: u32) -> Result<Vec<u8>> {
    if length as usize > MAX_PATH_BYTES {
        return Err(Errno::NAMETOOLONG.into());
    }
    Ok(call.memory.to_vec(GuestPtr::<[u8]>::new((address, length)))?)
}

pub(super) fn links(lookup: i32) -> Result<Links> {
    let follow = decode::<Lookupflags>(lookup)?.contains(Lookupflags::SYMLINK_FOLLOW);
    Ok(if follow { Links::Follow } else { Links::Keep })
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_open(
    call: &mut Call<'_>,
    fd: u32,
    lookup: i32,
    name: u32,
    length: u32,
    open_flags: i32,
    rights: u64,
    _inherited_rights: u64,
    fd_flags: i32,
    out: u32,
) -> Result<()> {
    let (open_flags, fd_flags): (Oflags, Fdflags) = (decode(open_flags)?, decode(fd_flags)?);
    let mut flags = OFlags::empty();
    flags.set(OFlags::CREATE, open_flags.contains(Oflags::CREAT));
    flags.set(OFlags::EXCL, open_flags.contains(Oflags::EXCL));
    flags.set(OFlags::TRUNC, open_flags.contains(Oflags::TRUNC));
    flags.set(OFlags::DIRECTORY, open_flags.contains(Oflags::DIRECTORY));
    flags.set(OFlags::SYNC, fd_flags.intersects(Fdflags::SYNC | Fdflags::DSYNC | Fdflags::RSYNC));
    let rights = Rights::from_bits_truncate(rights);
    let access =
        Access { read: rights.contains(Rights::FD_READ), write: rights.contains(Rights::FD_WRITE) };

    let start = call.descriptors.dir(fd)?;
    let how = Open { access, links: links(lookup)?, flags };
    let handle = call.host.open(&start, &path(call, name, length)?, how)?;
    call.put(out, call.descriptors.insert(Descriptor { handle, flags: fd_flags })?)
}

pub(super) fn path_create_directory(
    call: &mut Call<'_>,
    fd: u32,
    name: u32,
    length: u32,
) -> Result<()> {
    call.host.make_dir(&*call.descriptors.dir(fd)?, &path(call, name, length)?)
}

pub(super) fn path_remove_directory(
    call: &mut Call<'_>,
    fd: u32,
    name: u32,
    length: u32,
) -> Result<()> {
    call.host.remove_dir(&*call.descriptors.dir(fd)?, &path(call, name, length)?)
}

pub(super) fn path_unlink_file(call: &mut Call<'_>, fd: u32, name: u32, length: u32) -> Result<()> {
    call.host.remove_file(&*call.descriptors.dir(fd)?, &path(call, name, length)?)
}

pub(super) fn path_rename(
    call: &mut Call<'_>,
    from_fd: u32,
    from: u32,
    from_length: u32,
    to_fd: u32,
    to: u32,
    to_length: u32,
) -> Result<()> {
    call.host.rename(
        (&*call.descriptors.dir(from_fd)?, &path(call, from, from_length)?),
        (&*call.descriptors.dir(to_fd)?, &path(call, to, to_length)?),
    )
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn path_link(
    call: &mut Call<'_>,
    from_fd: u32,
    lookup: i32,
    from: u32,
    from_length: u32,
    to_fd: u32,
    to: u32,
    to_length: u32,
) -> Result<()> {
    call.host.make_link(
        (&*call.descriptors.dir(from_fd)?, &path(call, from, from_length)?),
        links(lookup)?,
        (&*call.descriptors.dir(to_fd)?, &path(call, to, to_length)?),
    )
}

pub(super) fn path_symlink(
    call: &mut Call<'_>,
    target: u32,
    target_length: u32,
    fd: u32,
    name: u32,
    length: u32,
) -> Result<()> {
    let target = path(call, target, target_length)?;
    call.host.make_symlink(&target, &*call.descriptors.dir(fd)?, &path(call, name, length)?)
}

pub(super) fn path_readlink(
    call: &mut Call<'_>,
    fd: u32,
    name: u32,
    length: u32,
    buffer: u32,
    room: u32,
    out: u32,
) -> Result<()> {
    let mut target =
        call.host.read_link(&*call.descriptors.dir(fd)?, &path(call, name, length)?)?;
    target.truncate(room as usize);
    call.put_bytes(buffer, &target)?;
    call.put(out, size(target.len())?)
}
