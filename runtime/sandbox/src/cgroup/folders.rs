//! Where one cgroup is.

use std::io;
use std::path::PathBuf;

use super::CgroupVersion;

/// A folder for each controller. In version 2 they are all the same folder.
#[derive(Clone, Debug)]
pub(super) struct Folders {
    pub version: CgroupVersion,
    pub memory: PathBuf,
    pub pids: PathBuf,
    pub cpuset: Option<PathBuf>,
    /// In version 1 only.
    pub devices: Option<PathBuf>,
    /// It is made only at a suspension, and the init stays out of it.
    pub freezer: Option<PathBuf>,
}

impl Folders {
    pub fn distinct(&self) -> impl Iterator<Item = &PathBuf> {
        let count = if self.version == CgroupVersion::V1 { 4 } else { 1 };
        [&self.memory, &self.pids].into_iter().chain(&self.cpuset).chain(&self.devices).take(count)
    }

    /// The folders of the cgroup `name` below these.
    pub fn child(&self, name: &str) -> Self {
        let below = |parent: &PathBuf| parent.join(name);
        Self {
            version: self.version,
            memory: below(&self.memory),
            pids: below(&self.pids),
            cpuset: self.cpuset.as_ref().map(below),
            devices: self.devices.as_ref().map(below),
            freezer: match self.version {
                CgroupVersion::V1 => self.freezer.as_ref().map(below),
                CgroupVersion::V2 => Some(below(&self.pids).join("frozen")),
            },
        }
    }

    pub fn make(&self) -> io::Result<()> {
        self.distinct().try_for_each(|folder| match std::fs::create_dir(folder) {
            // A dead supervisor with the same id left it, and its counters are stale.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                std::fs::remove_dir(folder).and_then(|()| std::fs::create_dir(folder))
            }
            other => other,
        })
    }

    /// The kernel refuses while anything is still dying in a folder; a later sweep gets it.
    pub fn remove(&self, has_freezer: bool) {
        // Version 2's freezer is inside the others, so it goes first. No sweep looks for version 1's
        // once the others have gone, so it also goes last.
        let freezer = self.freezer.iter().filter(|_| has_freezer);
        for folder in freezer.clone().chain(self.distinct()).chain(freezer) {
            let _ = std::fs::remove_dir(folder);
        }
    }
}
