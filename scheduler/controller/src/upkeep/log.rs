//! Keeps the log short. Many processes hold it open for appending, so it is emptied where it is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const MAX_BYTES: u64 = 16 << 20;

pub fn is_too_long(log: &Path) -> bool {
    log.metadata().is_ok_and(|file| file.len() > MAX_BYTES)
}

/// Moves its end to a file beside it, in place of what was moved there before.
pub fn turn_over(log: &Path) -> io::Result<()> {
    let mut current = File::options().read(true).write(true).open(log)?;
    let mut copy = || {
        let mut earlier = File::options();
        earlier.write(true).create(true).truncate(true).mode(0o600);
        let mut earlier = earlier.open(log.with_added_extension("1"))?;
        current.seek(SeekFrom::Start(current.metadata()?.len().saturating_sub(MAX_BYTES)))?;
        // With what is written meanwhile.
        io::copy(&mut (&current).take(2 * MAX_BYTES), &mut earlier)
    };
    // A full disk takes no copy, and needs the room.
    let copied = copy();
    current.set_len(0).and(copied.map(drop))
}
