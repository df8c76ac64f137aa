//! The folder in which a pilot keeps its state, on the site's node.
//!
//! Sites kill jobs outright, so each pilot also removes what earlier ones have left.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use wasq_task::OsText;

use crate::failure::Failure;

/// A folder younger than this may be about to be locked.
const SETTLED: Duration = Duration::from_secs(60);

/// Dropping it removes the folder.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn make(parent: &Path) -> Result<Self, Failure> {
        // On a shared file system, another host's locks may not show.
        let prefix =
            format!("wasq-pilot.{}.", rustix::system::uname().nodename().to_string_lossy());
        let make = || -> std::io::Result<Self> {
            let parent = std::path::absolute(parent)?;
            fs::create_dir_all(&parent)?;
            sweep(&parent, &prefix);
            let private = fs::Permissions::from_mode(0o700);
            let folder =
                tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(parent)?;
            let lock = File::open(&folder)?;
            // Where that cannot be had, a sweep cannot have it either.
            let _ = lock.try_lock();
            Ok(Self { folder, _lock: lock })
        };
        make().map_err(|error| {
            let cause = format!("cannot make a folder in {}: {error}", OsText::from(parent));
            Failure::new(cause, "give the pool another --scratch")
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn sweep(parent: &Path, prefix: &str) {
    let is_old_and_own = |found: fs::Metadata| {
        let age = found.modified().ok().and_then(|time| time.elapsed().ok());
        found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw() && age > Some(SETTLED)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.metadata().is_ok_and(is_old_and_own)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            // What stays is tried again by the next pilot.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_pilot_removes_the_folders_of_dead_pilots_and_no_others() {
        let parent = tempfile::tempdir().unwrap();
        let living = Scratch::make(parent.path()).unwrap();
        let named = |end| living.path().with_extension(end);
        let (dead, new, foreign) = (named("dead"), named("new"), parent.path().join("other"));
        for folder in [&dead, &new, &foreign] {
            fs::create_dir_all(folder.join("inner")).unwrap();
        }
        for folder in [living.path(), &dead, &foreign] {
            File::open(folder).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        drop(Scratch::make(parent.path()).unwrap());
        assert_eq!(
            [living.path(), &dead, &new, &foreign].map(Path::exists),
            [true, false, true, true]
        );
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 3);
    }
}
