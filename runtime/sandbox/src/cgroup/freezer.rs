//! Stops processes in a way that they can neither see nor undo.
//!
//! Few tasks are ever suspended, so the cgroup is made only then, and the processes are moved in.
//! The init stays outside: it must be able to end them if the supervisor dies meanwhile.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::Pid;

use super::{CgroupVersion, get, set};

/// Only processes that keep forking need a second round.
const ROUNDS: u32 = 32;

pub(super) struct Freezer {
    version: CgroupVersion,
    folder: PathBuf,
}

/// The file that is the switch, and its words for on and off.
fn controls(version: CgroupVersion) -> [&'static str; 3] {
    match version {
        CgroupVersion::V1 => ["freezer.state", "FROZEN", "THAWED"],
        CgroupVersion::V2 => ["cgroup.freeze", "1", "0"],
    }
}

impl Freezer {
    pub(super) fn create(version: CgroupVersion, folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder).map(|()| Self { version, folder: folder.to_owned() })
    }

    pub(super) fn switch(&self) -> io::Result<File> {
        File::options().write(true).open(self.folder.join(controls(self.version)[0]))
    }

    /// Freezes the processes of the cgroup at `source`, but for `spared`.
    pub(super) fn freeze(&self, source: &Path, spared: Pid) -> io::Result<()> {
        let [file, on, _] = controls(self.version);
        set(&self.folder, file, on)?;
        let mut settled = members(&self.folder);
        settled.insert(spared.as_raw_pid());
        for _ in 0..ROUNDS {
            let loose: Vec<i32> = members(source).difference(&settled).copied().collect();
            if loose.is_empty() {
                return Ok(());
            }
            for pid in loose {
                match set(&self.folder, "cgroup.procs", pid) {
                    Err(error) if Errno::from_io_error(&error) != Some(Errno::SRCH) => {
                        return Err(error);
                    }
                    _ => settled.insert(pid),
                };
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    pub(super) fn thaw(&self) {
        Self::thaw_at(self.version, &self.folder);
    }

    pub(super) fn thaw_at(version: CgroupVersion, folder: &Path) {
        let [file, _, off] = controls(version);
        // This fails only if there is no such cgroup.
        let _ = set(folder, file, off);
    }
}

/// Thaws through an open switch of either version, each of which refuses the other's word.
pub(crate) fn thaw(mut switch: &File) {
    for version in [CgroupVersion::V1, CgroupVersion::V2] {
        let _ = switch.write_all(controls(version)[2].as_bytes());
    }
}

fn members(folder: &Path) -> BTreeSet<i32> {
    let pids = get(folder, "cgroup.procs");
    // Writing 0, which stands for a process of another namespace, would move the writer.
    pids.lines().filter_map(|pid| pid.parse().ok()).filter(|&pid| pid > 0).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    /// The end-to-end tests reach only the version that holds the machine's memory controller.
    #[test]
    fn version_2_freezes_all_but_the_spared_and_thaws_through_its_switch() {
        let roots = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"].map(Path::new);
        let root = roots.into_iter().find(|root| root.join("cgroup.controllers").exists());
        let source = root.map(|root| root.join(format!("freezer-test-{}", std::process::id())));
        let Some(source) = source.filter(|source| std::fs::create_dir(source).is_ok()) else {
            return wasq_testing::skip_even_in_ci("the right to make a version 2 cgroup");
        };
        let sleepers = [(); 2].map(|()| Command::new("sleep").arg("600").spawn().unwrap());
        sleepers.iter().for_each(|sleeper| set(&source, "cgroup.procs", sleeper.id()).unwrap());
        let folder = source.join("frozen");
        let comes_to = |state: &str| {
            (0..6000).any(|_| {
                std::thread::sleep(Duration::from_millis(5));
                get(&folder, "cgroup.events").contains(state)
            })
        };
        let freezer = Freezer::create(CgroupVersion::V2, &folder).unwrap();
        freezer.freeze(&source, Pid::from_child(&sleepers[0])).unwrap();
        let (frozen, has_frozen) = (members(&folder), comes_to("frozen 1"));
        thaw(&freezer.switch().unwrap());
        let has_thawed = comes_to("frozen 0");

        let expected = BTreeSet::from([sleepers[1].id().cast_signed()]);
        for mut sleeper in sleepers {
            sleeper.kill().and_then(|()| sleeper.wait()).unwrap();
        }
        std::fs::remove_dir(folder).and_then(|()| std::fs::remove_dir(source)).unwrap();
        assert_eq!((frozen, has_frozen, has_thawed), (expected, true, true));
    }
}
