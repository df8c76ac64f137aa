//! What the site lets `run` and `mpirun` use outside jobs.
//!
//! Those commands must start at once and need no queue, so the controller leaves the limits in a
//! file beside its socket. Where there are none, finding that out costs one failed `open`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::{Home, codec};

/// What `run` and `mpirun` may use outside jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontEndLimits {
    /// Cores, or ranks.
    pub cores: Option<u32>,
    /// Walltime.
    pub walltime: Option<Duration>,
    /// Memory.
    pub memory_bytes: Option<u64>,
}

impl FrontEndLimits {
    /// The limits of the instance at `home`. One that is down, or is another account's own, has none.
    pub fn of(home: &Home) -> Self {
        let bytes = fs::read(file_of(home)).ok();
        bytes.and_then(|bytes| codec::decode(&bytes).ok()).unwrap_or_default()
    }

    /// Makes these the limits of the instance at `home`.
    pub fn publish(&self, home: &Home) -> io::Result<()> {
        let file = file_of(home);
        if *self == Self::default() {
            return match fs::remove_file(file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                other => other,
            };
        }
        let draft = file.with_extension("new");
        fs::write(&draft, codec::encode(self))?;
        fs::set_permissions(&draft, Permissions::from_mode(0o644))?;
        fs::rename(draft, file)
    }
}

fn file_of(home: &Home) -> PathBuf {
    home.run.join("front-end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_back_and_none_leave_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        fs::create_dir(&home.run).unwrap();
        let limits = FrontEndLimits { cores: Some(4), ..FrontEndLimits::default() };
        limits.publish(&home).unwrap();
        assert_eq!(FrontEndLimits::of(&home), limits);
        FrontEndLimits::default().publish(&home).unwrap();
        assert_eq!(FrontEndLimits::of(&home), FrontEndLimits::default());
        assert_eq!(fs::read_dir(&home.run).unwrap().count(), 0);
    }
}
