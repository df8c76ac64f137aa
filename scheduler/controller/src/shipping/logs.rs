//! Writing a task's stdout or stderr to its file, under the rules that a supervisor has for it.
//!
//! The file is a plain one, and no link is followed on the way to it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// How a job's logs are made.
#[derive(Clone, Copy)]
pub struct Terms {
    pub umask: u32,
    /// Set if other accounts share the instance: the one that they are for.
    pub private_to: Option<u32>,
}

/// A piece of a log, as a node sends it.
pub struct Piece<'a> {
    pub offset: u64,
    pub append: bool,
    pub bytes: &'a [u8],
}

/// `written` is how much of this attempt's log is known to be there, which a repeated piece skips.
pub fn write(
    terms: Terms,
    path: &Path,
    piece: &Piece,
    written: &mut Option<u64>,
) -> io::Result<()> {
    let mut file = open(terms, path, piece.append)?;
    if !piece.append && piece.offset == 0 && written.is_none() {
        file.set_len(0)?;
    }
    let written = written.get_or_insert(piece.offset);
    let repeated = written.checked_sub(piece.offset);
    let repeated = repeated.ok_or_else(|| io::Error::other("the node left a gap in it"))?;
    let mut rest =
        usize::try_from(repeated).ok().and_then(|at| piece.bytes.get(at..)).unwrap_or(&[]);
    while !rest.is_empty() {
        let count = if piece.append { file.write(rest)? } else { file.write_at(rest, *written)? };
        if count == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        (rest, *written) = (&rest[count..], *written + count as u64);
    }
    Ok(())
}

fn open(terms: Terms, path: &Path, append: bool) -> io::Result<File> {
    let Terms { umask, private_to } = terms;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let folder = make_folders(parent, umask).map_err(explain)?;
    // Without NONBLOCK, opening a FIFO would wait for its other end.
    let mut flags =
        OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    flags.set(OFlags::APPEND, append);
    let mode = Mode::from(if private_to.is_some() { 0o600 } else { 0o666 } & !umask);
    let file = match rustix::fs::openat(&folder, name, flags | OFlags::CREATE | OFlags::EXCL, mode)
    {
        Err(Errno::EXIST) => rustix::fs::openat(&folder, name, flags, Mode::empty()),
        // The controller's own umask is not the job's.
        made => made.inspect(|file| _ = rustix::fs::fchmod(file, mode)),
    };
    let file = File::from(file.map_err(explain)?);
    let found = file.metadata()?;
    let objection = match () {
        () if !found.is_file() => NOT_PLAIN,
        () if rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC => NOT_PLAIN,
        () if private_to.is_some() && found.nlink() > 1 => "it is a hard link to another file",
        () if private_to.is_some_and(|uid| found.uid() != uid) => "it belongs to another account",
        () => return Ok(file),
    };
    Err(io::Error::other(objection))
}

const NOT_PLAIN: &str = "it is not a plain file";

fn explain(errno: Errno) -> io::Error {
    match errno {
        Errno::LOOP => io::Error::other("a symbolic link is on the way, and wasq follows none"),
        Errno::NXIO => io::Error::other(NOT_PLAIN),
        other => other.into(),
    }
}

fn make_folders(path: &Path, umask: u32) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let find = || rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    let (Err(Errno::NOENT), Some((parent, name))) = (find(), path.parent().zip(path.file_name()))
    else {
        return find();
    };
    let (parent, mode) = (make_folders(parent, umask)?, Mode::from(0o777 & !umask));
    match rustix::fs::mkdirat(&parent, name, mode) {
        // Another task of the array may have been quicker.
        Ok(()) | Err(Errno::EXIST) => find(),
        Err(errno) => Err(errno),
    }
}
