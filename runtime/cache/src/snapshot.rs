//! The files of a native run, which wasq sees only before and after it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use wasq_bundle::{Applier, BundleError, Change, Kind, Manifest, Tree};

use crate::{Entry, Mismatch};

/// File times are taken from a clock that lags, and some file systems round them down.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// What a native run was given, and what it made of that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// All that it could see of the user's files.
    pub inputs: Manifest,
    /// When it started.
    pub began: SystemTime,
    /// In order.
    pub changes: Vec<Change>,
    /// Where among the entry's bytes the changed files start. They follow each other in that order.
    pub files_at: u64,
}

/// Makes the changes of a native run's `entry` again, to the files that `inputs` now lists.
///
/// Gives what the owner should know of them.
pub fn restore_files(
    entry: &Entry,
    inputs: &Manifest,
    tree: &Tree,
    may_write: &dyn Fn(&Path) -> bool,
) -> Result<Vec<String>, BundleError> {
    let Some(snapshot) = &entry.summary.snapshot else { return Ok(Vec::new()) };
    let (present, mut at) = (by_path(inputs), snapshot.files_at);
    let began = nanoseconds(snapshot.began.checked_sub(CLOCK_SLACK).unwrap_or(snapshot.began));
    let now = nanoseconds(SystemTime::now());
    let (mut applier, mut notes) = (Applier::new(tree, may_write), Vec::new());
    for mut change in snapshot.changes.iter().cloned() {
        // The inputs are the same but for their times.
        if let (Some(was), Some(&same)) = (&mut change.was, present.get(change.path.as_path())) {
            was.clone_from(same);
        }
        let start = at;
        if let Some(Kind::File(file)) = &mut change.now {
            at = at.saturating_add(file.bytes);
            // An output that looked older than its input would have `make` run again.
            if file.modified >= began {
                file.modified = now;
            }
        }
        notes.extend(applier.apply(&change, || Ok(entry.reader(start..at)))?.note(&change.path));
    }
    Ok(notes)
}

/// How the inputs of `now` differ from those of `earlier`, in up to `most` places.
pub fn differences(earlier: &Manifest, now: &Manifest, most: usize) -> Vec<Mismatch> {
    let (earlier, now) = (by_path(earlier), by_path(now));
    let changed = now.iter().filter_map(|(&path, &kind)| {
        let change = match (earlier.get(path), kind) {
            (None, _) => "is new",
            (Some(Kind::File(was)), Kind::File(is)) if was.hash != is.hash => "has other content",
            (Some(Kind::File(was)), Kind::File(is)) if was.mode == is.mode => return None,
            (Some(&was), is) if was == is => return None,
            (Some(Kind::File(_)), Kind::File(_))
            | (Some(Kind::Folder { .. }), Kind::Folder { .. }) => "has other permissions",
            (Some(Kind::Link { .. }), Kind::Link { .. }) => "leads elsewhere",
            _ => "is another kind of file",
        };
        Some((path, change))
    });
    let gone = earlier.keys().filter(|path| !now.contains_key(*path));
    let all = changed.chain(gone.map(|&path| (path, "is gone, or is no longer an input")));
    all.take(most).map(|(path, it)| Mismatch { path: path.into(), change: it.into() }).collect()
}

fn by_path(manifest: &Manifest) -> BTreeMap<&Path, &Kind> {
    manifest.entries.iter().map(|entry| (entry.path.as_path(), &entry.kind)).collect()
}

fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}
