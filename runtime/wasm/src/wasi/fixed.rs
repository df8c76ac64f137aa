//! Files as a reproducible run sees them: with nothing that depends on the disk or on the day.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::event::PollFlags;
use rustix::fs::{FileType, Stat};
use rustix::io::{self, Errno};

use super::{At, Dir, Entry, File, Handle, Host, Result};
use crate::exact::CALENDAR_START;
use crate::lock;
use crate::recorder::Tap;

const FOLDER_BYTES: i64 = 4096;
const ENTRIES_AT_ONCE: usize = 64;

/// The sorted listings that are being read, by folder.
#[derive(Default)]
pub(crate) struct Listings(Mutex<HashMap<PathBuf, Arc<[Entry]>>>);

impl Host {
    /// `None` for a stream with nothing behind it.
    pub fn stat_of(&self, handle: &Handle) -> Result<Option<Stat>> {
        Ok(match (handle, handle.stat()?) {
            (_, stat) if self.listings.is_none() => stat,
            (Handle::Dir(dir), stat) => stat.map(|stat| fixed(stat, &dir.path)),
            (Handle::File(file), stat) => {
                stat.zip(file.path()).map(|(stat, path)| fixed(stat, path))
            }
        })
    }

    /// Some entries from position `from` on, `.` and `..` among them; none at the end.
    pub fn list(&self, dir: &Dir, from: u64) -> Result<Vec<Entry>> {
        let Some(Listings(open)) = &self.listings else { return dir.list(from) };
        let known = lock(open).remove(&dir.path).filter(|_| from > 0);
        let entries = known.map_or_else(|| sorted(dir), Ok)?;
        let rest = entries.iter().skip(from.try_into().unwrap_or(usize::MAX));
        let batch: Vec<_> = rest.take(ENTRIES_AT_ONCE).cloned().collect();
        if !batch.is_empty() {
            lock(open).insert(dir.path.clone(), entries);
        }
        Ok(batch)
    }
}

impl File {
    /// How much a real pipe holds at any moment is chance.
    pub(super) fn fill(&self, host: &Host, buffer: &mut [u8], at: At) -> Result<usize> {
        if matches!(at, At::Offset(_)) {
            return Err(Errno::SPIPE.into());
        }
        host.flush_lines();
        let recorder =
            if let Some(Tap::Stdin(recorder)) = &self.tap { Some(recorder) } else { None };
        let mut done = 0;
        if let Some(ahead) = recorder.and_then(|recorder| recorder.read_ahead.as_ref()) {
            done = self.unexplained(io::read(ahead, &mut *buffer))?;
        }
        while let Some(fd) = self.fd.as_ref().filter(|_| done < buffer.len()) {
            match self
                .when_ready(&host.clock, PollFlags::IN, || io::read(fd, &mut buffer[done..]))?
            {
                0 => break,
                count => done += count,
            }
        }
        recorder
            .iter()
            .for_each(|recorder| recorder.read_stdin(&buffer[..done], done < buffer.len()));
        Ok(done)
    }
}

fn sorted(dir: &Dir) -> Result<Arc<[Entry]>> {
    let mut entries = dir.list_all()?;
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    for (entry, next) in entries.iter_mut().zip(1..) {
        let path = match &entry.name[..] {
            b".." => dir.path.parent().unwrap_or(&dir.path).to_owned(),
            name => dir.path.join(OsStr::from_bytes(name)),
        };
        (entry.inode, entry.next) = (inode_of(&path), next);
    }
    Ok(entries.into())
}

pub(super) fn fixed(mut stat: Stat, path: &Path) -> Stat {
    let seconds = CALENDAR_START.as_secs().cast_signed();
    (stat.st_atime, stat.st_mtime, stat.st_ctime) = (seconds, seconds, seconds);
    (stat.st_atime_nsec, stat.st_mtime_nsec, stat.st_ctime_nsec) = (0, 0, 0);
    (stat.st_dev, stat.st_ino, stat.st_nlink) = (1, inode_of(path), 1);
    if !matches!(FileType::from_raw_mode(stat.st_mode), FileType::RegularFile | FileType::Symlink) {
        stat.st_size = FOLDER_BYTES;
    }
    stat
}

/// Real numbers are used again after a removal on some file systems, and not on others.
fn inode_of(path: &Path) -> u64 {
    let path: PathBuf = path.components().collect();
    let mut number = [0; 8];
    blake3::Hasher::new().update(path.as_os_str().as_bytes()).finalize_xof().fill(&mut number);
    u64::from_le_bytes(number) >> 1 | 1
}
