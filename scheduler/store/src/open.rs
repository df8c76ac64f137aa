//! Opening sled so that it survives crashes. The caller holds the controller's lock.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::StoreError;

/// sled's name for its log.
pub const LOG: &str = "db";
/// How its snapshots' names begin.
const SNAPSHOT: &str = "snap.";
/// The folder of a compaction that is under way.
pub const DRAFT: &str = "draft";
/// A compacted log that is whole, and is about to replace the other.
pub const SUCCESSOR: &str = "compacted";
/// The live queue is in the scheduler's memory already, and history is read rarely.
const CACHE_BYTES: u64 = 2 << 20;

/// The database, and its log file for syncing.
pub fn open(folder: &Path) -> Result<(sled::Db, File), StoreError> {
    let at = |cause| StoreError::Io { path: folder.to_owned(), cause };
    fs::create_dir_all(folder).map_err(at)?;
    install_successor(folder).map_err(at)?;
    remove_draft(folder);
    move_unfinished_snapshots_aside(folder).map_err(at)?;

    // Every commit is flushed by hand, and sled cleans old segments as it rewrites pages, so its
    // own flushing thread would only wake an idle disk.
    let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
    let database = config.open()?;
    let log = File::open(folder.join(LOG)).map_err(at)?;

    // Synced data is of no use under a name that a power cut can undo.
    for made in [Some(folder), folder.parent()].into_iter().flatten() {
        File::open(made).and_then(|made| made.sync_all()).map_err(at)?;
    }
    Ok((database, log))
}

/// The snapshots fit only the old log, and without them sled may take that for empty and erase it.
/// So this is never undone: what a crash cuts short, the next start completes.
pub fn install_successor(folder: &Path) -> io::Result<()> {
    if !folder.join(SUCCESSOR).try_exists()? {
        return Ok(());
    }
    let names = File::open(folder)?;
    names.sync_all()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(SNAPSHOT.as_bytes()) {
            fs::remove_file(entry.path())?;
        }
    }
    names.sync_all()?;
    fs::rename(folder.join(SUCCESSOR), folder.join(LOG))?;
    names.sync_all()
}

pub fn remove_draft(folder: &Path) {
    // Mostly there is none. One that stays only takes room, because a draft starts empty or not at all.
    let _ = fs::remove_dir_all(folder.join(DRAFT));
}

/// A crash while sled opens leaves half a snapshot, which it would take for the newest one and
/// refuse. The log and the snapshot before it are still whole.
fn move_unfinished_snapshots_aside(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name.starts_with(SNAPSHOT) && name.ends_with(".generating") {
            tracing::warn!(%name, "moving an unfinished database snapshot aside");
            fs::rename(entry.path(), folder.join("unfinished-snapshot"))?;
        }
    }
    Ok(())
}
