//! Opening sled so that it survives crashes. The caller holds the controller's lock.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::StoreError;

/// The live queue is in the scheduler's memory already, and history is read rarely.
const CACHE_BYTES: u64 = 2 << 20;

/// The database, and its log file for syncing.
pub fn open(folder: &Path) -> Result<(sled::Db, File), StoreError> {
    let at = |cause| StoreError::Io { path: folder.to_owned(), cause };
    fs::create_dir_all(folder).map_err(at)?;
    move_unfinished_snapshots_aside(folder).map_err(at)?;

    // Every commit is flushed by hand, and sled cleans old segments as it rewrites pages, so its
    // own flushing thread would only wake an idle disk.
    let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
    let database = config.open()?;
    let log = File::open(folder.join("db")).map_err(at)?;

    // Synced data is of no use under a name that a power cut can undo.
    for made in [Some(folder), folder.parent()].into_iter().flatten() {
        File::open(made).and_then(|made| made.sync_all()).map_err(at)?;
    }
    Ok((database, log))
}

/// A crash while sled opens leaves half a snapshot, which it would take for the newest one and
/// refuse. The log and the snapshot before it are still whole.
fn move_unfinished_snapshots_aside(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name.starts_with("snap.") && name.ends_with(".generating") {
            tracing::warn!(%name, "moving an unfinished database snapshot aside");
            fs::rename(entry.path(), folder.join("unfinished-snapshot"))?;
        }
    }
    Ok(())
}
